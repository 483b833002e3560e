"""Writes what a run computed: the report, the arrays, and each output's own file."""

import zipfile
from collections.abc import Iterator, Mapping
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
    """A PLIO's beat comes at the first edge of its clock after its last word. TLAST closes each block."""
    design, port, dtype = run.design, output.port, output.dtype
    nbytes = max(port.bits // 8 or design.word, dtype.bytes // dtype.parts)
    times: list[int] = []
    if stamps := run.stamps.get(output.name):
        words, edge = max(1, nbytes // design.word), -1
        for first in range(0, len(stamps), words):
            cycle = stamps[min(first + words, len(stamps)) - 1] + 1
            edge = max(edge + 1, ceil(cycle * port.clock / design.clock))
            times.append(round(edge * 10**12 / port.clock))
    packet = port.block * dtype.parts if times else 0
    is_csv = port.file is not None and port.file.suffix.lower() == ".csv"
    return (format_csv if is_csv else format_plio)(values, nbytes * dtype.parts // dtype.bytes, times, packet)
