"""`tilesim explain` says what limits the speed, and tries remedies."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from tilesim.api.explain import TRIALS, explain
from tilesim.api.result import Result
from tilesim.cli.common import add_design_options, progress_bar, source_options


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("--iterations", metavar="N", help="instead of as many as it takes to settle")
    parser.add_argument(
        "--trials", type=_count, default=TRIALS, metavar="N", help=f"simulate at most N changes ({TRIALS})"
    )
    parser.add_argument("--all", action="store_true", help="show every row, and the changes that didn't help")


def execute(options: Namespace) -> Result:
    with progress_bar("Trying remedies") as progress:
        return explain(
            options.machine,
            options.workload,
            set=dict(options.set),
            iterations=options.iterations,
            trials=options.trials,
            all=options.all,
            progress=progress,
            **source_options(options),
        )


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a whole number, 0 or more")
    return int(text)
