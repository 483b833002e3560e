"""`tilesim sweep` runs a design over lists or ranges of values."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from tilesim.api.result import Result
from tilesim.api.sweep import sweep
from tilesim.cli.common import add_design_options, add_run_options, assignment, source_options
from tilesim.search.sweep.running import Progress
from tilesim.search.sweep.tables import as_csv
from tilesim.spec.diagnostics import invalid

_LOG_LINES = 20


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    add = parser.add_argument
    add(
        "--vary",
        action="extend",
        nargs="+",
        required=True,
        type=assignment,
        metavar="NAME=VALUES",
        help="a list such as 1,2,4, or a range: 1..8, 0..64:16 or 1..64:*2",
    )
    add_run_options(parser)
    add("--rate", help="find the fewest tiles that reach it: 30fps, or 125MSa/s")
    add("--samples", metavar="N", help="in a frame, for a rate in Sa/s (default: the largest input's size)")
    add("--csv", metavar="FILE", help="write a row for each point; with `-`, instead of the table")
    add("--plot", metavar="FILE", help="draw the Pareto plot, as .svg, .png or .pdf")
    add("--all", action="store_true", help="show every row and every reason")
    add("--jobs", type=int, metavar="N", help="points at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster")
    add("--timeout", type=float, metavar="SECONDS", help="give up on a point that takes longer")
    add("--store", metavar="DIR", help="keep finished points there, instead of in the user's cache")
    add("--fresh", action="store_true", help="run every point again, even if it is stored")


def execute(options: Namespace) -> Result:
    for name, count in Counter(name for name, _ in options.vary).items():
        if count > 1:
            raise invalid("option", f"`{name}` is varied twice; put its values in one list")
    if options.csv == options.json == "-":
        raise invalid("option", "--csv and --json can't both use standard output; give one a file")
    with _bar() if sys.stderr.isatty() else _log() as progress:
        result = sweep(
            options.machine,
            options.workload,
            dict(options.vary),
            set=dict(options.set),
            iterations=options.iterations,
            timing_only=options.timing_only,
            engine=options.engine,
            values=options.values,
            rate=options.rate,
            samples=options.samples,
            csv=None if options.csv == "-" else options.csv,
            plot=options.plot,
            jobs=options.jobs,
            scheduler=options.scheduler,
            timeout=options.timeout,
            store=options.store,
            fresh=options.fresh,
            progress=progress,
            **source_options(options),
        )
    if result._survey and options.csv == "-":
        return Result(result._findings, text=as_csv(result._survey).rstrip("\n"), extra=result.report)
    return result


@contextmanager
def _bar() -> Iterator[Progress]:
    from rich import progress as rich
    from rich.console import Console

    columns = "Sweeping", rich.BarColumn(), rich.MofNCompleteColumn(), rich.TimeRemainingColumn()
    with rich.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextmanager
def _log() -> Iterator[Progress]:
    """Progress for a log file: a few lines, however many points there are."""

    def show(done: int, total: int) -> None:
        if done * _LOG_LINES // total != (done - 1) * _LOG_LINES // total:
            print(f"{done:,} of {total:,} points done", file=sys.stderr, flush=True)

    yield show
