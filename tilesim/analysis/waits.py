"""These functions tell waiting on a lock from its fixed costs, and say who waited for whom.

A wait lasts from an acquire until the release that it takes. All other time on locks is overhead: the lock
instructions themselves, the hand-over from a release to the grant, and an accelerator's launch.
"""

from collections.abc import Iterator

from tilesim.analysis.topology import Topology
from tilesim.design.tables import Lock
from tilesim.machine.model import Tile
from tilesim.sim.run import Run
from tilesim.spec.frozen import frozen

WANTS = {"full": "data", "free": "room", "arbiter": "turn"}  # by the kind of lock


@frozen
class Wait:
    lock: str
    port: str | None  # the kernel's operand that the lock guards
    wants: str
    cycles: int


@frozen
class LockUse:
    tile: Tile | None
    acquires: int
    blocked_acquires: int
    wait_cycles: int  # until the grants
    max_wait: int
    utilisation: float
    mean_value: float
    rank: int  # 1 for the lock that causes the most waiting
    waiting: int  # the cycles of all its waiters
    waiters: dict[str, int]  # cycles; the longest is first, here and below
    holders: dict[str, int]  # cycles
    releasers: dict[str, int]  # credits


def find_waits(run: Run, topology: Topology) -> dict[str, list[Wait]]:
    """Lists the waits of each kernel, channel and port that has any, longest first."""
    found: dict[str, list[Wait]] = {}
    for account, wait in sorted(_waits(run, topology), key=lambda pair: -pair[1].cycles):
        found.setdefault(account, []).append(wait)
    return found


def _waits(run: Run, topology: Topology) -> Iterator[tuple[str, Wait]]:
    for name, lock in run.design.locks.items():
        for actor, cycles in run.locks[name].waited.items():
            account = topology.acquirer(name, actor)
            yield account, Wait(name, topology.port(account, lock), WANTS[lock.kind], cycles)


def lock_uses(run: Run, topology: Topology) -> dict[str, LockUse]:
    """They are in the Design's order. Of two that cause equal waiting, the one held longer ranks first."""
    locks = run.locks
    ranked = sorted(locks, key=lambda name: (-sum(locks[name].waited.values()), -locks[name].held_cycles))
    ranks = {name: rank for rank, name in enumerate(ranked, 1)}
    return {name: _use(lock, ranks[name], run, topology) for name, lock in run.design.locks.items()}


def _use(lock: Lock, rank: int, run: Run, topology: Topology) -> LockUse:
    record, cycles = run.locks[lock.name], max(1, run.cycles)
    # A stuck run may wait for an actor that has yet to release anything.
    released = record.released or dict.fromkeys(topology.releasers[lock.name], 0)
    return LockUse(
        tile=lock.tile,
        acquires=record.acquires,
        blocked_acquires=record.blocked_acquires,
        wait_cycles=record.wait_cycles,
        max_wait=record.max_wait,
        utilisation=record.held_cycles / cycles,
        mean_value=record.credit_cycles / cycles,
        rank=rank,
        waiting=sum(record.waited.values()),
        waiters=_most_first({topology.acquirer(lock.name, a): n for a, n in record.waited.items()}),
        holders=_most_first({topology.acquirer(lock.name, a): n for a, n in record.held.items()}),
        releasers=_most_first({topology.releaser(lock.name, a): n for a, n in released.items()}),
    )


def _most_first(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda pair: -pair[1]))
