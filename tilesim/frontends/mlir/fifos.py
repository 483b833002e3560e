"""Reads object FIFOs and their links, and refuses the forms that the dialect forbids."""

from itertools import pairwise

from tilesim.frontends.mlir.literals import (
    Type,
    dense,
    integer,
    integers,
    name,
    optional,
    read_type,
    records,
    unsupported,
)
from tilesim.frontends.mlir.model import Device, End, Fifo, Link, Place
from tilesim.frontends.mlir.scope import find
from tilesim.frontends.mlir.syntax import Group, Items, Operation, split, words
from tilesim.spec.diagnostics import Diagnostic, Refused

MAX_DEPTH = 1024

# The ends that `aie_stream` puts on a core's stream port: the producer, the consumer, or both.
_STREAM_ENDS = {0: slice(0, 1), 1: slice(1, 2), 2: slice(0, 2)}


def read_fifo(device: Device, op: Operation) -> None:
    match op.items:
        case [key, Group("(", items), ":", *rest] if len(parts := split(items)) == 3:
            producer, listed, depth = parts
        case _:
            raise op.malformed()
    of = consumed = read_type(rest[:2], op)
    if rest[2:3] == ["->"]:
        consumed = read_type(rest[3:5], op)
    match listed:
        case [Group("{", inner)] if inner and of.container == consumed.container == "memref":
            texts = [producer, *split(inner)]
        case _:
            raise op.malformed()
    exact = bool(depth) and isinstance(depth[0], Group)
    depths = integers(depth, op) if exact else [integer(depth, op)] * len(texts)
    if len(depths) != len(texts):
        raise op.error(f"the FIFO has {len(texts)} ends, and {len(depths)} depths")
    types = [of] + [consumed] * (len(texts) - 1)
    ends = [_end(device, *end, op) for end in zip(texts, types, depths, strict=True)]
    fifo = Fifo(name(key, op), ends[0], tuple(ends[1:]), op.location, exact)
    fifo.via_dma = "->" in rest
    match rest[-2:]:
        case ["=", Group("[", values)]:
            fifo.initial = tuple(dense(part, of, op) for part in split(values))
    _read_attributes(fifo, ends, op)
    _check(fifo, op)
    if isinstance(device.symbols.get(fifo.name), Fifo):
        raise op.error(f"`{fifo.name}` is defined twice")
    device.fifos.append(fifo)
    device.symbols[fifo.name] = fifo


def _end(device: Device, items: Items, of: Type, depth: int, op: Operation) -> End:
    if not 0 <= depth <= MAX_DEPTH or not of.size:
        raise op.error(f"a FIFO holds up to {MAX_DEPTH:,} objects, of a fixed size")
    match items:
        case [tile]:
            return End(find(device.values, tile, Place, op), of, depth)
        case [tile, "dimensionsToStream" | "dimensionsFromStream" | "toStream" | "fromStream", dimensions]:
            return End(
                find(device.values, tile, Place, op), of, depth, records(dimensions, op, "size", "stride")
            )
    raise op.malformed()


def _read_attributes(fifo: Fifo, ends: list[End], op: Operation) -> None:
    transport = list(words(op.attributes.get("transport", ())))[1:]
    if transport not in ([], ["auto"], ["dma"], ["shared_mem"]):
        raise unsupported(op, "a `transport` by packets or by the cascade")
    fifo.via_dma |= bool(optional(op, "via_DMA")) or transport == ["dma"]
    fifo.must_share = transport == ["shared_mem"]
    fifo.synchronized = not optional(op, "disable_synchronization")
    fifo.repeat, fifo.rounds = optional(op, "repeat_count"), optional(op, "iter_count")
    fifo.pad_value = optional(op, "padValue") or 0
    if "padDimensions" in op.attributes:
        fifo.padding = records(op.attributes["padDimensions"][-1], op, "const_pad_before", "const_pad_after")
    _read_ports(fifo, ends, op)


def _read_ports(fifo: Fifo, ends: list[End], op: Operation) -> None:
    """An end may ask for a DMA channel, or for its core's stream port. The spelling changed after 2026-08."""
    fifo.producer.channel = optional(op, "prod_dma_channel")
    if "cons_dma_channels" in op.attributes:
        for end, channel in zip(
            fifo.consumers, integers(op.attributes["cons_dma_channels"], op), strict=False
        ):
            end.channel = channel if channel >= 0 else None
    if (streamed := optional(op, "aie_stream")) is not None:
        if streamed not in _STREAM_ENDS or len(ends) > 2 or optional(op, "aie_stream_port") is None:
            raise op.error("`aie_stream` is 0, 1 or 2, and needs one consumer and an `aie_stream_port`")
        for end in ends[_STREAM_ENDS[streamed]]:
            end.stream = optional(op, "aie_stream_port")
    match op.attributes.get("cons_ports"):
        case None:
            listed: list[Items] = [()] * len(fifo.consumers)
        case [Group("[", items)] if len(split(items)) == len(fifo.consumers):
            listed = split(items)
        case _:
            raise op.error("`cons_ports` needs an entry for each consumer")
    for end, port in zip(ends, [op.attributes.get("prod_port", ()), *listed], strict=True):
        match list(words(port))[1:]:
            case [] | ["DMA"]:
                pass
            case ["DMA", ":", number] if integer(number, op) >= 0:
                end.channel = integer(number, op)
            case ["Core", ":", number] if len(ends) == 2:
                end.stream = integer(number, op)
            case _:
                raise op.error("an end's port is a DMA channel, or a core's stream if there is one consumer")


def _check(fifo: Fifo, op: Operation) -> None:
    producer, ends = fifo.producer, (fifo.producer, *fifo.consumers)
    from_dram, size = producer.place.kind == "interface", fifo.consumers[0].type.size
    forbidden = (
        (any(e.dimensions and e.place.kind == "interface" for e in ends), "dimensions on an interface tile"),
        (from_dram and fifo.repeat is not None, "`repeat_count` on an interface tile"),
        (from_dram and fifo.initial, "initial values on an interface tile"),
        (fifo.repeat is not None and not 1 <= fifo.repeat <= MAX_DEPTH, f"a `repeat_count` of {fifo.repeat}"),
        (fifo.rounds is not None and fifo.rounds < 1, f"an `iter_count` of {fifo.rounds}"),
        (fifo.rounds and all(e.place.kind != "memory" for e in ends), "`iter_count` without a memory tile"),
        (fifo.padding and producer.place.kind != "memory", "padding, unless a memory tile sends it"),
        (
            fifo.padding and len(fifo.padding) != len(producer.dimensions),
            "padding without a dimension for each",
        ),
        (fifo.pad_value and not fifo.padding, "`padValue` without `padDimensions`"),
        (fifo.initial and len(fifo.initial) != producer.depth, "initial values for only some of its objects"),
        (producer.type.size % size, "a consumer's object that doesn't divide the producer's"),
        (producer.type.element != fifo.consumers[0].type.element, "elements of two types"),
        (
            any(e.stream is not None and e.place.kind != "compute" for e in ends),
            "a stream port but on a core",
        ),
        (any(e.stream is not None and e.channel is not None for e in ends), "a channel at a stream port"),
        (
            producer.stream is not None and (fifo.repeat or fifo.rounds or fifo.initial),
            "repeats or initial values at a stream port",
        ),
        (any(e.stream is not None and e.dimensions for e in ends), "dimensions at a stream port"),
    )
    if faults := [what for wrong, what in forbidden if wrong]:
        raise Refused(
            *(Diagnostic("fifo", f"`{fifo.name}` can't have {what}", op.location) for what in faults)
        )


def read_link(device: Device, op: Operation) -> None:
    match op.items:
        case [Group("[", sources), "->", Group("[", targets), Group("(", lists)] if sources and targets:
            inputs, outputs = (
                tuple(find(device.symbols, name(part, op), Fifo, op) for part in split(side))
                for side in (sources, targets)
            )
            given = [integers([item], op) for item in lists] or [[], []]
        case _:
            raise op.malformed()
    segments = max(len(inputs), len(outputs))
    offsets = tuple(given[0 if len(inputs) > 1 else -1]) if segments > 1 else (0,)
    place, wide = (
        outputs[0].producer.place,
        outputs[0].producer if len(inputs) > 1 else inputs[0].consumers[0],
    )
    linked = [fifo for link in device.links for fifo in (*link.inputs, *link.outputs)] + [*inputs, *outputs]
    meeting = [[end.place for end in fifo.consumers] for fifo in inputs] + [
        [f.producer.place] for f in outputs
    ]
    forbidden = (
        (min(len(inputs), len(outputs)) > 1, "can't both join and distribute"),
        (any(place not in places for places in meeting), "needs a tile at which all its FIFOs meet"),
        (place.kind == "interface", "can't be on an interface tile"),
        (segments > 1 and place.kind != "memory", "can join or distribute only on a memory tile"),
        (len(offsets) != segments, f"needs an offset for each of its {segments} segments"),
        (segments > 1 and given[-1 if len(inputs) > 1 else 0], "has offsets on the side with one FIFO"),
        (
            any(a >= b for a, b in pairwise((-1, *offsets, wide.type.size))),
            "needs rising offsets, within the object",
        ),
        (len({fifo.repeat for fifo in outputs}) > 1, "needs one `repeat_count` for all its outputs"),
        (len(set(linked)) < len(linked), "names a FIFO that is in a link already"),
    )
    if faults := [what for wrong, what in forbidden if wrong]:
        raise Refused(*(Diagnostic("fifo", f"this link {what}", op.location) for what in faults))
    device.links.append(Link(inputs, outputs, offsets, op.location))


def read_allocate(device: Device, op: Operation) -> None:
    match op.items:
        case [key, Group("(", [tile])]:
            fifo = find(device.symbols, name(key, op), Fifo, op)
            if fifo.delegate:
                raise op.error(f"`{fifo.name}` is allocated twice")
            fifo.delegate = find(device.values, tile, Place, op)
        case _:
            raise op.malformed()
