"""This module finds which files a point depends on, and whether they are still what they were."""

import hashlib
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from tilesim.frontends.workload.modules import is_installed
from tilesim.native.cache import folder as cache_folder

_PACKAGE = Path(__file__).parents[2]

Digests = dict[str, str | None]  # by absolute path; a file that can't be read has None

_NOTES: list[Digests] = []


def digest(path: str) -> str | None:
    try:
        if not stat.S_ISREG(Path(path).stat().st_mode):  # reading a pipe would empty it
            return None
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except (OSError, ValueError):
        return None


@cache
def build() -> str:
    """Returns a digest of tilesim's own source, which holds the library's kernels."""
    sources = (path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py")))
    return hashlib.sha256(b"\0".join(sources)).hexdigest()


class Disk:
    """This sees the files as they are at one moment: each is read once, however many points ask."""

    def __init__(self) -> None:
        self._digest = cache(digest)

    def changed(self, files: Digests) -> list[str]:
        return [path for path, known in files.items() if self._digest(path) != known]


@contextmanager
def reads() -> Iterator[Digests]:
    """Notes each of the user's files that the block reads."""
    _listen()
    files: Digests = {}
    _NOTES.append(files)
    try:
        yield files
    finally:
        _NOTES.pop()


@cache
def _listen() -> None:
    """A kernel is Python and may open any file, so only an audit hook sees them all. The hook only watches."""
    unwatched = f"{cache_folder().absolute()}{os.sep}", "/proc/", "/sys/", "/dev/"

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not _NOTES or isinstance(arguments[0], int) or arguments[2] & os.O_WRONLY:
            return
        path, files = Path(os.fsdecode(arguments[0])).absolute(), _NOTES[-1]
        is_users = path.suffix == ".yaml" or not (is_installed(path) or str(path).startswith(unwatched))
        if is_users and str(path) not in files:
            files[str(path)] = None  # this comes first, as taking the digest opens the file again
            files[str(path)] = digest(str(path))

    sys.addaudithook(note)
