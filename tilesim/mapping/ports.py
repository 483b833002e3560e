"""The array's inputs and outputs: PLIOs, DRAM channels and run-time parameters."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from math import ceil

from tilesim.design.addresses import touched
from tilesim.design.ops import Delay, Loop, Op, Ops, Task, Transfer, contiguous
from tilesim.design.patterns import linear
from tilesim.design.tables import Actor, HostArray, Timing
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.graph.model import End, Input, Link, Output, Port
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Machine
from tilesim.mapping.wiring import Wiring, locked, way_of
from tilesim.spec.diagnostics import Diagnostic

MAX_TICKS = 2**16  # in a cycle


@dataclass
class PortParts:
    array: HostArray
    actors: dict[End, Actor]


def period(port: Port, dtype: DType, word: int, machine: Machine) -> Fraction:
    """Cycles from one word to the next: the slowest of the stream, the PL clock and the port's own rate."""
    periods = [Fraction(1) if port.via == "rtp" else machine.word_period]
    if port.via == "plio":
        periods.append(machine.clock * word * 8 / (port.bits * port.clock))
    if port.rate:
        periods.append(machine.clock * word / (port.rate * dtype.bytes))
    return max(periods).limit_denominator(MAX_TICKS)


def wire_port(
    port: Input | Output, wiring: Wiring, driven: Mapping[str, list[tuple[Transfer, int]]]
) -> PortParts:
    """`driven` has, for each hand-written channel, its transfers on this port with their runs an iteration."""
    attached = wiring.graph.attached[port]
    dtype = port.dtype or attached[0][0].dtype
    size = port.size if isinstance(port, Input) else _output_size(port, attached, wiring)
    actors: dict[End, Actor] = {}
    moved = dict(driven)
    for link, end in attached if port.via == "dram" else attached[:1]:
        if port.via == "dram":
            pattern = end.pattern or linear(size, end.location)
            chain = wiring.chain(link, end, pattern, wiring.machine.interface.dma)
            transfers = wiring.transfers(link, end, port.name, chain)
            task = Task(tuple(locked(None, transfers, None)), len(transfers))
            actors[end] = wiring.channel(link, end, (Loop(wiring.graph.rounds(link), (task,)),))
        else:
            actors[end], transfers = _stream_port(port, link, end, size, wiring)
        moved[actors[end].name] = [(transfer, 1) for transfer in transfers]
    array = HostArray(
        name=port.name,
        owner=port.name,
        location=port.location,
        dtype=dtype,
        shape=port.shape if isinstance(port, Output) and port.shape else (size - port.pad,),
        nbytes=size * dtype.bytes,
        shares={
            name: sum(t.access.words * runs for t, runs in transfers) for name, transfers in moved.items()
        },
        feed=port.series if isinstance(port, Input) else None,
        once=port in wiring.graph.rates.once,
        stamped=isinstance(port, Output)
        and port.via == "plio"
        and bool(port.file and port.file.suffix != ".npy"),
    )
    if isinstance(port, Output) and port.via == "dram" and moved and not wiring.faults.failed:
        _check_filled(array, [pair for transfers in moved.values() for pair in transfers], wiring)
    return PortParts(array, actors)


def _output_size(port: Output, attached: list[tuple[Link, End]], wiring: Wiring) -> int:
    elements = wiring.graph.rates.elements
    plain = [link for link, end in attached if end.pattern is None]
    if port.via == "dram" and plain and len(attached) > 1:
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


def _check_filled(array: HostArray, transfers: list[tuple[Transfer, int]], wiring: Wiring) -> None:
    word = wiring.machine.dma.word
    written = sum(transfer.access.words * runs for transfer, runs in transfers) * word // array.dtype.bytes
    mask = touched([transfer.access for transfer, _ in transfers], array.nbytes // word)
    size, covered = array.nbytes // array.dtype.bytes, int(mask.sum()) * word // array.dtype.bytes
    if covered < size:
        message = f"{covered:,} of the {size:,} elements of `{array.name}` are written; the rest stay zero"
        wiring.faults.add(
            Diagnostic("unwritten", message, array.location, size, covered, "elements", "warning")
        )
    if written > covered:
        message = (
            f"{written:,} elements are written to {covered:,} places in `{array.name}`, so some are lost"
        )
        wiring.faults.add(
            Diagnostic("overwritten", message, array.location, written, covered, "elements", "warning")
        )


def _stream_port(port: Port, link: Link, end: End, size: int, wiring: Wiring) -> tuple[Actor, list[Transfer]]:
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
    if isinstance(port, Input) and port.series.samples and port.series.samples.stalls:
        iterations = _paused(port, whole, word, wiring.machine)
        ops = [
            tuple(op for iteration in iterations[:n] for op in iteration)
            for n in (None, rounds % len(iterations))
        ]
        program = Loop(rounds // len(iterations), ops[0]), *ops[1]
    actor = Actor(
        name=wiring.names[end],
        owner=port.name,
        location=port.location,
        kind="port",
        program=program,
        timing=Timing(continuous=True),
        way=way_of(link, end),
    )
    return actor, [whole]


def _paused(port: Input, whole: Transfer, word: int, machine: Machine) -> list[list[Op]]:
    """Each iteration in a traffic file, cut where its STALL rows are."""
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
