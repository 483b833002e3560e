"""A run that went wrong is run again with changes, to find one that mends it."""

from dataclasses import replace

from tilesim.analysis.findings import Findings
from tilesim.search.cure import describe_cure, find_cure
from tilesim.search.evaluate import Evaluation
from tilesim.spec.diagnostics import Diagnostic


def diagnose(evaluation: Evaluation) -> Findings:
    """Returns the run's findings, with the cure of a deadlock."""
    findings = evaluation.findings
    if (stuck := findings.deadlock) and (evaluation.mapped.graph or evaluation.mapped.candidate):
        cure = find_cure(evaluation, stuck)
        findings = _noting(replace(findings, cure=cure), "deadlock", describe_cure(cure, stuck, evaluation))
    return findings


def _noting(findings: Findings, code: str, note: Diagnostic) -> Findings:
    """Puts the note after the last diagnostic that has the code."""
    known = findings.diagnostics
    place = 1 + max(n for n, diagnostic in enumerate(known) if diagnostic.code == code)
    return replace(findings, diagnostics=(*known[:place], note, *known[place:]))
