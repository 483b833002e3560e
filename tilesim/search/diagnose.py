"""A run that went wrong is run again with changes, to find one that mends it. A puzzling one is traced."""

from dataclasses import replace

from tilesim.analysis.findings import Findings
from tilesim.analysis.topology import Topology
from tilesim.analysis.verdict import judge
from tilesim.search.candidate import Candidate
from tilesim.search.cure import describe_cure, find_cure
from tilesim.search.evaluate import Evaluation
from tilesim.sim.engine import simulate
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import Diagnostic, Invalid

MAX_TRACED = 20_000  # acquires, calls and DRAM bursts; tracing so many takes about a second


def diagnose(evaluation: Evaluation, candidate: Candidate | None = None) -> Findings:
    """Returns the run's findings, with the cure of a deadlock, or the cause of a wrong output."""
    findings = evaluation.findings
    if (stuck := findings.deadlock) and (evaluation.mapped.graph or evaluation.mapped.candidate):
        cure = find_cure(evaluation, stuck)
        findings = _noting(replace(findings, cure=cure), "deadlock", describe_cure(cure, stuck, evaluation))
    elif candidate and any(outcome.status == "failed" for outcome in findings.expectations):
        from tilesim.search.causes import find_cause  # a run that passes has no need of it

        if cause := find_cause(evaluation, candidate):
            findings = _noting(findings, "expect", cause)
    return findings


def with_proven_verdict(findings: Findings, run: Run) -> Findings:
    """Where the counters can't tell what limits a short run, it is timed again for its critical path."""
    if not findings.verdict or findings.verdict.proven or _steps(run) > MAX_TRACED:
        return findings
    from tilesim.analysis.critical import PathFinder  # most runs have no need of these
    from tilesim.analysis.recording import Recording

    try:
        traced = simulate(run.design, values=False, sink=(recording := Recording(run.design)))
    except (Invalid, OSError):  # There is no room for the trace.
        return findings
    if traced.ends != run.ends:  # The time depends on the data.
        return findings
    topology = Topology(run.design)
    paths = PathFinder(traced, recording, topology).paths(findings.verdict.bounds)
    return replace(findings, verdict=judge(run, topology, paths))


def _steps(run: Run) -> int:
    design = run.design
    steps = sum(lock.acquires for lock in run.locks.values()) + sum(k.calls for k in run.kernels.values())
    words = sum(run.accounts[name][name].words for name, actor in design.actors.items() if actor.dram)
    return steps + (words * design.word // design.dram.burst if design.dram else 0)


def _noting(findings: Findings, code: str, note: Diagnostic) -> Findings:
    """Puts the note after the last diagnostic that has the code."""
    known = findings.diagnostics
    place = 1 + max(n for n, diagnostic in enumerate(known) if diagnostic.code == code)
    return replace(findings, diagnostics=(*known[:place], note, *known[place:]))
