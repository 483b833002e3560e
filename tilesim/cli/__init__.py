"""The command line picks a command, and turns its status into an exit code."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from io import TextIOWrapper
from keyword import iskeyword
from typing import NoReturn

from tilesim.spec.diagnostics import Diagnostic, Invalid, invalid
from tilesim.spec.text import printable_lines

COMMANDS = {
    "run": "simulate a workload",
    "check": "see whether it fits and its rates balance, without running",
    "kernel": "show one kernel's schedule",
    "explain": "say what limits the speed, and try remedies",
    "sweep": "run over lists or ranges of values",
    "tune": "search for a faster or smaller design with the same outputs",
    "diff": "compare two reports",
    "import": "make a workload from an ONNX model",
    "init": "start a project from a bundled example",
    "list": "show the bundled machines, workloads and kernels",
}
EXIT_CODES = {"ok": 0, "invalid": 2, "refused": 3, "deadlock": 4, "failed": 5}
INTERNAL_ERROR, INTERRUPTED, BROKEN_PIPE = 1, 130, 141
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise invalid("option", f"{message}; see `{self.prog} --help`")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"tilesim {version('tilesim')}")
        parser.exit()


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command is imported, as most of a short run is start-up."""
    parser = _Parser(
        prog="tilesim",
        description="A cycle-level simulator of VLIW SIMD tile arrays. Try: tilesim run aie cnn",
        epilog="exit codes: " + ", ".join(f"{code} {status}" for status, code in EXIT_CODES.items()),
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        if name == chosen:
            module = import_module(f"tilesim.cli.{name}{'_' * iskeyword(name)}")
            module.add_options(command)
            command.set_defaults(execute=module.execute)
    return parser


def _execute(arguments: Sequence[str]) -> tuple[str, str]:
    misuse = None
    try:
        options = _parser(next(iter(arguments), None)).parse_args(arguments)
    except Invalid as error:
        options, misuse = argparse.Namespace(json=_salvaged_json(arguments)), error
    from tilesim.cli.common import reject, respond

    status, text = respond(partial(reject, misuse) if misuse else options.execute, options)
    return status, printable_lines(text)


def _salvaged_json(arguments: Sequence[str]) -> str | None:
    """The report is owed on failure too. But whoever took --json for a plain flag named no file to write."""
    salvage = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    salvage.add_argument("--json", nargs="?")
    file: str | None = salvage.parse_known_args(arguments)[0].json
    return file if file and (file == "-" or file.lower().endswith(".json")) else None


def _tune_process() -> None:
    """Shortens start-up, in a process that is ours alone."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the last collection walks all that is about to go anyway
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we multiply no matrices in NumPy
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every package's metadata
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # for names that the locale can't spell


def _print_all(text: str) -> int | None:
    """Returns an exit code if standard output can't take it."""
    try:
        print(text, end="", flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        if isinstance(error, BrokenPipeError):
            return BROKEN_PIPE
        print(
            f"tilesim: {Diagnostic('write', f'cannot write standard output: {error.strerror}')}",
            file=sys.stderr,
        )
        return EXIT_CODES["invalid"]
    return None


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        _tune_process()
    try:
        status, text = _execute(sys.argv[1:] if arguments is None else arguments)
        return _print_all(text) or EXIT_CODES[status]
    except KeyboardInterrupt:
        print("tilesim: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except Exception as error:
        if os.environ.get("TILESIM_DEBUG"):
            raise
        print(
            f"tilesim: internal error: {error!r}. Please report it; TILESIM_DEBUG=1 shows where.",
            file=sys.stderr,
        )
        return INTERNAL_ERROR
