"""What a slice cannot do is refused at the kernel's line."""

import pytest

import tilesim
from tests.helpers import check, errors, found, write
from tests.offload.support import EXAMPLES

KERNEL = (EXAMPLES / "torq_add.py").read_text().replace("Builder, int8", "Builder, exp, float32, mul, int8")
WORKLOAD = (EXAMPLES / "torq_add.yaml").read_text()

LOAD = 'data = source[i, block].load("iram")'
ALU = "sums = scalar_product_accumulate(data, weights[i])"
ACT = "result = rescale_clamp(sums.reshape(4, 8)[row], pair, int16)"
STORE = "target[block, row].store(result)"
PAIR = '[0, 1]), (2,)).load("bram")'
AGAIN = "\n            "
OUTER = "from tilesim.dsl import outer_product_accumulate as outer; outer"

# What is replaced, by what, the code, the line of the fault, and part of its message.
REFUSED = [
    (ALU, ALU + AGAIN + ALU, "torq-instructions", 17, "only one ALU instruction, and line 16 has it"),
    (ACT, ACT + AGAIN + ACT, "torq-instructions", 19, "only one activation instruction"),
    (STORE, STORE + AGAIN + STORE, "torq-instructions", 20, "only one store"),
    (STORE, "pass", "torq-instructions", 6, "needs one store"),
    (LOAD, LOAD + AGAIN + LOAD, "torq-instructions", 16, "only one load into IRAM"),
    (LOAD, LOAD + AGAIN + 'source[0, 0].load("wram")', "torq-instructions", 16, "only one load into WRAM"),
    (LOAD, "for _ in range(2): " + LOAD, "torq-instructions", 15, "`range` repeats it; use `k.loop`"),
    (LOAD, 'data = source[i, :10].load("iram")', "torq-capacity", 15, "320 B into IRAM, which holds 288 B"),
    ("[3, -2]), (2,)", "[1] * 19), (19,)", "torq-capacity", 11, "38 B into WRAM, which holds 36 B"),
    ("[0, 1]), (2,)", "[1] * 10), (5, 2)", "torq-capacity", 12, "40 B into BRAM, which holds 32 B"),
    (
        LOAD,
        'data = source[i, :2].load("iram")',
        "torq-width",
        16,
        "32 elements of int8 x int16 in a step, not 64",
    ),
    (
        ACT + AGAIN + STORE,
        (ACT + AGAIN + STORE).replace("(4, 8)", "(32, 1)").replace("row].s", "row, :1].s"),
        "torq-ndl",
        18,
        "ACPR would stride by 8 B, and can by 16, 32, 64, 128 or 256",
    ),
    ("(4, 8)[row]", "(2, 16)[0]", "torq-width", 18, "gives 8 of these results in a step, not 16"),
    ("[0, 1]), (2,)", "[1] * 4), (2, 2)", "torq-width", 18, "with several biases"),
    (ALU, OUTER + "(data, weights)", "torq-width", 16, "no 32x2 outer product"),
    (LOAD, "data = source[i, block]", "torq-operand", 16, '`.load("iram")` it first'),
    (LOAD, LOAD + '.load("iram")', "torq-operand", 15, "a load reads LRAM"),
    ("weights[i]", "weights[1]", "torq-operand", 16, "from its start and forwards"),
    ("weights[i]", "weights[1 - i]", "torq-operand", 16, "from its start and forwards"),
    (LOAD, 'data = source[:, block].load("iram")[i]', "torq-operand", 16, "indexed by a loop outside"),
    (STORE, "for _ in k.loop(2): " + STORE, "torq-operand", 19, "a result is stored once"),
    (PAIR, '[0, 0, 1]), (2,), offset=1).load("bram")', "torq-operand", 12, "starts on an LRAM bank"),
    (ALU, "for _ in k.loop(40000): " + ALU, "torq-ndl", 16, "80,000 accumulations"),
    (
        ALU,
        "for n in k.loop(8): sums = scalar_product_accumulate(data.reshape(8, 4)[n], weights[i])\n"
        "        target[block, 0, :4].store(rescale_clamp(sums, pair, int16))\n    if 0:",
        "torq-ndl",
        16,
        "CEDR would need 8 steps in its S loop, and has 4",
    ),
    ('"weights", int16', '"weights", int32', "kernel-unsupported", 16, "cannot multiply int8 by int32"),
    ("store(result)", "store(result + 1)", "kernel-unsupported", 19, "only its own instructions"),
    (LOAD, "data = source[i, block].read()", "kernel-unsupported", 15, "only its own instructions"),
    ("store(result)", "store(mul(result, result))", "kernel-unsupported", 19, "for the core of a tile array"),
]
INVALID = [
    ("k.loop(2)", "k.loop(3)", "kernel-bounds", 15, "axis 0 of <int8 [2, 32, 32] in `in`> has no [2]"),
    ("strides=(size,", "strides=(size + 1,", "kernel-bounds", 9, "reaches [2048]"),
    ("(size, 32, 1)", "(size, 1)", "kernel-type", 9, "a whole stride"),
    ('"iram"', '"irom"', "kernel-type", 15, "did you mean `iram`?"),
    ("weights[i]", "weights", "kernel-type", 16, "takes 1 weight"),
    ("source[i, block]", "source[i, block, 0, 0]", "kernel-type", 15, "has 3 axes, not 4"),
    (LOAD, LOAD + ".windows(33)", "kernel-type", 15, "no windows of 33"),
    ("target[block, row]", "target[block]", "kernel-type", 19, "cannot be stored"),
    ("pair, int16)", "pair, int8)", "kernel-type", 19, "`out` takes int16"),
    ("pair, int16)", "pair, float32)", "kernel-type", 18, "cannot be stored as"),
    ("pair, int16)", "pair, int16, shift=64)", "kernel-type", 18, "from 0 to 63"),
    ("pair, int16)", "pair, int16, low=5, high=4)", "kernel-type", 18, "must be in order"),
    ("pair, int16)", "pair, int16, low=0.5)", "kernel-type", 18, "whole numbers"),
    ("[0, 1]), (2,)", "[0, 1]), (2, 1)", "kernel-type", 18, "(bias, scale) pairs"),
]


def changed(folder, old, new):
    assert KERNEL.count(old) == 1
    write(folder, KERNEL.replace(old, new), "torq_add.py")
    return check(folder, WORKLOAD, "torq")


@pytest.mark.parametrize(
    ("status", "old", "new", "code", "line", "cause"),
    [("refused", *case) for case in REFUSED] + [("invalid", *case) for case in INVALID],
)
def test_a_broken_rule_is_reported_at_its_line(status, old, new, code, line, cause, tmp_path):
    result = changed(tmp_path, old, new)
    (fault,) = found(result, code)
    assert (result.status, fault["file"], fault["line"]) == (status, str(tmp_path / "torq_add.py"), line)
    assert cause in fault["message"]


def test_a_load_that_just_fits_is_taken_and_one_more_row_gives_the_figures(tmp_path):
    assert changed(tmp_path, LOAD, 'data = source[i, :9].load("iram")[0]').status == "ok"
    (fault,) = found(changed(tmp_path, LOAD, 'data = source[i, :10].load("iram")[0]'), "torq-capacity")
    assert (fault["needed"], fault["available"], fault["unit"]) == (320, 288, "bytes")


def test_the_sums_fit_a_bank_of_pram():
    fits, over = (tilesim.check("torq", "torq_add", set={"machine.slice.pram.partials": n}) for n in (64, 63))
    assert (fits.status, found(over, "torq-capacity")[0]["needed"]) == ("ok", 64)


def test_all_miscounts_are_reported_together(tmp_path):
    result = changed(tmp_path, STORE, AGAIN.join([STORE, STORE, ACT]))
    assert errors(result) == ["torq-instructions"] * 2


@pytest.mark.parametrize(("machine", "key"), [("fpga", "queue"), ("aie", "links")])
def test_a_slices_kernel_on_another_machine(machine, key, tmp_path):
    write(tmp_path, KERNEL, "torq_add.py")
    workload = WORKLOAD.replace("sequencer", key)
    if machine == "aie":
        workload = workload.replace(", buffers: {in: both, out: sums}", "")
    (fault,) = found(check(tmp_path, workload, machine), "kernel-unsupported")
    assert fault["line"] == 11 and "this is for a Torq slice" in fault["message"]
