"""The backend fills in what a Design leaves open: addresses, channel numbers, IDs, routes and stream timing."""

from dataclasses import replace

from tilesim.backend.addresses import with_addresses
from tilesim.backend.contention import with_dma_stalls
from tilesim.backend.feedback import with_feedback_in_order
from tilesim.backend.numbering import with_channel_numbers, with_ids
from tilesim.backend.routing import with_routes
from tilesim.backend.streams import with_streams
from tilesim.design.tables import Design
from tilesim.design.verify import account, misplaced, remarks, verify
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Faults

__all__ = ["finish"]


def finish(design: Design, machine: Machine, faults: Faults) -> Design:
    """Returns the Design ready to run. Raises with every fault, those in `faults` included."""
    if wrong := list(misplaced(design, machine)):
        faults.diagnostics += wrong
        faults.raise_if_failed()
    design = with_routes(with_channel_numbers(with_addresses(design, machine), machine), machine)
    ledger = account(design, machine)
    faults.diagnostics += verify(design, machine, ledger)
    faults.raise_if_failed()
    design = with_feedback_in_order(design)
    design = with_dma_stalls(with_streams(with_ids(design, machine), machine), machine)
    found = dict.fromkeys([*faults.diagnostics, *remarks(design, machine)])
    return replace(design, usage=tuple(ledger.usage()), remarks=tuple(found))
