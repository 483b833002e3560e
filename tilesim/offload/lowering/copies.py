"""This module finds the addresses of copies on the host's side, and the arrays that they read and write."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from math import prod
from operator import mul

from tilesim.design.ops import Access, Dimension
from tilesim.design.patterns import Tiling
from tilesim.design.tables import HostArray
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.graph.model import Input, Output
from tilesim.mapping.ports import port_row
from tilesim.offload.commands.model import Copy
from tilesim.offload.lowering.footprints import elements, span
from tilesim.spec.diagnostics import Diagnostic, Faults, invalid


def access(tiling: Tiling, words: int) -> Access:
    """An element has so many `words`. The innermost dimension is dense, and as long as it can be."""
    dimensions = [Dimension(words, 1)]
    for loop in tiling.loops:
        step, inner = loop.stride * tiling.pitches[loop.dimension] * words, dimensions[-1]
        if step == inner.wrap * inner.step:
            dimensions[-1] = inner._replace(wrap=inner.wrap * loop.wrap)
        elif loop.wrap > 1:
            dimensions.append(Dimension(loop.wrap, step))
    return Access(sum(map(mul, tiling.offset, tiling.pitches)) * words, tuple(dimensions))


def too_deep(copy: Copy, most: int) -> Iterator[Diagnostic]:
    if (needed := max(len(access(tiling, 1).dimensions) for tiling in copy.pattern.tilings)) > most:
        message = (
            f"a copy has {most} dimensions on the host's side, the innermost dense, and `{copy.name}` needs "
            f"{needed}; split it with `for`"
        )
        yield Diagnostic("descriptors", message, copy.pattern.location, needed, most, "dimensions")


def host_arrays(
    movers: Mapping[Copy, str], once: Collection[object], word: int, faults: Faults
) -> dict[str, HostArray]:
    """`movers` has the actor that touches the host's array for each copy."""
    by_port: dict[Input | Output, list[Copy]] = defaultdict(list)
    for copy in movers:
        by_port[copy.port].append(copy)
    arrays = {}
    for port, copies in by_port.items():
        dtype = copies[0].buffer.dtype
        shape = (port.size,) if isinstance(port, Input) else _shape(port, copies)
        arrays[port.name] = HostArray(
            name=port.name,
            owner=port.name,
            location=port.location,
            dtype=dtype,
            shape=shape,
            nbytes=prod(shape) * dtype.bytes,
            shares={movers[copy]: copy.pattern.count * dtype.bytes // word for copy in copies},
            feed=port.series if isinstance(port, Input) else None,
            once=port in once,
            port=port_row(port),
        )
        for warning in _misfills(arrays[port.name], copies) if isinstance(port, Output) else ():
            faults.add(warning)
    return arrays


def _shape(output: Output, copies: list[Copy]) -> tuple[int, ...]:
    size = output.size.count if output.size else max(copy.pattern.extent for copy in copies)
    if size > MAX_ELEMENTS:
        raise too_many(size, output.location, f"an iteration of `{output.name}` has")
    for copy in copies:
        if copy.buffer.dtype != copies[0].buffer.dtype:
            message = f"`{output.name}` gets both {copies[0].buffer.dtype} and {copy.buffer.dtype}"
            raise invalid("type", message, copy.location)
    return output.shape or (size,)


def _misfills(output: HostArray, copies: list[Copy]) -> Iterator[Diagnostic]:
    """An output's downloads should write each element once."""
    filled = 0
    for copy in copies:
        for offset, dimensions in (access(tiling, 1) for tiling in copy.pattern.tilings):
            written = elements(offset, 1, [(dimension.wrap, dimension.step) for dimension in dimensions])
            if filled & written or written.bit_count() < prod(dimension.wrap for dimension in dimensions):
                message = (
                    f"`{copy.name}` writes elements of `{output.name}` twice; give it a `write` of its own"
                )
                yield Diagnostic("overwritten", message, copy.location, severity="warning")
            filled |= written
    if missed := elements(0, output.size) & ~filled:
        message = f"no download writes {span(missed)} of `{output.name}`, which stay zero"
        yield Diagnostic("unwritten", message, output.location, severity="warning")
