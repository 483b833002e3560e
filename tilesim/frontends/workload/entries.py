"""These models hold the keys of a workload file, as written. docs/workloads.md says what each means."""

import re
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo

from tilesim.design.patterns import PatternField
from tilesim.formats.arrays import ArrayField
from tilesim.frontends.tiles.entries import At, InDram, Reference
from tilesim.machine.dtypes import DTypeField
from tilesim.machine.model import Tile, Via
from tilesim.spec.document import Node
from tilesim.spec.schema import (
    Bytes,
    Clock,
    Count,
    Flag,
    Format,
    Natural,
    OneOrMore,
    Rate,
    Raw,
    ReadBy,
    Real,
    Schema,
    Words,
    one_of,
    or_word,
    read,
    scope_of,
)

MAX_ITERATIONS = 10**9
MAX_DEPTH = 1024
MAX_PAD = 2**20

CPP_USE = re.compile(r"(.*?\.(?i:cc|cpp|cxx|c|h|hpp))(?::(.*))?")  # a file, and a function in it


Depth = Annotated[Count, Field(le=MAX_DEPTH)]
Iterations = Annotated[Count, Field(le=MAX_ITERATIONS)]


class NodeEntry(Schema):
    at: At | None = None


class PortEntry(NodeEntry):
    via: Annotated[Via, one_of("plio", "dram", "rtp")] | None = None
    bits: Count | None = None
    clock: Clock | None = None
    rate: Rate | None = None
    ports: Count | None = None
    pad: Annotated[Natural, Field(le=MAX_PAD)] = 0
    continuous: Flag = False


class InputEntry(PortEntry):
    dtype: DTypeField
    size: Count
    data: ArrayField | None = None


class OutputEntry(PortEntry):
    dtype: DTypeField | None = None
    size: Count | None = None
    shape: Annotated[OneOrMore[Count], Field(max_length=16)] | None = None
    file: Words | None = None
    packets: Flag = False
    expect: ArrayField | None = None
    tolerance: Annotated[Real, Field(ge=0)] = 0.0
    print: Annotated[Literal["values", "argmax"], one_of("values", "argmax")] | None = None


class BufferEntry(NodeEntry):
    dtype: DTypeField
    size: Count
    depth: Depth = 1
    passes: Count | None = None
    via: InDram | None = None


def _own_or_tile(node: Node, info: ValidationInfo) -> object:
    return "own" if node == "own" else read(At, node, scope_of(info), "at")


class KernelPort(Schema):
    """This is a port of a sketch or of a C++ kernel. The second may leave out what its parameter's type says."""

    dtype: DTypeField | None = None
    size: Count | None = None
    calls: Count = 1
    is_async: Flag = Field(False, alias="async")
    at: Annotated[Tile | Literal["own"], ReadBy(_own_or_tile)] | None = None
    banks: OneOrMore[Natural] = ()


class OwnArray(Schema):
    """A C++ kernel's parameter points at this array."""

    dtype: DTypeField | None = None
    size: Count | None = None
    data: ArrayField | None = None


class KernelEntry(NodeEntry):
    use: Words | None = None
    arguments: dict[str, Raw] = Field({}, alias="with")
    cycles: Natural | None = None
    firings: Count | None = None
    inputs: dict[str, KernelPort] = Field({}, alias="in")
    outputs: dict[str, KernelPort] = Field({}, alias="out")
    defines: dict[str, Raw] = Field({})
    include: OneOrMore[Words] = ()
    link: OneOrMore[Words] = ()
    constructor: tuple[Raw, ...] = ()
    setup: Words | None = None
    steps: Raw | None = None
    memories: dict[str, Raw] | None = None
    stack: Bytes | None = None
    axis: dict[str, Count] = Field({})

    @property
    def is_cpp(self) -> bool:
        return bool(CPP_USE.fullmatch(self.use or ""))


class LinkEntry(Schema):
    source: Reference = Field(alias="from")
    to: Annotated[OneOrMore[Reference], Field(min_length=1)]
    read: PatternField | None = None
    write: PatternField | None = None
    depth: Annotated[OneOrMore[Depth], Field(min_length=1, max_length=2)] | None = None
    hold: Annotated[int | None, or_word("run", least=1)] = 1
    overlap: Natural = 0
    history: Annotated[Literal["carry", "restart"], one_of("carry", "restart")] = "carry"
    fifo: Annotated[Natural, Field(le=MAX_PAD)] = 0
    packet: Natural | None = None
    arbiter: Words | None = None


class Bounds(Schema):
    min: Real | None = None
    max: Real | None = None


class WorkloadEntry(Schema):
    format: Format = 1
    name: Words | None = None
    params: dict[str, Raw] = Field({})
    iterations: Iterations = 1
    frames: Count = 1
    borrow_neighbours: Flag = True
    inputs: dict[str, Raw] = Field({})
    buffers: dict[str, Raw] = Field({})
    kernels: dict[str, Raw] = Field({})
    outputs: dict[str, Raw] = Field({})
    links: tuple[Raw, ...] = ()
    expect: dict[str, Bounds] = Field({})
    memories: dict[str, Raw] = Field({})
    locks: dict[str, Raw] = Field({})
    channels: dict[str, Raw] = Field({})
    cores: dict[str, Raw] = Field({})
    host: Raw | None = None
