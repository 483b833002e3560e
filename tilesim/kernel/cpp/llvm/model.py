"""These are the parts of an LLVM module."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Kind = Literal["void", "int", "float", "bfloat", "pointer", "vector", "array", "struct"]


class Type(NamedTuple):
    """Sizes and alignments are those of 32-bit x86."""

    kind: Kind
    bits: int = 0  # of a scalar
    members: tuple["Type", ...] = ()  # a struct's fields, or the one element of a vector or an array
    length: int = 1
    packed: bool = False

    @property
    def element(self) -> "Type":
        return self.members[0] if self.kind in ("vector", "array") else self

    @property
    def size(self) -> int:
        if self.kind == "struct":
            return _aligned(self.offset(len(self.members)), self.alignment)
        if self.members:
            return self.length * self.element.size
        return 1 << ((self.bits - 1) // 8).bit_length()

    @property
    def alignment(self) -> int:
        if self.kind in ("struct", "array"):
            return 1 if self.packed else max((member.alignment for member in self.members), default=1)
        return self.size if self.kind == "vector" or self.size > 8 else min(self.size, 4)

    def offset(self, index: int) -> int:
        """Returns where a field or an element starts. The one after the last is where the last ends."""
        if self.kind != "struct":
            return index * self.element.size
        place = 0
        for number, member in enumerate(self.members[: index + 1]):
            place = _aligned(place, 1 if self.packed else member.alignment) + member.size * (number < index)
        return place


def _aligned(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


VOID, POINTER, BIT, WORD = Type("void"), Type("pointer", 32), Type("int", 1), Type("int", 32)


class Use(NamedTuple):
    """A Use is an operand. Its value is one of these:

    - a name, as `%5` or `@table`;
    - a number, which for a float is its bits, and for an aggregate is 0;
    - None, for what is undefined;
    - the members of an aggregate, or the bytes of a string;
    - an instruction, for an expression of constants.
    """

    type: Type
    value: "str | int | tuple[Use, ...] | bytes | Instruction | None"
    alignment: int = 1  # that a pointer argument is promised to have


@dataclass(eq=False)
class Instruction:
    """A call's first operand is the function. A switch's first label is its default."""

    opcode: str
    name: str = ""
    type: Type = VOID
    operands: tuple[Use, ...] = ()
    labels: tuple[str, ...] = ()  # a jump's targets, or where a phi's values come from
    words: tuple[str, ...] = ()  # flags, and last a comparison's predicate
    source: Type = VOID  # what an `alloca` holds, or a `getelementptr` steps over
    alignment: int = 1
    metadata: dict[str, str] = field(default_factory=dict)


@dataclass(eq=False)
class Function:
    parameters: list[str]
    blocks: dict[str, list[Instruction]]  # the first is the entry
    variables: list[
        tuple[str, str, bool]
    ]  # a value, the source's variable, and whether it is that one's address


class Global(NamedTuple):
    type: Type
    initial: Use | None  # None if another file must define it
    is_shared: bool  # whether code outside the module may change it
    metadata: Mapping[str, str]


def signed(number: int, bits: int = 32) -> int:
    half = 1 << (bits - 1)
    return (number + half) % (2 * half) - half


def indices(instruction: Instruction) -> tuple[int, list[tuple[Use, int]]]:
    """Returns what a `getelementptr` adds: the offsets of its fields, and each other index with its stride."""
    _, first, *rest = instruction.operands
    within, constant, scaled = instruction.source, 0, [(first, instruction.source.size)]
    for index in rest:
        if within.kind == "struct":
            assert isinstance(index.value, int)
            constant, within = constant + within.offset(index.value), within.members[index.value]
        else:
            within = within.element
            scaled.append((index, within.size))
    return constant, scaled
