"""report.html in headless Chromium."""

import json
import re
from collections import Counter

import numpy as np
import pytest

import tilesim
from tests.helpers import ROOT, write
from tests.search.explain.graphs import chain, random_workload, shared_core

HOSTILE = '</script><img src=x onerror="window.hacked=1"><!-- $data \u2028 & "'
VIEWS = "graph", "floor", "blame", "timeline", "levels", "locks", "stalls", "memory", "schedule", "pattern"


@pytest.fixture
def visit(browser, tmp_path):
    """Traces a run and opens its page, which must raise no error and ask for no other file."""
    context, troubles = browser.new_context(viewport={"width": 1400, "height": 900}, offline=True), []

    def visit(workload, machine="aie", **options):
        path = write(tmp_path, workload) if isinstance(workload, dict) else workload
        result = tilesim.run(machine, path, timing_only=True, out=tmp_path, trace=True, **options)
        assert result.report["cycles"], str(result)
        page, address = context.new_page(), (tmp_path / "report.html").as_uri()
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.goto(address)
        assert not troubles and page.locator("body[data-ready]").count()
        return page, result.report

    yield visit
    context.close()
    assert not troubles


def settle(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def tracks(page):
    return page.evaluate("zoom.panes[0].tracks.map((track) => track.label)")


def waited(kernel, wants):
    return sum(wait["cycles"] for wait in kernel["waits"] if wait["wants"] == wants)


def painted(page, label):
    """The share of a timeline's row that has each reason's hue, from the canvas's own pixels."""
    settle(page)
    return page.evaluate(
        """(label) => {
            const pane = zoom.panes[0], y = ROW * pane.tracks.findIndex((track) => track.label === label) + 1;
            const { data } = pane.canvas.getContext("2d").getImageData(LABELS, y, pane.width, ROW - 5);
            const shares = {};
            for (const [, hue] of Object.values(REASONS)) {
                const rgb = colour(hue).match(/\\d+/g);
                shares[hue] = 0;
                for (let n = 0; n < data.length; n += 4)
                    shares[hue] += rgb.every((part, c) => data[n + c] == part) / (data.length / 4);
            }
            return shares;
        }""",
        label,
    )


def test_every_view_is_drawn_and_a_pick_reaches_them_all(visit):
    page, report = visit("fc")
    assert page.inner_text("#verdict") == report["verdict"].replace("`", "")
    assert page.locator("#graph .edge.steady").count() == 1  # a link sets the period
    assert "layer1 ×4" in page.locator("#graph .node.first .name").all_text_contents()  # noqa: RUF001
    assert page.locator("#floor .tile.compute").count() == report["resources"]["compute_tiles"]
    assert page.locator("#floor .route").count() and page.locator("#schedule td.used").count()

    page.locator("#floor .tile", has_text="relu6").click()
    assert page.locator("#graph .node.picked .name").all_text_contents() == ["relu6"]
    for view in "blame", "stalls":
        assert page.locator(f"#{view} .picked").first.inner_text().startswith("relu6")
    assert page.locator("#memory .block.picked").first.get_attribute("aria-label").startswith("relu6.")
    assert [page.input_value(f"#{view} select") for view in ("schedule", "pattern")] == ["relu6", "relu6.in"]
    assert page.locator("#locks tr.picked").first.get_attribute("aria-label").count("relu6")

    page.locator("#timeline .tracks canvas").click(
        position={"x": 400, "y": 20 * tracks(page).index("softmax") + 8}
    )
    assert page.locator("#floor .tile.picked").first.get_attribute("aria-label").count("softmax")
    page.keyboard.press("Escape")
    assert not page.locator(".picked").count()

    def copies():
        return [label for label in tracks(page) if re.fullmatch(r"layer1\[\d]", label)]

    page.locator("#floor .tile", has_text="layer1[1]").click()
    assert copies() == ["layer1[1]"]
    page.check("#copies")
    assert len(copies()) == page.locator("#graph .node", has_text="layer1").count() == 4


def test_the_timeline_has_the_reports_shares_in_both_themes_and_zooms(visit):
    page, report = visit(chain(300, 700), iterations=200)  # The calls are then too narrow for labels.
    kernel = report["kernels"]["k0"]
    expected = np.array([kernel["busy"], waited(kernel, "room")]) / report["cycles"]
    backgrounds = set()
    for _ in "light", "dark":
        shares = painted(page, "k0")
        assert [shares["busy"], shares["full"]] == pytest.approx(expected, abs=0.02)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        page.click("#theme")
    assert len(backgrounds) == 2
    page.click("#zoom-in")
    start, end = (int(text.replace(",", "")) for text in re.findall(r"[\d,]+", page.inner_text("#range")))
    assert (start, end) == pytest.approx((report["cycles"] / 3, 2 * report["cycles"] / 3), abs=1)
    assert painted(page, "k1")["busy"] > 0.95  # the start-up is now out of sight


def test_aggregated_tracks_keep_their_totals_and_say_so(visit, monkeypatch):
    monkeypatch.setattr("tilesim.report.page.tracks.MAX_STATES", 600)
    monkeypatch.setattr("tilesim.report.page.tracks.MAX_LEVELS", 600)
    page, report = visit(chain(300, 700), iterations=200)
    assert "were aggregated into bins" in page.inner_text("#aggregated")
    data = json.loads(page.text_content("#data"))
    track, kernel = next(each for each in data["actors"] if each["label"] == "k0"), report["kernels"]["k0"]
    totals = {track["states"][int(place)]["reason"]: sum(sums) for place, sums in track["sums"].items()}
    assert [totals[reason] for reason in ("busy", "room", "overhead")] == [
        kernel["busy"],
        waited(kernel, "room"),
        kernel["overhead"],
    ]
    level = next(each for each in data["levels"] if each["label"] == "k0.i.full")
    assert np.mean(level["values"]) == pytest.approx(report["locks"]["k0.i.full"]["mean_value"], abs=0.02)


def test_a_pattern_is_drawn_in_the_order_of_its_visits(visit):
    workload = chain(100)
    workload["buffers"] = {"grid": {"dtype": "int32", "size": 64}}
    transpose = {"sizes": [8, 8], "strides": [1, 8]}
    workload["links"][:1] = "x -> grid", {"from": "grid", "to": "k0.i", "read": transpose}
    page, _ = visit(workload)
    assert page.input_value("#pattern select") == "grid->k0.i"
    pixels = page.evaluate("[...$('#pattern canvas').getContext('2d').getImageData(0, 0, 8, 8).data]")
    green = np.reshape(pixels, (8, 8, 4))[..., 1]  # which rises all along the ramp
    assert np.all(np.diff(green.T.flatten()) > 0)


def test_names_stay_text(visit):
    workload = chain(300) | {"name": HOSTILE}
    names = "__proto__", "constructor", "\N{GREEK SMALL LETTER PI}"
    text = json.dumps(workload, ensure_ascii=False)
    for old, new in zip(("k0", '"x"', '"y"'), (names[0], *(f'"{name}"' for name in names[1:])), strict=True):
        text = text.replace(old, new)
    page, report = visit(json.loads(text))
    assert page.text_content("#title") == report["workload"].replace("\u2028", r"\u2028") + " on aie"
    assert "onerror" in report["workload"]
    assert sorted(page.locator("#graph .name").all_text_contents()) == sorted(names)
    assert not page.locator("img").count() and not page.evaluate("window.hacked")


@pytest.mark.parametrize(
    ("workload", "machine", "view", "words"),
    [
        ("fc_fpga", "fpga", "schedule", "interval"),
        ("torq_add", "torq", "schedule", "NDL"),
        (ROOT / "docs/examples/fork_join.yaml", "aie", "blame", "didn't finish"),
    ],
)
def test_other_machines_and_a_deadlock(visit, workload, machine, view, words):
    page, _ = visit(workload, machine)
    assert words in page.inner_text(f"#{view}")
    assert all(page.locator(f"#{each} .view > *").count() for each in VIEWS)


# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
DICHROMATS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


def lab(linear):
    xyz = (
        np.clip(linear, 0, 1)
        @ np.array([[0.434, 0.376, 0.190], [0.213, 0.715, 0.072], [0.018, 0.109, 0.873]]).T
    )
    x, y, z = np.cbrt(xyz).T
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=1)


def test_colour_blind_readers_can_tell_the_reasons_apart(visit):
    page, _ = visit(chain(300))
    for _ in "light", "dark":
        hues = page.evaluate("[...new Set(Object.values(REASONS).map(([, hue]) => colour(hue)))]")
        linear = (np.array([re.findall(r"\d+", hue) for hue in hues], float) / 255) ** 2.2
        for kind, matrix in DICHROMATS.items():
            seen = lab(linear @ np.transpose(matrix))
            distances = np.linalg.norm(seen[:, None] - seen, axis=2)[np.triu_indices(len(hues), 1)]
            assert distances.min() > 12, kind  # five times the least difference that can be seen
        page.click("#theme")


def page_data(folder, workload, machine="aie", **options):
    report = tilesim.run(machine, workload, timing_only=True, out=folder, trace=True, **options).report
    text = re.search(r'id="data"[^>]*>(.*?)</script>', (folder / "report.html").read_text(), re.DOTALL)
    return json.loads(text[1]), report


@pytest.mark.parametrize(
    ("workload", "machine"),
    [
        (random_workload(0), "aie"),
        (shared_core(), "aie"),
        (ROOT / "docs/examples/fork_join.yaml", "aie"),
        ("gemm_cascade", "aie"),
        ("torq_conv", "torq"),
    ],
)
def test_every_track_adds_up_to_its_row_of_the_report(tmp_path, workload, machine):
    small = {"set": {"M": 128, "K": 256, "N": 128}} if workload == "gemm_cascade" else {}
    data, report = page_data(tmp_path, workload, machine, **small)
    tracks = {track["label"]: track for track in data["actors"]}
    for row in data["stalls"]:
        track, totals = tracks[row["label"]], Counter()
        for n, (length, place) in enumerate(zip(track["lengths"], track["values"], strict=True)):
            busy = track["busy"][n] if track["busy"] else 0
            totals.update({"busy": busy})
            totals.update({track["states"][place]["reason"]: length - busy})
        assert +totals == +Counter(row["cycles"]), row["label"]
    for name, kernel in report["kernels"].items():
        lengths = tracks[name]["calls"]["lengths"]  # A call in pieces is one call, with its stalls.
        assert len(lengths) == kernel["calls"]
        assert sum(lengths) == pytest.approx(
            sum(each["calls"] * each["mean"] for each in kernel["called"].values())
        )
        assert not lengths or sum(lengths) >= kernel["stalls"]["cascade"] + kernel["stalls"]["memory"]


def test_a_sender_works_all_the_while_that_its_receiver_takes_data(tmp_path):
    """The input is one transfer, which a slow kernel takes in 16 blocks."""
    workload = chain(500) | {"inputs": {"x": {"dtype": "int32", "size": 1024}}, "iterations": 1}
    sender = next(track for track in page_data(tmp_path, workload)[0]["actors"] if track["label"] == "x")
    longest = np.argmax(sender["lengths"])
    assert sender["lengths"][longest] > 6000 and sender["busy"][longest] == 1024


def test_an_fpgas_graph_has_arrows_into_kernels_that_work_in_place_and_only_the_users_names(tmp_path):
    data, _ = page_data(tmp_path, "fc_fpga", "fpga")
    flows = {(flow["source"], flow["target"]) for flow in data["flows"]}
    assert {("hidden", "bias_relu6"), ("bias_relu6", "hidden"), ("zeros for hidden", "hidden")} <= flows
    assert not [track["label"] for track in data["actors"] if track["label"].endswith(".end")]


def test_a_memory_map_is_to_scale(visit):
    workload = chain(100) | {"buffers": {"small": {"dtype": "int32", "size": 64 * 20}}}
    workload["inputs"]["x"]["size"] = 64 * 20
    workload["links"][:1] = "x -> small", "small -> k0.i"
    page, _ = visit(workload)
    share = "(block) => block.getBoundingClientRect().width / block.parentNode.clientWidth"
    block = page.locator("#memory .block[aria-label^=small]")
    assert block.evaluate(share) == pytest.approx(5 / 512, abs=0.001)
    page.check("#magnify")
    assert block.evaluate(share) == pytest.approx(1, abs=0.01) and "the first 5 kB" in page.inner_text(
        "#memory"
    )


def test_the_loops_of_a_schedule_have_different_titles(visit):
    page, _ = visit("fft")
    titles = page.locator("#schedule h3").all_inner_texts()
    assert len(titles) == len(set(titles)) > len({re.search(r"at (\S+):", title)[1] for title in titles})


@pytest.mark.parametrize(("workload", "machine"), [(ROOT / "workloads/iron/aie.mlir", "npu1"), ("fc", "aie")])
def test_a_buffer_that_is_split_or_joined_never_holds_more_than_its_copies(tmp_path, workload, machine):
    """Each part or each reader has locks of its own."""
    data, report = page_data(tmp_path, workload, machine)
    buffers = [level for level in data["levels"] if level["kind"] == "buffer"]
    assert all(0 <= value <= each["top"] for each in buffers for value in each["values"])
    assert any(each["values"][-1] < max(each["values"]) for each in buffers)
    assert report["first_sample_cycles"] < report["latency_cycles"]
