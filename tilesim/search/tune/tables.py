"""A tuning is described as text, as JSON, and in the comment that opens its workload."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from tilesim.report.data import plain
from tilesim.report.layout import counted, number, table
from tilesim.search.tune.changes import changes
from tilesim.search.tune.search import ALIKE, Search, Trial
from tilesim.search.tune.tuning import Tuning
from tilesim.spec.diagnostics import Diagnostic, listing

_FAR = 1.1  # from its own bound, a design spends much of its time in waiting


def _changes(old: Trial, new: Trial) -> list[str]:
    frames = [f"{new.draft.frames} frames an iteration"] * (new.draft.frames != old.draft.frames)
    return frames + [f"{name} {words}" for name, words in changes(old.draft, new.draft).items()]


def steps(search: Search, winner: Trial) -> list[Trial]:
    """Lists the original, each design of the front that lies on the way to the winner, and the winner."""
    first = search.trials[0]
    between = [t for t in front(search) if winner.period * ALIKE < t.period < first.period / ALIKE]
    return list(dict.fromkeys([first, *between, winner]))


def front(search: Search) -> list[Trial]:
    """Each of these designs is faster than any other that was simulated on as few cores."""
    best: list[Trial] = []
    for trial in sorted((t for t in search.trials if not t.reason), key=lambda t: (t.cores, t.period)):
        if not best or trial.period < best[-1].period:
            best.append(trial)
    return best


def as_text(tuning: Tuning, path: Path) -> str:
    search, winner, first = tuning.search, tuning.winner, tuning.search.trials[0]
    rows = [["as written", number(first.period), "", *_tiles(first)]]
    for old, new in pairwise(steps(search, winner)):
        head, *more = _changes(old, new) or ["deeper blocks"]
        rows += [[head, number(new.period), f"{old.period / new.period:.2f}x", *_tiles(new)]]
        rows += [[f"  {change}", *[""] * 5] for change in more]
    speeds = [
        [number(t.cores), number(t.period), _rate(t), f"{first.period / t.period:.2f}x"]
        for t in front(search)
    ]
    sections = [
        table(["Step", "period", "gain", "cores", "memory tiles", "ports"], rows),
        table(["Front: cores", "period", "frames/s", "speed-up"], speeds, left=()),
        [
            *_tried(search),
            *_distance(tuning),
            _proved(tuning),
            f"Wrote {path}: {_gain(tuning)}.",
        ],
    ]
    return "\n\n".join("\n".join(section) for section in sections)


def _tried(search: Search) -> list[str]:
    failed, tried = sum(bool(trial.reason) for trial in search.trials), len(search.trials) - 1
    failures = f", of which {failed} didn't fit or failed" if failed else ""
    ruled_out = f"; bounds ruled out {search.ruled_out} more" if search.ruled_out else ""
    return [f"Tried {counted(tried, 'design')}{failures}{ruled_out}."] if tried else []


def _tiles(trial: Trial) -> list[str]:
    return [number(trial.cores), number(trial.memory_tiles), number(trial.ports)]


def _rate(trial: Trial) -> str:
    return number(float(trial.draft.machine.clock) / trial.period)


def _gain(tuning: Tuning) -> str:
    winner, first = tuning.winner, tuning.search.trials[0]
    speed = f"{_rate(winner)} frames/s (one every {number(winner.period)} cycles) on {counted(winner.cores, 'core')}"
    if winner is first:
        return f"{speed}, as before, since no rewrite did better"
    return f"{speed}, {first.period / winner.period:.2f}x the original's rate on {first.cores:,}"


def _distance(tuning: Tuning) -> list[str]:
    search, winner, bound = tuning.search, tuning.winner, tuning.search.bound
    if search.fewest:
        return [
            f"With a core for each kernel, the rewrites can't reach the rate on fewer than {search.fewest:,}."
        ]
    if not bound.cycles:
        return []
    ratio = winner.period / bound.cycles
    distance = f"The result is {ratio:.2f}x that bound." if ratio > ALIKE else "The result meets that bound."
    lines = [
        f"The rewrites allow no period below {number(bound.cycles)} cycles, as {bound.reason}. {distance}"
    ]
    if (why := search.obstacle(winner)) != bound.reason and not search.limits.period:
        lines.append(f"It is no faster because {why}.")
    elif winner.period > _FAR * (winner.plan.period if winner.plan else bound.cycles):
        lines.append("Its parts wait for each other, and `tilesim explain` on the result says where.")
    elif search.lacks_calls and search.limits.frames == 1:
        lines.append("With --frames N an iteration holds several frames, and so more calls to share out.")
    return lines


def _proved(tuning: Tuning) -> str:
    if not (outputs := tuning.proof.outputs):
        return "No output has values to compare."
    return f"Over {tuning.proof.frames} frames, {counted(len(outputs), 'output')} matched the original's to the bit."


def remarks(tuning: Tuning) -> list[Diagnostic]:
    search, warnings = tuning.search, []
    if search.interrupted or search.timed_out:
        why = (
            "was interrupted" if search.interrupted else f"ran out of its {search.limits.seconds:g} --seconds"
        )
        warnings.append(f"the search {why}, so this is the best so far")
    if (unknown := tuning.proof.findings.outputs.keys() - tuning.proof.outputs) and tuning.winner.plan:
        warnings.append(
            f"{listing(sorted(unknown))} can't be compared, and sketches were taken to keep no state"
        )
    if "expect" in search.start.draft.table:
        warnings.append("the bounds under `expect` were set for the original, so they are left out")
    return [Diagnostic("tune", warning, severity="warning") for warning in warnings]


def comment(tuning: Tuning, original: str) -> str:
    lines = [f"`tilesim tune` made this from {original!a}. It gives {_gain(tuning)}.", _proved(tuning)]
    if tuning.winner.draft.scope.params:
        lines.append(
            "The patterns are worked out for these values of any params; to change one, tune the original again."
        )
    return "\n".join(lines)


def as_data(tuning: Tuning, path: Path) -> dict[str, Any]:
    search, first = tuning.search, tuning.search.trials[0]

    def row(trial: Trial, before: Trial = first) -> dict[str, Any]:
        figures = {"compute_tiles": trial.cores, "memory_tiles": trial.memory_tiles, "ports": trial.ports}
        timing = {"period_cycles": trial.period, "speedup": before.period / trial.period}
        return {"changes": _changes(before, trial), **timing, **figures}

    report = {
        "written": str(path),
        "original": row(first),
        "speedup": first.period / tuning.winner.period,
        "steps": [row(new, old) for old, new in pairwise(steps(search, tuning.winner))],
        "front": [row(trial) for trial in front(search)],
        "bound": {"cycles": search.bound.cycles or None, "reason": search.bound.reason},
        "rejected": [{"changes": _changes(first, t), "reason": t.reason} for t in search.trials if t.reason],
        "proved": {"frames": tuning.proof.frames, "outputs": tuning.proof.outputs},
    }
    return {key: plain(value) for key, value in report.items()}
