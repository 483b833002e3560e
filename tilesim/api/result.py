"""A Result is what a Python function returns, and what a command prints."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from tilesim.analysis.findings import Findings
from tilesim.analysis.outputs import Arrays
from tilesim.report.data import as_data
from tilesim.report.text import diagnostics_text, summary_text
from tilesim.spec.diagnostics import Invalid


class Result:
    """A Result holds what a run or a check found. Printing it gives the text report."""

    def __init__(
        self,
        findings: Findings,
        outputs: Arrays | None = None,
        text: str | None = None,
        extra: Mapping[str, Any] | None = None,
    ) -> None:
        """`text` replaces the usual summary, and `extra` adds keys to the report."""
        self._findings, self._outputs, self._text, self._extra = findings, outputs or {}, text, extra or {}

    @property
    def status(self) -> str:
        """The status is `ok`, `invalid`, `refused`, `deadlock` or `failed`."""
        return self._findings.status

    @cached_property
    def report(self) -> dict[str, Any]:
        """The report has the keys that `--json` writes."""
        return as_data(self._findings) | dict(self._extra)

    @property
    def outputs(self) -> Mapping[str, NDArray[Any]]:
        """Each output that was computed has the shape (iterations, *shape)."""
        return self._outputs

    def _summary(self, everything: bool = False) -> str:
        return self._text or summary_text(self._findings, everything)

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [diagnostics_text(self._findings), self._summary()]))

    def __repr__(self) -> str:
        return f"<tilesim.Result {self.status}>"

    def _repr_html_(self) -> str:
        from tilesim.report.notebook import summary_html

        return summary_html(self._findings, self._summary())


def saving(result: Result, write: Callable[[], None]) -> Result:
    """A file that can't be written is reported, and what was found is kept."""
    try:
        write()
    except Invalid as failure:
        diagnostics = result._findings.diagnostics + failure.diagnostics
        findings = replace(result._findings, status=failure.status, diagnostics=diagnostics)
        return Result(findings, result._outputs, result._text, result._extra)
    return result
