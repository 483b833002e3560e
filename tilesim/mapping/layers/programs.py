"""Each core and each channel on the array gets its program for every layer. The host pays for what changes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from math import ceil
from typing import NamedTuple

from tilesim.design.builder import Builder
from tilesim.design.ops import Acquire, Binding, Call, Descriptor, Loop, Op, Ops, Release, Task, Transfer
from tilesim.design.tables import Kernel
from tilesim.kernel.schedule import Schedule
from tilesim.machine.model import Tile
from tilesim.mapping.layers.grid import COPIES, Fifo, Flow, Grid
from tilesim.mapping.layers.network import ELEMENT, Strided
from tilesim.mapping.layers.plan import Area, Relay, Setup, Step, Target, linear
from tilesim.mapping.layers.repeats import looped
from tilesim.spec.diagnostics import Location

Chain = tuple[Descriptor, ...]


class Stage(NamedTuple):
    """A layer runs with this setup. Its kernels are in program memory with the others of its `overlay`."""

    setup: Setup
    overlay: int


class _Position(NamedTuple):
    """A core's next block of each flow is in this copy."""

    row: int = 0
    column: int = 0
    result: int = 0


def stages_of(setups: Sequence[Setup], target: Target) -> list[Stage]:
    """Layers in a row share an overlay as long as their kernels fit program memory together."""
    stages: list[Stage] = []
    resident: set[Schedule] = set()
    overlay = 0
    for setup in setups:
        own = {step.code for step in setup.steps}
        if (
            resident
            and sum(code.program_bytes for code in resident | own) > target.machine.core.program_memory
        ):
            overlay, resident = overlay + 1, set()
        resident |= own
        stages.append(Stage(setup, overlay))
    return stages


class Programs:
    def __init__(
        self, builder: Builder, grid: Grid, target: Target, stages: list[Stage], where: Location
    ) -> None:
        self._builder, self._grid, self._target, self._stages, self._where = (
            builder,
            grid,
            target,
            stages,
            where,
        )
        self._kernels: dict[tuple[Schedule, int], str] = {}
        self._ids: dict[str, list[int]] = defaultdict(list)  # of each channel's descriptors
        self._free_ids: dict[tuple[Tile, range], Iterator[int]] = {}
        self._tasks = {
            setup: self._channel_tasks(setup) for setup in dict.fromkeys(each.setup for each in stages)
        }

    def load(self, iterations: int) -> None:
        """The programs go to the builder."""
        setups = [stage.setup for stage in self._stages]
        for channel in dict.fromkeys(name for tasks in self._tasks.values() for name in tasks):
            own = [self._tasks[setup].get(channel, ()) for setup in setups]
            self._builder.program(channel, (Loop(iterations, looped(own, lambda tasks: tasks)),))
        for c, r in self._grid.cores:
            name, ops = f"core[{c},{r}]", looped(self._stages, partial(self._core, c, r))
            self._grid.families[name] = "core"
            self._builder.core(name, self._where, self._grid.core(c, r), (Loop(iterations, ops),))

    def changeovers(self) -> list[int]:
        """Before each layer, the host takes so many cycles to write the descriptors and programs that differ.

        The first layer follows the last, as it does from the second iteration on.
        """
        host, held = self._target.machine.host, dict[str, Chain]()
        cycles: list[int] = []
        for stage, before in zip(self._stages * 2, [self._stages[-1], *self._stages * 2], strict=False):
            cycles.append(self._reload(stage.overlay) if stage.overlay != before.overlay else 0)
            for channel, tasks in self._tasks[stage.setup].items():
                for task in tasks:
                    if held.get(channel) != task.chain:
                        cycles[-1] += (len(task.chain) + 1) * host.descriptor_cycles  # one write starts it
                        held[channel] = task.chain
        return cycles[len(self._stages) :]

    def _reload(self, overlay: int) -> int:
        """The host writes each core's program, or sends control packets if that is quicker."""
        host, clock = self._target.machine.host, self._target.machine.clock
        kernels = [kernel for kernel in self._builder.kernels.values() if kernel.overlay == overlay]
        nbytes = sum(
            kernel.schedule.program_bytes for kernel in kernels if isinstance(kernel.schedule, Schedule)
        )
        cycles = nbytes / host.load_bytes_per_cycle if host.load_bytes_per_cycle else 0
        return ceil(min(cycles, host.reload_time * clock if host.reload_time else cycles))

    # Channels

    def _channel_tasks(self, setup: Setup) -> dict[str, tuple[Task, ...]]:
        grid, tasks, offsets = self._grid, dict[str, tuple[Task, ...]](), _offsets(setup, self._target)

        def cycle(channel: str, blocks: list[Chain], count: int) -> tuple[Task, ...]:
            """The channel moves `count` blocks, going round these."""
            chain = self._numbered(channel, [descriptor for block in blocks[:count] for descriptor in block])
            return (Task(chain, sum(len(blocks[n % len(blocks)]) for n in range(count))),)

        def add(
            channel: str, fifo: Fifo, copies: Sequence[tuple[Strided, ...]], count: int, credits: int = 1
        ) -> None:
            if count:
                blocks = [self._block(channel, fifo, n, each, credits) for n, each in enumerate(copies)]
                tasks[channel] = cycle(channel, blocks, count)

        relays: dict[Flow, Relay | None] = {"row": setup.row, "column": setup.column}
        for (flow, number, _), fifo in grid.staged.items():
            if relay := relays.get(flow):
                add(fifo.writer, fifo, [relay.writes] * COPIES, _heard(setup, flow, number))
                add(fifo.reader, fifo, [relay.reads] * COPIES, _heard(setup, flow, number))
        for (flow, c, r), fifo in grid.local.items():
            if relay := relays.get(flow):
                copies = [(linear(relay.reads[0].count, offset),) for offset in offsets[flow]]
                add(fifo.writer, fifo, copies, _heard(setup, flow, r if flow == "row" else c))
            elif flow == "result":
                count, staged = (
                    sum(c < each.columns and r < each.rows for each in setup.rounds),
                    grid.staged[flow, c, r],
                )
                copies = [(linear(setup.result.writes[0].count, offset),) for offset in offsets[flow]]
                add(fifo.reader, fifo, copies, count, COPIES // setup.result_copies)
                add(staged.writer, staged, [setup.result.writes], count)
        for c in range(max(each.columns for each in setup.rounds)):
            channel, busy = grid.collector(c), [each.rows for each in setup.rounds if c < each.columns]
            reads = enumerate(setup.result.reads[: max(busy)])
            blocks = [self._block(channel, grid.staged["result", c, r], 0, (read,)) for r, read in reads]
            runs = [(rows, len(list(run))) for rows, run in groupby(busy)]
            tasks[channel] = sum((cycle(channel, blocks[:rows], rows * count) for rows, count in runs), ())
        return tasks

    def _block(
        self, channel: str, fifo: Fifo, copy: int, patterns: tuple[Strided, ...], credits: int = 1
    ) -> Chain:
        actor = self._builder.actors[channel]
        assert actor.tile
        stream, end = self._grid.streams[channel]
        accesses = [access for each in patterns for access in self._target.accesses(each, actor.tile)]
        chain = [Descriptor(None, Transfer(stream, end, fifo.memories[copy], access)) for access in accesses]
        taken, given = (fifo.full, fifo.free) if actor.way == "mm2s" else (fifo.free, fifo.full)
        chain[0] = replace(chain[0], acquire=Acquire(taken, credits))
        chain[-1] = replace(chain[-1], release=Release(given, credits, ends=(taken, credits)))
        return tuple(chain)

    def _numbered(self, channel: str, chain: list[Descriptor]) -> Chain:
        """A channel keeps its descriptors from layer to layer, and the host rewrites them."""
        actor, ids = self._builder.actors[channel], self._ids[channel]
        assert actor.tile
        pool = self._target.machine.kind(actor.tile).dma.pool(actor.number or 0)
        free = self._free_ids.setdefault((actor.tile, pool), iter(pool))
        ids += [next(free, pool.stop) for _ in chain[len(ids) :]]  # the verifier refuses one past the pool
        return tuple(replace(descriptor, id=number) for descriptor, number in zip(chain, ids, strict=False))

    # Cores

    def _core(self, c: int, r: int, stage: Stage) -> Ops:
        """A core that has no work in a round still lets the broadcasts go by."""
        setup, at, rounds = stage.setup, _Position(), []
        for each in setup.rounds:
            hears = bool(setup.row) and r < each.rows, c < each.columns
            works = r < each.rows and c < each.columns
            rounds.append((hears, works, at))
            at = _Position(
                (at.row + hears[0] * setup.chunks) % COPIES,
                (at.column + hears[1] * setup.chunks) % COPIES,
                (at.result + works) % setup.result_copies,
            )
        return looped(rounds, lambda each: self._round(c, r, stage, *each))

    def _round(
        self, c: int, r: int, stage: Stage, hears: tuple[bool, bool], works: bool, start: _Position
    ) -> Ops:
        setup, local = stage.setup, self._grid.local
        flows: tuple[Flow, Flow] = "row", "column"
        inputs = [local[flow, c, r] for flow, heard in zip(flows, hears, strict=True) if heard]
        result, credits = local["result", c, r], COPIES // setup.result_copies

        def chunk(which: tuple[int, bool, bool]) -> Ops:
            copy, is_first, is_last = which
            at = start._replace(row=(start.row + copy) % COPIES, column=(start.column + copy) % COPIES)
            steps = [setup.start if is_first else None, setup.each, setup.finish if is_last else None]
            ops: list[Op] = [self._call(c, r, stage, step, at) for step in steps if step and works]
            if works and is_last:
                ops.insert(-1, Acquire(result.free, credits))
                ops.append(Release(result.full, credits, ends=(result.free, credits)))
            releases = (Release(fifo.free, ends=(fifo.full, 1)) for fifo in inputs)
            return *(Acquire(fifo.full) for fifo in inputs), *ops, *releases

        return looped([(n % COPIES, n == 0, n == setup.chunks - 1) for n in range(setup.chunks)], chunk)

    def _call(self, c: int, r: int, stage: Stage, step: Step, at: _Position) -> Call:
        program, offsets, arena = (
            step.code.program,
            _offsets(stage.setup, self._target),
            self._grid.arena(c, r),
        )
        family = self._kernels.setdefault(
            (step.code, stage.overlay), f"{program.name}{len(self._kernels) + 1}"
        )
        name = f"{family}[{c},{r}]"
        if name not in self._builder.kernels:
            self._grid.families[name] = program.name
            self._builder.add(
                Kernel(
                    name=name,
                    owner=name,
                    location=program.location,
                    tile=self._grid.core(c, r),
                    bindings=(),
                    program=program,
                    schedule=step.code,
                    operands=program.operands,
                    overlay=stage.overlay,
                )
            )
        operands, copies = {operand.name: operand for operand in program.operands}, at._asdict()
        bindings = []
        for use in step.uses:
            offset = offsets[use.area][copies.get(use.area, 0)] + use.offset + r * use.step
            operand = operands[use.operand]
            bindings.append(
                Binding(operand.name, operand.role, (arena,), operand.nbytes, offset=offset * ELEMENT)
            )
        return Call(name, operands=tuple(bindings))


def _heard(setup: Setup, flow: Flow, number: int) -> int:
    """So many blocks go along a row or a column."""
    return setup.chunks * sum(
        number < (each.rows if flow == "row" else each.columns) for each in setup.rounds
    )


def _offsets(setup: Setup, target: Target) -> dict[Area, list[int]]:
    """Each copy starts here in a core's memory. The two factors lie at its two ends, and so in different banks."""
    row, column = (
        target.aligned(relay.reads[0].count) if relay else 0 for relay in (setup.row, setup.column)
    )
    result = target.aligned(setup.result.writes[0].count)
    local = COPIES * row + setup.result_copies * result
    return {
        "row": [n * row for n in range(COPIES)],
        "result": [COPIES * row + n * result for n in range(setup.result_copies)],
        "local": [local],
        "column": [target.room - (n + 1) * column for n in range(COPIES)],
    }
