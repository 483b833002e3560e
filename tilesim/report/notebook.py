"""A notebook shows a result's summary as HTML."""

from html import escape

from tilesim.analysis.findings import Findings
from tilesim.report.text import diagnostics_text

_GOOD, _BAD = "#0072b2", "#d55e00"


def summary_html(findings: Findings, summary: str) -> str:
    """Text takes the notebook's own colours, so that it suits a light theme and a dark one."""
    title, _, body = summary.partition("\n\n")
    blocks = filter(None, [diagnostics_text(findings), body])
    return (
        f'<div style="border-left:4px solid {_GOOD if findings.status == "ok" else _BAD};padding-left:1em">'
        f"<p><strong>{escape(title)}</strong></p>"
        + "".join(f'<pre style="overflow-x:auto;white-space:pre">{escape(block)}</pre>' for block in blocks)
        + "</div>"
    )
