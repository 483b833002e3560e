import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilesim.search.sweep.plot import write_plot
from tilesim.search.sweep.point import Outcome, lost
from tilesim.search.sweep.ranking import Goal, Point, fewest_tiles, pareto_front, read_goal
from tilesim.search.sweep.tables import Survey, as_csv, as_text
from tilesim.spec.diagnostics import Invalid, Location
from tilesim.spec.document import Text
from tilesim.spec.scope import Scope


def point(rate, latency, tiles, memory, status="ok", values=None):
    figures = {"frames_per_second": rate, "latency_seconds": latency, "tiles": tiles, "memory_bytes": memory}
    figures |= {"compute_tiles": tiles, "memory_tiles": 0, "borrowed_tiles": 0}
    return Point(values or {"N": str(tiles)}, Outcome(status, figures), False, rate)


@given(st.lists(st.tuples(*[st.integers(1, 4)] * 4, st.sampled_from(["ok", "ok", "failed"])), max_size=25))
def test_the_front_is_what_comparing_every_pair_gives(rows):
    def beats(a, b):
        return a[4] == "ok" and a != b and a[0] >= b[0] and a[1] <= b[1] and a[2] <= b[2] and a[3] <= b[3]

    expected = {n for n, b in enumerate(rows) if b[4] == "ok" and not any(beats(a, b) for a in rows)}
    assert pareto_front([point(*row) for row in rows]) == expected


def test_fewest_tiles_passes_over_slow_and_failed_points():
    points = [point(99, 1, 1, 1), point(500, 1, 2, 1, "failed"), point(900, 1, 8, 1), point(100, 1, 4, 1)]
    assert fewest_tiles(points, Goal(100, "frames/s", None)) == 3
    assert fewest_tiles(points, Goal(101, "frames/s", None)) == 2
    assert as_text(Survey(points, Goal(1000, "frames/s", None))).endswith(
        "No point reaches 1,000 frames/s\nThe fastest is N=8, at 900 frames/s: 10.0% short"
    )


def test_samples_come_from_each_points_params_or_its_input():
    params, figures = Scope({"N": Text("8", Location("w"))}), {"frames_per_second": 100, "input_size": 64}
    assert read_goal("1 kSa/s", "2 * N", params).rate_of(figures, params) == 1600
    assert read_goal("1 kSa/s", None, params).rate_of(figures, params) == 6400
    assert read_goal(30, None, params).rate_of(figures, params) == 100
    with pytest.raises(Invalid, match="--samples"):
        read_goal("1 kSa/s", None, params).rate_of(figures | {"input_size": None}, params)


@pytest.mark.parametrize(("status", "count"), [("refused", 1), ("ok", 30)])
def test_a_plot_of_an_empty_or_a_crowded_front(tmp_path, status, count):
    write_plot(
        tmp_path / "p.svg", Survey([point(n, 1, n, 1, status) for n in range(1, count + 1)], None), "w"
    )
    drawn = (tmp_path / "p.svg").read_text()
    assert f"the {count * (status == 'ok')} of {count} points" in drawn
    assert "N=1" not in drawn


def test_a_long_table_is_cut_but_keeps_the_front():
    survey = Survey([point(1, 1, tiles, 1) for tiles in range(100, 0, -1)], None)
    assert "\n*  1 " in as_text(survey)
    assert "and 40 more" in as_text(survey)
    assert as_text(survey, everything=True).count(" ok ") == 100


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@SUM(A1)", "\t=A1", "\r=A1", " =A1", "a;=A1"])
def test_no_cell_is_a_formula(text):
    table = as_csv(Survey([Point({text: text}, lost(text), False)], None))
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(table), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert table.count(text.strip()[-2:]) == 3


def test_numbers_stay_numbers_and_a_param_keeps_its_column():
    (row,) = csv.DictReader(io.StringIO(as_csv(Survey([point(1, 1, 5, 1, values={"tiles": "-3"})], None))))
    assert (row["tiles"], row["report.tiles"]) == ("-3", "5")
