"""What commands share: their usual options, their answer, and where its words go."""

import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from tilesim import api
from tilesim.api import Result
from tilesim.report.data import as_json
from tilesim.report.files import write_report
from tilesim.report.text import diagnostics_text, summary_text
from tilesim.sim.engine import ENGINES
from tilesim.spec.diagnostics import Rejected, invalid

_QUIET_SECONDS = 1.0  # a shorter run shows no progress bar
_SOURCES = ".yaml", ".yml", ".py", ".npy", ".onnx"


class Answer(NamedTuple):
    result: Result
    text: str | None = None  # instead of the result's summary
    extra: dict[str, Any] | None = None  # for the JSON report


def add_design_options(parser: ArgumentParser) -> None:
    parser.add_argument("machine", metavar="MACHINE", help="a machine file, or a bundled name such as `aie`")
    parser.add_argument(
        "workload", metavar="WORKLOAD", help="a workload file, or a bundled name such as `cnn`"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="a workload param, or a machine value as machine.a.b",
    )
    parser.add_argument(
        "--json", metavar="FILE", help="write the report as JSON; with `-`, print nothing else"
    )


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--iterations", metavar="N", help="instead of the workload's own number")
    add("--timing-only", action="store_true", help="skip the values, and count the same cycles")
    add("--engine", choices=ENGINES, default="simpy", help="`compiled` is faster, and gives timing only")


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    return name.strip(), value


def respond(execute: Callable[[Namespace], Answer], options: Namespace) -> tuple[str, str]:
    """Runs a command and prints its diagnostics. Returns its status, and the text for standard output."""
    json = getattr(options, "json", None)
    if json and json != "-" and _is_source(json, options):
        message = f"--json takes the file to write, and would overwrite {json}; `--json -` prints the report"
        json, execute = None, partial(reject, invalid("option", message))
    try:
        with redirect_stdout(sys.stderr):  # a user's kernel file may print
            result, text, extra = execute(options)
    except Rejected as rejection:
        result, text, extra = Answer(api.rejected(rejection))
    report = result.report | (extra or {}) if json else {}
    if json and json != "-":
        result = api.saving(result, lambda: write_report(Path(json), report))
    findings = result._findings
    if diagnostics := diagnostics_text(findings):
        print(diagnostics, file=sys.stderr)
    if json == "-":
        return result.status, as_json(report)
    return result.status, (text or summary_text(findings, getattr(options, "all", False))) + "\n"


def reject(rejection: Rejected, _: Namespace) -> NoReturn:
    """A command that only fails."""
    raise rejection


def is_argument(file: str, options: Namespace) -> bool:
    """Whether `file` is the machine or the workload."""
    given = (getattr(options, name, None) for name in ("machine", "workload"))
    return _is_file(file) and any(each and _is_file(each) and Path(each).samefile(file) for each in given)


def _is_source(file: str, options: Namespace) -> bool:
    return is_argument(file, options) or (file.lower().endswith(_SOURCES) and _is_file(file))


def _is_file(name: str) -> bool:
    return os.path.isfile(name)  # noqa: PTH113 - Path.is_file raises on a name that is too long


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None] | None]:
    """On a terminal only, and only once the work has turned out to be long."""
    began = time.monotonic()
    bar = None

    def show(done: float) -> None:
        nonlocal bar
        if bar is None and time.monotonic() - began > _QUIET_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = stack.enter_context(
                Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            )
            bar.add_task(label, total=1)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    with ExitStack() as stack:
        yield show if sys.stderr.isatty() else None
