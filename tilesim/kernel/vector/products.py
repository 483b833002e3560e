"""This module writes the values of the multiplier, in the forms that hosts compute fastest.

Each factor is prepared once for a whole batch of multiplies, as a row of words: floats, or pairs of shorts for the
host's dot-product instruction. A term then takes each host register of words by one shuffle or, where a few
neighbouring words only repeat, by a load, which repeats them for nothing.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from llvmlite import ir

from tilesim.kernel.elements import is_unsigned
from tilesim.kernel.ir import Term
from tilesim.kernel.vector import host
from tilesim.kernel.vector.pairs import Side, pairs_of, sides, takes_two
from tilesim.kernel.vector.registers import FLOAT, SHORT, WORD, Kind, Lanes, Llvm, Writer, full, like
from tilesim.kernel.vector.subnormals import SubnormalTest
from tilesim.machine.dtypes import bfloat16

_QUAD = 4  # lanes of 32 bits within which a host shuffles cheaply


class Multiplier(Writer):
    """Products are exact, and are added in the terms' order. Integers wrap; floats round as in IEEE 754."""

    def __init__(self, builder: Llvm, result: Kind, terms: Sequence[Sequence[Any]]) -> None:
        super().__init__(builder, result)
        self._terms = [Term(*term) for term in terms]
        # The dot product of floats adds the upper half of a pair first.
        swapped = [self._terms[n ^ 1] for n in range(len(terms) // 2 * 2)]
        self._sides = sides(swapped if self._dtype.is_float else self._terms)
        self._made: dict[object, Llvm] = {}  # for the factors, each of which is known by its value's identity

    def sums(self, inputs: Sequence[Lanes], count: int) -> list[Llvm]:
        """Computes `count` multiplies, term by term. The inputs of each are its factors, then any accumulator."""
        size = len(inputs) // count
        groups = [inputs[start : start + size] for start in range(0, len(inputs), size)]
        nothing = full(self._type, -0.0 if self._dtype.is_float else 0)
        totals = [group[-1].value if size % 2 else nothing for group in groups]
        self._clobber()  # Or LLVM would share loads with other batches, and run out of registers.
        if not self._takes_two(inputs[:2]):
            return self._chains(totals, groups, 1)
        return self._exact_chains(totals, groups) if self._dtype.is_float else self._chains(totals, groups, 2)

    def _chains(self, totals: list[Llvm], groups: Sequence[Sequence[Lanes]], together: int) -> list[Llvm]:
        add, self._made = self._add_two if together == 2 else self._add_one, {}
        for place in range(0, len(self._terms), together):
            totals = [add(total, group, place) for total, group in zip(totals, groups, strict=True)]
        return totals

    def _exact_chains(self, totals: list[Llvm], groups: Sequence[Sequence[Lanes]]) -> list[Llvm]:
        """Floats go two terms at a time only where that gives the same bits as one."""
        b, places = self._b, {place for term in self._terms for place in (term.a, term.b)}
        factors = {id(group[place].value): group[place].value for group in groups for place in places}
        is_safe, outcomes = SubnormalTest(b, None).is_safe(factors.values(), totals), []
        with b.if_else(is_safe, likely=True) as arms:
            for arm, together in zip(arms, (2, 1), strict=True):
                with arm:
                    outcomes.append((self._chains(totals, groups, together), b.block))
        merged = [b.phi(self._type) for _ in totals]
        for sums, block in outcomes:
            for phi, value in zip(merged, sums, strict=True):
                phi.add_incoming(value, block)
        return merged

    def _once(self, key: object, make: Callable[[], Llvm]) -> Llvm:
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def _fenced(self, value: Llvm) -> Llvm:
        """Returns the same value, which LLVM must take as it is."""
        floats = ir.VectorType(FLOAT, value.type.count * value.type.element.width // 32)
        return self._b.bitcast(
            self._intrinsic("arithmetic.fence", self._b.bitcast(value, floats)), value.type
        )

    def _add_integers(self, total: Llvm, products: Llvm) -> Llvm:
        # Left free to regroup the sum, LLVM would make every product first, and run out of registers.
        return self._fenced(self._b.add(total, products))

    # One term at a time

    def _add_one(self, total: Llvm, inputs: Sequence[Lanes], place: int) -> Llvm:
        b, term = self._b, self._terms[place]
        left, right = self._factor(inputs[term.a], term.a_lanes), self._factor(inputs[term.b], term.b_lanes)
        signs = ir.Constant(self._type, list(term.signs) * (self._type.count // len(term.signs)))
        if self._dtype.is_float:
            return self._intrinsic("fma", b.fmul(left, signs) if -1 in term.signs else left, right, total)
        products = b.mul(left, right)
        return self._add_integers(total, b.mul(products, signs) if -1 in term.signs else products)

    def _factor(self, source: Lanes | Llvm, lanes: Sequence[int]) -> Llvm:
        """A source that is no register is the address of floats that have been prepared."""
        if not isinstance(source, Lanes):
            return self._prepared(source, FLOAT, lanes)
        if not source.dtype.is_float:
            return self._shuffled(
                self._resized(source.value, self._type.element, is_unsigned(source.dtype)), lanes
            )
        words = self._once(id(source.value), lambda: self._real(source))
        if source.dtype == bfloat16 and not host.is_repeat(lanes):
            return self._widened_by_quads(source.value, lanes) or self._shuffled(words, lanes)
        return self._picked(words, lanes)

    def _widened_by_quads(self, shorts: Llvm, lanes: Sequence[int]) -> Llvm:
        """Picks and widens in one shuffle, if each quad of floats comes from one quad of `shorts`."""
        span = 2 * _QUAD
        homes = [
            {lane // span for lane in lanes[start : start + _QUAD]} for start in range(0, len(lanes), _QUAD)
        ]
        if len(lanes) % span or shorts.type.count % span or any(len(home) > 1 for home in homes):
            return None
        quads = self._fenced(
            self._shuffled(shorts, [span * home + n for (home,) in homes for n in range(span)])
        )
        zero = quads.type.count
        on_top = [half for n, lane in enumerate(lanes) for half in (zero, n // _QUAD * span + lane % span)]
        return self._b.bitcast(self._shuffled(quads, on_top, full(quads.type, 0)), self._type)

    # Two terms at a time

    def _takes_two(self, factors: Sequence[Lanes | Llvm]) -> bool:
        return takes_two(self._dtype, [f.dtype for f in factors if isinstance(f, Lanes)], self._terms)

    def _add_two(self, total: Llvm, inputs: Sequence[Lanes], place: int) -> Llvm:
        left, right = (self._pairs(inputs, side, place) for side in self._sides)
        if self._dtype.is_float:
            return self._add_float_pairs(total, left, right)
        products = self._b.mul(self._resized(left, WORD), self._resized(right, WORD))
        even, odd = (self._shuffled(products, range(start, products.type.count, 2)) for start in (0, 1))
        return self._add_integers(total, self._b.add(even, odd))

    def _add_float_pairs(self, total: Llvm, left: Llvm, right: Llvm) -> Llvm:
        words = like(total, WORD)
        inputs = total, self._b.bitcast(left, words), self._b.bitcast(right, words)
        registers = [
            self._function("llvm.x86.avx512bf16.dpbf16ps.512", sums.type, sums, *factors)
            for sums, *factors in zip(*(self._in_registers(each, host.LANES) for each in inputs), strict=True)
        ]
        return self._shuffled(self._joined(registers), range(total.type.count))

    def _pairs(self, inputs: Sequence[Lanes | Llvm], side: Side, place: int) -> Llvm:
        """Returns one side's shorts of the terms at `place` and after it, by turns."""
        (one, firsts), (other, seconds) = side[place : place + 2]
        if one != other:
            left, right = self._shorts(inputs[one], firsts), self._shorts(inputs[other], seconds)
            return self._shuffled(
                left, [n + half * len(firsts) for n in range(len(firsts)) for half in (0, 1)], right
            )
        source, pairs = inputs[one], pairs_of(side, one)
        lanes = [pairs.index(pair) for pair in zip(firsts, seconds, strict=True)]
        if isinstance(source, Lanes):
            order = tuple(lane for pair in pairs for lane in pair)
            row = ir.VectorType(WORD, len(pairs))
            words = self._once(
                (id(source.value), order),
                lambda: self._fenced(self._b.bitcast(self._shorts(source, order), row)),
            )
            picked = self._picked(words, lanes)
        else:
            picked = self._prepared(source, WORD, lanes)
        return self._b.bitcast(self._fenced(picked), ir.VectorType(SHORT, 2 * len(firsts)))

    def _shorts(self, source: Lanes, lanes: Sequence[int]) -> Llvm:
        return self._resized(self._shuffled(source.value, lanes), SHORT, is_unsigned(source.dtype))

    # Words for one term

    def _picked(self, words: Llvm, lanes: Sequence[int]) -> Llvm:
        if not host.is_repeat(lanes):
            return self._shuffled(words, lanes)
        return self._repeated(self._once(("stored", id(words)), lambda: self._stored(words)), lanes)

    def _prepared(self, address: Llvm, word: Llvm, lanes: Sequence[int]) -> Llvm:
        row = self._once(id(address), lambda: self._b.inttoptr(address, word.as_pointer()))
        return self._repeated(row, lanes)

    def _repeated(self, row: Llvm, lanes: Sequence[int]) -> Llvm:
        """Loads each host register, which holds a run of the row's words, once or repeated."""
        b, period = self._b, len(set(lanes[: host.LANES]))
        group, repeated = ir.VectorType(row.type.pointee, period), [n % period for n in range(host.LANES)]

        def loaded(start: int) -> Llvm:
            place = b.bitcast(b.gep(row, [WORD(start)]), group.as_pointer())
            return self._shuffled(b.load(place, align=2), repeated)

        registers = [
            self._once((id(row), start, period), partial(loaded, start)) for start in lanes[:: host.LANES]
        ]
        return self._shuffled(self._joined(registers), range(len(lanes)))

    def _stored(self, words: Llvm) -> Llvm:
        b, place = self._b, self._on_stack(words.type)
        b.store(words, place)
        self._clobber(place)
        return b.bitcast(place, words.type.element.as_pointer())

    def _clobber(self, *places: Llvm) -> None:
        """Writes assembly of no instructions, which may have changed any memory for all that LLVM knows."""
        signature = ir.FunctionType(ir.VoidType(), [place.type for place in places])
        self._b.asm(signature, "", "r," * len(places) + "~{memory}", places, side_effect=True)
