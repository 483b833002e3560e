"""This module runs clang, which the `cpp` extra brings inside Zig's package, and turns its errors into diagnostics."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from tilesim.kernel.cpp import lacking
from tilesim.spec.diagnostics import MOST_MISTAKES, Diagnostic, Invalid, Location, invalid

HEADERS = Path(__file__).parent / "include"
MOST_SECONDS = 120

_PACKAGE = Path(__file__).parents[2]

# This target has the core's 32-bit pointers and a bfloat16 type, and passes wide vectors by value.
_TARGET = "-target", "i386-unknown-linux-musl", "-march=pentium4", "-fno-pic"
_QUIET = "-w", "-fno-color-diagnostics", "-fno-caret-diagnostics", "-ferror-limit=0"
_LIBRARY_FOLDERS = "libcxx/include", "include", "libc/include/x86-linux-musl", "libc/include/generic-musl"
_LIBRARY_SETTINGS = (
    "ABI_VERSION=1",
    "ABI_NAMESPACE=__1",
    "HAS_THREADS=0",
    "HAS_MUSL_LIBC=1",
    "HAS_LOCALIZATION=1",
    "HAS_MONOTONIC_CLOCK=1",
    "HAS_WIDE_CHARACTERS=1",
    "HAS_RANDOM_DEVICE=1",
    "HAS_FILESYSTEM=1",
    "PSTL_BACKEND_SERIAL",
    "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
    "REMOVE_TRANSITIVE_INCLUDES",
)
_MESSAGE = re.compile(r"^(.*?):(\d+):(?:\d+:)? (?:fatal )?(error|note): (.*)$", re.MULTILINE)


class Failure(Invalid):
    """A Failure keeps what clang printed."""

    def __init__(self, *diagnostics: Diagnostic, printed: str = "") -> None:
        super().__init__(*diagnostics)
        self.printed = printed


def package(where: Location) -> Path:
    spec = find_spec("ziglang")
    if not (spec and spec.origin):
        raise invalid("cpp", "C++ kernels need a compiler: pip install 'tilesim[cpp]'", where)
    return Path(spec.origin).parent


def library_flags(where: Location) -> list[str]:
    """Where the standard library's headers are, and how it is set up."""
    folders = [HEADERS, *(package(where) / "lib" / folder for folder in _LIBRARY_FOLDERS)]
    return [
        "-nostdinc",
        *(f"-isystem{folder}" for folder in folders),
        *(f"-D_LIBCPP_{setting}" for setting in _LIBRARY_SETTINGS),
    ]


@cache
def is_users(file: str) -> bool:
    """Says whether a file that clang names is the user's, and neither one of our headers nor the library's."""
    path = Path(file)
    is_ours = path.is_relative_to(_PACKAGE) and HEADERS.name in path.relative_to(_PACKAGE).parts
    return not (file.startswith("<") or is_ours or "ziglang" in path.parts)


def run(flags: Sequence[str], where: Location, text: bytes = b"") -> bytes:
    """Returns what clang prints, given `text` as its input. An error that has no line of the user's is at `where`."""
    return _zig(["clang", *_TARGET, *_QUIET, "-o", "-", *flags], where, text)


def run_natively(flags: Sequence[str], where: Location) -> None:
    """Compiles for this computer, with the standard library that Zig would link."""
    _zig(["c++", *_QUIET, *flags], where, b"")


def _zig(arguments: Sequence[str], where: Location, text: bytes) -> bytes:
    command = [str(package(where) / "zig"), *arguments]
    try:
        done = subprocess.run(command, input=text, capture_output=True, timeout=MOST_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise invalid("cpp", f"clang did not finish in {MOST_SECONDS} s", where) from None
    if done.returncode:
        printed = done.stderr.decode(errors="replace")
        errors = list(dict.fromkeys(_errors(printed, where)))
        # A name that we lack makes further errors wherever its result is used.
        errors = [error for error in errors if error.code == "unsupported"] or errors[:MOST_MISTAKES]
        raise Failure(
            *errors or [Diagnostic("cpp", f"clang failed: {printed.strip()[:500]}", where)], printed=printed
        )
    return done.stdout


def _errors(printed: str, where: Location) -> Iterator[Diagnostic]:
    """Yields each error at the first of the user's lines that it or its notes name. One in the call is at `where`."""
    groups: list[tuple[str, list[Location]]] = []
    for file, line, severity, message in _MESSAGE.findall(printed):
        if severity == "error":
            groups.append((message, [where] if file == "<entry>" else []))
        if groups and is_users(file):
            groups[-1][1].append(Location(file, int(line)))
    for message, places in groups:
        place = places[0] if places else where
        if what := lacking.named_in(message):
            yield lacking.diagnostic(lacking.unmodelled(what), place)
        else:
            yield Diagnostic("cpp", message, place)
