"""A kernel's registers are held as LLVM vectors.

A scalar is a vector of one lane. A complex element is two lanes, a bfloat16 is held as its 16 bits, and a
mask's or an int4's lane is a byte. An accumulator of 48 or 80 bits is held in 64 or 128, and is cut to its
precision only as it is read out, which gives the same sum as cutting it at every step.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from llvmlite import ir

from tilesim.kernel.elements import REGISTER_TYPES, bfp16, float64, is_unsigned, lane_bits, mask
from tilesim.kernel.vector.host import CACHE_LINE
from tilesim.machine.dtypes import DType, bfloat16

BYTE, SHORT, WORD, LONG, WIDE = (ir.IntType(bits) for bits in (8, 16, 32, 64, 128))
BIT, FLOAT, DOUBLE = ir.IntType(1), ir.FloatType(), ir.DoubleType()

FRACTION_BITS, BLOCK_FRACTION_BITS = 23, 6  # of a float32, and of a bfp16

Llvm = Any


class Kind(NamedTuple):
    dtype: DType
    lanes: int

    @classmethod
    def named(cls, name: str, lanes: int, precision: int | None = None) -> "Kind":
        return cls(replace(REGISTER_TYPES[name], precision=precision), lanes)

    @property
    def llvm(self) -> Llvm:
        dtype = self.dtype
        if dtype.is_float and dtype not in (bfloat16, bfp16):
            element = DOUBLE if dtype == float64 else FLOAT
        else:
            element = ir.IntType(lane_bits(dtype))
        return ir.VectorType(element, self.lanes * dtype.parts)


class Lanes(NamedTuple):
    value: Llvm
    dtype: DType


def full(vector_type: Llvm, number: float) -> Llvm:
    return ir.Constant(vector_type, [number] * vector_type.count)


def like(value: Llvm, element: Llvm) -> Llvm:
    return ir.VectorType(element, value.type.count)


def suffix(vector_type: Llvm) -> str:
    """Returns a type as the names of LLVM's functions spell it."""
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"


class Writer:
    """A Writer writes the instructions of one operation, whose result is of the given kind."""

    def __init__(self, builder: Llvm, result: Kind | None, detail: Any = None) -> None:
        self._b, self._detail = builder, detail
        self._dtype = result.dtype if result else mask
        self._type: Llvm = result.llvm if result else None

    def _shuffled(self, value: Llvm, lanes: Sequence[int], other: Llvm = None) -> Llvm:
        table = ir.Constant(ir.VectorType(WORD, len(lanes)), list(lanes))
        return self._b.shuffle_vector(value, value if other is None else other, table)

    def _in_registers(self, value: Llvm, lanes: int) -> list[Llvm]:
        """Cuts a vector into vectors of so many lanes."""
        return [
            self._shuffled(value, range(start, start + lanes)) for start in range(0, value.type.count, lanes)
        ]

    def _joined(self, values: list[Llvm]) -> Llvm:
        """Joins vectors of one type end to end. The last is repeated up to a power of two."""
        while len(values) > 1:
            values = values + values[-1:] * (len(values) % 2)
            both = range(2 * values[0].type.count)
            values = [self._shuffled(a, both, b) for a, b in zip(values[::2], values[1::2], strict=True)]
        return values[0]

    def _resized(self, value: Llvm, element: Llvm, unsigned: bool = False) -> Llvm:
        have, want = value.type.element.width, element.width
        change = self._b.trunc if want < have else self._b.zext if unsigned else self._b.sext
        return value if have == want else change(value, like(value, element))

    def _real(self, source: Lanes) -> Llvm:
        """Returns a float as a type that LLVM computes with: a bfloat16 or a bfp16 becomes a float32."""
        if source.dtype == bfp16:
            return self._from_blocks(source.value)
        if source.dtype != bfloat16:
            return source.value
        words = self._resized(source.value, WORD, unsigned=True)
        return self._b.bitcast(self._b.shl(words, full(words.type, 16)), like(words, FLOAT))

    def _from_blocks(self, shorts: Llvm) -> Llvm:
        """Each lane has a float32's exponent in its high byte, and in its low byte a mantissa in which 64 is 1."""
        b, floats, words = self._b, like(shorts, FLOAT), like(shorts, WORD)
        exponents = b.shl(b.zext(b.lshr(shorts, full(shorts.type, 8)), words), full(words, FRACTION_BITS))
        mantissas = b.sitofp(self._resized(shorts, BYTE), floats)
        return b.fmul(
            b.fmul(mantissas, full(floats, 2.0**-BLOCK_FRACTION_BITS)), b.bitcast(exponents, floats)
        )

    def _intrinsic(self, name: str, *values: Llvm) -> Llvm:
        """Calls one of LLVM's own functions of vectors, whose result is of the type of its first argument."""
        vector = values[0].type
        return self._function(f"llvm.{name}.{suffix(vector)}", vector, *values)

    def _function(self, name: str, result: Llvm, *values: Llvm) -> Llvm:
        signature = ir.FunctionType(result, [value.type for value in values])
        return self._b.call(self._b.module.declare_intrinsic(name, fnty=signature), values)

    def _on_stack(self, what: Llvm) -> Llvm:
        """Returns a pointer to room for it, which lasts for the call."""
        b = self._b
        with b.goto_block(b.function.entry_basic_block):
            b.position_at_start(b.function.entry_basic_block)
            place = b.alloca(what)
        place.align = CACHE_LINE
        return place

    def _each(self, value: Llvm) -> list[Llvm]:
        return [self._b.extract_element(value, WORD(lane)) for lane in range(value.type.count)]

    def _vector(self, elements: Sequence[Llvm]) -> Llvm:
        vector = ir.Constant(ir.VectorType(elements[0].type, len(elements)), None)
        for lane, element in enumerate(elements):
            vector = self._b.insert_element(vector, element, WORD(lane))
        return vector

    def _wrapped(self, source: Lanes) -> Llvm:
        """Returns the lanes as their precision leaves them."""
        b, value = self._b, source.value
        if not source.dtype.precision:
            return value
        spare = full(value.type, value.type.element.width - source.dtype.precision)
        return b.ashr(b.shl(value, spare), spare)

    def _longs(self, source: Lanes) -> Llvm:
        return self._resized(source.value, LONG, is_unsigned(source.dtype))
