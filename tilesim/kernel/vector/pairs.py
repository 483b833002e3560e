"""Hosts have one instruction for two products of shorts and their sum: x86's pmaddwd, vpdpwssd or vdpbf16ps."""

from collections.abc import Sequence

from tilesim.kernel.elements import acc32, limits
from tilesim.kernel.ir import Term
from tilesim.kernel.vector import host
from tilesim.machine.dtypes import DType, bfloat16

Side = Sequence[tuple[int, Sequence[int]]]  # the input and the lanes of one factor of each term

_LEAST_FLOAT_TERMS = 8  # that repay the test for subnormals


def sides(terms: Sequence[Term]) -> tuple[Side, Side]:
    return [(term.a, term.a_lanes) for term in terms], [(term.b, term.b_lanes) for term in terms]


def takes_two(result: DType, factors: Sequence[DType], terms: Sequence[Term]) -> bool:
    """Says whether a multiply can go two terms at a time."""
    if result.is_float:
        fills_registers = len(terms[0].a_lanes) % host.LANES == 0
        is_worthwhile = host.PAIRS_BFLOAT16 and fills_registers and len(terms) >= _LEAST_FLOAT_TERMS
        fit_shorts = is_worthwhile and all(each == bfloat16 for each in factors)
    else:
        fit_shorts = (
            result == acc32 and not result.precision and all(limits(each)[1] < 2**15 for each in factors)
        )
    return fit_shorts and len(terms) % 2 == 0 and all(term.signs == (1,) for term in terms)


def pairs_of(side: Side, place: int) -> list[tuple[int, int]]:
    """Returns the lanes of the input at `place` that go into the instruction together."""
    twos = zip(side[::2], side[1::2], strict=True)
    return sorted({pair for (i, x), (j, y) in twos if i == j == place for pair in zip(x, y, strict=True)})
