"""This module reads NumPy's .npy files, without pickle."""

import warnings
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.samples import MAX_ELEMENTS, Samples, too_many, typed
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.text import unreadable


def read_npy(path: Path, dtype: DType, named_at: Location | None = None) -> Samples:
    where = Location(str(path))
    try:
        # Mapped, so that a header which claims more than the file holds allocates nothing.
        with warnings.catch_warnings(action="ignore"):  # NumPy remarks on old or odd headers
            array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise unreadable(path, error, named_at or where) from None
    except (ValueError, SyntaxError, TypeError, OverflowError, TokenError) as error:
        raise invalid("file", f"not a whole .npy file of numbers: {error}", where) from None
    return samples_of(array, dtype, where)


def samples_of(array: NDArray[Any], dtype: DType, where: Location) -> Samples:
    if array.size > MAX_ELEMENTS:
        raise too_many(array.size, where)
    if array.dtype.kind not in ("biufc" if dtype.is_complex else "biuf"):
        raise invalid(
            "data-type", f"the array holds {array.dtype.name}, which can't be read as {dtype}", where
        )
    numbers = np.array(array, order="C").reshape(-1)
    if array.dtype.kind == "c":
        numbers = np.stack([numbers.real, numbers.imag], axis=-1).reshape(-1)
    return Samples(typed(numbers, dtype, lambda _: where), where)
