"""This module has a Torq slice's instructions in the IR.

Each is the `detail` of an operation that computes nothing; the ordinary operations after it give its values.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import Literal, NamedTuple

from tilesim.kernel.ir import INSTRUCTION, Affine, Counter, Loop, Op, Statement
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

Ram = Literal["iram", "wram", "bram"]
Product = Literal["scalar", "elementwise", "outer"]


class View(NamedTuple):
    """A View is shaped elements of an operand. The offset and the strides count elements."""

    operand: str
    dtype: DType
    offset: Affine
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.bytes

    def runs(self) -> tuple[int, list[tuple[int, int]]]:
        """Says how many elements lie side by side, then the (count, stride) of each axis left, innermost first."""
        axes = [axis for axis in zip(self.shape, self.strides, strict=True) if axis[0] > 1]
        run = 1
        while axes and axes[-1][1] == run:
            run *= axes.pop()[0]
        return run, axes[::-1]


@frozen(eq=False)
class Load:
    into: Ram
    source: View


@frozen(eq=False)
class Accumulate:
    form: Product
    data: View
    weights: View
    parts: int  # partials that one sum is kept in


@frozen(eq=False)
class Activate:
    sums: View
    bias: View


@frozen(eq=False)
class Store:
    target: View


Instruction = Load | Accumulate | Activate | Store


class Site(NamedTuple):
    instruction: Instruction
    loops: tuple[Counter, ...]  # outermost first
    location: Location

    @property
    def runs(self) -> int:
        return prod(loop.trips for loop in self.loops)


def sites(body: Sequence[Statement], loops: tuple[Counter, ...] = ()) -> Iterator[Site]:
    """Yields each instruction, in program order."""
    for statement in body:
        if isinstance(statement, Loop):
            yield from sites(statement.body, (*loops, statement.counter))
        elif isinstance(statement, Op) and statement.opcode == INSTRUCTION:
            yield Site(statement.detail, loops, statement.location)
