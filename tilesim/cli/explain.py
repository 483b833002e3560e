"""`tilesim explain`."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from tilesim.api import Result
from tilesim.cli.common import Answer, add_design_options, progress_bar
from tilesim.search.explain.study import explain
from tilesim.search.explain.tables import as_data, as_text

TRIALS = 40


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("--iterations", metavar="N", help="instead of as many as it takes to settle")
    parser.add_argument(
        "--trials", type=_count, default=TRIALS, metavar="N", help=f"simulate at most N changes ({TRIALS})"
    )
    parser.add_argument("--all", action="store_true", help="show every row, and the changes that didn't help")


def execute(options: Namespace) -> Answer:
    with progress_bar("Trying remedies") as progress:
        explanation = explain(
            options.machine, options.workload, dict(options.set), options.iterations, options.trials, progress
        )
    return Answer(Result(explanation.findings), as_text(explanation, options.all), as_data(explanation))


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a whole number, 0 or more")
    return int(text)
