"""This module measures the latency, the period, and where each kernel, channel and lock spent the run."""

from typing import Any

from tilesim.analysis.loops import called, loops_of, span_of
from tilesim.analysis.topology import Topology
from tilesim.analysis.waits import LockUse, Wait, find_waits, lock_uses
from tilesim.design.ops import Copy, walk
from tilesim.design.tables import Actor
from tilesim.machine.model import Tile
from tilesim.sim.run import Account, Run
from tilesim.spec.frozen import frozen

CORE_STALLS = "lock_input", "lock_output", "memory", "stream", "cascade"
CHANNEL_STALLS = "lock", "starved", "backpressure"
MIN_PERIODIC = 4  # iterations


@frozen
class Calls:
    """A call's length runs from its start to its end, with all its stalls."""

    calls: int
    mean: float
    longest: int


@frozen
class KernelTime:
    tile: Tile | None
    calls: int
    cycles_per_call: float | None
    steady_busy: float | None
    busy: int
    idle: int
    stalls: dict[str, int]
    macs: int
    mac_utilisation: float | None  # of the core's peak for the kernel's operands, over the whole run
    loops: list[dict[str, Any]]
    span_cycles: float | None  # of a call, from its event 0 to its event 1
    waits: list[Wait]
    overhead: int  # the rest of its time on locks
    called: dict[str, Calls]  # by kernel; a hand-written core may call several

    def reasons(self) -> dict[str, int]:
        """Splits the run's cycles, with the time on locks as what was waited for and as overhead."""
        return _reasons(self, ("lock_input", "lock_output"), self.waits)


@frozen
class ChannelTime:
    tile: Tile | None
    words: int
    busy: int
    idle: int
    stalls: dict[str, int]
    waits: list[Wait]
    overhead: int

    def reasons(self) -> dict[str, int]:
        return _reasons(self, ("lock",), [wait for wait in self.waits if wait.wants != "turn"])


def _reasons(time: KernelTime | ChannelTime, on_locks: tuple[str, ...], waits: list[Wait]) -> dict[str, int]:
    cycles = {"busy": time.busy, "overhead": time.overhead, "idle": time.idle}
    for wait in waits:
        cycles[wait.wants] = cycles.get(wait.wants, 0) + wait.cycles
    return cycles | {reason: count for reason, count in time.stalls.items() if reason not in on_locks}


@frozen
class Timing:
    cycles: int
    latency_cycles: int | None
    first_sample_cycles: int | None  # from the same start to the first word of any output
    period_cycles: float | None
    frames: int  # in an iteration
    frames_per_second: float | None  # from the period, or from the whole run if that is too short to have one
    macs: int
    mac_utilisation: float | None  # the mean over the cores that multiply
    kernels: dict[str, KernelTime]
    channels: dict[str, ChannelTime]
    ports: dict[str, ChannelTime]
    locks: dict[str, LockUse]


def period_of(run: Run) -> float | None:
    """Measures the second half of the run, which leaves out the filling of the pipeline."""
    count = run.design.iterations
    half = count // 2
    if run.design.layers and run.finished:  # nothing overlaps from one iteration to the next
        return run.cycles / count
    if count < MIN_PERIODIC or not run.finished:
        return None
    return (run.ends[count - 1] - run.ends[half - 1]) / (count - half)


def measure(run: Run, topology: Topology) -> Timing:
    design, period = run.design, period_of(run)
    actors, waits = design.actors.values(), find_waits(run, topology)
    kernels = {
        name: _kernel(actor, name, waits.get(name, []), run, topology)
        for actor in actors
        if actor.kind == "core"
        for name in run.accounts[actor.name]
    }
    multiplying = [kernel for kernel in kernels.values() if kernel.mac_utilisation is not None]
    cores = len({kernel.tile for kernel in multiplying})
    per_iteration = period or (run.cycles / design.iterations if run.finished else None)
    return Timing(
        cycles=run.cycles,
        latency_cycles=run.ends[0] - run.first_input if 0 in run.ends else None,
        first_sample_cycles=_first_sample(run, topology),
        period_cycles=period,
        frames=design.frames,
        frames_per_second=float(design.clock) * design.frames / per_iteration if per_iteration else None,
        macs=sum(kernel.macs for kernel in kernels.values()),
        mac_utilisation=sum(kernel.mac_utilisation or 0 for kernel in multiplying) / cores if cores else None,
        kernels=kernels,
        channels={actor.name: _channel(actor, waits, run) for actor in actors if actor.kind == "dma"},
        ports={actor.name: _channel(actor, waits, run) for actor in actors if actor.kind == "port"},
        locks=lock_uses(run, topology),
    )


def _first_sample(run: Run, topology: Topology) -> int | None:
    """An output whose channel has other work first counts as arriving with its iteration."""
    design = run.design
    outputs = {array.name for array in design.outputs}
    launches = (op for host in design.actors_of("host") for op, _ in walk(host.program))
    outputs |= {op.memory for op in launches if isinstance(op, Copy) and op.array in outputs}
    cycles = [run.ends[0]] if 0 in run.ends else []
    for actor, transfers in topology.transfers.items():
        first = next(iter(transfers), None)
        if first and first.end and first.memory in outputs and (first.stream, first.end) in run.first_words:
            cycles.append(run.first_words[first.stream, first.end] + design.actors[actor].timing.drain)
    return max(0, min(cycles) - run.first_input) if cycles else None


def _split(account: Account, reasons: tuple[str, ...], cycles: int) -> tuple[int, int, dict[str, int]]:
    """Returns busy, idle and stalls. On a shared core, the other kernels' time is idle."""
    busy, stalls = account.cycles["busy"], {reason: account.cycles[reason] for reason in reasons}
    return busy, cycles - busy - sum(stalls.values()), stalls


def _kernel(core: Actor, name: str, waits: list[Wait], run: Run, topology: Topology) -> KernelTime:
    period = period_of(run)
    records = {call.kernel: run.kernels[call.kernel] for call in topology.calls[name]}
    account, kernels = run.accounts[core.name][name], list(called(core, name, run))
    busy, idle, stalls = _split(account, CORE_STALLS, run.cycles)
    in_calls = busy + stalls["memory"]
    return KernelTime(
        tile=core.tile,
        calls=account.calls,
        cycles_per_call=in_calls / account.calls if account.calls else None,
        steady_busy=in_calls / run.design.iterations / period if period else None,
        busy=busy,
        idle=idle,
        stalls=stalls,
        macs=account.macs,
        mac_utilisation=account.peak_cycles / run.cycles if account.peak_cycles and run.cycles else None,
        loops=loops_of(kernels),
        span_cycles=span_of(kernels, stalls["memory"] / max(1, account.calls)),
        waits=waits,
        overhead=max(0, stalls["lock_input"] + stalls["lock_output"] - sum(wait.cycles for wait in waits)),
        called={k: Calls(r.calls, r.cycles / r.calls, r.longest) for k, r in records.items() if r.calls},
    )


def _channel(actor: Actor, waits: dict[str, list[Wait]], run: Run) -> ChannelTime:
    """A channel's wait for its turn at an arbiter counts among its stream's stalls."""
    account, own = run.accounts[actor.name][actor.name], waits.get(actor.name, [])
    overhead = max(0, account.cycles["lock"] - sum(wait.cycles for wait in own if wait.wants != "turn"))
    return ChannelTime(actor.tile, account.words, *_split(account, CHANNEL_STALLS, run.cycles), own, overhead)
