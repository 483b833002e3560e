"""trace.json holds Chrome trace events, named and laid out as MLIR-AIE's hardware traces are."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from tilesim.analysis.recording import END, START
from tilesim.analysis.timelines import Timelines
from tilesim.analysis.topology import Topology
from tilesim.design.ops import Transfer
from tilesim.design.tables import Actor
from tilesim.native.loops import native
from tilesim.native.primitives import address_of
from tilesim.native.structs import Integers
from tilesim.report.typesetting import MOST_DIGITS, Texts, put_decimal, put_text
from tilesim.sim.actor import REASONS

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

Events = tuple[str, Integers]  # a name, and rows that start with the cycles at which it begins and ends


def write_perfetto(file: BinaryIO, timelines: Timelines) -> None:
    head = {"name": "tilesim", "ph": "M", "pid": 0, "args": {"format": FORMAT, "ts": "cycles"}}
    file.write(f"[{json.dumps(head)}".encode())
    file.writelines(_records(timelines))
    file.write(b"]\n")


def _records(timelines: Timelines) -> Iterator[bytes | memoryview]:
    """A process is one trace unit of a tile, and a thread is one event of it."""
    units: dict[str, list[tuple[Actor, str]]] = {}
    for actor, account in timelines.accounts():
        units.setdefault(_unit(actor, timelines.topology), []).append((actor, account))
    ports = _port_numbers(timelines.topology)
    threads = 0
    for pid, (unit, actors) in enumerate(units.items()):
        yield _metadata("process_name", pid, 0, name=unit)
        owners = (actor.owner if account == actor.name else account for actor, account in actors)
        yield _metadata("process_labels", pid, 0, labels=", ".join(dict.fromkeys(owners)))
        for actor, account in actors:
            texts: dict[str, Texts] = {}
            for name, cycles in _events(actor, account, timelines, ports[actor.name]):
                if len(cycles) and name not in texts:
                    threads += 1  # Perfetto takes a thread's number to be unique in the whole trace
                    texts[name] = _pair(f'"name":"{name}","pid":{pid},"tid":{threads}', account)
                    yield _metadata("thread_name", pid, threads, name=name)
                if len(cycles):
                    yield _pairs(texts[name], cycles)


def _pair(thread: str, account: str) -> Texts:
    """Returns what stands before, between and after the cycles of a pair of events."""
    between = f',{thread},"args":{json.dumps({"actor": account})}}},\n{{"ph":"E","ts":'
    return Texts([b',\n{"ph":"B","ts":', between.encode(), f',{thread},"args":{{}}}}'.encode()])


def _pairs(texts: Texts, cycles: Integers) -> memoryview:
    out = np.empty(len(cycles) * (texts.lengths.sum() + 2 * MOST_DIGITS), np.uint8)
    return out.data[: _put_pairs(address_of(out), texts.table, cycles) - address_of(out)]


@native
def _put_pairs(at: int, texts: Integers, cycles: Integers) -> int:
    for row in range(len(cycles)):
        at = put_decimal(put_text(at, texts, 0), cycles[row, 0])
        at = put_decimal(put_text(at, texts, 1), cycles[row, 1])
        at = put_text(at, texts, 2)
    return at


def _metadata(kind: str, pid: int, tid: int, **args: str) -> bytes:
    return f",\n{json.dumps({'name': kind, 'ph': 'M', 'pid': pid, 'tid': tid, 'args': args})}".encode()


def _unit(actor: Actor, topology: Topology) -> str:
    if actor.tile is None or actor.kind == "host":
        return actor.name
    prefix = "core" if actor.kind == "core" else _UNITS[topology.tile_kind(actor.name)]
    return f"{prefix}_trace for tile{actor.tile.row},{actor.tile.column}"


def _port_numbers(topology: Topology) -> dict[str, int]:
    """They are counted over the whole Design, so that a cut doesn't rename an event."""
    taken: Counter[str] = Counter()
    numbers = {}
    for actor in topology.design.actors.values():
        unit = _unit(actor, topology)
        numbers[actor.name] = taken[unit]
        taken[unit] += 1
    return numbers


def _events(actor: Actor, account: str, timelines: Timelines, port: int) -> Iterator[Events]:
    instants: Iterator[Events] = iter(())
    if actor.kind in ("core", "host"):
        names, instants = _CORE, _calls(actor, account, timelines)
    elif actor.kind == "dma":
        select = "SEL" if timelines.topology.tile_kind(actor.name) == "memory" else ""
        stem = f"DMA_{str(actor.way).upper()}_{select}{actor.number or 0}"
        names = {reason: f"{stem}_{event}" for reason, event in _CHANNEL.items()}
        names["busy"] = f"PORT_RUNNING_{port}"
        # A DRAM channel has an interval for each burst, so its descriptors' ends can't be told.
        if not actor.dram:
            instants = ((f"{stem}_FINISHED_BD", cycles) for cycles in _descriptor_ends(actor, timelines))
    else:
        names = dict.fromkeys(("lock", "backpressure"), f"PORT_STALLED_{port}")
        names |= {"busy": f"PORT_RUNNING_{port}", "starved": f"PORT_IDLE_{port}"}
    shown = {name: np.array([names.get(reason) == name for reason in REASONS]) for name in names.values()}
    for rows in timelines.states(actor, account):
        for name, reasons in shown.items():
            yield name, rows.compress(reasons.take(rows[:, 2]), axis=0)
    for name, cycles in instants:
        cycles = cycles[(timelines.start <= cycles) & (cycles < timelines.end)]
        yield name, np.column_stack([cycles, cycles + 1])  # The hardware has no instants.


def _calls(core: Actor, account: str, timelines: Timelines) -> Iterator[Events]:
    """By convention, events 0 and 1 bracket a kernel's call."""
    for rows in timelines.calls(core, account):
        rows = rows.compress(rows[:, START] < rows[:, END], axis=0)
        yield "INSTR_EVENT_0", rows[:, START]
        yield "INSTR_EVENT_1", rows[:, END]


def _descriptor_ends(channel: Actor, timelines: Timelines) -> Iterator[Integers]:
    for rows in timelines.intervals(channel):
        ends = timelines.by_activity(channel, rows, lambda activity: [isinstance(activity.line, Transfer)])
        yield rows[:, END].compress(ends[:, 0])
