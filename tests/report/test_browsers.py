"""What a reader does with report.html, in Chromium and in Firefox, mostly by keyboard."""

import re
import shutil
import time
from functools import cache

import numpy as np
import pytest

import tilesim
from tests.helpers import ROOT
from tests.report.browsers import Chromium, Firefox
from tests.search.explain.graphs import chain, shared_core

LONG = "a_stage_whose_name_is_far_too_long_for_any_label_on_the_page"


def full_array():
    """304 cores, in 38 chains of 8."""
    block = {"dtype": "int32", "size": 64}
    stage = {"in": {"i": block}, "out": {"o": block}, "cycles": "100 + 7 * c + 30 * r", "at": ["c", "3 + r"]}
    return {
        "iterations": 4,
        "inputs": {"x": {"for": {"c": 38}, **block}},
        "kernels": {LONG: {"for": {"c": 38, "r": 8}, **stage}},
        "outputs": {"y": {"for": {"c": 38}}},
        "links": [
            {"for": {"c": 38}, "from": "x[c]", "to": f"{LONG}[c,0].i"},
            {"for": {"c": 38, "r": 7}, "from": f"{LONG}[c,r].o", "to": f"{LONG}[c,r+1].i"},
            {"for": {"c": 38}, "from": f"{LONG}[c,7].o", "to": "y[c]"},
        ],
    }


def transposed():
    workload = chain(300, 700) | {"buffers": {"grid": {"dtype": "int32", "size": 64}}}
    workload["links"][:1] = (
        "x -> grid",
        {"from": "grid", "to": "k0.i", "read": {"sizes": [8, 8], "strides": [1, 8]}},
    )
    return workload


RUNS = {
    "chain": ("aie", transposed()),
    "array": ("aie", full_array()),
    "shared": ("aie", shared_core()),
    "deadlock": ("aie", ROOT / "docs/examples/fork_join.yaml"),
    "race": ("fpga", ROOT / "docs/examples/fpga_race.yaml"),
}


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    @cache
    def traced(name):
        out = tmp_path_factory.mktemp(name)
        report = tilesim.run(*RUNS[name], timing_only=True, out=out, trace=True).report
        return (out / "report.html").as_uri(), report

    return traced


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request, tmp_path_factory):
    if request.param == "chromium":
        tab = Chromium(request.getfixturevalue("browser"))
    elif program := shutil.which("firefox-esr") or shutil.which("firefox"):
        pytest.importorskip("marionette_driver")
        tab = Firefox(program, tmp_path_factory.mktemp("firefox"))
    else:
        pytest.skip("Firefox is not on PATH")
    yield tab
    tab.close()


@pytest.fixture
def visit(tab, traced):
    def visit(name):
        address, report = traced(name)
        tab.open(address)
        return report

    yield visit
    assert not tab.js("window.errors")


def figures(text):
    return [int(each.replace(",", "")) for each in re.findall(r"\d[\d,]*", text)]


def labels(tab):
    return tab.js("zoom.panes[0].tracks.map((track) => track.label)")


def read_track(tab, label, stretches):
    """Goes to a track by keyboard, and returns what its first stretches say."""
    tab.focus("#zoom-all")
    rows = labels(tab).index(label) - tab.js("zoom.panes[0].row")
    tab.press("Tab", *["ArrowUp"] * -rows, *["ArrowDown"] * rows, "Home")
    said = []
    for _ in range(stretches):
        said.append(tab.text("#timeline .readout"))
        tab.press("ArrowRight")
    return said


def test_the_timeline_reads_out_calls_waits_and_overhead(tab, visit):
    visit("chain")
    wait, overhead, call = read_track(tab, "k1", 3)
    assert "waits for data at its port i, on the lock k0.o.full" in wait
    assert "overhead" in overhead and "waits" not in overhead
    assert "(700) · busy · call 1 of 12 to k1, 700 cycles in all" in call
    assert figures(wait)[2] == figures(overhead)[1]  # One ends where the next begins.


def test_the_timeline_zooms_pans_and_picks_by_keyboard(tab, visit):
    cycles = visit("chain")["cycles"]
    read_track(tab, "k1", 0)
    tab.press("+", "+")
    assert figures(tab.text("#range")) == pytest.approx([0, cycles / 4], abs=1)
    tab.press("Shift+ArrowRight", "Enter")
    assert figures(tab.text("#range")) == pytest.approx([cycles / 16, 5 * cycles / 16], abs=1)
    assert tab.texts("#graph .picked .name") == ["k1"]
    tab.press("End")
    assert figures(tab.text("#range"))[1] == cycles


def test_each_kernel_of_a_shared_core_has_its_own_calls(tab, visit):
    visit("shared")
    for kernel, cycles, other in ("k0", 300, "k1"), ("k1", 100, "k0"):
        said = " ".join(read_track(tab, kernel, 6))
        assert f"call 1 of 12 to {kernel}, {cycles} cycles in all" in said
        assert f"the core runs {other}" in said and f"to {other}" not in said
    assert tab.texts("#floor .tile.compute text")[:2] == ["k0", "k1"]


def test_locks_are_ranked_with_who_waits_and_who_holds(tab, visit):
    locks = visit("chain")["locks"]
    ranked = sorted(locks, key=lambda name: -locks[name]["waiting"])
    assert tab.texts("#locks td:nth-child(2)")[:4] == ranked[:4]
    tab.focus("#core-locks")
    tab.press(" ", "Tab")
    assert tab.texts("#locks tr:focus td")[1:6:3] == ["k0.o.free", "k0"]
    assert re.search(r"k0 waits [\d,]+ cycles\nk1 releases 12 credits", tab.text("#tip"))
    assert not tab.js("$('#tip').hidden")


def test_the_pattern_says_what_lies_under_its_cursor(tab, visit):
    visit("chain")
    tab.focus("#pattern select")
    tab.press("Tab", "ArrowRight", "ArrowRight", "ArrowDown")
    assert tab.text("#pattern .readout") == "Word 10, byte 40: visit 18 of 64"
    assert tab.texts("#pattern .from-top span") == ["0", "16", "32", "48"]


def test_a_double_click_keeps_the_pick_and_a_reload_keeps_everything(tab, visit):
    visit("chain")
    tab.click("#graph .node.kernel", times=2)
    tab.click("#zoom-in")
    tab.click("#theme")

    def state():
        return tab.text("#picked"), tab.text("#range"), tab.js("getComputedStyle(document.body).color")

    before, deadline = state(), time.monotonic() + 30
    while "theme" not in tab.js("location.hash") and time.monotonic() < deadline:
        tab.settle()
    tab.reload()
    assert state() == before and before[0] == "Picked: k0" and tab.texts("#graph .picked .name") == ["k0"]


def luminance(colour):
    channels = np.array(figures(colour.replace(",", " "))[:3]) / 255
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    return linear @ [0.2126, 0.7152, 0.0722] + 0.05


def test_picked_rows_have_the_contrast_that_wcag_asks_for(tab, visit):
    visit("chain")
    tab.click("#graph .node.kernel")
    for _ in "light", "dark":
        style = "getComputedStyle($('#stalls .picked{}'))"
        colours = (
            tab.js(style.format("") + ".backgroundColor"),
            tab.js(style.format(" > :last-child") + ".color"),
        )
        darker, lighter = sorted(map(luminance, colours))
        assert lighter / darker >= 4.5
        tab.click("#theme")


def test_a_deadlock_leads_with_its_cause_and_shows_the_stuck_state(tab, visit):
    report = visit("deadlock")
    assert tab.texts("header > p:not(:empty)") == [report["failure"].replace("`", "")]
    assert tab.texts("#stuck ol li") == [hop["text"].replace("`", "") for hop in report["deadlock"]["cause"]]
    assert tab.texts("#graph .node.stuck .name") == ["gather", "join"]
    assert tab.texts("#graph .edge text") == ["full"] and len(tab.texts("#floor .tile.stuck")) == 2
    read_track(tab, "join.skip", 0)
    tab.press("End")
    assert "In the end: channel join.skip waits for room" in tab.text("#timeline .readout")
    row = tab.js("zoom.panes[1].tracks.findIndex((track) => track.label === 'join.skip')")
    tab.press("Tab", *["ArrowDown"] * row, "End")
    assert tab.text("#levels .readout") == "join.skip · In the end: 2 of 2 copies full"


def test_a_failed_run_leads_with_its_cause(tab, visit):
    visit("race")
    assert tab.texts("header > p:not(:empty)")[0].startswith("Failed: product doesn't wait")


def test_304_cores_stay_readable_and_within_reach(tab, visit):
    visit("array")
    heights = "[...document.querySelectorAll('svg text')].map((text) => 11 * text.getScreenCTM().a)"
    assert min(tab.js(heights)) >= 10
    assert tab.js("$('#floor .view').scrollWidth <= $('#floor .view').clientWidth")
    assert len(tab.texts("#floor .tile.compute text")) == 304

    tab.focus("#theme")
    stops = []
    while "pattern" not in stops and len(stops) < 100:
        tab.press("Tab")
        stops.append(tab.js("document.activeElement.closest('section')?.id"))
    sections = tab.js(
        "[...document.querySelectorAll('section:not([hidden], #schedule)')].map((each) => each.id)"
    )
    assert list(dict.fromkeys(filter(None, stops))) == sections and len(stops) < 35

    tab.focus("#floor-in")
    tab.press("Enter", "Enter", "Tab", "Tab", "Tab", *["ArrowRight"] * 2, "ArrowDown", "Enter")
    assert tab.text("#picked") == f"Picked: {LONG}[2,6]" and "compute tile (2, 9)" in tab.text("#tip")
    assert re.fullmatch(r"a\w*…\[2,6]", tab.texts("#floor .tile:focus text")[0])
    assert all(re.search(r"\[2[],]", label) for label in labels(tab))
    assert len(tab.texts("#floor .feed")) == 38 * 7
    # A long name keeps its end in sight.
    name = "$('#stalls .picked .elastic')"
    assert tab.js(
        f"{name}.lastChild.getBoundingClientRect().right <= {name}.getBoundingClientRect().right + 1"
    )
