"""What if a part were faster? These change the Design itself, so they serve on every machine."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace

from tilesim.analysis.topology import Subject, Topology
from tilesim.design.ops import Call, Delay, Loop, Op, Ops, Turn
from tilesim.design.tables import Design, Kernel
from tilesim.kernel.schedule import Cost
from tilesim.kernel.schedule.fixed import CostModel
from tilesim.spec.frozen import frozen

SPEED_UP = 2


@frozen(eq=False)
class _Adjusted:
    model: CostModel
    adjust: Callable[[Cost], Cost]

    @property
    def peak_macs(self) -> int:
        return self.model.peak_macs

    @property
    def conflicts(self) -> Mapping[tuple[str, str], int]:
        return self.model.conflicts

    def cost(self, layout: Mapping[str, range], region: int, counts: Sequence[int] | None = None) -> Cost:
        return self.adjust(self.model.cost(layout, region, counts))


def faster(design: Design, subjects: Collection[Subject]) -> Design:
    """A port's stream speeds up with it. A buffer or a lock takes no time of its own, and is left alone."""
    topology, names = Topology(design), {subject.name for subject in subjects}
    ported = (stream for actor, (stream, _) in topology.ends.items() if topology.mover(actor) in subjects)
    design = faster_links(design, names | {topology.link(stream).name for stream in ported})
    design = faster_kernels(design, names)
    return faster_dram(design) if any(subject.kind == "dram" for subject in subjects) else design


def faster_kernels(design: Design, names: Collection[str]) -> Design:
    def adjust(cost: Cost) -> Cost:
        return cost._replace(busy=cost.busy // SPEED_UP, memory=cost.memory // SPEED_UP)

    design, called = _rewrite_cores(design, names, SPEED_UP)
    kernels = {name: _adjusted(design.kernels[name], adjust, SPEED_UP) for name in called}
    return replace(design, kernels={**design.kernels, **kernels})


def without_conflicts(design: Design, names: Collection[str]) -> Design:
    _, called = _rewrite_cores(design, names, 1)
    kernels = {name: _adjusted(design.kernels[name], lambda c: c._replace(memory=0), 1) for name in called}
    return replace(design, kernels={**design.kernels, **kernels})


def faster_links(design: Design, names: Collection[str]) -> Design:
    """The FIFOs grow with the rate, as they would with a second stream."""
    streams = {
        name: replace(
            stream,
            ends=tuple(e._replace(period=e.period / SPEED_UP, depth=e.depth * SPEED_UP) for e in stream.ends),
        )
        for name, stream in design.streams.items()
        if stream.owner in names
    }
    dram, topology = design.dram, Topology(design)
    reads = any(topology.read_gap(actor) for actor, (stream, _) in topology.ends.items() if stream in streams)
    if dram and dram.channel_reads and reads:
        dram = dram._replace(channel_reads=dram.channel_reads * SPEED_UP)
    return replace(design, streams={**design.streams, **streams}, dram=dram)


def faster_dram(design: Design) -> Design:
    return replace(design, dram=design.dram and design.dram.times(SPEED_UP))


def _adjusted(kernel: Kernel, adjust: Callable[[Cost], Cost], divisor: int) -> Kernel:
    return replace(
        kernel,
        schedule=kernel.schedule and _Adjusted(kernel.schedule, adjust),
        cycles=kernel.cycles and kernel.cycles // divisor,
    )


def _rewrite_cores(design: Design, names: Collection[str], divisor: int) -> tuple[Design, set[str]]:
    """Divides the delays that count toward `names`. Also returns the kernels whose calls do."""
    called: set[str] = set()
    actors = dict(design.actors)

    def rewritten(ops: Ops, account: str) -> Ops:
        new: list[Op] = []
        for op in ops:
            if isinstance(op, Turn):
                account = op.kernel
            elif isinstance(op, Loop):
                op = replace(op, body=rewritten(op.body, account))
            elif isinstance(op, Call) and account in names:
                called.add(op.kernel)
                op = replace(op, body=rewritten(op.body, account))
            elif isinstance(op, Delay) and account in names:
                op = Delay(op.cycles // divisor)
            new.append(op)
        return tuple(new)

    for name, actor in design.actors.items():
        if actor.kind == "core":
            actors[name] = replace(actor, program=rewritten(actor.program, name))
    return replace(design, actors=actors), called
