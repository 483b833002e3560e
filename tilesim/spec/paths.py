"""This module finds a file that a user names."""

from contextvars import ContextVar
from os import PathLike
from pathlib import Path

# On a cluster's worker: the folder that holds copies of the user's files, laid out as on the user's disk.
MIRROR: ContextVar[Path | None] = ContextVar("MIRROR", default=None)


def joined(base: Path, name: str | PathLike[str]) -> Path:
    """`name` is relative to `base`, unless it is absolute."""
    mirror, path = MIRROR.get(), Path(name)
    return mirrored(path, mirror) if mirror and path.is_absolute() else base / path


def mirrored(path: Path, mirror: Path) -> Path:
    return mirror / path.relative_to(path.anchor)
