"""The compiled engine's compiler gives what Python gives, and refuses what it doesn't know."""

from itertools import product

import pytest

from tilesim.native.compiler import Compiler
from tilesim.native.routines import routine


def divisions(a: int, b: int) -> int:
    return (a // b) * 1000 + a % b


def control(a: int, b: int) -> int:
    total, step = 0, 1
    for index in range(a, b):
        if index % 3 == 0 or not -4 < index <= 5:
            continue
        while True:
            total, step = total + (index if step > 2 else -step), step + 1
            if step & 1:
                break
    return max(total, -20) + (a < b and total != 0)


def comprehension(a: int) -> int:
    return len([n for n in range(a)])  # noqa: C416


@pytest.mark.parametrize("function", [divisions, control])
def test_native_code_agrees_with_python(function):
    cases = list(product(range(-9, 10), [-7, -2, -1, 1, 3, 8]))
    assert [routine(function)(a, b) for a, b in cases] == [function(a, b) for a, b in cases]


def test_unknown_syntax_is_named():
    with pytest.raises(SyntaxError, match=r"\[n for n in range\(a\)\]` in comprehension"):
        Compiler().function(comprehension)
