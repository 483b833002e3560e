"""Runs a point on a computer that doesn't have the user's files, from copies laid out as they were."""

import os
from collections.abc import Sequence
from dataclasses import replace
from multiprocessing import current_process
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from tilesim.search.pool import Pool
from tilesim.search.sweep.local import run_in
from tilesim.search.sweep.point import Job, Outcome, lost
from tilesim.search.sweep.sources import build
from tilesim.spec.paths import mirrored

_POOL = Pool()  # the worker's, shared by its threads


class Parcel(NamedTuple):
    """A parcel says where a file lay on the user's disk."""

    path: str  # as it was opened
    target: str  # with symbolic links followed
    digest: str


class Shipment(NamedTuple):
    build: str
    parcels: tuple[Parcel, ...]


def run_shipped(job: Job, timeout: float | None, shipment: Shipment, contents: Sequence[bytes]) -> Outcome:
    if shipment.build != build():
        return lost("the worker has another version of tilesim; install the same one everywhere")
    # A Dask worker is a daemon, which may have no children lest they outlive it. A Pool's children don't.
    current_process().daemon = False
    with TemporaryDirectory(prefix="tilesim-") as folder:
        mirror = Path(folder).resolve()
        _inside(job.folder, mirror).mkdir(parents=True, exist_ok=True)
        for parcel, content in zip(shipment.parcels, contents, strict=True):
            _unpack(parcel, content, mirror)
        outcome = run_in(_POOL, job, timeout, mirror=mirror)
    # Files are matched by content, as the worker has its own copy of the bundled ones.
    read = set(outcome.files.values())
    shipped = {parcel.digest for parcel in shipment.parcels}
    files = {parcel.path: parcel.digest for parcel in shipment.parcels if parcel.digest in read}
    others = {
        _unmirrored(path, mirror): digest for path, digest in outcome.files.items() if digest not in shipped
    }
    diagnostics = [{key: _unmirrored(value, mirror) for key, value in d.items()} for d in outcome.diagnostics]
    return replace(outcome, diagnostics=diagnostics, files=files | others)


def release() -> None:
    _POOL.release_idle()


def _unpack(parcel: Parcel, content: bytes, mirror: Path) -> None:
    target, path = _inside(parcel.target, mirror), _inside(parcel.path, mirror)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(content)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        path.symlink_to(target)


def _inside(path: str, mirror: Path) -> Path:
    copy = mirrored(Path(path), mirror)
    if not Path(os.path.normpath(copy)).is_relative_to(mirror):
        raise ValueError(f"{path} climbs above the root of the disk")
    return copy


def _unmirrored(value: Any, mirror: Path) -> Any:
    return value.replace(str(mirror), "") if isinstance(value, str) else value
