"""This module turns the outputs into arrays, and finds whether they were really computed."""

from collections import defaultdict
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.design.ops import Call, Copy, Load, Move, Store, Transfer, walk
from tilesim.design.tables import Design, HostArray
from tilesim.formats.spool import Spool, pieces
from tilesim.sim.run import Run
from tilesim.spec.frozen import frozen

Arrays = dict[str, NDArray[Any]]

_READS = {"out": (False,), "inout": (False, True)}  # whether each use that a role makes is a read


@frozen
class OutputSummary:
    elements: int
    sha256: str | None
    printed: list[Any] | None  # what the output's `print` asks for


def arrays_of(run: Run, folder: Path | None = None) -> Arrays:
    """Returns each computed output, with the shape (iterations, *shape). Long ones are kept in `folder`."""
    if run.outputs is None or not run.finished:
        return {}
    design, unknown = run.design, _uncomputed(run.design)
    return {
        array.name: _spooled(array, run.outputs[array.name], folder)
        for array in design.outputs
        if ("memory", array.name) not in unknown
    }


def _spooled(array: HostArray, rows: NDArray[np.uint8], folder: Path | None) -> NDArray[Any]:
    if np.shares_memory(sample := _values(array, rows[:2]), rows):  # The bytes serve as they lie.
        return _values(array, rows)
    spool = Spool(folder, (len(rows), *sample.shape[1:]), sample.dtype)
    for first, piece in pieces(rows):
        spool.write(first, _values(array, piece))
    return spool.array


def _values(array: HostArray, rows: NDArray[np.uint8]) -> NDArray[Any]:
    if array.picks:
        (offset, strides), elements = array.picks, array.dtype.unpack(rows.reshape(-1)).reshape(len(rows), -1)
        steps = [elements.strides[0], *(stride * elements.itemsize for stride in strides)]
        return np.array(
            np.lib.stride_tricks.as_strided(elements[:, offset:], (len(rows), *array.shape), steps), order="C"
        )
    unpadded = np.ascontiguousarray(rows[:, : array.size * array.dtype.bytes])
    return array.dtype.unpack(unpadded.reshape(-1)).reshape(array.dtype.shaped((len(rows), *array.shape)))


def summarise(run: Run, arrays: Arrays) -> dict[str, OutputSummary]:
    summaries = {}
    for row in run.design.outputs:
        values = arrays.get(row.name)
        whole = run.design.iterations * row.size
        done, part = divmod(run.delivered[row.name], row.nbytes)
        elements = (
            whole if run.finished else min(whole, done * row.size + min(row.size, part // row.dtype.bytes))
        )
        if values is None:
            summaries[row.name] = OutputSummary(elements, None, None)
        else:
            shown = values.argmax(-1) if row.port.print == "argmax" else values
            printed = shown.reshape(len(values), -1).tolist() if row.port.print else None
            digest = sha256()
            for _, piece in pieces(values):
                digest.update(piece.data)
            summaries[row.name] = OutputSummary(elements, digest.hexdigest(), printed)
    return summaries


def _uncomputed(design: Design) -> set[tuple[str, str]]:
    """Finds all that lies downstream of a sketch."""
    leads_to: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)

    def join(upstream: tuple[str, str], downstream: tuple[str, str], reverse: bool) -> None:
        leads_to[downstream if reverse else upstream].append(upstream if reverse else downstream)

    for actor, op, _ in design.operations():
        if isinstance(op, Transfer):
            join(("memory", op.memory), ("stream", op.stream), reverse=op.end > 0)
        elif isinstance(op, Copy):
            join(("memory", op.memory), ("memory", op.array), reverse=bool(design.arrays[op.array].feed))
        elif isinstance(op, Load | Store):
            join(("memory", op.memory), ("registers", actor), reverse=isinstance(op, Store))
        elif isinstance(op, Call):
            join(("registers", actor), ("kernel", op.kernel), reverse=False)
            for move in (inner for inner, _ in walk(op.body) if isinstance(inner, Move)):
                join(("kernel", op.kernel), ("stream", move.stream), reverse=move.end > 0)
            for binding in design.operands(op):
                for copy, reads in product(binding.copies, _READS.get(binding.role, (True,))):
                    join(("kernel", op.kernel), ("memory", copy), reverse=reads)
    waiting = [("kernel", name) for name, kernel in design.kernels.items() if kernel.program is None]
    reached = set(waiting)
    while waiting:
        fresh = set(leads_to[waiting.pop()]) - reached
        reached |= fresh
        waiting += fresh
    return reached
