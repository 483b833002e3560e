"""A core loses cycles to the DMA channels that use its banks. They are charged as an expected cost of each call.

A channel's accesses fall at times that have nothing to do with the core's bundles. So each meets one of the
core's with a chance equal to the share of cycles in which the core uses that bank.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tilesim.backend.addresses import operand_sets, used_together
from tilesim.backend.banks import spread
from tilesim.design.ops import Binding, Transfer
from tilesim.design.tables import Design, Kernel, Memory
from tilesim.kernel.schedule import Schedule
from tilesim.machine.model import Machine, Tile


def with_dma_stalls(design: Design, machine: Machine) -> Design:
    if not (conflict := machine.compute.dma_conflict):
        return design
    moved: dict[Tile | None, list[Memory]] = defaultdict(list)
    for name in dict.fromkeys(op.memory for _, op, _ in design.operations() if isinstance(op, Transfer)):
        if memory := design.memories.get(name):
            moved[memory.tile].append(memory)
    sets = operand_sets(design)
    rotations = {copy: binding for _, bindings in sets for binding in bindings for copy in binding.copies}
    operands = dict(sets)  # the last of a kernel's calls stands for them all

    def charged(kernel: Kernel) -> Kernel:
        if not isinstance(schedule := kernel.schedule, Schedule):
            return kernel
        busy, meetings, bindings = schedule.ideal_cost.busy, 0.0, operands.get(kernel, ())
        for binding, copy in ((b, design.memories[name]) for b in bindings for name in b.copies):
            density = schedule.bank_use(binding.operand) / busy / len(binding.copies)
            for other, share in _meanwhile(bindings, binding, copy, moved[copy.tile], rotations):
                nbytes = min(other.nbytes * share, busy * machine.stream.width)
                meetings += density * nbytes / conflict.access * _overlap(copy, other, design.bank_pair)
        stalls = round(meetings * conflict.core_loses)
        return replace(kernel, schedule=replace(schedule, dma_stalls=stalls)) if stalls else kernel

    return replace(design, kernels={name: charged(kernel) for name, kernel in design.kernels.items()})


def _meanwhile(
    bindings: tuple[Binding, ...],
    binding: Binding,
    copy: Memory,
    moved: list[Memory],
    rotations: dict[str, Binding],
) -> Iterator[tuple[Memory, float]]:
    """Yields the memories that channels may move during a call on `copy`, and how much of each, on average."""
    for other in moved:
        rotation = rotations.get(other.name)
        if rotation is None:
            yield other, 1
        elif rotation.hold is None:
            continue  # it is filled once
        elif rotation not in bindings:
            yield other, 1 / rotation.hold / len(rotation.copies)
        elif len(rotation.copies) > 1:
            partners = [theirs for ours, theirs in used_together(binding, rotation) if ours == copy.name]
            free = 1 - partners.count(other.name) / len(partners)
            yield other, free / rotation.hold / (len(rotation.copies) - 1)


def _overlap(a: Memory, b: Memory, bank_pair: int) -> float:
    """Returns the chance that an access to each falls in the same bank pair."""
    first, second = (spread(memory.address or 0, memory.nbytes, bank_pair) for memory in (a, b))
    return sum(share * second.get(pair, 0) for pair, share in first.items())
