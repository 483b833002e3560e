"""A slice's streams run together: the loads, the ALU, the activation unit and the store.

Each takes a step a cycle, as soon as its input is there and its output has room. Steps are timed in program
order, so an LRAM bank or port that two of them want goes to the older.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from heapq import merge
from itertools import islice
from math import ceil
from typing import NamedTuple

from tilesim.kernel.instructions import Accumulate, Activate, Instruction, Load, Ram, sites
from tilesim.kernel.ir import INSTRUCTION, Loop, Op, Statement
from tilesim.machine.accelerators import Lram, Torq
from tilesim.offload.torq.ndl import NAMES, OUTPUT, Ndl
from tilesim.offload.torq.rules import SliceKernel

MAX_INSTRUCTIONS = 100_000  # that are timed one by one; the rest of a call is taken to keep their pace

_UNITS = {  # of two that are as busy, the first is named
    "ACPR": "the activation unit",
    "CEPR": "the ALU",
    "DEDR": "the data load",
    "DEWR": "the weight load",
    "DEBR": "the bias load",
    OUTPUT: "the store",
}


class Placed(NamedTuple):
    kernel: SliceKernel
    addresses: Mapping[str, int]  # of its operands in LRAM


class SliceTime(NamedTuple):
    steps: int  # of the busiest stream
    fill: int  # cycles more, were LRAM never busy
    contention: int  # and cycles more for LRAM
    bound: str
    extrapolated: bool

    @property
    def cycles(self) -> int:
        return self.steps + self.fill + self.contention

    def __str__(self) -> str:
        parts = (
            f"{self.steps:,} steps + {self.fill:,} cycles of fill + {self.contention:,} of LRAM contention"
        )
        return f"bound by {self.bound}: {parts}" + " (extrapolated from its start)" * self.extrapolated


def run_together(calls: Sequence[Placed], machine: Torq) -> list[SliceTime]:
    """Each call takes this time if all start in the same cycle, each on a slice of its own."""
    banks = defaultdict[int, int](int)
    slices = [_Slice(call, machine, banks) for call in calls]
    unhindered = {call.kernel: _Slice(call, machine, None) for call in calls}
    deque(merge(*(each.run() for each in (*slices, *unhindered.values()))), maxlen=0)
    return [
        _time(call.kernel, own, unhindered[call.kernel], machine)
        for call, own in zip(calls, slices, strict=True)
    ]


def _time(kernel: SliceKernel, contending: "_Slice", unhindered: "_Slice", machine: Torq) -> SliceTime:
    steps = kernel.estimate
    free = max(unhindered.cycles, steps)
    accesses = sum(ndl.steps for ndl in kernel.ndls.values() if ndl.operand)
    unit = _UNITS[max(_UNITS, key=lambda name: kernel.ndls[name].steps)]
    bound = "LRAM's ports" if accesses > steps * machine.lram.ports else unit
    contention = max(0, contending.cycles - free)
    return SliceTime(steps, free - steps, contention, bound, unhindered.instructions > MAX_INSTRUCTIONS)


class _Ports:
    """A slice reaches LRAM through its ports. `banks` has a bit for each bank that any slice takes in a cycle."""

    def __init__(self, lram: Lram, banks: dict[int, int] | None) -> None:
        self._lram, self._banks = lram, banks
        self._used: dict[int, int] = defaultdict(int)

    def grant(self, cycle: int, address: int, nbytes: int) -> int:
        """The access is made in the first cycle, from `cycle` on, in which its banks and a port are free."""
        lram, banks, used = self._lram, self._banks, self._used
        if banks is None:
            return cycle
        first, last = address // lram.bank_width, (address + nbytes - 1) // lram.bank_width
        wanted = ((2 << last - first) - 1) << first % lram.banks
        while wanted:
            wanted, now = divmod(wanted, 1 << lram.banks)
            if not now & wanted:  # or else it is wider than all the banks, and comes round again
                wanted, now = 0, now | wanted
            while banks[cycle] & now or used[cycle] >= lram.ports:
                cycle += 1
            banks[cycle] |= now
            used[cycle] += 1
        return cycle


class _Stream:
    """A stream walks a memory NDL, an instruction at a time."""

    def __init__(self, ndl: Ndl, runs: int, call: Placed, ports: _Ports) -> None:
        assert ndl.operand
        self._addresses, self._base = ndl.addresses(), call.addresses[ndl.operand]
        self._steps, self._width, self._ports = ndl.steps // runs, ndl.width, ports
        self.last = -1

    def move(self, earliest: int) -> int:
        for address in islice(self._addresses, self._steps):
            self.last = self._ports.grant(max(self.last + 1, earliest), self._base + address, self._width)
        return self.last


class _Slots:
    """A memory holds several fills. A slot is free for the next once its last reader has had it."""

    def __init__(self, count: int) -> None:
        self._freed = deque([0] * count, maxlen=count)
        self.ready = 0  # the cycle from which the latest fill can be read

    def next_free(self, last_read: int) -> int:
        self._freed.append(last_read + 1)
        return self._freed[0]


class _Slice:
    def __init__(self, call: Placed, machine: Torq, banks: dict[int, int] | None) -> None:
        kernel, ports = call.kernel, _Ports(machine.lram, banks)
        self._kernel, self._machine = kernel, machine
        self._loads = {
            memory: (_Stream(kernel.ndls[NAMES[memory][0]], site.runs, call, ports), self._slots(memory))
            for memory, site in kernel.loads.items()
        }
        self._store = _Stream(kernel.ndls[OUTPUT], kernel.act.runs, call, ports)
        self.instructions = sum(site.runs for site in sites(kernel.program.body))
        self.cycles = 0

    def _slots(self, memory: Ram) -> _Slots:
        ram, load = getattr(self._machine.slice, memory), self._kernel.loads[memory].instruction
        assert isinstance(load, Load)
        return _Slots(max(1, ram.size // ram.row // ceil(load.source.nbytes / ram.row)))

    def run(self) -> Iterator[int]:
        """The slice yields how far it has got, so that slices can take turns."""
        hardware, latency = self._machine.slice, self._machine.lram.latency
        iram, wram, bram = (self._loads[memory][1] for memory in NAMES)
        pram, queue = _Slots(hardware.pram.banks), _Slots(hardware.activation.store_queue)
        alu = act = -1  # the cycle of each unit's latest step
        draining = True
        for instruction in islice(_in_order(_nest(self._kernel.program.body)), MAX_INSTRUCTIONS):
            if isinstance(instruction, Load):
                stream, slots = self._loads[instruction.into]
                free = slots.next_free(act if instruction.into == "bram" else alu)
                slots.ready = stream.move(free - latency) + latency  # it is asked for in time to land then
            elif isinstance(instruction, Accumulate):
                alu = max(alu + 1, iram.ready, wram.ready, pram.next_free(act) if draining else 0)
                draining = False
                yield alu
            elif isinstance(instruction, Activate):
                room = queue.next_free(self._store.last) - hardware.activation.latency
                act = max(act + 1, alu + hardware.alu.latency, bram.ready, room)
                draining = True
                yield act
            else:
                self._store.move(act + hardware.activation.latency)
        reached = max(alu, self._store.last) + 1
        self.cycles = -(-reached * self.instructions // min(self.instructions, MAX_INSTRUCTIONS))


_Nest = list["Instruction | tuple[int, _Nest]"]


def _nest(body: Sequence[Statement]) -> _Nest:
    """The nest has the loops and instructions, without the operations that give values."""
    return [
        (statement.counter.trips, _nest(statement.body)) if isinstance(statement, Loop) else statement.detail
        for statement in body
        if isinstance(statement, Loop) or (isinstance(statement, Op) and statement.opcode == INSTRUCTION)
    ]


def _in_order(nest: _Nest) -> Iterator[Instruction]:
    for item in nest:
        if isinstance(item, tuple):
            for _ in range(item[0]):
                yield from _in_order(item[1])
        else:
            yield item
