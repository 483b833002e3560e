"""Locks must be in reach, and their values and IDs must fit."""

from collections.abc import Iterator

from tilesim.design.ledger import hardware_locks
from tilesim.design.ops import Acquire, Descriptor, LockOp, Release, SetLock
from tilesim.design.tables import Actor, Design, Lock
from tilesim.design.verify.uses import Uses, out_of_reach, reach
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Location


def check(design: Design, machine: Machine, uses: Uses) -> Iterator[Diagnostic]:
    for lock in design.locks.values():
        if lock.tile and not lock.binary:
            yield from _too_high(lock, lock.initial, lock.location, machine)
    yield from _ids(design, machine)
    for actor, ops in uses.locks.items():
        for op, where in ops.items():
            yield from _use(actor, op, design.locks[op.lock], where, machine)
    if machine.locks.binary:
        for descriptors in uses.descriptors.values():
            for descriptor, where in descriptors.items():
                yield from _two_locks(descriptor, design, machine, where)


def _too_high(lock: Lock, value: int, where: Location, machine: Machine) -> Iterator[Diagnostic]:
    if value > (limit := machine.locks.max_value):
        message = (
            f"`{lock.owner}` needs a lock that counts to {value:,}, and one stops at {limit}; use less depth"
        )
        yield Diagnostic("lock-value", message, where, value, limit, "credits")


def _use(actor: Actor, op: LockOp, lock: Lock, where: Location, machine: Machine) -> Iterator[Diagnostic]:
    if lock.tile is None:
        if actor.tile and not actor.dram:
            message = f"the host keeps `{lock.name}`, so it orders only interface tiles' channels, not `{actor.name}`"
            yield Diagnostic("reach", message, where)
        return
    if actor.tile:
        yield from out_of_reach(actor.name, reach(actor, machine), lock.name, lock.tile, where)
    yield from _too_high(lock, op.count if isinstance(op, Acquire | Release) else op.value, where, machine)
    if machine.locks.binary and isinstance(op, SetLock):
        message = f"`{lock.name}` can't be set: a lock of `{machine.name}` changes only when it is released"
        yield Diagnostic("lock-value", message, where)


def _two_locks(bd: Descriptor, design: Design, machine: Machine, where: Location) -> Iterator[Diagnostic]:
    if not (bd.acquire and bd.release):
        return
    taken, given = design.locks[bd.acquire.lock], design.locks[bd.release.lock]
    if taken is not given and taken.tile and (taken.binary is None or taken.binary != given.binary):
        message = (
            f"a descriptor of `{machine.name}` acquires and releases one and the same lock, not `{taken.name}` and "
            f"`{given.name}`; give one lock `copies: 1`, and name its two values as `LOCK.free` and `LOCK.full`"
        )
        yield Diagnostic("locks", message, where, 2, 1, "locks")


def _ids(design: Design, machine: Machine) -> Iterator[Diagnostic]:
    holders: dict[tuple[Tile, int], Lock] = {}
    for lock in design.locks.values():
        if lock.tile is None or lock.id is None:
            continue
        for number in range(lock.id, lock.id + hardware_locks(lock)):
            if not 0 <= number < (count := machine.kind(lock.tile).locks):
                message = (
                    f"`{lock.name}` has ID {number:,}, and the locks of tile {lock.tile} go up to {count - 1}"
                )
                yield Diagnostic("locks", message, lock.location, number, count - 1)
            elif (other := holders.setdefault((lock.tile, number), lock)) is not lock:
                message = f"`{other.name}` and `{lock.name}` are both lock {number} of tile {lock.tile}"
                yield Diagnostic("locks", message, lock.location, 2, 1, "uses")
