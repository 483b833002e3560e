"""A call's own operands and scalars reach a real kernel, on either engine."""

from dataclasses import replace

import numpy as np
import pytest

from tests.kernel.bench import Bench
from tests.kernel.test_control import declare
from tests.sim.steered_designs import Noise
from tests.sim.wild_designs import Rows
from tilesim.design import ops, tables
from tilesim.dsl import int32
from tilesim.sim.engine import ENGINES, simulate
from tilesim.spec.diagnostics import Invalid

SIZE = 16
AT, ROW, COUNT, MORE = map(ops.Register, ["at", "row", "count", "more"])


def add_some(k):
    """Adds a table to the first `count` elements of `x`."""
    count, table = declare(k, "count", "scalar", int32, 1), k.input("table", int32, SIZE)
    x = declare(k, "x", "inout", int32, SIZE)
    for i in k.loop(0, count[0]):
        x[i] = x[i] + table[i]


def design(rows_worked=3):
    """A core works on row n of a matrix with table n mod 2, and a count of 5n."""
    rows, bench, words = Rows(0), Bench(add_some), 3 * SIZE
    matrix = rows.add("memories", tables.Memory, dtype=int32, nbytes=4 * words)
    contents = (np.arange(2 * SIZE, dtype=np.int32) * step for step in (1, 100))
    copies = [
        rows.add("memories", tables.Memory, dtype=int32, nbytes=8 * SIZE, initial=c.tobytes())
        for c in contents
    ]
    kernel = rows.add("kernels", tables.Kernel, bindings=(), program=bench.program, schedule=bench.schedule)
    operands = (
        ops.Binding("x", "inout", (matrix,), 4 * SIZE, offset=AT),
        ops.Binding("table", "in", tuple(copies), 4 * SIZE, index=ROW, offset=4 * SIZE),
    )
    lap = (
        ops.Compute(AT, "*", ROW, 4 * SIZE),
        ops.Compute(COUNT, "*", ROW, 5),
        ops.Call(kernel, operands=operands, scalars=(("count", COUNT),)),
        ops.Compute(ROW, "+", ROW, 1),
        ops.Compute(MORE, "<", ROW, rows_worked),
    )
    ready, done = rows.lock("full", 0), rows.lock("full", 0)
    rows.actor(
        "core", (ops.Acquire(ready), ops.Compute(MORE, "+", 0, 1), ops.While(MORE, lap), ops.Release(done))
    )
    shape = {"dtype": int32, "shape": (words,), "nbytes": 4 * words, "shares": {"actors1": words}}
    x, y = (rows.add("arrays", tables.HostArray, feed=feed, **shape) for feed in (Noise(), None))
    rows.actor("host", (ops.Copy(x, matrix), ops.Release(ready), ops.Acquire(done), ops.Copy(y, matrix)))
    return rows.finished(1, None)


@pytest.mark.parametrize("engine", ENGINES)
def test_views_and_scalars_follow_the_registers(engine):
    run = simulate(design(), engine=engine)
    expected = Noise().take(0, 3 * SIZE).reshape(3, SIZE)
    expected[1, :5] += np.arange(SIZE, SIZE + 5, dtype=np.int32) * 100
    expected[2, :10] += np.arange(SIZE, SIZE + 10, dtype=np.int32)
    (output,) = run.outputs.values()
    np.testing.assert_array_equal(output.view(np.int32).reshape(3, SIZE), expected)
    (record,) = run.kernels.values()
    assert record.calls == 3 and 15 in record.counts


@pytest.mark.parametrize("engine", ENGINES)
def test_a_view_past_its_memory_is_a_diagnostic(engine):
    with pytest.raises(Invalid) as raised:
        simulate(design(rows_worked=4), engine=engine)
    assert "starts at byte 192" in raised.value.diagnostics[0].message


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("op", "code"),
    [
        (ops.Compute(AT, "/", 1, ROW), "kernel-divide"),
        (ops.Load(AT, "memories0", 192, int32), "kernel-bounds"),
    ],
)
def test_a_cores_own_step_is_checked(engine, op, code):
    whole = design()
    actors = whole.actors | {"actors0": replace(whole.actors["actors0"], program=(op,))}
    with pytest.raises(Invalid) as raised:
        simulate(replace(whole, actors=actors), engine=engine)
    assert raised.value.diagnostics[0].code == code
