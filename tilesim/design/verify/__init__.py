"""The verifier holds a Design to every hardware limit, whoever made it. docs/limits.md lists them."""

from collections.abc import Iterator

from tilesim.design.ledger import Ledger
from tilesim.design.tables import Design
from tilesim.design.verify import counts, dma, locks, memories, ordering, streams
from tilesim.design.verify.resources import account
from tilesim.design.verify.tiles import misplaced
from tilesim.design.verify.uses import Uses
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic

__all__ = ["account", "misplaced", "remarks", "verify"]


def verify(design: Design, machine: Machine, ledger: Ledger | None = None) -> Iterator[Diagnostic]:
    """Yields the faults of a Design that the backend has completed. `ledger` saves making its account again."""
    if faults := list(misplaced(design, machine)):
        yield from faults
        return
    ledger, uses = ledger or account(design, machine), Uses(design)
    yield from locks.check(design, machine, uses)
    yield from dma.check(design, machine, uses)
    yield from memories.check(design, machine, uses, ledger)
    yield from streams.check(design, machine)
    yield from ledger.overdrafts()


def remarks(design: Design, machine: Machine) -> Iterator[Diagnostic]:
    """Yields what is amiss with the data that a legal Design moves. None of it prevents a run."""
    yield from ordering.check(design, machine)
    yield from counts.misfilled(design)
    yield from counts.unbalanced(design)
