"""A run that went wrong is run again with changes, to find one that mends it."""

from dataclasses import replace

from tilesim.analysis.findings import Findings
from tilesim.search.candidate import Candidate
from tilesim.search.cure import describe_cure, find_cure
from tilesim.search.evaluate import Evaluation
from tilesim.spec.diagnostics import Diagnostic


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


def _noting(findings: Findings, code: str, note: Diagnostic) -> Findings:
    """Puts the note after the last diagnostic that has the code."""
    known = findings.diagnostics
    place = 1 + max(n for n, diagnostic in enumerate(known) if diagnostic.code == code)
    return replace(findings, diagnostics=(*known[:place], note, *known[place:]))
