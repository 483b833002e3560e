"""Counts the objects that a core takes and releases in each turn of a loop."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from tilesim.frontends.mlir.code import Body, Statement, walk
from tilesim.machine.model import Tile
from tilesim.spec.diagnostics import Diagnostic


class Turn(NamedTuple):
    """A turn is what one pass of a loop does to a FIFO."""

    fifo: str
    produces: bool
    asked: int  # by all its acquires together
    used: int  # objects
    released: int
    last: Statement

    def describe(self, tile: Tile, verb: str, count: int) -> str:
        objects = f"{self.released} object{'s' * (self.released != 1)}"
        return f"the core at {tile} releases {objects} of `{self.fifo}` a turn and {verb} {count}"


def _uses(statements: Iterator[Statement] | list[Statement]) -> dict[tuple[str, bool], list[Statement]]:
    found = defaultdict(list)
    for statement in statements:
        if statement.kind in ("acquire", "release"):
            found[statement.detail[:2]].append(statement)
    return found


def _turns(body: Body) -> Iterator[Turn]:
    """A FIFO that an inner loop or branch uses too is left out, as its count may vary."""
    for loop in (each.bodies[0].statements for each in walk(body.statements) if each.kind == "for"):
        everywhere = _uses(walk(loop))
        for key, statements in _uses(loop).items():
            asked = used = released = 0
            for statement in statements:
                if statement.kind == "release":
                    released += statement.detail.objects
                else:
                    asked, used = (
                        asked + statement.detail.objects,
                        max(used, released + statement.detail.objects),
                    )
            if statements == everywhere[key]:
                yield Turn(*key, asked, used, released, statements[-1])


def overreleases(body: Body, tile: Tile) -> Iterator[Diagnostic]:
    for turn in _turns(body):
        if turn.released > turn.asked:
            message = turn.describe(tile, "acquires", turn.asked)
            yield Diagnostic("fifo", message, turn.last.op.location, turn.released, turn.asked, "objects")


def suspects(body: Body, tile: Tile) -> Iterator[Diagnostic]:
    """Keeping objects from turn to turn may be meant, so these notes are shown only with a deadlock."""
    released = _uses(statement for statement in walk(body.statements) if statement.kind == "release")
    for turn in _turns(body):
        odd = turn.produces if turn.released else (turn.fifo, turn.produces) not in released
        if odd and turn.released < turn.used:
            message = turn.describe(tile, "fills" if turn.produces else "reads", turn.used)
            yield Diagnostic(
                "fifo", message, turn.last.op.location, turn.used, turn.released, "objects", "note"
            )
