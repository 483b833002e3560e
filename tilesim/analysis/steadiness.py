"""A short run may still be filling or draining its buffers, and its rate is then not the one that lasts."""

from tilesim.analysis.bounds import STEADY, Bound
from tilesim.analysis.timing import MIN_PERIODIC, period_of
from tilesim.sim.run import Run


def unsteadiness(run: Run, bounds: list[Bound]) -> str | None:
    """Says why a finished run's rate may not last. Returns None if it is steady.

    It is steady if no resource needs more than the period, and either one needs all of it or the first
    half of the run kept the same pace.
    """
    period, design = period_of(run), run.design
    if not period:
        return f"start-up is included; run {MIN_PERIODIC} or more iterations"
    top = max(bounds, key=lambda bound: bound.cycles)
    if top.overtakes(period):
        who = "DRAM" if top.kind == "dram" else f"`{design.family(top.name)}`"
        rate = float(design.clock) * design.frames / top.cycles
        return (
            f"{who} needs {top.cycles:,.0f} cycles an iteration, "
            f"so a longer run gives at most {rate:,.{0 if rate >= 100 else 2}f} frames/s"
        )
    middle = design.iterations // 2 - 1
    earlier = (run.ends[middle] - run.ends[0]) / middle
    if top.cycles >= (1 - STEADY) * period or abs(earlier - period) <= max(STEADY * period, 1):
        return None
    return f"the first half of the run took {earlier:,.0f} cycles an iteration; run more iterations"
