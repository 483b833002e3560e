"""A spool gathers an array row by row, on disk if it is large, so that memory doesn't grow with it."""

import errno
import mmap
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path
from shutil import disk_usage
from tempfile import TemporaryFile
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tilesim.spec.diagnostics import invalid

PIECE_BYTES = 2**22  # An array of no more than this stays in memory.


class Spool:
    """Its `array` starts as zeros. Without a `folder`, all of it stays in memory."""

    def __init__(self, folder: Path | None, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self._folder, self._file = folder, None
        nbytes = prod(shape) * np.dtype(dtype).itemsize
        if folder is None or nbytes <= PIECE_BYTES:
            self.array = np.zeros(shape, dtype)
            return
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            if nbytes > (free := disk_usage(folder).free):
                raise OSError(errno.ENOSPC, f"they come to {nbytes:,} bytes, and the disk has {free:,} free")
            self._file = TemporaryFile(dir=folder)  # noqa: SIM115 (it is closed with the spool)
            weakref.finalize(self, self._file.raw.close)
            self._file.truncate(nbytes)
            self.array = np.ndarray(shape, dtype, mmap.mmap(self._file.fileno(), 0))

    def write(self, first: int, rows: NDArray[Any]) -> None:
        if self._file is None:
            self.array[first : first + len(rows)] = rows
            return
        # A write through the map would keep its page in memory, and would kill the process on a full disk.
        with self._writing():
            self._file.seek(first * self.array.strides[0])
            self._file.write(np.ascontiguousarray(rows).data)
            self._file.flush()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise invalid("write", f"cannot keep the outputs in {self._folder}: {error.strerror}") from None


def pieces(array: NDArray[Any]) -> Iterator[tuple[int, NDArray[Any]]]:
    """Yields some rows at a time, after the number of the first. A spool's pages are given back after each."""
    owner: Any = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    step = max(1, PIECE_BYTES // (array.itemsize * prod(array.shape[1:])))
    for first in range(0, len(array), step):
        yield first, array[first : first + step]
        if isinstance(owner, mmap.mmap) and hasattr(owner, "madvise"):  # Windows has no such call.
            owner.madvise(mmap.MADV_DONTNEED)
