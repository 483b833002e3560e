"""`tilesim diff` compares two reports."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from fractions import Fraction
from pathlib import Path

from tilesim.analysis.findings import Findings
from tilesim.api.result import Result
from tilesim.report.diff.changes import changes, compared_values, slowdowns
from tilesim.report.diff.stored import read_report
from tilesim.report.diff.text import changes_text


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("old", type=Path, metavar="OLD.json", help="a report, or a folder that --out filled")
    parser.add_argument("new", type=Path, metavar="NEW.json")
    parser.add_argument(
        "--max-slowdown",
        type=_percent,
        metavar="PERCENT",
        help="fail if the period, the latency or the whole run takes this much longer",
    )
    parser.add_argument("--all", action="store_true", help="show every row of each table")


def _percent(text: str) -> Fraction:
    if not (match := re.fullmatch(r"\s*([0-9]{1,9}\.?[0-9]{0,9}|\.[0-9]{1,9})\s*%?\s*", text)):
        raise ArgumentTypeError(f"`{text}` is not a percentage such as 2 or 0.5")
    return Fraction(match[1])


def execute(options: Namespace) -> Result:
    old, new = read_report(options.old), read_report(options.new)
    faults = () if options.max_slowdown is None else tuple(slowdowns(old, new, options.max_slowdown))
    text = changes_text(changes(old, new), compared_values(old, new), options.all)
    return Result(Findings("failed" if faults else "ok", faults), text=text)
