"""Each feature of ADF, against NumPy."""

import numpy as np
import pytest

import tilesim
from tests.frontends.adf.cases import GRAPHS, X, printed, y_of
from tests.helpers import WORKLOADS, found, succeeded

LAGGED = np.concatenate([np.zeros(8, int), X[:-8]])


def test_the_bundled_graph_gives_the_features_of_conv_pool():
    graph, workload = tilesim.run("aie", WORKLOADS / "vitis/graph.cpp"), tilesim.run("aie", "conv_pool")
    expected = workload.outputs["features"].reshape(4, -1)
    np.testing.assert_array_equal(succeeded(graph).outputs["features"], expected)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("template", 3 * X),
        ("margin", LAGGED),
        ("window", LAGGED),
        ("class", X + np.tile(np.arange(100, 116), 4) + np.repeat([1000, 2000, 3000, 4000], 16)),
        ("subgraphs", 9 * X),
        ("cascade", 2 * X),
        ("synchronous_parameter", X * np.repeat([1, 2, 3, 4], 16)),
        ("initial_value", 6 * X),
        ("narrow_stream", -X),
        ("late_output", X.reshape(2, 2, 16).sum(axis=1).reshape(-1)),
        ("counted", X[:32] + 8),
        ("scratch", X.reshape(4, 16).cumsum(axis=0).reshape(-1)),
        ("endless", 3 * X),
    ],
)
def test_values(run, name, expected):
    assert y_of(run(name)) == expected.tolist()


def test_the_first_generation_runs_the_same_graph(run):
    assert y_of(run("window", "aie1")) == LAGGED.tolist()


def test_a_tiling_transposes_and_the_repetition_count_is_solved(run):
    x = np.arange(128)
    result = run("tiling", inputs={"x": x})
    assert y_of(result) == (3 * x).reshape(4, 4, 8).transpose(0, 2, 1).reshape(-1).tolist()
    assert result.report["kernels"]["triple"]["calls"] == 8


def test_a_repetition_count_makes_more_calls_in_an_iteration(run):
    result = run("repeated", inputs={"x": np.arange(128)})
    assert succeeded(result).outputs["y"].tolist() == (3 * np.arange(128)).reshape(4, 32).tolist()


def test_an_asynchronous_port_keeps_a_block_as_long_as_its_kernel_does(run):
    w = np.arange(32).reshape(2, 16)
    assert y_of(run("asynchronous", inputs={"w": w})) == (X * w.repeat(2, axis=0).reshape(-1)).tolist()


def test_a_call_may_acquire_several_blocks_and_is_warned_of(run):
    result = run("greedy")
    assert y_of(result) == X.reshape(-1, 4)[:, ::-1].reshape(-1).tolist()
    assert "acquires 4 blocks of `k.x`" in found(result, "adf-timing")[0]["message"]


def test_a_plio_with_no_file_sends_zeros_and_says_so(run):
    result = run("asynchronous")
    assert y_of(result) == [0] * 64
    assert "`w` has no data file" in found(result, "adf-data")[0]["message"]


def test_main_updates_and_reads_parameters_between_runs(run):
    result = run("asynchronous_parameter")
    assert y_of(result) == (X * np.repeat([5, 7], 32)).tolist()
    assert printed(result)[2::3] == [str(X[16]), str(X[48])]


def test_fifo_depth_cures_a_deadlock_between_two_streams(run):
    x = np.arange(1024)
    assert y_of(run("fifo", "aie1", inputs={"x": x})) == (x + 1000).tolist()
    stuck = run("no_fifo", "aie1", inputs={"x": x})
    assert stuck.status == "deadlock"
    assert found(stuck, "adf-wait")


def test_main_feeds_a_gmios_results_back(run):
    assert printed(succeeded(run("gmio"))) == [str(9 * n) for n in range(16)]


def test_an_external_buffer_is_read_by_its_tiling(run):
    result = succeeded(run("external"))
    assert result.outputs["y"][0].tolist() == (3 * np.arange(16)).reshape(4, 4).T.reshape(-1).tolist()
    assert printed(result) == [str(9 * n) for n in range(16)]


def test_two_graphs_run_their_own_numbers_of_iterations(run):
    result = run("two_graphs")
    assert y_of(result) == (3 * X).tolist()
    assert result.outputs["gy"].reshape(2, 16).tolist() == [[n * k for n in range(16)] for k in (3, 9)]


def test_packets_go_by_their_id_and_return_with_headers(case, tmp_path):
    lines = []
    for way, block in zip([1, 0] * 4, X.reshape(4, 16).repeat(2, axis=0), strict=True):
        lines += [way, *block[:-1], "TLAST", block[-1]]
    case("packets").write_text("\n".join(map(str, lines)))
    packets = np.reshape(y_of(tilesim.run("aie", GRAPHS, out=tmp_path)), (8, 17))
    for way, expected in enumerate([3 * X, LAGGED]):
        assert packets[packets[:, 0] % 32 == way, 1:].reshape(-1).tolist() == expected.tolist()
    assert (tmp_path / "aiesimulator_output/data/y.txt").read_text().count("TLAST") == 8


def test_locations_count_rows_from_the_first_compute_tile(run):
    for name, tiles in ("located", [[7, 5], [7, 6]]), ("shared_core", [[7, 5], [7, 5]]):
        result = run(name)
        assert y_of(result) == (9 * X).tolist()
        assert [kernel["tile"] for kernel in result.report["kernels"].values()] == tiles


def test_single_buffers_stop_transfers_from_overlapping_calls(run):
    single, double = run("single_buffer"), run("template")
    assert y_of(single) == y_of(double)
    assert single.report["period_cycles"] > double.report["period_cycles"]


@pytest.mark.parametrize(("settings", "picoseconds"), [({}, 3200), ({"pl_freq": 50}, 20000)])
def test_a_plio_has_a_quarter_of_the_arrays_clock_unless_pl_freq_is_set(run, tmp_path, settings, picoseconds):
    succeeded(run("margin", set=settings, out=tmp_path))
    words = [line.split() for line in (tmp_path / "aiesimulator_output/data/y.txt").read_text().splitlines()]
    times = [int(line[1]) * {"ps": 1, "ns": 1000, "us": 10**6}[line[2]] for line in words if line[0] == "T"]
    assert set(np.diff(times[:16])) == {picoseconds}


def test_outputs_are_amds_text_and_main_can_read_them(run, tmp_path):
    succeeded(run("reads_its_output", out=tmp_path / "out"))
    lines = (tmp_path / "out/aiesimulator_output/data/y.txt").read_text().splitlines()
    assert [int(line) for line in lines if not line.startswith("T")] == (3 * X).tolist()
    assert sum(line.startswith("T ") for line in lines) == 64
    assert (tmp_path / "out/sum.txt").read_text() == str(3 * X.sum())


def test_an_output_whose_name_ends_in_csv_is_a_traffic_file(run, tmp_path):
    succeeded(run("csv", out=tmp_path))
    heading, *rows = (
        line.split(", ") for line in (tmp_path / "aiesimulator_output/y.csv").read_text().splitlines()
    )
    assert heading == ["CMD", "D", "TLAST", "TKEEP", "TIME_NS"]
    assert [row[:4] for row in rows] == [["DATA:1", str(3 * x), str(int(x % 16 == 0)), "-1"] for x in X]
    assert float(rows[1][4]) - float(rows[0][4]) == pytest.approx(3.2)


def test_a_counter_spans_the_outputs_words(run):
    cycles = int(printed(succeeded(run("profile", set={"pl_freq": 50})))[-1])
    assert cycles == 63 * 25 + 1
