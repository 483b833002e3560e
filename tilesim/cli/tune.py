"""`tilesim tune` searches for a better design."""

from argparse import ArgumentParser, Namespace

from tilesim.api.result import Result
from tilesim.api.tune import tune
from tilesim.cli.common import add_design_options, progress_bar, source_options
from tilesim.search.tune.saving import WORKLOAD
from tilesim.search.tune.tuning import SECONDS


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help=f"gets {WORKLOAD}")
    add("--tiles", type=int, metavar="N", help="use at most N compute tiles")
    add("--ports", type=int, metavar="N", help="use at most N streams for the inputs and outputs together")
    add("--rate", metavar="FPS", help="find the fewest tiles that reach it, instead of the fastest design")
    add("--seconds", type=float, default=SECONDS, metavar="S", help=f"search for at most so long ({SECONDS})")
    add("--frames", type=int, metavar="N", help="let an iteration hold up to N of the original's")
    add("--jobs", type=int, metavar="N", help="designs at once (default: one for each core)")
    add("--scheduler", metavar="ADDRESS", help="run on this dask.distributed cluster")
    add("--force", action="store_true", help=f"replace DIR/{WORKLOAD} if it is there")


def execute(options: Namespace) -> Result:
    with progress_bar("Tuning") as progress:
        return tune(
            options.machine,
            options.workload,
            options.out,
            set=dict(options.set),
            tiles=options.tiles,
            ports=options.ports,
            rate=options.rate,
            seconds=options.seconds,
            frames=options.frames,
            jobs=options.jobs,
            scheduler=options.scheduler,
            force=options.force,
            progress=progress,
            **source_options(options),
        )
