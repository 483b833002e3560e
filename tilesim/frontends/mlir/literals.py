"""Reads MLIR's numbers, names, types and dense arrays."""

import re
import struct
from collections.abc import Mapping
from math import prod

import numpy as np

from tilesim.frontends.mlir.syntax import Group, Item, Items, Operation, split, words, written
from tilesim.kernel.elements import float64, int64
from tilesim.machine import dtypes
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Invalid
from tilesim.spec.frozen import frozen

MAX_DENSE_BYTES = 2**23

_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|\d{1,20})", re.ASCII)
_REAL = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?", re.ASCII)
_SHAPED = re.compile(r"((?:(?:\d{1,10}|\?|\*)x){0,16})(\w+)", re.ASCII)


@frozen
class Type:
    """A type is a scalar, a vector or a memref. A size of None is left open, as by `?`."""

    name: str  # of its elements
    dtype: DType  # in which a core holds one
    bits: int  # to which arithmetic on one wraps round
    container: str | None = None
    shape: tuple[int | None, ...] = ()

    @property
    def size(self) -> int:
        """The number of elements is 0 if a size is left open."""
        return prod(size or 0 for size in self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.bytes

    @property
    def is_float(self) -> bool:
        return "f" in self.name

    @property
    def element(self) -> "Type":
        return SCALARS[self.name]

    def shaped(self, container: str, shape: tuple[int | None, ...]) -> "Type":
        return Type(self.name, self.dtype, self.bits, container, shape)


SCALARS: Mapping[str, Type] = {
    name: Type(name, dtype, bits)
    for name, dtype, bits in (
        ("i1", dtypes.int8, 1),
        ("index", dtypes.int32, 64),
        *((prefix + "8", dtypes.int8, 8) for prefix in ("i", "si")),
        *((prefix + "16", dtypes.int16, 16) for prefix in ("i", "si")),
        *((prefix + "32", dtypes.int32, 32) for prefix in ("i", "si")),
        ("i64", int64, 64),
        ("ui8", dtypes.uint8, 8),
        ("ui16", dtypes.uint16, 16),
        ("ui32", dtypes.uint32, 32),
        ("bf16", dtypes.bfloat16, 16),
        ("f32", dtypes.float32, 32),
        ("f64", float64, 64),
    )
}
UNSIGNED = {"i8": dtypes.uint8, "i16": dtypes.uint16, "i32": dtypes.uint32}  # for the types with no sign
INDEX, BOOLEAN, WORD = SCALARS["index"], SCALARS["i1"], SCALARS["i32"]


def unsupported(op: Operation, what: str) -> Invalid:
    return op.error(f"tilesim doesn't model {what}", "unsupported")


def read_type(items: Items, op: Operation) -> Type:
    match items:
        case [str(name)] | [str(name), Group("{")] if name in SCALARS:
            return SCALARS[name]
        case ["!aie.objectfifo" | "!aie.objectfifosubview", Group("<", inner)] | [Group("<", inner)]:
            return read_type(inner, op)
        case ["memref" | "vector" | "tensor" as container, Group("<", [str(text), *_]), *_]:
            found = _SHAPED.fullmatch(text)
            if found and found[2] in SCALARS:
                shape = tuple(int(size) if size.isdigit() else None for size in found[1].split("x")[:-1])
                return SCALARS[found[2]].shaped(container, shape)
        case []:
            raise op.malformed()
    raise unsupported(op, f"the type `{written(items)}`")


def read_types(items: Items, op: Operation) -> list[Type]:
    """Reads a list of types, which may stand in parentheses."""
    match items:
        case [Group("(", inner)]:
            items = inner
    return [read_type(part, op) for part in split(items)]


def integer(items: Item | Items, op: Operation) -> int:
    """Reads a literal, whose type may follow it."""
    match [items] if isinstance(items, str | Group) else items:
        case ["true" | "false" as flag, *_]:
            return int(flag == "true")
        case [str(text)] | [str(text), ":", str()] if _INTEGER.fullmatch(text):
            return int(text, 16 if "x" in text else 10)
        case other:
            raise op.error(f"expected an integer, found `{written(other)}`", "syntax")


def integers(items: Items, op: Operation) -> list[int]:
    """Reads `[1, 2]` or `array<i32: 1, 2>`."""
    match items:
        case [Group("[", inner)] | ["array", Group("<", [str(), ":", *inner])]:
            return [integer(part, op) for part in split(inner)]
    raise op.error(f"expected a list of integers, found `{written(items)}`", "syntax")


def number(text: Item, of: Type, op: Operation) -> int | float:
    """Reads a constant of a scalar type. A float in hexadecimal gives its bits."""
    if not of.is_float:
        return wrapped(integer(text, op), of)
    if isinstance(text, str) and _REAL.fullmatch(text):
        return float(text)
    return from_bits(integer(text, op), of)


def from_bits(bits: int, of: Type) -> float:
    letter, width = ("d", 64) if of.bits == 64 else ("f", 32)
    raw = (bits << (width - of.bits)) % 2**width
    return float(struct.unpack(f"<{letter}", raw.to_bytes(width // 8, "little"))[0])


def to_bits(value: float, of: Type) -> int:
    with np.errstate(over="ignore"):
        return int.from_bytes(of.dtype.pack(np.array([value])).tobytes(), "little", signed=True)


def wrapped(value: int, of: Type) -> int:
    """An integer is kept signed, whatever its type. A truth is 0 or 1."""
    half = 2 ** (of.bits - 1)
    return value & 1 if of.bits == 1 else (value + half) % (2 * half) - half


def name(items: Item | Items, op: Operation) -> str:
    """Reads a symbol, a string or an enumerator, without its `@` or its quotes."""
    match [items] if isinstance(items, str | Group) else items:
        case [str(text)] if bare := text.removeprefix("@").strip('"'):
            return bare
        case other:
            raise op.error(f"expected a name, found `{written(other)}`", "syntax")


def optional(op: Operation, key: str) -> int | None:
    return integer(op.attributes[key], op) if key in op.attributes else None


def required(op: Operation, key: str) -> Items:
    if key not in op.attributes:
        raise op.error(f"`{op.name}` needs the attribute `{key}`", "missing-key")
    return op.attributes[key]


def record(items: Items, op: Operation, *keys: str) -> tuple[int, ...]:
    """Reads `<a = 1, b = 2>`, whose fields come in any order."""
    match items:
        case [Group("<", inner)] | [str(), Group("<", inner)]:
            found = {part[0]: part[2:] for part in split(inner) if len(part) > 2 and part[1] == "="}
            if found.keys() == set(keys):
                return tuple(integer(found[key], op) for key in keys)
    raise op.error(
        f"expected `<{', '.join(f'{key} = N' for key in keys)}>`, found `{written(items)}`", "syntax"
    )


def records(item: Item, op: Operation, first: str, second: str) -> tuple[tuple[int, int], ...]:
    """Reads a list of records, in the syntax of an operation or of an attribute."""
    match item:
        case Group("<", [str(), inner]):
            return records(inner, op, first, second)
        case Group("[", parts):
            pairs = (record(part, op, first, second) for part in split(parts))
            return tuple((a, b) for a, b in pairs)
    raise op.malformed()


def dense(items: Items, of: Type, op: Operation) -> bytes:
    """Reads `dense<...>` as the bytes in memory. One element stands for all."""
    width = of.dtype.bytes
    if of.nbytes > MAX_DENSE_BYTES:
        raise op.error(f"this array is past the limit of {MAX_DENSE_BYTES:,} bytes", "limit")
    match items:
        case ["dense", Group("<", [str(text)]), *_] if re.fullmatch(r'"0x([0-9a-fA-F]{2})*+"', text):
            data = bytes.fromhex(text[3:-1])
        case ["dense", Group("<", inner), *_]:
            values = [number(word, of.element, op) for word in words(inner) if word != ","]
            array = np.array(values, np.float64 if of.is_float else np.int64)
            with np.errstate(over="ignore"):
                data = of.dtype.pack(array.astype(of.dtype.array)).tobytes()
        case _:
            raise unsupported(op, f"the initial value `{written(items)}`")
    if len(data) not in (width, of.nbytes):
        raise op.error(f"the array has {len(data) // width:,} elements, and its type has {of.size:,}")
    return data * of.size if len(data) == width else data
