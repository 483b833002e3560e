"""Seeded random nests of loops, branches and breaks: values against plain Python, and cycles against stepping."""

import operator
import os
from random import Random

import pytest

from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import int32

SEEDS = range(*map(int, os.environ.get("KERNEL_SEEDS", "8").split(":")))
VARIABLES, SIZE = 4, 16
OPERATORS = [
    operator.add,
    operator.sub,
    operator.mul,
    operator.xor,
    operator.lt,
    lambda a, b: a % ((b & 7) + 1),
]


def block(draw, depth, in_loop):
    """Each statement is a kind, three variables, and what else that kind needs."""
    kinds = (
        ["compute"] * 3
        + ["copy", "load", "store"]
        + ["break"] * in_loop
        + ["if", "for", "counted"] * (depth > 0)
    )
    statements = []
    for kind in draw.choices(kinds, k=draw.randint(0, 4) + (depth == 3) * 3):
        if kind == "if":
            extra = block(draw, depth - 1, in_loop), block(draw, depth - 1, in_loop)
        elif kind in ("for", "counted"):
            extra = draw.randint(2, 4), block(draw, depth - 1, True)
        else:
            extra = draw.choice(OPERATORS)
        statements.append((kind, *draw.choices(range(VARIABLES), k=3), extra))
    return statements


def evaluate(statements, v, memory):
    """Returns whether it broke."""
    for kind, a, b, c, extra in statements:
        if kind == "compute":
            v[a] = plain.wrap(extra(v[b], v[c]), 32)
        elif kind in ("copy", "load"):
            v[a] = v[b] if kind == "copy" else memory[v[b] % SIZE]
        elif kind == "store":
            memory[v[b] % SIZE] = v[a]
        elif kind in ("for", "counted"):
            for i in range(extra[0] if kind == "for" else (v[b] & 7) - 2):
                v[a] = plain.wrap(v[a] + i, 32)
                if evaluate(extra[1], v, memory):
                    break
        elif v[a] & 1 if kind == "break" else evaluate(extra[0 if v[a] & 1 else 1], v, memory):
            return True
    return False


def record(k, statements, v, memory):
    for kind, a, b, c, extra in statements:
        if kind == "compute":
            v[a].set(extra(v[b], v[c]))
        elif kind in ("copy", "load"):
            v[a].set(v[b] if kind == "copy" else memory[v[b] % SIZE])
        elif kind == "store":
            memory[v[b] % SIZE] = v[a]
        elif kind in ("for", "counted"):
            for i in k.loop(extra[0] if kind == "for" else (v[b] & 7) - 2):
                v[a].set(v[a] + i)
                record(k, extra[1], v, memory)
        elif kind == "break":
            k.break_if(v[a] & 1)
        else:
            with k.when(v[a] & 1):
                record(k, extra[0], v, memory)
            with k.otherwise():
                record(k, extra[1], v, memory)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_nest(seed):
    """KERNEL_SEEDS=100:400 tries other seeds."""
    draw = Random(seed)
    statements = block(draw, 3, False)

    def nest(k):
        x, memory, y = (
            k.input("x", int32, SIZE),
            k.output("memory", int32, SIZE),
            k.output("y", int32, VARIABLES),
        )
        memory.store(0, x.load(0, SIZE))
        variables = [k.variable(x[n]) for n in range(VARIABLES)]
        record(k, statements, variables, memory)
        for n, variable in enumerate(variables):
            y[n] = variable

    bench = Bench(nest, core(draw.choice(["aie", "aie1"]), registers__scalar=draw.choice([8, 32])))
    validate(bench)
    for x in random(int32, 6, SIZE, seed=seed, most=1000):
        memory, variables = x.tolist(), x[:VARIABLES].tolist()
        evaluate(statements, variables, memory)
        assert [each.tolist() for each in bench(x)] == [memory, variables]
