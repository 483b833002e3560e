"""The accuracy benchmark's cases, scores and page. `python -m benchmarks.accuracy --check` runs every case."""

import json
from dataclasses import replace
from operator import attrgetter

import pytest
import yaml

from benchmarks.accuracy import page
from benchmarks.accuracy.__main__ import BASELINE, differences, record
from benchmarks.accuracy.cases import HERE, all_cases
from benchmarks.accuracy.quoted import quoted_errors
from benchmarks.accuracy.score import Score, explanation, scores_of, spread
from benchmarks.accuracy.split import SETS, set_aside
from tilesim.analysis.confidence import ERRORS
from tilesim.machine.load import load_machine

CASES = {case.name: case for case in all_cases()}
FIGURES = {figure.name: figure for case in CASES.values() for figure in case.figures}
RECORDED = json.loads(BASELINE.read_text())["figures"]
SCORES = [Score(figure, RECORDED[name]["simulated"]) for name, figure in FIGURES.items()]


def published(shared, *names):
    return [e for name in names for e in yaml.safe_load((shared / "data" / name).read_text())["entries"]]


def test_every_rebuildable_figure_is_there_as_published(shared):
    entries = published(shared, "published-timings.yaml", "more-timings.yaml", "npu-timings.yaml")
    first = {e["id"] for e in published(shared, "published-timings.yaml")}
    later = tuple(family for families in SETS.values() for family in families)
    wanted = {
        e["id"]: (e["value"], e["unit"], e["rebuildable"])
        for e in entries
        if e["rebuildable"] != "low" and (e["id"] in first or e["id"].startswith(later))
    }
    assert {name: (f.published, f.unit, f.grade) for name, f in FIGURES.items()} == wanted


def test_every_other_figure_is_a_machines_value_or_has_a_reason(shared):
    stated = yaml.safe_load((HERE / "stated.yaml").read_text())
    entries = {e["id"]: e for e in published(shared, "npu-timings.yaml") if e["rebuildable"] != "low"}
    assert entries.keys() - FIGURES.keys() == {*stated["values"], *stated["reasons"]}
    for name, (which, key) in stated["values"].items():
        machine, entry = load_machine(which), entries[name]
        wanted = entry["value"] * {"GHz": 1e9, "MHz": 1e6, "us": 1e-6, "cycles": 1}[entry["unit"]]
        wanted *= machine.clock if entry["unit"] == "us" and key.endswith("_cycles") else 1
        assert float(attrgetter(key)(machine)) == pytest.approx(wanted, rel=0.01), name


def test_the_designs_set_aside_follow_the_rule():
    listed = yaml.safe_load((HERE / "set_aside.yaml").read_text())
    for title, families in SETS.items():
        assert set(listed[title]) == set_aside(name for name in CASES if name.startswith(families))


def test_the_readme_and_reports_quote_the_baseline():
    aside = [score for score in SCORES if score.figure.is_set_aside]
    median, tail = spread(aside)
    readme = " ".join((page.PAGE.parents[1] / "README.md").read_text().split())
    assert f"On {len(aside)} published figures" in readme
    assert f"**{median:.1f}%** (90th percentile {tail:.0f}%)" in readme
    assert ERRORS.read_text() == quoted_errors(SCORES)


def test_the_page_shows_the_baseline_and_explains_each_miss():
    for each in page.PAGES:
        assert page.with_tables(each.read_text(), SCORES) == each.read_text()
    assert [score.figure.name for score in SCORES if score.is_miss != bool(explanation(score))] == []


def test_a_slower_machine_shows_against_the_baseline():
    case = CASES["guide-scale.unpipelined"]
    recorded = {figure.name: RECORDED[figure.name] for figure in case.figures}
    assert list(differences(recorded, record(scores_of(case)))) == []
    slower = replace(case, settings={**case.settings, "machine.core.instructions.load.latency": 9})
    changes = list(differences(recorded, record(scores_of(slower))))
    assert changes[0] == "guide-scale.unpipelined.ii was 15 (+0 cycles), and is 17 (+2 cycles)"


@pytest.mark.parametrize(
    ("name", "simulated", "verdict", "is_miss"),
    [
        ("tut-matmul.basic-int32.kernel_cycles", 2092 * 0.91, "-9.0%", False),
        ("tut-matmul.basic-int32.kernel_cycles", 2092 * 1.11, "+11.0%", True),
        ("tut-matmul.paired-int32.kernel_cycles", 1750 * 1.11, "+11.0%", False),
        ("tut-matmul.basic-int32.ii", 17, "+1 cycles", False),
        ("tut-matmul.basic-int32.ii", 14, "-2 cycles", True),
        ("tut-many-fft.64-kernels.core_busy", 24, "pass", False),
        ("tut-many-fft.16-kernels.core_busy", 89, "fail", True),
    ],
)
def test_scoring(name, simulated, verdict, is_miss):
    score = Score(FIGURES[name], simulated)
    assert (score.verdict, score.is_miss) == (verdict, is_miss)


def test_errors_count_by_their_size():
    figure = FIGURES["tut-matmul.basic-int32.kernel_cycles"]
    scores = [Score(figure, figure.published * (1 + (-1) ** n * n / 100)) for n in range(11)]
    assert spread(scores) == pytest.approx((5, 9))
