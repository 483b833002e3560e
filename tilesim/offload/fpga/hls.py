"""This module finds a kernel's cycles on an FPGA, as high-level synthesis would build it.

Every operation gets hardware of its own. An innermost loop is a pipeline, of `depth + interval * trips`
cycles; the loops around it, and the code between loops, run one after another.
"""

from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import ceil
from typing import NamedTuple

from tilesim.kernel.ir import Access, Affine, Branch, Counter, Loop, Op, Program, Register, Statement, walk
from tilesim.kernel.schedule.cost import Cost
from tilesim.machine.accelerators import Fpga
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

_WIRES = "constant", "copy", "index", "permute", "view", "widen"
_FLOAT_OPERATORS = {
    "add": "float_add",
    "subtract": "float_add",
    "multiply": "float_multiply",
    "divide": "float_divide",
    "exp": "float_exp",
}


class Stage(NamedTuple):
    """A stage is an innermost loop or, with no trips, straight code."""

    location: Location
    runs: int  # in a call
    depth: int
    trips: int = 0
    interval: int = 0
    waiting: int = 0  # the part of the interval that DDR adds
    bound: str = ""

    @property
    def cycles(self) -> int:
        return self.runs * (self.depth + self.interval * self.trips)


@frozen
class Pipeline:
    stages: tuple[Stage, ...]
    macs: int
    multipliers: int

    @property
    def cycles(self) -> int:
        return sum(stage.cycles for stage in self.stages)

    @property
    def cost(self) -> Cost:
        waiting = sum(stage.runs * stage.trips * stage.waiting for stage in self.stages)
        return Cost(self.cycles - waiting, waiting, self.macs, 0)


class _Edge(NamedTuple):
    source: int
    target: int
    delay: int
    distance: int = 0  # in passes
    through: str = ""


def synthesise(program: Program, machine: Fpga, banks: Mapping[str, int]) -> Pipeline:
    """`banks` has the DDR bank of each operand that isn't on the chip."""
    stages = tuple(_Synthesis(machine, banks).stages(program.body, 1))
    products = list(_products(program.body, 1))
    macs = sum(lanes * runs for lanes, runs in products)
    useful = macs if program.useful_macs is None else min(macs, program.useful_macs)
    return Pipeline(stages, useful, sum(lanes for lanes, _ in products))


def _flattened(body: Sequence[Statement]) -> Iterator[Op | Loop]:
    """A branch's hardware is there whether it is taken or not, so it is timed as taken."""
    for statement in body:
        if isinstance(statement, Branch):
            yield from _flattened(statement.body)
        elif isinstance(statement, Op | Loop):
            yield statement


def _products(body: Sequence[Statement], runs: int) -> Iterator[tuple[int, int]]:
    """Each multiply that feeds a sum has so many lanes and runs."""
    summed = {
        r for op in walk(body) if isinstance(op, Op) and op.opcode in ("add", "subtract") for r in op.inputs
    }
    for statement in _flattened(body):
        if isinstance(statement, Loop):
            yield from _products(statement.body, runs * statement.counter.trips)
        elif statement.opcode == "multiply" and statement.result and statement.result in summed:
            yield statement.result.lanes, runs


class _Synthesis:
    def __init__(self, machine: Fpga, banks: Mapping[str, int]) -> None:
        self._machine, self._banks = machine, banks

    def stages(self, body: Sequence[Statement], runs: int) -> Iterator[Stage]:
        for _, group in groupby(_flattened(body), type):
            statements = list(group)
            if ops := [op for op in statements if isinstance(op, Op)]:
                latest = max(ops, key=self._latency)
                if depth := self._depth(ops, list(self._edges(ops, None))):
                    yield Stage(latest.location, runs, depth)
            for loop in (loop for loop in statements if isinstance(loop, Loop)):
                if any(isinstance(inner, Loop) for inner in walk(loop.body)):
                    yield from self.stages(loop.body, runs * loop.counter.trips)
                else:
                    yield self._pipelined(loop, runs)

    def _pipelined(self, loop: Loop, runs: int) -> Stage:
        ops = [op for op in _flattened(loop.body) if isinstance(op, Op)]
        edges = list(self._edges(ops, loop.counter))
        depth, trips = self._depth(ops, edges), loop.counter.trips
        if not loop.pipeline:
            return Stage(loop.location, runs, 0, trips, max(1, depth), 0, "`pipeline=False`")
        limits = [(1, "one pass a cycle"), *_recurrences(len(ops), edges), *self._ports(ops)]
        own = max(cycles for cycles, _ in limits)
        interval, bound = max([*limits, *self._bandwidth(ops, loop.counter)], key=lambda limit: limit[0])
        return Stage(loop.location, runs, depth, trips, interval, interval - own, bound)

    def _latency(self, op: Op) -> int:
        fabric, ddr = self._machine.fabric, self._machine.ddr
        if op.access:
            if op.access.operand not in self._banks:
                return fabric.ram_latency
            return ddr.read_latency if op.result else ddr.write_latency
        if op.opcode in _WIRES:
            return 0
        if op.inputs[0].dtype.is_float:
            return int(
                getattr(
                    fabric.latencies,
                    _FLOAT_OPERATORS.get(op.detail if op.opcode == "unary" else op.opcode, "float_compare"),
                )
            )
        return fabric.latencies.integer_multiply if op.opcode == "multiply" else fabric.latencies.integer

    def _depth(self, ops: list[Op], edges: list[_Edge]) -> int:
        """The depth is the longest path through one pass. Nothing ends before its port has moved all of that pass."""
        starts = [0] * len(ops)
        for edge in sorted(edges, key=lambda edge: edge.target):
            if not edge.distance:
                starts[edge.target] = max(starts[edge.target], starts[edge.source] + edge.delay)
        beats = max((cycles for cycles, _ in self._ports(ops)), default=1)
        ends = (start + self._latency(op) for start, op in zip(starts, ops, strict=True))
        return max(ends, default=0) + beats - 1

    def _edges(self, ops: list[Op], counter: Counter | None) -> Iterator[_Edge]:
        last = {op.result: index for index, op in enumerate(ops)}
        written: dict[Register | None, int] = {}
        stores: dict[str, list[tuple[int, Access]]] = {}
        for index, op in enumerate(ops):
            if op.access and not op.result:
                stores.setdefault(op.access.operand, []).append((index, op.access))
        for index, op in enumerate(ops):
            for register in op.inputs:
                if register in written:
                    yield _Edge(written[register], index, self._latency(ops[written[register]]))
                elif counter and register in last:
                    yield _Edge(last[register], index, 0, 1, "a variable")
            written[op.result] = index
            if op.access and op.result:
                # A stored value is forwarded, so it reaches the load's users without a trip to memory.
                delay = self._machine.fabric.store_to_load - self._latency(op)
                for store, access in stores.get(op.access.operand, ()):
                    for distance in _distances(access, op.access, counter, store < index):
                        yield _Edge(store, index, delay, distance, f"`{access.operand}`")

    def _ports(self, ops: list[Op]) -> Iterator[tuple[int, str]]:
        """Each operand has a port, which makes one read and one write a cycle."""
        beats: Tally[tuple[str, bool]] = Tally()
        for op in ops:
            if op.access:
                each = ceil(op.access.nbytes / self._machine.fabric.port_width)
                beats[op.access.operand, op.result is None] += each * _accesses(op)
        yield from ((count, f"the port of `{operand}`") for (operand, _), count in beats.items())

    def _bandwidth(self, ops: list[Op], counter: Counter) -> Iterator[tuple[int, str]]:
        """An access in sequence takes its own bytes of a bank's time, and any other takes whole lines."""
        ddr = self._machine.ddr
        traffic: dict[tuple[str, bool, int | None], int] = Tally()
        for op in ops:
            if op.access and op.access.operand in self._banks:
                address = op.access.fixed
                step: int | None = None if address is None else abs(dict(address.terms).get(counter, 0))
                lines = ceil(op.access.nbytes / ddr.line) * _accesses(op)
                traffic[op.access.operand, op.result is None, step] += lines * ddr.line
        by_bank: Tally[int] = Tally()
        for (operand, _, step), nbytes in traffic.items():
            by_bank[self._banks[operand]] += nbytes if step is None else min(step, nbytes)
        for bank, nbytes in by_bank.items():
            yield ceil(nbytes * self._machine.clock / ddr.bandwidth), f"DDR bank {bank}"


def _accesses(op: Op) -> int:
    return op.result.lanes if op.result and op.opcode == "lookup" else 1


def _distances(store: Access, load: Access, counter: Counter | None, store_first: bool) -> list[int]:
    """The distances are 0 if the load can read what this pass stored, and the fewest passes after which it can."""
    same_pass, next_pass = [0] * store_first, [1] * bool(counter)
    if store.scale or load.scale:
        return same_pass + next_pass
    gap = store.address.plus(load.address.times(-1))
    if gap.terms:
        (low, high), (first, last) = store.address.extremes, load.address.extremes
        return same_pass + next_pass if low < last + load.nbytes and first < high + store.nbytes else []

    def meets(passes: int) -> bool:
        return -store.nbytes < gap.constant - passes * step < load.nbytes

    step = _step(load.address, counter)
    nearest = gap.constant // step if step else 0
    reach = max(store.nbytes, load.nbytes) // abs(step) + 1 if step else 1
    later = range(max(1, nearest - reach), min(counter.trips if counter else 0, nearest + reach + 1))
    return [passes for passes in same_pass if meets(0)] + [passes for passes in later if meets(passes)][:1]


def _step(address: Affine, counter: Counter | None) -> int:
    return dict(address.terms).get(counter, 0) if counter else 0


def _recurrences(count: int, edges: list[_Edge]) -> Iterator[tuple[int, str]]:
    """This is the least interval at which no value is needed before an earlier pass has made it."""
    edges = sorted(edges, key=lambda edge: edge.target)
    carried = [edge for edge in edges if edge.distance]

    def late(interval: int) -> _Edge | None:
        """This finds a carried edge on a cycle that the interval is too short for (Bellman and Ford)."""
        starts, culprit = [0] * count, None
        for _ in range(len(carried) + 2):
            before, culprit = starts.copy(), None
            for edge in edges:
                start = starts[edge.source] + edge.delay - interval * edge.distance
                if start > starts[edge.target]:
                    starts[edge.target] = start
                    culprit = edge if edge.distance else culprit
            if starts == before:
                break
        return culprit

    if carried:
        intervals = range(1, sum(max(0, edge.delay) for edge in edges) + 2)
        least = intervals[bisect_left(intervals, True, key=lambda interval: late(interval) is None)]
        if least > 1 and (edge := late(least - 1)):
            yield least, f"the value carried through {edge.through}"
