"""A spool gathers an array row by row, on disk if it is large, so that memory doesn't grow with it."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from math import prod
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tilesim.spec.diagnostics import invalid

PIECE_BYTES = 2**22  # An array of no more than this stays in memory.


class Spool:
    def __init__(self, folder: Path | None, nbytes: int) -> None:
        """Without a `folder`, all of the `nbytes` that it is to hold stay in memory."""
        self.rows, self._folder = 0, folder
        self._file: IO[bytes] = BytesIO()
        if folder and nbytes > PIECE_BYTES:
            with self._writing():
                folder.mkdir(parents=True, exist_ok=True)
                self._file = TemporaryFile(dir=folder)  # noqa: SIM115 (`array` closes it)

    def extend(self, rows: NDArray[Any]) -> None:
        self.rows += len(rows)
        with self._writing():
            self._file.write(np.ascontiguousarray(rows).data)

    def array(self, dtype: Any, row: tuple[int, ...]) -> NDArray[Any]:
        """Ends the spool, and returns its rows."""
        if isinstance(self._file, BytesIO):
            return np.ndarray((self.rows, *row), dtype, self._file.getbuffer())
        with self._writing(), self._file as file:
            file.flush()
            data = mmap.mmap(file.fileno(), 0) if self.rows else b""
        return np.ndarray((self.rows, *row), dtype, data)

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
