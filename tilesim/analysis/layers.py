"""Where layers take turns on the array, each has its own time, and something that bounds it."""

from collections import Counter
from dataclasses import replace
from typing import Literal

from tilesim.analysis.timing import Timing
from tilesim.analysis.verdict import Verdict
from tilesim.design.tables import Design, LayerPlan
from tilesim.sim.run import Run
from tilesim.spec.frozen import frozen

Bound = Literal["compute", "dram", "stream", "changeover", "latency", "host"]

_WORDS: dict[Bound, str] = {
    "compute": "the cores",
    "dram": "DRAM bandwidth",
    "stream": "the streams into the array",
    "changeover": "changing over",
    "latency": "latency and the host's commands",
}


@frozen
class LayerTime:
    """Figures are for one iteration. `cycles` and what follows from it are None without a finished run."""

    family: str
    kind: str
    shape: tuple[int, ...]
    cores: int
    macs: int
    dram_bytes: int
    host_bytes: int
    changeover_cycles: int
    cycles: float | None
    mac_utilisation: float | None  # of all the cores that layers may use
    bound: Bound | None


@frozen
class Roofline:
    macs_per_cycle: float
    dram_bytes_per_cycle: float


def roofline(design: Design) -> Roofline | None:
    if not design.layers or not design.dram:
        return None
    return Roofline(max(plan.peak_macs for plan in design.layers), float(design.dram.bytes_per_cycle))


def tokens_per_second(run: Run) -> float | None:
    design = run.design
    return (
        float(design.tokens * design.iterations * design.clock / run.cycles)
        if design.tokens and run.finished
        else None
    )


def without_padding(timing: Timing, design: Design) -> Timing:
    """A kernel counts all the MACs of its blocks, and a layer only those that the network needs."""
    macs, peak = (
        design.iterations * sum(plan.macs for plan in design.layers),
        max(plan.peak_macs for plan in design.layers),
    )
    return (
        replace(timing, macs=macs, mac_utilisation=macs / peak / timing.cycles)
        if timing.period_cycles
        else timing
    )


def by_layer(design: Design, run: Run | None = None) -> dict[str, LayerTime]:
    """The host starts each layer and waits for its results, so the host's time is the layer's."""
    turns = (
        {name: each for host in design.actors_of("host") for name, each in run.accounts[host.name].items()}
        if run and run.finished
        else {}
    )
    times = {name: sum(account.cycles.values()) / design.iterations for name, account in turns.items()}
    return {plan.name: _layer(plan, times.get(plan.name), design) for plan in design.layers}


def _layer(plan: LayerPlan, cycles: float | None, design: Design) -> LayerTime:
    moved = plan.dram_read + plan.dram_written
    return LayerTime(
        family=plan.family,
        kind=plan.kind,
        shape=plan.shape,
        cores=plan.cores,
        macs=plan.macs,
        dram_bytes=moved,
        host_bytes=plan.host_bytes,
        changeover_cycles=plan.changeover_cycles,
        cycles=cycles,
        mac_utilisation=plan.macs / plan.peak_macs / cycles if cycles and plan.macs else None,
        bound="host" if plan.host_bytes else _bound(plan, cycles, design) if cycles else None,
    )


def _bound(plan: LayerPlan, cycles: float, design: Design) -> Bound:
    """The cores, DRAM and the streams work at once. The changeover comes before them, and latency is the rest."""
    assert design.dram
    dram, read, written = design.dram, plan.dram_read, plan.dram_written
    limits = (read + written, dram.bytes_per_cycle), (read, dram.reads), (written, dram.writes)
    needs: dict[Bound, float] = {
        "dram": max(float(nbytes / rate) for nbytes, rate in limits if rate),
        "stream": plan.stream_cycles,
        "compute": plan.core_cycles,
    }
    needs |= {
        "changeover": plan.changeover_cycles,
        "latency": cycles - plan.changeover_cycles - max(needs.values()),
    }
    return max(needs, key=lambda bound: needs[bound])


def judge_layers(layers: dict[str, LayerTime]) -> Verdict | None:
    bounds, families = Counter[Bound](), Counter[str]()
    for layer in layers.values():
        if layer.cycles and layer.bound:
            bounds[layer.bound] += round(layer.cycles)
            families[layer.family] += round(layer.cycles)
    if not bounds:
        return None
    (limit, most), *others = bounds.most_common()
    ((slowest, cycles),), total = families.most_common(1), bounds.total()
    rest = "".join(
        f", by {_WORDS[bound]} {share / total:.0%}" for bound, share in others if share >= total / 20
    )
    text = f"Layers bound by {_WORDS[limit]} take {most / total:.0%} of the time{rest}. "
    text += f"`{slowest}` is the longest, at {cycles / total:.0%}."
    return Verdict("waiting" if limit in ("changeover", "latency") else limit, [slowest], text, [])
