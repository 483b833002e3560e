"""What goes wrong in a C++ kernel is a diagnostic at its line."""

import sys

import pytest

from tests.helpers import check, found, run, succeeded
from tests.kernel.cpp.bench import saved

FAULTS = {
    "past_the_end": (
        "for (int i = 0; i <= 64; i += 32) aie::store_v(y + i, aie::zeros<int16, 32>());",
        "[95]",
    ),
    "by_the_data": ("for (int i = 0; i < 64; i++) y[i] = x[x[i] * 3];", "`x` has 64 elements"),
    "own_array": (
        "int16 t[8], *p = t; for (int i = 0; i < 9; i++) p[i] = x[i]; y[0] = t[x[2]];",
        "`t` has 8",
    ),
    "null": ("int16 *p = nullptr; y[0] = *p;", "none of the kernel's buffers"),
    "misaligned": ("aie::store_v(y, aie::load_v<32>(x + x[3]));", "not at [3]"),
    "endless": ("for (int i = 0; x[0] != 77; i++) y[0] = i;", "endless"),
    "hinted": ("for (int i = 0; i < x[3]; i++) chess_loop_range(8, ) y[i] = x[i];", "3 passes"),
    "asserted": ("assert(x[1] == 0);", "x[1] == 0"),
    "divided": ("y[0] = x[1] / x[0];", "divides by 0"),
    "printed": ('printf("%llu", aie::tile::current().cycles()); y[0] = 1;', ""),
}
CODES = dict.fromkeys(("past_the_end", "by_the_data", "own_array", "null"), "kernel-bounds") | {
    "misaligned": "kernel-alignment",
    "endless": "kernel-endless-loop",
    "hinted": "kernel-loop-hint",
    "asserted": "kernel-assertion",
    "divided": "kernel-divide",
}
KERNELS = "".join(
    f"void {name}(const int16 *x, int16 *y) {{ {body} }}\n" for name, (body, _) in FAULTS.items()
)


def workload(text, function="kernel"):
    kernel = {"use": f"{saved(text)}:{function}", "in": {"x": {"size": 64}}, "out": {"y": {"size": 64}}}
    return {
        "inputs": {"x": {"dtype": "int16", "size": 64, "data": "ramp"}},
        "kernels": {"k": kernel},
        "outputs": {"y": {}},
        "links": ["x -> k.x", "k.y -> y"],
    }


def lines(result, code):
    assert result.status == "invalid"
    return [each["line"] for each in found(result, code) if each["file"].endswith("kernel.cc")]


@pytest.mark.parametrize("name", CODES)
def test_a_fault_is_named_at_its_line(tmp_path, name):
    result = run(tmp_path, workload(KERNELS, name))
    assert lines(result, CODES[name]) == [1 + list(FAULTS).index(name)]
    assert FAULTS[name][1] in str(result)


def test_a_fault_that_needs_no_data_is_found_with_no_run(tmp_path):
    assert lines(check(tmp_path, workload(KERNELS, "past_the_end")), "kernel-bounds") == [1]


def test_the_cycle_counter_may_be_printed(tmp_path):
    assert succeeded(run(tmp_path, workload(KERNELS, "printed"))).outputs["y"][0, 0] == 1


def test_a_compile_error_is_clangs(tmp_path):
    result = check(tmp_path, workload("void kernel(const int16 *x, int16 *y) {\n  y[0] = z;\n}"))
    assert lines(result, "cpp") == [2] and "undeclared identifier 'z'" in str(result)


def test_a_misspelt_function_is_at_the_workloads_line(tmp_path):
    [error] = found(check(tmp_path, workload(KERNELS, "endles")), "unknown-name")
    assert error["file"].endswith("workload.yaml") and "`endless`" in error["message"]


def test_every_name_that_we_lack_is_listed(tmp_path):
    text = "void kernel(const int16 *x, int16 *y) {\n  aie::sparse_vector<int8, 128> v;\n  mul_elem_32_conf(x);\n}"
    assert lines(check(tmp_path, workload(text)), "unsupported") == [2, 3]


def test_every_construct_that_we_lack_is_listed(tmp_path):
    text = """
    void kernel(const int16 *x, int16 *y) {
        y[0] = aie::tile::current().cycles();
        asm volatile("nop");
        y[1] = rand();
        v32acc32 sums = mul_elem_32_conf(x);
    }"""
    assert sorted(lines(check(tmp_path, workload(text)), "unsupported")) == [3, 4, 5, 6]


@pytest.mark.parametrize("function", ["null", "null<16>"])
def test_without_the_extra_one_line_says_how_to_get_it(function, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    [error] = found(check(tmp_path, workload(KERNELS, function)), "cpp")
    assert error["message"] == "C++ kernels need a compiler: pip install 'tilesim[cpp]'"
