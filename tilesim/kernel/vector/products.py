"""The values of the multiplier, in the forms that hosts compute fastest."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from tilesim.kernel.elements import acc32, is_unsigned, limits
from tilesim.kernel.ir import Term
from tilesim.kernel.vector.registers import FLOAT, SHORT, WORD, Kind, Lanes, Llvm, Writer, full
from tilesim.machine.dtypes import bfloat16

_HOST_LANES = 8  # of 32 bits, in a common host's vector
_QUAD = 4  # lanes of 32 bits within which a host shuffles cheaply


class Multiplier(Writer):
    """Products are exact, and are added in the terms' order. Integers wrap; floats round as in IEEE 754."""

    def __init__(self, builder: Llvm, result: Kind, terms: Sequence[Sequence[Any]]) -> None:
        super().__init__(builder, result)
        self._terms = [Term(*term) for term in terms]
        self._in_memory: dict[int, Llvm] = {}  # by the identity of an LLVM value

    def sums(self, inputs: Sequence[Lanes], count: int) -> list[Llvm]:
        """`count` multiplies, term by term. The inputs of each are its factors, then any accumulator."""
        size = len(inputs) // count
        groups = [inputs[start : start + size] for start in range(0, len(inputs), size)]
        nothing = full(self._type, -0.0 if self._dtype.is_float else 0)
        totals = [group[-1].value if size % 2 else nothing for group in groups]
        together, add = (2, self._add_two) if self._takes_two(inputs[:2]) else (1, self._add_one)
        for start in range(0, len(self._terms), together):
            terms = self._terms[start : start + together]
            totals = [add(total, group, terms) for total, group in zip(totals, groups, strict=True)]
        return totals

    def _fenced(self, value: Llvm) -> Llvm:
        """The same value, which LLVM must take as it is."""
        floats = ir.VectorType(FLOAT, value.type.count * value.type.element.width // 32)
        return self._b.bitcast(
            self._intrinsic("arithmetic.fence", self._b.bitcast(value, floats)), value.type
        )

    def _add_integers(self, total: Llvm, products: Llvm) -> Llvm:
        # Left free to regroup the sum, LLVM would make every product first, and run out of registers.
        return self._fenced(self._b.add(total, products))

    # One term at a time

    def _add_one(self, total: Llvm, inputs: Sequence[Lanes], terms: Sequence[Term]) -> Llvm:
        b, (term,) = self._b, terms
        left, right = self._factor(inputs[term.a], term.a_lanes), self._factor(inputs[term.b], term.b_lanes)
        signs = ir.Constant(self._type, list(term.signs) * (self._type.count // len(term.signs)))
        if self._dtype.is_float:
            return self._intrinsic("fma", b.fmul(left, signs) if -1 in term.signs else left, right, total)
        products = b.mul(left, right)
        return self._add_integers(total, b.mul(products, signs) if -1 in term.signs else products)

    def _factor(self, source: Lanes, lanes: Sequence[int]) -> Llvm:
        if not source.dtype.is_float:
            return self._shuffled(
                self._resized(source.value, self._type.element, is_unsigned(source.dtype)), lanes
            )
        if source.dtype == bfloat16 and (by_quads := self._widened_by_quads(source.value, lanes)):
            return by_quads
        return self._shuffled(self._real(source), lanes)

    def _widened_by_quads(self, shorts: Llvm, lanes: Sequence[int]) -> Llvm:
        """If each quad of floats comes from one quad of `shorts`: fetches those, then picks and widens at once."""
        span = 2 * _QUAD
        homes = [
            {lane // span for lane in lanes[start : start + _QUAD]} for start in range(0, len(lanes), _QUAD)
        ]
        if len(lanes) % _HOST_LANES or shorts.type.count % span or any(len(home) > 1 for home in homes):
            return None
        quads = self._fenced(
            self._shuffled(shorts, [span * home + n for (home,) in homes for n in range(span)])
        )
        zero = quads.type.count
        on_top = [half for n, lane in enumerate(lanes) for half in (zero, n // _QUAD * span + lane % span)]
        return self._b.bitcast(self._shuffled(quads, on_top, full(quads.type, 0)), self._type)

    # Two terms at a time, which hosts have one instruction for (x86's pmaddwd)

    def _takes_two(self, factors: Sequence[Lanes]) -> bool:
        fit_shorts = (
            self._dtype == acc32
            and not self._dtype.precision
            and all(limits(each.dtype)[1] < 2**15 for each in factors)
        )
        return fit_shorts and len(self._terms) % 2 == 0 and all(term.signs == (1,) for term in self._terms)

    def _add_two(self, total: Llvm, inputs: Sequence[Lanes], terms: Sequence[Term]) -> Llvm:
        first, second = terms
        left = self._pairs(inputs[first.a], first.a_lanes, inputs[second.a], second.a_lanes)
        right = self._pairs(inputs[first.b], first.b_lanes, inputs[second.b], second.b_lanes)
        products = self._b.mul(self._resized(left, WORD), self._resized(right, WORD))
        even, odd = (self._shuffled(products, range(start, products.type.count, 2)) for start in (0, 1))
        return self._add_integers(total, self._b.add(even, odd))

    def _pairs(self, one: Lanes, firsts: Sequence[int], other: Lanes, seconds: Sequence[int]) -> Llvm:
        """Shorts from `one` and `other` by turns."""
        starts = firsts[::_HOST_LANES]
        repeats = [start for start in starts for _ in range(_HOST_LANES)]
        if one is other and list(firsts) == repeats and list(seconds) == [start + 1 for start in repeats]:
            return self._repeated_pairs(one, starts)
        left, right = self._shuffled(self._shorts(one), firsts), self._shuffled(self._shorts(other), seconds)
        return self._shuffled(
            left, [n + half * len(firsts) for n in range(len(firsts)) for half in (0, 1)], right
        )

    def _shorts(self, source: Lanes) -> Llvm:
        return self._resized(source.value, SHORT, is_unsigned(source.dtype))

    def _repeated_pairs(self, source: Lanes, starts: Sequence[int]) -> Llvm:
        """A host vector of each pair. By way of memory, as a load repeats a word for nothing."""
        b, word = self._b, ir.VectorType(WORD, 1)
        if id(source.value) not in self._in_memory:
            self._in_memory[id(source.value)] = self._stored(self._shorts(source))
        places = (b.gep(self._in_memory[id(source.value)], [WORD(start)]) for start in starts)
        words = (b.load(b.bitcast(place, word.as_pointer()), align=1) for place in places)
        row = self._joined([self._shuffled(each, [0] * _HOST_LANES) for each in words])
        return b.bitcast(
            self._shuffled(row, range(self._type.count)), ir.VectorType(SHORT, 2 * self._type.count)
        )

    def _stored(self, shorts: Llvm) -> Llvm:
        b = self._b
        with b.goto_block(b.function.entry_basic_block):
            b.position_at_start(b.function.entry_basic_block)
            place = b.alloca(shorts.type)
        b.store(shorts, place)
        # Assembly of no instructions, which may have changed the memory for all that LLVM knows.
        b.asm(ir.FunctionType(ir.VoidType(), [place.type]), "", "r,~{memory}", [place], side_effect=True)
        return b.bitcast(place, SHORT.as_pointer())
