"""A VLIW core is a table of slots, latencies, multiplier shapes and registers."""

import re
from collections.abc import Iterator
from functools import cached_property
from math import prod
from pathlib import PurePath
from typing import Annotated, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from tilesim.spec.diagnostics import Location, suggest
from tilesim.spec.schema import Bytes, Count, Flag, Natural, OneOrMore, Schema, Words, one_of

Form = Literal["matrix", "elementwise", "sliding"]
Architecture = Literal["aie1", "aie2", "aie2p"]
Accuracy = Literal["low", "fast", "safe"]
Compiler = Literal["peano", "chess"]
Scheduling = Literal["auto", Compiler, "compiler", "hand", "unpipelined"]
_DIMENSIONS: dict[Form, int] = {"matrix": 3, "elementwise": 2, "sliding": 2}


def _is_power_of_two(number: int) -> bool:
    return number.bit_count() == 1


def _width(bits: int) -> int:
    if not (_is_power_of_two(bits) and 32 <= bits <= 4096):
        raise ValueError(f"{bits} is not a power of two from 32 to 4,096")
    return bits


def _line(text: str) -> str:
    if not re.fullmatch(r".+:[1-9][0-9]*", text):
        raise ValueError(f"`{text}` is not a file and a line, such as mm.cc:120")
    return text


Line = Annotated[str, AfterValidator(_line)]
Width = Annotated[Count, AfterValidator(_width)]
Cycles = Annotated[Natural, Field(le=1000)]
Precision = Annotated[Count, Field(ge=32, le=128)]
Steps = Annotated[Count, Field(le=1000)]
Accumulator = Annotated[str, one_of("acc32", "acc64", "cacc64", "accfloat", "caccfloat", "null")]
# A machine that extends another takes a shape away with `null`.
Shapes = Annotated[
    dict[str, Accumulator],
    AfterValidator(lambda shapes: {s: acc for s, acc in shapes.items() if acc != "null"}),
]


class Timing(Schema):
    """This is one kind of instruction. The comment in configs/parts/aie-ml-core.yaml explains the keys."""

    slots: Annotated[OneOrMore[Words], Field(min_length=1)]
    latency: Steps
    chained: Steps | None = None
    late: Cycles = 0
    memory: Cycles = 0
    blocks: Cycles = 0
    bits: Width | None = None
    repeat: Steps = 1
    routine: Flag = False
    holds: OneOrMore[Words] = ()


class Mode(NamedTuple):
    """A Mode is one configuration of the multiplier."""

    shape: tuple[int, ...]
    accumulator: str
    passes: int  # instructions that it takes


class Pair(Schema):
    """A Pair says what the multiplier does with two types of operand."""

    passes: Steps = 1
    matrix_passes: Steps | None = None  # if a matrix shape takes another number of instructions
    accumulator_bits: Precision | None = None  # if it needs more than the core's narrowest
    halved: Flag = False  # whether each operand is first shuffled into its high and low halves
    sliding_passes: Steps | None = None
    shuffles: dict[Annotated[str, one_of(*_DIMENSIONS)], tuple[Cycles, Cycles]] = Field(default_factory=dict)
    split: dict[Annotated[str, one_of(*_DIMENSIONS)], tuple[Cycles, Cycles]] = Field(default_factory=dict)
    matrix: Shapes = Field(default_factory=dict)
    elementwise: Shapes = Field(default_factory=dict)
    sliding: Shapes = Field(default_factory=dict)

    def modes(self, form: Form) -> Iterator[Mode]:
        passes = {"matrix": self.matrix_passes, "sliding": self.sliding_passes}.get(form) or self.passes
        for shape, accumulator in getattr(self, form).items():
            yield Mode(tuple(map(int, shape.split("x"))), accumulator, passes)

    @property
    def peak(self) -> int:
        """Returns the most multiply-accumulates that it does in a cycle."""
        rates = [prod(mode.shape) // mode.passes for form in _DIMENSIONS for mode in self.modes(form)]
        return max(rates, default=0)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        for form, dimensions in _DIMENSIONS.items():
            for shape in getattr(self, form):
                sizes = [int(size) if size.isdecimal() else 0 for size in shape.split("x")]
                if len(sizes) != dimensions or not all(map(_is_power_of_two, sizes)):
                    raise ValueError(
                        f"the {form} shape `{shape}` is not {dimensions} powers of two joined by x"
                    )
        return self


class Registers(Schema):
    scalar: Count
    vector: Count
    accumulator: Count


class BundleBits(Schema):
    least: Count
    most: Count


class Control(Schema):
    delay_slots: Cycles
    loop_setup: Cycles
    loop_distance: Cycles
    loop_dimensions: Count
    port_setup: Cycles
    pointer_setup: Cycles = 0
    pointers: Count = 8


class Core(Schema):
    architecture: Annotated[Architecture, one_of(*get_args(Architecture))] = (
        "aie2"  # that C++ is compiled for
    )
    program_memory: Bytes
    cascade_bits: Count
    stream_bits: Width
    wide_stream_bits: Width | None = None  # that one instruction moves between a stream's FIFO and a vector
    vector_bits: Width
    access_bits: Width
    short_access_bits: Width
    narrowest_alignment_bits: Width | None = None  # of the shortest vector; by default, short_access_bits
    widest_alignment_bits: Width | None = None  # of the longest; by default, access_bits
    lookup_lanes: Count
    operand_select_bits: Natural = 0  # the multiplier picks its lanes from this much, with no shuffle
    butterfly: Flag = False  # one multiply can give both a sum and a difference
    pre_adder: Flag = False  # two integers can be added before they meet one factor
    second_accumulator: Flag = False  # one multiply can add its products to the sum of two accumulators
    slots: OneOrMore[Words]
    bundle_bits: BundleBits
    registers: Registers
    control: Control
    scheduling: Annotated[Scheduling, one_of(*get_args(Scheduling))] = "compiler"
    toolchain: Annotated[Compiler, one_of(*get_args(Compiler))] = "chess"  # that `auto` takes for C++
    intervals: dict[Line, Steps] = Field(default_factory=dict)  # of loops, as a compiler's log gives them
    instructions: dict[str, Timing]
    conversions: dict[str, OneOrMore[Count]]
    accumulator_bits: OneOrMore[
        Precision
    ] = ()  # of an integer lane, if they are not those of the types' names
    missing_roundings: OneOrMore[Words] = ()
    multiplier: dict[str, Pair]
    float32_products: dict[str, Count] = Field(default_factory=dict)
    float32_added_apart: OneOrMore[Words] = ()  # accuracies whose products are summed by separate adds
    float32_accuracy: Annotated[Accuracy, one_of(*get_args(Accuracy))] = "fast"  # of C++

    @property
    def has_vendor_compiler(self) -> bool:
        return self.scheduling in get_args(Compiler)

    def alignment(self, nbytes: int) -> int:
        """Says what the address of a vector of `nbytes` must be a multiple of, for a plain load or store."""
        least = (self.narrowest_alignment_bits or self.short_access_bits) // 8
        most = (self.widest_alignment_bits or self.access_bits) // 8
        return min(most, max(least, 1 << (nbytes - 1).bit_length()))

    @property
    def cascade_bytes(self) -> int:
        """The simulator holds a beat of the cascade in so many bytes: twice its own, if a sum may pass 64 bits."""
        return self.cascade_bits // 8 * (2 if max(self.accumulator_bits, default=0) > 64 else 1)

    def building(self, compiled: bool) -> Self:
        """Returns the core with the scheduling that a kernel gets. `compiled` says that AMD's tools build it."""
        scheduling = self.scheduling
        if scheduling == "auto":
            scheduling = self.toolchain if compiled else "compiler"
        return self.model_copy(update={"scheduling": scheduling})

    def interval_key(self, loop: Location) -> str | None:
        """Returns the entry of `intervals` for the loop at this line."""
        here = PurePath(f"{loop.file}:{loop.line}").parts
        return next((key for key in self.intervals if here[-len(p := PurePath(key).parts) :] == p), None)

    @cached_property
    def memory_slots(self) -> tuple[str, ...]:
        accesses = [timing for timing in self.instructions.values() if timing.memory]
        return tuple(slot for slot in self.slots if any(slot in timing.slots for timing in accesses))

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if not self.short_access_bits <= self.access_bits <= self.vector_bits:
            raise ValueError(
                "short_access_bits, access_bits and vector_bits must not decrease, in that order"
            )
        for kind, timing in self.instructions.items():
            for slot in timing.slots:
                if slot not in self.slots:
                    raise ValueError(
                        f"`{kind}` issues in `{slot}`, which is no slot{suggest(slot, self.slots)}"
                    )
        return self
