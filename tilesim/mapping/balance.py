"""Counts the words that each end of a stream will move, which shows some hangs before anything runs."""

from collections import defaultdict
from collections.abc import Iterator
from math import inf

from tilesim.design.ops import Move, Transfer
from tilesim.design.tables import Design
from tilesim.spec.diagnostics import Diagnostic


def unbalanced(design: Design) -> Iterator[Diagnostic]:
    """Only hand-written parts can be. It is a warning, as a receiver may be left waiting on purpose."""
    words: dict[tuple[str, int], float] = defaultdict(int)
    names: dict[tuple[str, int], str] = {}
    for actor, op, times in design.operations():
        if isinstance(op, Transfer | Move):
            words[op.stream, op.end] += (op.words if isinstance(op, Move) else op.access.words) * (
                inf if times is None else times
            )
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
