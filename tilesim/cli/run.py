"""`tilesim run` simulates a design."""

from argparse import ArgumentParser, Namespace

from tilesim.api.result import Result
from tilesim.api.run import run
from tilesim.cli.common import add_design_options, add_run_options, progress_bar, source_options


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    add_run_options(parser)
    parser.add_argument(
        "--jitter", type=int, metavar="SEED", help="shake start times and latencies, to flush out races"
    )
    parser.add_argument("--out", metavar="DIR", help="write report.json and outputs.npz there")
    parser.add_argument(
        "--trace", action="store_true", help="also write report.html, trace.json, trace.vcd and CSV tables"
    )
    parser.add_argument("--trace-window", metavar="START:END", help="trace only these cycles")
    parser.add_argument("--trace-nodes", action="append", metavar="A,B", help="trace only these nodes")
    parser.add_argument("--all", action="store_true", help="show every row of each table")


def execute(options: Namespace) -> Result:
    with progress_bar("Simulating") as progress:
        return run(
            options.machine,
            options.workload,
            set=dict(options.set),
            iterations=options.iterations,
            timing_only=options.timing_only,
            engine=options.engine,
            values=options.values,
            jitter=options.jitter,
            out=options.out,
            trace=options.trace,
            trace_window=options.trace_window,
            trace_nodes=options.trace_nodes,
            progress=progress,
            **source_options(options),
        )
