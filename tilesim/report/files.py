"""Writes what a run computed: the report, the arrays, and each output's own file."""

import zipfile
from collections.abc import Iterator, Mapping
from itertools import islice
from math import ceil
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tilesim.analysis.outputs import Arrays
from tilesim.design.tables import HostArray
from tilesim.formats.files import replacing
from tilesim.formats.plio import format_csv, format_plio
from tilesim.formats.spool import pieces
from tilesim.report.data import as_json
from tilesim.sim.run import Run


def write_report(path: Path, report: dict[str, Any]) -> None:
    with replacing(path) as file:
        file.write(as_json(report).encode())


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    # `numpy.savez` would take an output called `file` for its own argument.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                _write_npy(member, array)


def _write_npy(file: IO[bytes], array: NDArray[Any]) -> None:
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    for _, rows in pieces(array):
        file.write(rows.tobytes())


def write_outputs(run: Run, arrays: Arrays) -> None:
    for output in run.design.outputs:
        if output.port.file and output.name in arrays:
            with replacing(output.port.file, output.location) as file:
                if output.port.file.suffix.lower() == ".npy":
                    _write_npy(file, arrays[output.name])
                else:
                    file.writelines(line.encode() for line in _beats(output, arrays[output.name], run))


def _beats(output: HostArray, values: NDArray[Any], run: Run) -> Iterator[str]:
    """TLAST closes each block."""
    port, dtype = output.port, output.dtype
    nbytes = max(port.bits // 8 or run.design.word, dtype.bytes // dtype.parts)
    times = (
        _picoseconds(output, run, max(1, nbytes // run.design.word)) if run.stamps.get(output.name) else None
    )
    packet = port.block * dtype.parts if times else 0
    is_csv = port.file is not None and port.file.suffix.lower() == ".csv"
    return (format_csv if is_csv else format_plio)(values, nbytes * dtype.parts // dtype.bytes, times, packet)


def _picoseconds(output: HostArray, run: Run, words: int) -> Iterator[int]:
    """A PLIO's beat of so many words comes at the first edge of its clock after the last of them."""
    cycles, clock, edge = run.stamps[output.name].cycles(), output.port.clock, -1
    while beat := list(islice(cycles, words)):
        edge = max(edge + 1, ceil((beat[-1] + 1) * clock / run.design.clock))
        yield round(edge * 10**12 / clock)
