"""The report's figures for time: latency, period, and where each kernel, channel and lock spent the run."""

from dataclasses import dataclass
from typing import Any

from tilesim.analysis.loops import called, loops_of, span_of
from tilesim.design.tables import Actor, Lock
from tilesim.machine.model import Tile
from tilesim.sim.run import Account, Run

CORE_STALLS = "lock_input", "lock_output", "memory", "stream", "cascade"
CHANNEL_STALLS = "lock", "starved", "backpressure"
MIN_PERIODIC = 4  # iterations


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class ChannelTime:
    tile: Tile | None
    words: int
    busy: int
    idle: int
    stalls: dict[str, int]


@dataclass(frozen=True)
class LockUse:
    tile: Tile | None
    acquires: int
    blocked_acquires: int
    wait_cycles: int
    max_wait: int
    utilisation: float
    mean_value: float


@dataclass(frozen=True)
class Timing:
    cycles: int
    latency_cycles: int | None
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
    """Over the second half of the run, which leaves out the filling of the pipeline."""
    count = run.design.iterations
    half = count // 2
    if run.design.layers and run.finished:  # nothing overlaps from one iteration to the next
        return run.cycles / count
    if count < MIN_PERIODIC or not run.finished:
        return None
    return (run.ends[count - 1] - run.ends[half - 1]) / (count - half)


def measure(run: Run) -> Timing:
    design, period = run.design, period_of(run)
    actors = design.actors.values()
    kernels = {
        name: _kernel(actor, name, run, period)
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
        period_cycles=period,
        frames=design.frames,
        frames_per_second=float(design.clock) * design.frames / per_iteration if per_iteration else None,
        macs=sum(kernel.macs for kernel in kernels.values()),
        mac_utilisation=sum(kernel.mac_utilisation or 0 for kernel in multiplying) / cores if cores else None,
        kernels=kernels,
        channels={actor.name: _channel(actor, run) for actor in actors if actor.kind == "dma"},
        ports={actor.name: _channel(actor, run) for actor in actors if actor.kind == "port"},
        locks={name: _lock(row, run) for name, row in design.locks.items()},
    )


def _split(account: Account, reasons: tuple[str, ...], cycles: int) -> tuple[int, int, dict[str, int]]:
    """Busy, idle and stalls. On a shared core, the other kernels' time is idle."""
    busy, stalls = account.cycles["busy"], {reason: account.cycles[reason] for reason in reasons}
    return busy, cycles - busy - sum(stalls.values()), stalls


def _kernel(core: Actor, name: str, run: Run, period: float | None) -> KernelTime:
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
    )


def _channel(actor: Actor, run: Run) -> ChannelTime:
    account = run.accounts[actor.name][actor.name]
    return ChannelTime(actor.tile, account.words, *_split(account, CHANNEL_STALLS, run.cycles))


def _lock(row: Lock, run: Run) -> LockUse:
    record, cycles = run.locks[row.name], max(1, run.cycles)
    return LockUse(
        tile=row.tile,
        acquires=record.acquires,
        blocked_acquires=record.blocked_acquires,
        wait_cycles=record.wait_cycles,
        max_wait=record.max_wait,
        utilisation=record.held_cycles / cycles,
        mean_value=record.credit_cycles / cycles,
    )
