"""Channels, locks and descriptors get the numbers that the user left out."""

from collections import defaultdict
from dataclasses import replace
from itertools import count

from tilesim.design.ledger import hardware_locks
from tilesim.design.ops import Descriptor, Op, Task, rewrite
from tilesim.design.tables import Actor, Design, Lock
from tilesim.design.verify import account
from tilesim.machine.model import Machine, Tile


def with_channel_numbers(design: Design, machine: Machine) -> Design:
    if all(channel.number is not None for channel in design.actors_of("dma")):
        return design
    numbers = account(design, machine).numbers
    numbered = {
        actor.name: replace(actor, number=n) for actor, n in numbers.items() if isinstance(actor, Actor)
    }
    return replace(design, actors={**design.actors, **numbered})


def with_ids(design: Design, machine: Machine) -> Design:
    """The Design has passed the verifier, so there are enough. The host picks an interface tile's descriptors."""
    taken: dict[Tile | None, set[int | None]] = defaultdict(set)
    for name, op, _ in design.operations():
        if isinstance(op, Task):
            taken[design.actors[name].tile].update(descriptor.id for descriptor in op.chain)
    channels = [each for each in design.actors_of("dma") if not each.dram]
    numbered = {each.name: _with_descriptor_ids(each, taken[each.tile], machine) for each in channels}
    return replace(design, actors={**design.actors, **numbered}, locks=_lock_ids(design))


def _with_descriptor_ids(channel: Actor, taken: set[int | None], machine: Machine) -> Actor:
    assert channel.tile and channel.number is not None
    free = (n for n in machine.kind(channel.tile).dma.pool(channel.number) if n not in taken)
    given: dict[tuple[Descriptor, int], int | None] = {}  # a later task reuses an earlier one's

    def numbered(op: Op) -> Op:
        if not isinstance(op, Task):
            return op
        seen: dict[Descriptor, count[int]] = defaultdict(count)
        ids = []
        for descriptor in op.written:
            if (key := (descriptor, next(seen[descriptor]))) not in given:
                given[key] = next(free, None) if descriptor.id is None else descriptor.id
                taken.add(given[key])
            ids.append(given[key])
        return replace(op, chain=tuple(replace(bd, id=ids[n % len(ids)]) for n, bd in enumerate(op.chain)))

    return replace(channel, program=rewrite(channel.program, numbered))


def _lock_ids(design: Design) -> dict[str, Lock]:
    """One that stands for several binary locks has the ID of the first."""
    locks = dict(design.locks)
    taken: dict[Tile | None, set[int | None]] = defaultdict(set)
    for lock in locks.values():
        taken[lock.tile].add(lock.id)
    for lock in design.locks.values():
        if lock.tile and lock.id is None and (needed := hardware_locks(lock)):
            first = next(n for n in count() if taken[lock.tile].isdisjoint(range(n, n + needed)))
            taken[lock.tile].update(range(first, first + needed))
            locks[lock.name] = replace(lock, id=first)
    return locks
