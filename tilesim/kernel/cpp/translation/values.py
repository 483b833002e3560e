"""This module says what each of LLVM's values is in the kernel IR.

A 32-bit integer or a pointer is kept as a sum for as long as it can be, since the address generators follow sums
of loop counters for nothing. Each region of memory has a made-up address, so a pointer is only such a number.
LLVM's integers have no sign: a register takes on one, at no cost, when an operation reads it.
"""

from collections.abc import Callable
from typing import NamedTuple

from tilesim.dsl import convert, scalars, value
from tilesim.dsl.recorder import Recorder
from tilesim.dsl.shuffle import is_scalar
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.llvm.induction import summands
from tilesim.kernel.cpp.llvm.model import Instruction, Type, Use, signed
from tilesim.kernel.elements import ACCUMULATORS, acc32, bfp16, float64, int64, uint64
from tilesim.kernel.ir import Affine, Counter, Register
from tilesim.machine.dtypes import DType, bfloat16, float32, int8, int16, int32, uint8, uint16, uint32

INTEGERS = {8: int8, 16: int16, 32: int32, 64: int64}
_UNSIGNED = {int8: uint8, int16: uint16, int32: uint32, int64: uint64}
_FLOATS = {("bfloat", 16): bfloat16, ("float", 32): float32, ("float", 64): float64}
_IMMEDIATES = range(-64, 64)  # constants that fit in an instruction


class Kind(NamedTuple):
    dtype: DType
    lanes: int = 1
    scalar: bool = True


WORD = Kind(int32)


def kind_of(held: Type) -> Kind:
    """Our headers hold accumulators as doubles, and blocks as halves. An odd width has zeros above it."""
    element = held.element if held.kind == "vector" else held
    if held.kind == "vector" and element == Type("float", 64):
        return Kind(acc32, held.length * 2, False)
    if held.kind == "vector" and element == Type("float", 16):
        return Kind(bfp16, held.length * 2, False)
    if element.kind == "int" and element.bits > 64:
        return Kind(int32, held.size // int32.bytes, False)
    if held.kind in ("int", "pointer") and held.bits <= 64:
        return Kind(INTEGERS.get(held.bits, int32 if held.bits < 32 else int64))
    if dtype := INTEGERS.get(element.bits) if element.kind == "int" else _FLOATS.get(element[:2]):
        return Kind(dtype, held.length, held.kind != "vector")
    raise unmodelled(f"a value of {8 * held.size} bits of the kind `{element.kind}`")


def unsigned(dtype: DType) -> DType:
    return _UNSIGNED.get(dtype, dtype)


class Linear(NamedTuple):
    """A Linear is `affine` plus `scale` times an int32 register, modulo 2**32."""

    affine: Affine
    register: Register | None = None
    scale: int = 0

    @classmethod
    def of(cls, number: int) -> "Linear":
        return cls(Affine(signed(number)))

    @property
    def constant(self) -> int | None:
        return None if self.register or self.affine.terms else self.affine.constant

    def shifted(self, number: int) -> "Linear":
        return self._replace(affine=_wrapped(self.affine.plus(Affine(number))))

    def times(self, factor: int) -> "Linear":
        scale = signed(self.scale * factor)
        return Linear(_wrapped(self.affine.times(factor)), self.register if scale else None, scale)


def _wrapped(affine: Affine) -> Affine:
    terms = tuple((counter, signed(step)) for counter, step in affine.terms if signed(step))
    return Affine(signed(affine.constant), terms)


Held = Linear | Register


def is_word(held: Type) -> bool:
    return held.kind in ("int", "pointer") and held.bits == 32


class Values:
    def __init__(self, rec: Recorder, address_of: Callable[[str], int]) -> None:
        self.rec = rec
        self.named: dict[str, Held] = {}
        self.worth_unrolling: set[Counter] = set()  # without their loops, some values could stay in registers
        self.accumulators: dict[str, DType] = {}  # the types of values in accumulators, where they are known
        self._address_of = address_of

    def kind(self, use: Use) -> Kind:
        dtype = self.accumulators.get(use.value) if isinstance(use.value, str) else None
        return Kind(dtype, 8 * use.type.size // dtype.bits, False) if dtype else kind_of(use.type)

    def get(self, use: Use) -> Held:
        held = use.value
        if isinstance(held, str):
            return Linear.of(self._address_of(held)) if held.startswith("@") else self.named[held]
        if isinstance(held, Instruction):
            if not (found := summands(held)):
                raise unmodelled(f"`{held.opcode}` of an address")
            return self.total(*found)
        return Linear.of(held) if is_word(use.type) and isinstance(held, int) else self.read(use)

    def linear(self, use: Use) -> Linear:
        """An integer of another width is extended by its sign, or cut."""
        held = self.get(use)
        if isinstance(held, Linear):
            return held
        maker = self.rec.producer.get(held)
        if maker and maker.opcode == "index":
            return Linear(maker.detail)
        if maker and maker.opcode == "constant" and held.dtype == kind_of(use.type).dtype:
            return Linear.of(maker.detail[0])
        return Linear(Affine(0), convert.resize(self.rec, self.read(use), int32), 1)

    def constant(self, use: Use) -> int | None:
        """Returns the value of an integer, with a sign, if it is known."""
        if use.type.kind != "int" or isinstance(use.value, int):
            return use.value if isinstance(use.value, int) and use.type.kind == "int" else None
        return self.linear(use).constant if is_word(use.type) else None

    def number_or_register(self, use: Use) -> int | Register:
        number = self.constant(use)
        return self.read(use) if number is None else number

    def read(self, use: Use, dtype: DType | None = None) -> Register:
        """Returns the value in a register, as lanes of `dtype`."""
        natural = self.kind(use)
        dtype = dtype or natural.dtype
        if isinstance(use.value, str | Instruction):
            return convert.view(self.rec, self.register(self.get(use)), dtype)
        kind = Kind(dtype, natural.lanes * natural.dtype.bits // dtype.bits, natural.scalar)
        if use.value is None:
            return convert.undefined(self.rec, *kind)
        return self.literal(self.bytes_of(use).ljust(kind.lanes * dtype.bits // 8, b"\0"), kind)

    def register(self, held: Held) -> Register:
        if isinstance(held, Register):
            return held
        affine = held.affine
        fixed = self.rec.compute("index", (), Kind(int32), ("scalar",), affine) if affine.terms else None
        if not held.register:
            return fixed or self.number(affine.constant)
        if affine == Affine(0):
            return self._scaled(held.register, held.scale)
        varying = self._scaled(held.register, abs(held.scale))
        name = "add" if held.scale > 0 else "subtract"
        return scalars.binary(self.rec, name, fixed or self.number(affine.constant), varying)

    def _scaled(self, register: Register, scale: int) -> Register:
        if scale > 0 and scale.bit_count() == 1:
            places = scale.bit_length() - 1
            return (
                scalars.binary(self.rec, "shift_left", register, self.number(places)) if places else register
            )
        if scale == -1:
            return scalars.unary(self.rec, "negate", register)
        return scalars.binary(self.rec, "multiply", register, self.number(scale))

    def add(self, a: Linear, b: Linear) -> Linear:
        affine = _wrapped(a.affine.plus(b.affine))
        if not (a.register and b.register) or a.register is b.register:
            return Linear(affine, a.register or b.register, a.scale + b.scale).times(1)
        if abs(a.scale) == abs(b.scale):
            name = "add" if a.scale == b.scale else "subtract"
            return Linear(affine, scalars.binary(self.rec, name, a.register, b.register), a.scale)
        both = self._scaled(a.register, a.scale), self._scaled(b.register, b.scale)
        return Linear(affine, scalars.binary(self.rec, "add", *both), 1)

    def total(self, constant: int, multiples: list[tuple[Use, int]]) -> Linear:
        total = Linear.of(constant)
        for use, factor in multiples:
            total = self.add(total, self.linear(use).times(factor))
        return total

    def number(self, number: int, dtype: DType = int32) -> Register:
        return self.literal((number % 2**dtype.bits).to_bytes(dtype.bytes, "little"), Kind(dtype))

    def literal(self, content: bytes, kind: Kind) -> Register:
        dtype, rec = kind.dtype, self.rec
        if dtype == bfp16:
            return rec.compute("constant", (), kind, ("immediate", "shuffle"), (0,))
        if not (kind.scalar or any(content)) and dtype.bits >= 8:
            return convert.constant(rec, 0, dtype, kind.lanes)
        if dtype.name in ACCUMULATORS or dtype.bits < 8:
            return convert.view(rec, self.literal(content, Kind(int32, len(content) // 4, False)), dtype)
        size = dtype.bytes // dtype.parts
        if content == content[: dtype.bytes] * kind.lanes:
            content = content[: dtype.bytes]
        parts = tuple(
            int.from_bytes(content[start : start + size], "little", signed=dtype.array.startswith("int"))
            << 16 * (dtype == bfloat16)
            for start in range(0, len(content), size)
        )
        instructions = (
            ("immediate",) * (parts[0] not in _IMMEDIATES) if kind.scalar else ("immediate", "shuffle")
        )
        return rec.compute("constant", (), kind, instructions, parts)

    def bytes_of(self, use: Use) -> bytes:
        """Returns a constant as it lies in memory."""
        held, size = use.value, use.type.size
        if isinstance(held, bytes):
            return held
        if isinstance(held, tuple):
            content = bytearray()
            for index, member in enumerate(held):
                content += bytes(use.type.offset(index) - len(content)) + self.bytes_of(member)
            return bytes(content.ljust(size, b"\0"))
        number = self.linear(use).affine.constant if isinstance(held, str | Instruction) else held
        return (number % 2**use.type.bits).to_bytes(size, "little") if number else bytes(size)


class Slot:
    """A Slot carries a value out of a branch, or from pass to pass. It holds the value less `base`."""

    def __init__(self, values: Values, kind: Kind = WORD, base: int = 0, initial: Held | None = None) -> None:
        self._values, self._base, self._kind = values, base, kind
        first = convert.undefined(values.rec, *self._kind) if initial is None else self._fitted(initial)
        self._variable = value.Variable(value.Value(values.rec, first))

    def _fitted(self, held: Held) -> Register:
        if self._base and isinstance(held, Register):
            held = Linear(Affine(0), convert.view(self._values.rec, held, int32), 1)
        held = held.shifted(-self._base) if isinstance(held, Linear) else held
        return convert.view(self._values.rec, self._values.register(held), self._kind.dtype)

    def set(self, held: Held) -> None:
        self._variable.set(value.Value(self._values.rec, self._fitted(held)))

    def get(self) -> Held:
        register = register_of(self._variable)
        return Linear(Affine(self._base), register, 1) if self._base and is_scalar(register) else register


def register_of(result: value.Value) -> Register:
    register = value.operand(result)
    assert isinstance(register, Register)
    return register
