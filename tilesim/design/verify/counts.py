"""Counting the words that a Design will move shows some mistakes before anything runs."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

import numpy as np

from tilesim.design.addresses import touched
from tilesim.design.builder import array_transfers
from tilesim.design.ops import Move, Transfer, walk
from tilesim.design.tables import Design
from tilesim.spec.diagnostics import Diagnostic


def misfilled(design: Design) -> Iterator[Diagnostic]:
    """An iteration should write each element of an output once, if it has several links."""
    writes: dict[str, list[tuple[Transfer, int]]] = defaultdict(list)
    for _, transfer, runs in array_transfers(design):
        writes[transfer.memory].append((transfer, runs))
    for name in (name for array in design.outputs if array.port.ports for name in array.shares):
        ops = walk(design.actors[name].program) if design.actors[name].kind == "port" else ()
        for transfer in (op for op, _ in ops if isinstance(op, Transfer)):
            writes[transfer.memory].append((transfer, 1))
    for array in (array for array in design.outputs if array.name in writes):
        word, element, transfers = design.word, array.dtype.bytes, writes[array.name]
        written = sum(transfer.access.words * runs for transfer, runs in transfers) * word // element
        mask = touched([transfer.access for transfer, _ in transfers], array.nbytes // word)
        size, covered = array.nbytes // element, int(np.count_nonzero(mask)) * word // element
        if covered < size:
            message = (
                f"{covered:,} of the {size:,} elements of `{array.name}` are written; the rest stay zero"
            )
            yield Diagnostic("unwritten", message, array.location, size, covered, "elements", "warning")
        if written > covered:
            message = (
                f"{written:,} elements are written to {covered:,} places in `{array.name}`, so some are lost"
            )
            yield Diagnostic("overwritten", message, array.location, written, covered, "elements", "warning")


def unbalanced(design: Design) -> Iterator[Diagnostic]:
    """Each end of a stream should move as much. A receiver may be left waiting on purpose, so this only warns."""
    words: dict[tuple[str, int], float] = defaultdict(int)
    names: dict[tuple[str, int], str] = {}
    for actor, op, times in design.operations():
        if isinstance(op, Transfer | Move):
            words[op.stream, op.end] += op.words * (inf if times is None else times)
            names[op.stream, op.end] = actor
    for (name, end), taken in list(words.items()):
        stream, sent = design.streams[name], words[name, 0]
        if inf not in (sent, taken) and sent != taken:
            message = (
                f"rates don't balance on `{stream.owner}`: {sent * stream.word:,} bytes are sent in the whole run, "
                f"but `{names[name, end]}` takes {taken * stream.word:,}"
            )
            yield Diagnostic(
                "rate", message, stream.location, taken * stream.word, sent * stream.word, "bytes", "warning"
            )
