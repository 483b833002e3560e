"""Commands share their usual options, and the way in which they answer."""

import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import NoReturn

from tilesim.api.result import Result, saving
from tilesim.frontends.source import Options
from tilesim.report.data import as_json
from tilesim.report.files import write_report
from tilesim.report.text import diagnostics_text
from tilesim.search.candidate import Candidate
from tilesim.search.evaluate import FAILURES, findings_of
from tilesim.sim.engine import AUTO, ENGINES
from tilesim.spec.diagnostics import Rejected, invalid

_QUIET_SECONDS = 1.0  # a shorter run shows no progress bar
_SOURCES = ".yaml", ".yml", ".py", ".npy", ".onnx", ".mlir", ".cc", ".cpp", ".h"


def add_design_options(parser: ArgumentParser) -> None:
    parser.add_argument("machine", metavar="MACHINE", help="a machine file, or a bundled name such as `aie`")
    parser.add_argument(
        "workload",
        metavar="SOURCE",
        help="a workload, a .mlir file, an ADF graph's .cpp, or a bundled name such as `cnn`",
    )
    add_settings(parser)
    parser.add_argument(
        "--json", metavar="FILE", help="write the report as JSON; with `-`, print nothing else"
    )
    group = parser.add_argument_group("C++ and MLIR sources")
    add = partial(group.add_argument, action="append", default=[])
    add_cpp_options(group.add_argument)
    add("--arg", type=assignment, metavar="N=ARRAY", help="the data of a runtime sequence's argument")
    add("--expect", type=assignment, metavar="N=ARRAY", help="what that argument must hold at the end")
    add("--cycles", type=assignment, metavar="FUNCTION=N", help="the cost of a function with no source")
    group.add_argument("--device", metavar="NAME", help="the device to run, if the file has several")


def add_settings(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        type=assignment,
        metavar="NAME=VALUE",
        help="a workload param, or a machine value as machine.a.b",
    )


def add_cpp_options(add_argument: Callable[..., object]) -> None:
    add = partial(add_argument, action="append", default=[])
    add("--kernel", dest="kernels", metavar="FILE.cc", help="a source of the kernels")
    add("-I", dest="include", metavar="DIR", help="look for headers there")
    add("-D", dest="defines", type=_definition, metavar="NAME=VALUE", help="define a macro")


def source_options(options: Namespace) -> Options:
    return Options(
        kernels=options.kernels,
        include=options.include,
        defines=dict(options.defines),
        args=dict(options.arg),
        expect=dict(options.expect),
        cycles=dict(options.cycles),
        device=options.device,
    )


def candidate_of(options: Namespace) -> Candidate:
    return Candidate.of(options.machine, options.workload, dict(options.set), None, source_options(options))


def add_run_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--iterations", metavar="N", help="instead of the workload's own number")
    add("--timing-only", action="store_true", help="skip the values, and count the same cycles")
    add("--engine", choices=(AUTO, *ENGINES), default=AUTO, help="`auto` takes the one that is quicker")
    add("--values", action="store_true", help="compute values on `--engine compiled` too")


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.strip():
        raise ArgumentTypeError(f"`{text}` is not NAME=VALUE")
    return name.strip(), value


def _definition(text: str) -> tuple[str, str]:
    """A macro with no value is 1, as a C compiler has it."""
    return assignment(text if "=" in text else f"{text}=1")


def respond(execute: Callable[[Namespace], Result], options: Namespace) -> tuple[str, str]:
    """Runs a command and prints its diagnostics. Returns its status, and the text for standard output."""
    json = getattr(options, "json", None)
    if json and json != "-" and _is_source(json, options):
        message = f"--json takes the file to write, and would overwrite {json}; `--json -` prints the report"
        json, execute = None, partial(reject, invalid("option", message))
    try:
        with redirect_stdout(sys.stderr):  # a user's kernel file may print
            result = execute(options)
    except FAILURES as failure:
        result = Result(findings_of(failure))
    if json and json != "-":
        result = saving(result, lambda: write_report(Path(json), result.report))
    if diagnostics := diagnostics_text(result._findings):
        print(diagnostics, file=sys.stderr)
    if json == "-":
        return result.status, as_json(result.report)
    return result.status, result._summary(getattr(options, "all", False)) + "\n"


def reject(rejection: Rejected, _: Namespace) -> NoReturn:
    """This command only fails."""
    raise rejection


def is_argument(file: str, options: Namespace) -> bool:
    """Says whether `file` is the machine or the workload."""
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
