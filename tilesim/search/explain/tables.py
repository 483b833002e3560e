"""An explanation is given as text and as JSON. docs/explain.md defines every key."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, TypeVar

from tilesim.analysis.bounds import Bound, Family
from tilesim.analysis.critical import Blame, Paths
from tilesim.analysis.timing import MIN_PERIODIC
from tilesim.analysis.verdict import named
from tilesim.report.data import plain
from tilesim.report.layout import number, percent, table
from tilesim.report.text import headline, title
from tilesim.search.explain.study import Explanation
from tilesim.search.explain.trials import Figures, Trial
from tilesim.spec.diagnostics import listing

T = TypeVar("T", Blame, Bound)

_MINOR = 0.005  # of a path: mostly hand-overs
_ROWS = 8
_FRACTIONS = {2: "half", 3: "a third", 4: "a quarter", 8: "an eighth"}


def as_text(explanation: Explanation, everything: bool = False) -> str | None:
    """Returns None if the run didn't finish, as its own report then says why."""
    findings, paths, base = explanation.findings, explanation.paths, explanation.base
    if not (paths and findings.timing and findings.verdict):
        return None
    family = findings.family
    sections = [[title(findings)], headline(findings, findings.timing) + _bottleneck(paths, family)]
    sections += [
        _path(
            "Steady state's path",
            "of the period",
            sorted(paths.steady, key=lambda b: -b.share),
            everything,
            family,
        ),
        _path("First frame's path", "of the latency", paths.first_frame, everything, family),
    ]
    if base:
        sections += [
            _bounds(findings.verdict.bounds, base.period, everything, family),
            _spare(explanation),
            *_remedies(explanation.trials, base, everything),
        ]
    sections.append([findings.verdict.text, *_advice(explanation)])
    return "\n\n".join("\n".join(section) for section in sections if section)


def as_data(explanation: Explanation) -> dict[str, Any]:
    paths, verdict, base = explanation.paths, explanation.findings.verdict, explanation.base
    tied = paths.bottleneck if paths else []
    report = {
        "bottleneck": tied[0] if tied else None,
        "tied": tied,
        "settled": bool(paths and paths.steady and paths.settled),
        "critical_path": {
            "steady": paths.steady if paths else [],
            "first_frame": paths.first_frame if paths else [],
        },
        "bounds": sorted(verdict.bounds, key=lambda bound: -bound.cycles) if verdict else [],
        "spare": explanation.spare,
        "remedies": [_remedy(trial, base) for trial in _ranked(explanation.trials) if base],
        "rejected": [
            _change(trial)
            | {"reason": trial.reason, "period_cycles": trial.figures.period if trial.figures else None}
            for trial in explanation.trials
            if not trial.helps
        ],
    }
    return {key: plain(value) for key, value in report.items()}


def _change(trial: Trial) -> dict[str, Any]:
    change = trial.change
    return {
        "kind": change.kind,
        "change": change.text,
        "names": change.names,
        "set": dict(change.settings),
        "hypothetical": change.hypothetical,
        "outcome": trial.outcome,
    }


def _remedy(trial: Trial, base: Figures) -> dict[str, Any]:
    new = trial.figures
    assert new
    before = asdict(base.resources)
    return _change(trial) | {
        "period_cycles": new.period,
        "settled": new.pace == new.period,
        "latency_cycles": new.latency,
        "speedup": base.pace / new.pace,
        "resources": new.resources,
        "cost": {key: count - before[key] for key, count in asdict(new.resources).items()},
        "limited_by": new.verdict and {"kind": new.verdict.limit, "names": new.verdict.names},
    }


def _ranked(trials: Iterable[Trial]) -> list[Trial]:
    """Puts the fastest first, and then those that keep the period, smallest first."""

    def rank(trial: Trial) -> tuple[bool, float, int]:
        assert trial.figures
        smaller = trial.outcome == "smaller"
        return smaller, 0 if smaller else trial.figures.pace, trial.figures.tiles

    return sorted((trial for trial in trials if trial.helps), key=rank)


def _bottleneck(paths: Paths, family: Family) -> list[str]:
    if not paths.tied:
        return [f"Bottleneck  unknown: the workload can't run for {MIN_PERIODIC} iterations"]
    unsettled = "" if paths.settled else " (the run was still settling; try more --iterations)"
    if all(subject.kind == "dram" for subject in paths.tied):
        return [f"Bottleneck  DRAM, for {listing(map(family, paths.bottleneck), 3)}{unsettled}"]
    return [f"Bottleneck  {named(paths.bottleneck, family, 3)}{unsettled}"]


def _families(rows: Iterable[T], family: Family) -> list[tuple[str, list[T]]]:
    """The copies of a node share a row, and so do the ports that share DRAM."""
    groups: dict[tuple[str, str], list[T]] = {}
    for row in rows:
        groups.setdefault(("" if row.kind == "dram" else family(row.name), row.kind), []).append(row)

    def label(stem: str, group: list[T]) -> str:
        if not stem:
            return _bare(listing((family(row.name) for row in group), 3))
        return f"{stem} x{len(group)}" if group[1:] else group[0].name

    return [(label(stem, group), group) for (stem, _), group in groups.items()]


def _path(heading: str, whole: str, blames: list[Blame], everything: bool, family: Family) -> list[str]:
    rows, minor = [], []
    for name, group in _families(blames, family):
        cycles, share = sum(b.cycles for b in group), sum(b.share for b in group)
        if share < _MINOR and not everything:
            minor.append((cycles, share))
        else:
            rows.append([name, group[0].kind, number(cycles), percent(share), _causes(group, cycles)])
    if minor:
        cycles, share = map(sum, zip(*minor, strict=True))
        rows.append([f"{len(minor)} more", "", number(cycles), percent(share), ""])
    return table([heading, "kind", "cycles", whole, "spent on"], rows, left=(0, 1, 4)) if rows else []


def _causes(blames: list[Blame], cycles: float) -> str:
    causes = dict.fromkeys(cause for blame in blames for cause in blame.causes)
    shares = {cause: sum(blame.causes.get(cause, 0) for blame in blames) / cycles for cause in causes}
    major = sorted((cause for cause in shares if shares[cause] >= _MINOR), key=lambda cause: -shares[cause])
    return ", ".join(f"{cause} {shares[cause]:.0%}" for cause in major) if major[1:] else major[0]


def _bounds(bounds: list[Bound], period: float, everything: bool, family: Family) -> list[str]:
    groups = _families(sorted(bounds, key=lambda bound: -bound.cycles), family)
    rows = [[name, top.kind, number(top.cycles), percent(top.cycles / period)] for name, (top, *_) in groups]
    shown = rows if everything else rows[:_ROWS]
    more = [f"and {len(rows) - len(shown)} lower (--all shows them)"] * (len(shown) < len(rows))
    return table(["Least period set by", "kind", "cycles", "of the period"], shown, left=(0, 1)) + more


def _spare(explanation: Explanation) -> list[str]:
    verdict = explanation.findings.verdict
    rows = [
        [
            each.name,
            number(each.cores),
            percent(each.busy),
            number(each.needed),
            number(each.cores - each.needed),
        ]
        for each in explanation.spare
        if each.needed < each.cores or (verdict and verdict.limit in ("input", "output"))
    ]
    return table(["Spare hardware", "cores", "busy", "could keep up", "spare"], rows) if rows else []


def _remedies(trials: list[Trial], base: Figures, everything: bool) -> list[list[str]]:
    ranked = _ranked(trials)
    header = ["period", "speed-up", "latency", "cores", "memory tiles", "memory", "then limited by"]
    sections = []
    for heading, hypothetical in ("Remedies, re-simulated", False), ("What if", True):
        if rows := [_row(trial, base) for trial in ranked if trial.change.hypothetical == hypothetical]:
            sections.append(table([heading, *header], rows, left=(0, 7)))
    if any(trial.figures and trial.figures.pace != trial.figures.period for trial in ranked):
        sections[-1].append("* the least that its resources allow; the run was too short to settle")
    return [*sections, _rejected([trial for trial in trials if not trial.helps], everything)]


def _row(trial: Trial, base: Figures) -> list[str]:
    new, old = trial.figures, base.resources
    assert new
    nbytes = new.resources.memory_bytes - old.memory_bytes
    return [
        _bare(trial.change.text),
        number(new.pace) + "*" * (new.pace != new.period),
        f"{base.pace / new.pace:.2f}x",
        number(new.latency),
        _signed(new.resources.compute_tiles - old.compute_tiles),
        _signed(new.resources.memory_tiles - old.memory_tiles),
        _signed(nbytes, " B") if abs(nbytes) < 2**14 else _signed(round(nbytes / 2**10), " kB"),
        _limit(new),
    ]


def _limit(figures: Figures) -> str:
    if (verdict := figures.verdict) is None:
        return "-"
    return {"waiting": "waiting", "dram": "DRAM"}.get(verdict.limit) or figures.family(verdict.names[0])


def _rejected(trials: list[Trial], everything: bool) -> list[str]:
    if everything and trials:
        rows = [[_bare(t.change.text), t.outcome, t.reason or _period(t)] for t in trials]
        return table(["Also tried", "outcome", ""], rows, left=(0, 1, 2))
    untried = sum(trial.outcome == "untried" for trial in trials)
    # That the obvious cure doesn't fit is a finding in itself; a param's next value is only a guess.
    misfits = [t for t in trials if t.outcome == "does not fit" and t.change.kind != "param"]
    lines = [f"{trial.change.text} does not fit: {trial.reason}" for trial in misfits[:1]]
    if tried := len(trials) - untried:
        lines.append(f"Changes that didn't help, didn't fit or did another job: {tried} (--all shows them)")
    return lines + [f"Changes left untried: {untried} (--trials allows more)"] * bool(untried)


def _period(trial: Trial) -> str:
    return f"the period is {number(trial.figures.period)}" if trial.figures else ""


def _advice(explanation: Explanation) -> list[str]:
    base, ranked = explanation.base, _ranked(explanation.trials)
    faster = [trial for trial in ranked if trial.outcome == "faster"]
    lines = []
    if base and (best := min(faster, key=lambda trial: trial.change.hypothetical, default=None)):
        assert best.figures
        gain = (
            f"a period of {number(best.figures.pace)} cycles, {base.pace / best.figures.pace:.2f}x the rate"
        )
        lead = "Faster, though no edit that was tried gets there" if best.change.hypothetical else "Faster"
        lines.append(f"{lead}: {best.change.text} gives {gain}.")
    if base and (least := next((trial for trial in ranked if trial.outcome == "smaller"), None)):
        assert least.figures
        lines.append(f"Smaller: {least.change.text} keeps the period on {_fewer(least.figures, base)}.")
    if any((trial.change.kind, trial.outcome) == ("rewrite", "faster") for trial in ranked):
        lines.append("`tilesim tune` takes such rewrites further, and writes the result.")
    return lines


def _fewer(new: Figures, old: Figures) -> str:
    now, before = new.resources.compute_tiles, old.resources.compute_tiles
    if now >= before:
        return f"{new.tiles} tiles instead of {old.tiles}"
    fraction = _FRACTIONS.get(before // now) if before % now == 0 else None
    return f"{now} cores instead of {before}" + (f", {fraction} of them" if fraction else "")


def _signed(count: int, unit: str = "") -> str:
    return f"{count:+,}{unit}" if count else "-"


def _bare(text: str) -> str:
    return text.replace("`", "")
