"""This module reads any data file by its kind, and writes files whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tilesim.formats.beats import MAX_FILE_BYTES, Beats
from tilesim.formats.npy import read_npy
from tilesim.formats.plio import read_plio
from tilesim.formats.samples import Samples
from tilesim.formats.traffic import read_traffic, traffic_header
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.text import open_text


def read_samples(
    path: Path, dtype: DType, hexadecimal: bool = False, named_at: Location | None = None
) -> Samples:
    if path.suffix.lower() == ".npy":
        return read_npy(path, dtype, named_at)
    if path.suffix.lower() in (".npz", ".xlsx", ".bin", ".mat"):
        raise invalid("file", f"{path.name}: data is read from .npy, PLIO text or CSV", named_at)
    beats = Beats(path, dtype, hexadecimal)
    with open_text(path, MAX_FILE_BYTES, named_at) as file:
        if header := traffic_header(file):
            read_traffic(file, header, beats)
        else:
            read_plio(file, beats)
    return beats.samples()


@contextmanager
def replacing(path: Path, named_at: Location | None = None) -> Iterator[BinaryIO]:
    """The file takes the place of `path` only once it is complete."""
    try:
        if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".tilesim-{os.urandom(8).hex()}.tmp")
        try:
            with draft.open("xb") as file:
                yield file
            with suppress(OSError):
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise invalid("write", f"cannot write {path}: {reason}", named_at) from None
