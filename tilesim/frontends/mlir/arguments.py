"""Makes the runtime sequence's arguments into arrays in DRAM, which the host copies in and out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Annotated
from zlib import crc32

from pydantic import Field

from tilesim.design.builder import HOST, Builder
from tilesim.design.ops import Copy
from tilesim.design.tables import HostArray, Memory, Port
from tilesim.formats import arrays
from tilesim.frontends.mlir.code import Value
from tilesim.frontends.mlir.decode import parameters
from tilesim.frontends.mlir.literals import UNSIGNED, Type, unsupported, wrapped
from tilesim.frontends.mlir.model import Bd, Buffer, Start
from tilesim.frontends.mlir.syntax import Group, Operation
from tilesim.frontends.source import Source
from tilesim.machine.dtypes import DType
from tilesim.machine.model import DmaDirection
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, invalid
from tilesim.spec.document import Node, Table
from tilesim.spec.schema import Integer, Real, read
from tilesim.spec.scope import Scope

MAX_BYTES = 2**30  # of all the arguments
_LARGEST_DIVISOR = 100  # of the default data; every type holds it
_Tolerance = Annotated[Real, Field(ge=0)]


class Arguments:
    """Argument N is the array `argN`. One that is both read and written comes in as `argN.in`."""

    def __init__(self, sequence: Operation, source: Source) -> None:
        self._op, self._source = sequence, source
        declared = [
            each
            for item in sequence.items
            if isinstance(item, Group)
            for each in parameters(item.items, sequence)
        ]
        self._given, self._expected = (
            _by_position(nodes, flag, len(declared))
            for nodes, flag in ((source.args, "--arg"), (source.expect, "--expect"))
        )
        self.names: dict[str, Buffer | Value] = {}  # as the sequence's code knows them
        self.buffers: dict[int, Buffer] = {}
        self.scalars: dict[Value, int] = {}
        self.unset: dict[Value, str] = {}  # says how to give a scalar that has no value
        for n, (key, of) in enumerate(declared):
            if of.container == "memref":
                self.names[key] = self.buffers[n] = Buffer(
                    f"arg{n}.dram", f"arg{n}", None, of, sequence.location
                )
            elif of.container or of.is_float:
                raise unsupported(sequence, "an argument that is neither a memref nor an integer")
            else:
                self.names[key] = value = Value(of)
                if n in self._given:
                    self.scalars[value] = wrapped(read(Integer, self._given[n]), of)
                else:
                    self.unset[value] = f"this needs argument {n}, `{key}`; give its value with `--arg {n}=N`"

    def add(self, builder: Builder, starts: Iterable[Start], no_zeros: bool) -> tuple[list[Copy], list[Copy]]:
        """Returns the copies that begin a launch, and those that end it.

        If this launch writes nothing, as a scalar argument may decide, the unread arguments are its outputs, or
        else all of them. `no_zeros` asks for default data that can be divided by.
        """
        uses: dict[Buffer, dict[DmaDirection, list[Bd]]] = {
            b: defaultdict(list) for b in self.buffers.values()
        }
        for start in starts:
            for bd in (bd for bd in start.chain.bds if not bd.buffer.place):
                if bd.buffer not in uses:
                    message = f"this moves `{bd.buffer.owner}`, which is not one of the sequence's memrefs"
                    raise invalid("value", message, start.location)
                uses[bd.buffer][start.channel.way].append(bd)
        first, last = [], []
        unread = [buffer for buffer, ways in uses.items() if not ways and buffer.type.size]
        outputs = [b for b, ways in uses.items() if "s2mm" in ways] or unread or [b for b in uses if uses[b]]
        for n, buffer in self.buffers.items():
            ways, data = uses[buffer], self._array(self._given.get(n))
            is_output = buffer in outputs
            if not (ways or is_output):
                continue
            port = self._checking(self._expected.pop(n, None) if is_output else None)
            dtype = _reading(buffer.type, data, port.expect)
            array = self._add_memory(
                builder, buffer, dtype, [bd for bds in ways.values() for bd in bds], data
            )
            if data := data or (_default(buffer, no_zeros, builder.faults) if "mm2s" in ways else None):
                name, feed = (
                    f"{array.name}.in" if is_output else array.name,
                    data.iterations(array.dtype, array.size),
                )
                builder.add(replace(array, name=name, feed=feed, port=Port(source=data)))
                first.append(Copy(name, buffer.name, location=buffer.location))
            if is_output:
                builder.add(replace(array, port=port))
                last.append(Copy(array.name, buffer.name, location=buffer.location))
            if len(ways) > 1:
                builder.add(replace(builder.memories[buffer.name], watched=True))
        for n in self._expected:
            raise invalid("option", f"the sequence doesn't write argument {n}", Location(f"--expect {n}"))
        return first, last

    def _array(self, node: Node | None) -> arrays.Source | None:
        return None if node is None else read(arrays.ArrayField, node, Scope(arrays=self._source.arrays))

    def _checking(self, node: Node | None) -> Port:
        """What is expected may have a `tolerance` beside its other keys, or beside any array under `values`."""
        if not isinstance(node, Table) or "tolerance" not in node:
            return Port(expect=self._array(node))
        rest, tolerance = node.without("tolerance"), read(_Tolerance, node["tolerance"])
        return Port(
            expect=self._array(rest["values"] if rest.keys() == {"values"} else rest),
            tolerance=float(tolerance),
        )

    def _add_memory(
        self, builder: Builder, buffer: Buffer, dtype: DType, bds: list[Bd], data: arrays.Source | None
    ) -> HostArray:
        """Nothing checks an argument's type on the chip, so the host's buffer need only hold what is moved."""
        declared, where = buffer.type.size, buffer.location
        furthest = max(bds, key=_extent, default=None)
        reached = -(-_extent(furthest) // dtype.bytes) if furthest else 1
        given = data and data.length(dtype)
        size = given if given and reached <= given < declared else max(declared, reached)
        if furthest and reached > declared > 0:
            message = (
                f"this reaches {reached:,} elements into `{buffer.owner}`, whose type has {declared:,}; "
                "the host's buffer must be that long"
            )
            builder.faults.add(
                Diagnostic("bounds", message, furthest.location, reached, declared, "elements", "warning")
            )
        words = -(-size * dtype.bytes // builder.machine.dma.word)
        name, nbytes = buffer.owner, words * builder.machine.dma.word
        if nbytes + sum(memory.nbytes for memory in builder.memories.values() if memory.in_dram) > MAX_BYTES:
            raise self._op.error(f"the arguments hold over {MAX_BYTES:,} bytes", "limit")
        builder.add(
            Memory(name=buffer.name, owner=name, location=where, dtype=dtype, nbytes=nbytes, in_dram=True)
        )
        return HostArray(
            name=name,
            owner=name,
            location=where,
            dtype=dtype,
            shape=(size,),
            nbytes=nbytes,
            shares={HOST: words},
        )


def _reading(of: Type, *sources: arrays.Source | None) -> DType:
    """MLIR's `i8` has no sign, so it counts as unsigned if the user's numbers are too large for int8."""
    try:
        for source in filter(None, sources):
            source.series(of.dtype)
    except Invalid as failure:
        if of.name not in UNSIGNED or failure.diagnostics[0].code != "data-range":
            raise
        return UNSIGNED[of.name]
    return of.dtype


def _default(buffer: Buffer, no_zeros: bool, faults: Faults) -> arrays.Source:
    if not no_zeros:
        return arrays.Ramp(buffer.location)
    message = (
        f"a core divides by its data, and `ramp` starts at 0, so `{buffer.owner}` holds random numbers "
        f"from 1 to {_LARGEST_DIVISOR} unless `--arg` gives it others"
    )
    faults.add(Diagnostic("kernel-divide", message, buffer.location, severity="note"))
    return arrays.Random(buffer.location, crc32(buffer.owner.encode()), 1, _LARGEST_DIVISOR, whole=True)


def _by_position(nodes: Mapping[str, Node], flag: str, count: int) -> dict[int, Node]:
    positions = {spelling: n for n in range(count) for spelling in (str(n), f"arg{n}")}
    for key in nodes.keys() - positions.keys():
        message = f"the runtime sequence has {count} arguments, numbered from 0, and `{key}` is not one"
        raise invalid("option", message, Location(f"{flag} {key}"))
    return {positions[key]: node for key, node in nodes.items()}


def _extent(bd: Bd) -> int:
    """Returns the bytes from the start of the buffer to the end of the descriptor's furthest element."""
    span = 1 + sum((size - 1) * stride for size, stride in bd.dimensions) if bd.dimensions else bd.length
    return bd.offset + (span + (bd.iteration.size - 1) * bd.iteration.stride) * bd.element
