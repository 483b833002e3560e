"""C++ kernels and sketches run under MLIR, and every command takes a .mlir file."""

import numpy as np
import pytest

import tilesim
from benchmarks import mlir as benchmark
from tests.frontends.mlir.designs import RAMP, each_object, output, run, same
from tests.helpers import WORKLOADS, found, succeeded, write
from tilesim.cli import main

EXAMPLE = WORKLOADS / "iron" / "aie.mlir"
TYPES = "memref<8xi32>, memref<8xi32>, memref<8xi32>, i32"


def calling(name="mix", link_with="mix.o"):
    """The function gets one object twice, and a scalar that the core reads from it."""
    declared = f'func.func private @"{name}"({TYPES}) attributes {{link_with = "{link_with}"}}'
    call = f'%k = memref.load %x[%c1] : memref<8xi32>\nfunc.call @"{name}"(%x, %x, %y, %k) : ({TYPES}) -> ()'
    return each_object(call, declared=declared)


MIX = """extern "C" void mix(int *a, int *b, int *out, int k) {
  static int calls = 0;
  for (int i = 0; i < 8; ++i) out[i] = a[i] * b[7 - i] + k + STEP * calls;
  ++calls;
}"""
ROWS = RAMP.reshape(4, 8)
MIXED = ROWS * ROWS[:, ::-1] + ROWS[:, 1:2] + 1000 * np.arange(4)[:, None]


def test_link_with_finds_the_source_beside_the_design(tmp_path):
    write(tmp_path, MIX, "mix.cc")
    same(output(tmp_path, calling(), defines={"STEP": 1000}), MIXED)


def test_a_kernel_that_iron_renamed_is_found_among_the_given_files(tmp_path):
    source = write(tmp_path, MIX, "library.cc")
    text = calling("0a1b2c3d_mix", "mix_0a1b2c3d.o")
    same(output(tmp_path, text, kernels=[source], defines={"STEP": 1000}), MIXED)


def test_a_source_in_irons_cache_has_the_name_of_its_function(tmp_path):
    write(tmp_path, MIX, "mix.cc")
    same(output(tmp_path, calling("0a1b2c3d_mix", "mix_0a1b2c3d.o"), defines={"STEP": 1000}), MIXED)


def test_a_function_with_no_source_is_a_sketch(tmp_path):
    bound, timed = (succeeded(run(tmp_path, calling(), cycles=cycles)) for cycles in ({}, {"mix": 5000}))
    assert "lower bound" in found(bound, "sketch")[0]["message"]
    assert "lower bound" not in found(timed, "sketch")[0]["message"]
    assert bound.outputs == timed.outputs == {}
    assert [each.report["kernels"]["core[0,2]"]["busy"] for each in (bound, timed)] == [0, 4 * 5000]


def test_a_kernel_that_runs_past_its_object_is_told_by_its_parameter(tmp_path):
    write(tmp_path, MIX.replace("b[7 - i]", "b[k + i]"), "mix.cc")
    assert (
        "`b` has 8 elements"
        in found(run(tmp_path, calling(), defines={"STEP": 1}), "kernel-bounds")[0]["message"]
    )


def test_emit_says_why_it_has_nothing_to_write(capsys):
    assert main(["check", "npu1", "iron", "--emit"]) == 2
    assert "core code" in capsys.readouterr().err


def test_the_example_scales_its_signal():
    signal = np.random.default_rng(0).integers(-(2**15), 2**15, 32768)
    result = succeeded(tilesim.run("npu1", "iron", args={0: signal}))
    same(result.outputs["arg1"][0], signal * 192 >> 8)


def test_a_gemm_on_the_whole_array_equals_numpy(tmp_path):
    a, b = np.random.default_rng(0).integers(-8, 8, (2, 256, 256))
    options = {"kernels": [benchmark.KERNELS], "args": {0: a, 1: b}}
    same(output(tmp_path, benchmark.gemm(256), "arg2", **options), a @ b)


def test_the_engines_agree():
    simpy, compiled = (
        tilesim.run("npu1", EXAMPLE, iterations=3, engine=engine) for engine in ("simpy", "compiled")
    )
    assert simpy.report["kernels"] == compiled.report["kernels"]


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (["check"], "2 compute tiles"),
        (["run", "--trace", "--out", "out"], "scale"),
        (["kernel", "scale"], "gain: 1 x int32"),
        (["explain"], "limited"),
        (["sweep", "--vary", "depth.in_left=1,2"], "depth.in_left"),
    ],
)
def test_a_command_takes_mlir(tmp_path, monkeypatch, capsys, arguments, shown):
    monkeypatch.chdir(tmp_path)
    assert main([arguments[0], "npu1", str(EXAMPLE), *arguments[1:]]) == 0
    assert shown in capsys.readouterr().out
