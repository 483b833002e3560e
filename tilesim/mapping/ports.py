"""The array's inputs and outputs become PLIOs, DRAM channels and run-time parameters."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

from tilesim.design import tables
from tilesim.design.ops import Delay, Loop, Op, Ops, Task, Transfer, contiguous
from tilesim.design.patterns import MAX_LOOPS, linear
from tilesim.design.tables import Actor, HostArray, Timing
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.graph.model import End, Input, Link, Output, Port, has_several, splits_packets
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Machine
from tilesim.mapping import packets
from tilesim.mapping.wiring import Wiring, locked, way_of
from tilesim.spec.diagnostics import Diagnostic


@dataclass
class PortParts:
    array: HostArray
    actors: dict[End, Actor]


def wire_port(port: Input | Output, wiring: Wiring) -> PortParts:
    attached, rates = wiring.graph.attached[port], wiring.graph.rates
    dtype = port.dtype or attached[0][0].dtype
    size = port.size if isinstance(port, Input) else _output_size(port, attached, wiring)
    actors: dict[End, Actor] = {}
    shares: dict[str, int] = {}  # the builder counts those of DMA channels
    for link, end in attached if has_several(port) else attached[:1]:
        if port.via == "dram":
            pattern = end.pattern or linear(size, end.location)
            chain = wiring.chain(link, end, pattern, wiring.machine.interface.dma)
            transfers = wiring.transfers(link, end, port.name, chain)
            task = Task(tuple(locked(None, transfers, None)), len(transfers))
            program = (
                replace(task, runs=None) if port.continuous else Loop(wiring.graph.rounds(link), (task,))
            )
            actors[end] = wiring.channel(link, end, (program,))
        elif port.ports:
            actors[end], shares[wiring.name(link, end)] = _one_of_several(port, link, end, size, wiring)
        else:
            actors[end], shares[port.name] = _stream_port(port, link, end, size, wiring)
    sent = attached[0][0].source.pattern if attached else None
    array = host_array(
        port, dtype, size, (sent.count if sent else 0) + (isinstance(port, Output) and port.packets)
    )
    return PortParts(replace(array, shares=shares, once=port in rates.once), actors)


def host_array(port: Input | Output, dtype: DType, size: int, block: int = 0) -> HostArray:
    """`size` includes the port's padding."""
    file = port.file if isinstance(port, Output) else None
    return HostArray(
        name=port.name,
        owner=port.name,
        location=port.location,
        dtype=dtype,
        shape=port.shape if isinstance(port, Output) and port.shape else (size - port.pad,),
        nbytes=size * dtype.bytes,
        feed=port.series if isinstance(port, Input) else None,
        stamped=port.via == "plio" and not port.ports and file is not None and file.suffix != ".npy",
        port=port_row(port, block),
    )


def port_row(port: Input | Output, block: int = 0) -> tables.Port:
    row = tables.Port(
        via=port.via, bits=port.bits, clock=port.clock, rate=port.rate, ports=port.ports, pad=port.pad
    )
    if isinstance(port, Input):
        return replace(row, source=port.source)
    return replace(
        row, expect=port.expect, tolerance=port.tolerance, file=port.file, print=port.print, block=block
    )


def _output_size(port: Output, attached: list[tuple[Link, End]], wiring: Wiring) -> int:
    if port.packets:
        return packets.merged_size(port, wiring)
    elements = wiring.graph.rates.elements
    plain = [link for link, end in attached if end.pattern is None]
    if has_several(port) and plain and len(attached) > 1:
        message = f"several links write `{port.name}`, so each needs a `write` pattern that says where"
        wiring.faults.add(Diagnostic("overfed", message, plain[-1].location))
    sizes = [end.pattern.extent if end.pattern else elements.get(link, 0) for link, end in attached]
    if port.size and plain and sizes[0] not in (0, port.size.count):
        message = (
            f"rates don't balance: `{port.name}` is stated to hold {port.size.count:,} elements, "
            f"but `{plain[0].name}` brings {sizes[0]:,} an iteration"
        )
        wiring.faults.add(
            Diagnostic("rate", message, port.size.location, port.size.count, sizes[0], "elements")
        )
    size = port.size.count if port.size else max(sizes, default=0)
    if size > MAX_ELEMENTS:
        raise too_many(size, port.location, f"an iteration of `{port.name}` has")
    if not size and not wiring.faults.failed:
        message = (
            f"no rate decides how much of `{port.name}` makes an iteration; give it a `size` or a `shape`"
        )
        wiring.faults.add(Diagnostic("rate", message, port.location))
    return size or wiring.machine.dma.word


def _stream_port(port: Port, link: Link, end: End, size: int, wiring: Wiring) -> tuple[Actor, int]:
    word, nbytes = wiring.word(link), size * link.dtype.bytes
    if nbytes % word:
        legal = ceil(nbytes / word) * word
        message = (
            f"a stream moves whole {word}-byte words, but an iteration of `{port.name}` is {nbytes:,} bytes; "
            f"the next legal size is {legal // link.dtype.bytes:,} elements, which `pad` can make up"
        )
        wiring.faults.add(Diagnostic("alignment", message, port.location, legal, nbytes, "bytes"))
    (whole,) = wiring.transfers(link, end, port.name, [contiguous(ceil(nbytes / word))])
    rounds = wiring.graph.rounds(link)
    program: Ops = (Loop(rounds, (whole,)),)
    if isinstance(port, Input) and splits_packets(port):
        program = packets.split(port, wiring)
    elif isinstance(port, Input) and port.series.samples and port.series.samples.stalls:
        iterations = _paused(port, whole, word, wiring.machine)
        ops = [
            tuple(op for iteration in iterations[:n] for op in iteration)
            for n in (None, rounds % len(iterations))
        ]
        program = Loop(rounds // len(iterations), ops[0]), *ops[1]
    return _plio(port, link, end, program, wiring), whole.words


def _one_of_several(port: Port, link: Link, end: End, size: int, wiring: Wiring) -> tuple[Actor, int]:
    """Programmable logic runs the link's pattern, so only a stream's whole words limit it."""
    limits = {"dimensions": MAX_LOOPS, **dict.fromkeys(("length", "step", "wrap"), MAX_ELEMENTS)}
    logic = wiring.machine.interface.dma.model_copy(update=limits)
    chain = wiring.chain(link, end, end.pattern or linear(size, end.location), logic)
    transfers = wiring.transfers(link, end, port.name, chain)
    program = (Loop(wiring.graph.rounds(link), tuple(transfers)),)
    return _plio(port, link, end, program, wiring), sum(transfer.words for transfer in transfers)


def _plio(port: Port, link: Link, end: End, program: Ops, wiring: Wiring) -> Actor:
    return Actor(
        name=wiring.name(link, end),
        owner=port.name,
        location=port.location,
        kind="port",
        program=program,
        timing=Timing(continuous=True),
        way=way_of(link, end),
    )


def _paused(port: Input, whole: Transfer, word: int, machine: Machine) -> list[list[Op]]:
    """Returns each iteration in a traffic file, cut where its STALL rows are."""
    assert port.series.samples
    samples, words = port.series.samples, whole.access.words
    iterations: list[list[Op]] = [[] for _ in range(len(samples.values) // port.size)]
    total = words * len(iterations)
    pauses: Counter[int] = Counter()
    for element, cycles in samples.stalls:
        pauses[element * port.dtype.bytes // word] += cycles
    # A transfer ends a cycle after its last word, which is before a slow port's next word is due.
    beat = machine.clock / port.clock
    rest = max(0, beat * word * 8 // port.bits - 1)
    delays = {at: Delay(ceil(cycles * beat + rest)) for at, cycles in pauses.items() if cycles}
    for start, stop in pairwise(sorted({*range(0, total + 1, words), *delays})):
        ops = iterations[start // words]
        ops += [delays[start]] if start in delays else []
        ops.append(replace(whole, access=contiguous(stop - start, start % words)))
    iterations[-1] += [delays[total]] if total in delays else []
    return iterations
