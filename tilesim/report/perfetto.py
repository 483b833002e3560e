"""trace.json: Chrome trace events, named and laid out as MLIR-AIE's hardware traces are."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO

from tilesim.analysis.timelines import Timelines
from tilesim.analysis.topology import Topology
from tilesim.design.ops import Call, Transfer
from tilesim.design.tables import Actor

FORMAT = 1

_CORE = {
    "busy": "ACTIVE",
    "lock_input": "LOCK_STALL",
    "lock_output": "LOCK_STALL",
    "memory": "MEMORY_STALL",
    "stream": "STREAM_STALL",
    "cascade": "CASCADE_STALL",
}
_CHANNEL = {"lock": "STALLED_LOCK", "starved": "STREAM_STARVATION", "backpressure": "STREAM_BACKPRESSURE"}
_UNITS = {"compute": "mem", "memory": "memtile", "interface": "shim"}

Event = tuple[str, int, int]  # a name, from a cycle, up to a cycle


def write_perfetto(file: BinaryIO, timelines: Timelines) -> None:
    head = {"name": "tilesim", "ph": "M", "pid": 0, "args": {"format": FORMAT, "ts": "cycles"}}
    file.write(f"[{json.dumps(head)}".encode())
    file.writelines(f",\n{record}".encode() for record in _records(timelines))
    file.write(b"]\n")


def _records(timelines: Timelines) -> Iterator[str]:
    """A process is one trace unit of a tile, and a thread is one event of it."""
    units: dict[str, list[Actor]] = {}
    for actor in timelines.actors:
        units.setdefault(_unit(actor, timelines.topology), []).append(actor)
    ports = _port_numbers(timelines.topology)
    threads = 0
    for pid, (unit, actors) in enumerate(units.items()):
        yield _metadata("process_name", pid, 0, name=unit)
        yield _metadata("process_labels", pid, 0, labels=", ".join(dict.fromkeys(a.owner for a in actors)))
        for actor in actors:
            tails: dict[str, str] = {}
            args = json.dumps({"actor": actor.name})
            for name, start, end in _events(actor, timelines, ports[actor.name]):
                if name not in tails:
                    threads += 1  # Perfetto takes a thread's number to be unique in the whole trace
                    tails[name] = f'"name":"{name}","pid":{pid},"tid":{threads}'
                    yield _metadata("thread_name", pid, threads, name=name)
                yield f'{{"ph":"B","ts":{start},{tails[name]},"args":{args}}}'
                yield f'{{"ph":"E","ts":{end},{tails[name]},"args":{{}}}}'


def _metadata(kind: str, pid: int, tid: int, **args: str) -> str:
    return json.dumps({"name": kind, "ph": "M", "pid": pid, "tid": tid, "args": args})


def _unit(actor: Actor, topology: Topology) -> str:
    if actor.tile is None or actor.kind == "host":
        return actor.name
    prefix = "core" if actor.kind == "core" else _UNITS[topology.tile_kind(actor.name)]
    return f"{prefix}_trace for tile{actor.tile.row},{actor.tile.column}"


def _port_numbers(topology: Topology) -> dict[str, int]:
    """Counted over the whole Design, so that a cut doesn't rename an event."""
    taken: Counter[str] = Counter()
    numbers = {}
    for actor in topology.design.actors.values():
        unit = _unit(actor, topology)
        numbers[actor.name] = taken[unit]
        taken[unit] += 1
    return numbers


def _events(actor: Actor, timelines: Timelines, port: int) -> Iterator[Event]:
    if actor.kind in ("core", "host"):
        names, marks = _CORE, _core_marks(actor, timelines)
    elif actor.kind == "dma":
        select = "SEL" if timelines.topology.tile_kind(actor.name) == "memory" else ""
        stem = f"DMA_{str(actor.way).upper()}_{select}{actor.number or 0}"
        names = {reason: f"{stem}_{event}" for reason, event in _CHANNEL.items()}
        names["busy"] = f"PORT_RUNNING_{port}"
        marks = ((f"{stem}_FINISHED_BD", end) for end in _descriptor_ends(actor, timelines))
    else:
        names = dict.fromkeys(("lock", "backpressure"), f"PORT_STALLED_{port}")
        names |= {"busy": f"PORT_RUNNING_{port}", "starved": f"PORT_IDLE_{port}"}
        marks = iter(())
    states = (
        (names[reason], start, end) for start, end, reason in timelines.states(actor) if reason in names
    )
    return chain(states, _instants(marks, timelines))


def _descriptor_ends(actor: Actor, timelines: Timelines) -> Iterator[int]:
    """A DRAM channel has a span for each burst, so its descriptors' ends can't be told."""
    spans = () if actor.dram else timelines.spans(actor)
    return (span.end for span in spans if isinstance(span.activity.line, Transfer))


def _core_marks(actor: Actor, timelines: Timelines) -> Iterator[tuple[str, int]]:
    """By convention, events 0 and 1 bracket a kernel's call."""
    for span in timelines.spans(actor):
        if isinstance(call := span.activity.line, Call):
            if not call.body:
                yield "INSTR_EVENT_0", span.start
            yield "INSTR_EVENT_1", span.end


def _instants(marks: Iterable[tuple[str, int]], timelines: Timelines) -> Iterator[Event]:
    """The hardware has no instants: an event lasts for a cycle."""
    return ((name, cycle, cycle + 1) for name, cycle in marks if timelines.start <= cycle < timelines.end)
