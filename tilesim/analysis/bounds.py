"""A bound is the least period that a resource allows. It comes from a run's counters alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from heapq import nlargest
from itertools import chain
from math import ceil, isclose

from tilesim.analysis.topology import Subject, Topology
from tilesim.design.ops import Access, Transfer
from tilesim.sim.run import Run
from tilesim.spec.frozen import frozen

TIED = 1e-3  # bounds this close count as equal: the start and the end of a run leave a few cycles' difference
UNSETTLED = 0.03  # of the period: what a run that is still changing is off by
STEADY = 0.005  # of the period: what a rate that is called steady may be off by

Family = Callable[[str], str]  # it gives the name that all the copies of a part share


@frozen
class Bound:
    name: str
    kind: str
    cycles: float  # an iteration
    users: tuple[str, ...] = ()  # the kernels and links that take turns at it, or at a kernel's core

    @property
    def joint(self) -> bool:
        """Says whether it is the sum of the times of others, which take turns."""
        return self.kind in ("buffer", "shared")

    @property
    def shares_core(self) -> bool:
        return self.kind == "kernel" and bool(self.users)

    def overtakes(self, period: float) -> bool:
        return self.cycles > max(period * (1 + STEADY), period + 1)

    def fills(self, period: float) -> bool:
        return self.cycles >= period * (1 - TIED)


@frozen
class Spare:
    """Fewer cores could run the copies of this kernel, if each took on the work of several."""

    name: str
    cores: int
    busy: float
    needed: int


def find_bounds(run: Run, topology: Topology) -> list[Bound]:
    """Lists them in the Design's order. A node or a link that runs only once bounds nothing."""
    loads, iterations = _loads(run, topology, topology.once()), run.design.iterations
    found: dict[Subject, Bound] = {}
    for total in (
        *_actors(run, topology, loads),
        *_dram(run, topology, loads),
        *_single_copies(run, topology, loads),
        *_shared_units(topology, loads),
    ):
        subject, bound = Subject(total.name, total.kind), replace(total, cycles=total.cycles / iterations)
        found[subject] = max(found.get(subject, bound), bound, key=lambda each: each.cycles)
    return [bound for bound in found.values() if bound.cycles]


def overtaken(bounds: Iterable[Bound], period: float) -> bool:
    """Says whether the period is less than a resource allows, as while a short run drains its buffers."""
    return any(bound.cycles > period * (1 + UNSETTLED) for bound in bounds)


def pace(bounds: Collection[Bound], period: float) -> float:
    """Returns the period or, where a run was too short to settle, the least that it can settle at."""
    return max(bound.cycles for bound in bounds) if overtaken(bounds, period) else period


def peers(bound: Bound, bounds: list[Bound], period: float, family: Family) -> list[Bound]:
    """Returns the equals of a bound among its node's copies and, if it fills the period, among all."""
    full = bound.fills(period)
    return [
        other
        for other in bounds
        if isclose(other.cycles, bound.cycles, rel_tol=TIED)
        and (full or family(other.name) == family(bound.name) or other.kind == bound.kind == "dram")
    ]


def find_spare(run: Run, bounds: list[Bound], period: float) -> list[Spare]:
    """Those with the most cores to give up come first."""
    families: dict[str, list[float]] = {}
    for bound in bounds:
        if bound.kind == "kernel" and bound.name in run.design.actors:  # one for each core
            families.setdefault(run.design.family(bound.name), []).append(min(1, bound.cycles / period))
    spare = [
        Spare(name, len(loads), sum(loads) / len(loads), ceil(len(loads) / int(1 / max(loads))))
        for name, loads in families.items()
    ]
    return sorted(spare, key=lambda each: (each.needed - each.cores, -each.busy))


def _loads(run: Run, topology: Topology, once: Collection[str]) -> dict[str, int]:
    """Returns the cycles that each actor would take if it never waited for another."""
    waited: Counter[str] = Counter()
    for lock in run.locks.values():
        # A hand-over ends a wait, so it is no part of a load. The lock's total is shared among its waiters.
        waiters = lock.waited or dict.fromkeys(lock.held, 1)
        for name, cycles in waiters.items():
            waited[name] += lock.wait_cycles * cycles // sum(waiters.values())
    loads = {}
    for actor in run.design.actors.values():
        accounts = [each.cycles for name, each in run.accounts[actor.name].items() if name not in once]
        load = sum(cycles.get("busy", 0) + cycles.get("memory", 0) for cycles in accounts)
        if actor.kind == "core":
            locked = sum(cycles.get("lock_input", 0) + cycles.get("lock_output", 0) for cycles in accounts)
            loads[actor.name] = load + max(0, locked - waited[actor.name])
        elif actor.name in topology.ends and topology.link(topology.ends[actor.name][0]).name not in once:
            # A stream's first word takes no time, which would leave a slow port just short of its rate.
            stream, end = topology.ends[actor.name]
            words = run.accounts[actor.name][actor.name].words
            load = max(load, int(words * run.design.streams[stream].ends[end].period))
            loads[actor.name] = load + int(words * topology.read_gap(actor.name))
    return loads


def _actors(run: Run, topology: Topology, loads: dict[str, int]) -> Iterator[Bound]:
    for actor, load in loads.items():
        if run.design.actors[actor].kind == "core":
            kernels = tuple(run.accounts[actor])
            yield from (Bound(name, "kernel", load, kernels if kernels[1:] else ()) for name in kernels)
        else:
            yield Bound(*topology.mover(actor), load)


def _dram(run: Run, topology: Topology, loads: dict[str, int]) -> Iterator[Bound]:
    design = run.design
    channels = [design.actors[name] for name in loads if design.actors[name].dram]
    if not design.dram:
        return
    # A channel's own rate of reading counts toward its link, as more bandwidth wouldn't raise it.
    shared, cycles = design.dram._replace(channel_reads=None), defaultdict[Hashable, float](float)
    accesses = {each.name: Counter[Access]() for each in channels}  # with the words that each plans to move
    for name, op, times in design.operations():
        if name in accesses and isinstance(op, Transfer):
            accesses[name][op.access] += op.words * (times or design.iterations)
    limits: dict[str, set[Hashable]] = {name: set() for name in accesses}
    for each in channels:
        moved = run.accounts[each.name][each.name].words * design.streams[topology.ends[each.name][0]].word
        planned, words = accesses[each.name].total(), Counter[tuple[Hashable, Fraction]]()
        for access, count in accesses[each.name].items():
            words.update(dict.fromkeys(shared.limits(each.name, each.way, access).items(), count))
        for (key, rate), count in words.items():
            cycles[key] += float(moved * count / rate / planned)
            limits[each.name].add(key)
    for each in channels:
        yield Bound(each.owner, "dram", max((cycles[key] for key in limits[each.name]), default=0))


def _single_copies(run: Run, topology: Topology, loads: dict[str, int]) -> Iterator[Bound]:
    """With one copy, filling and emptying take turns."""
    blocks: Counter[str] = Counter()
    for lock, actors in topology.acquirers.items():
        blocks.update(dict.fromkeys(actors, run.locks[lock].acquires))

    def held(actor: str) -> int:
        if actor in topology.ends:
            # A channel keeps the pace of its stream's slowest end, but for what the FIFOs on the way hold.
            ends = run.design.streams[topology.ends[actor][0]].ends
            slack = blocks[actor] * sum(nlargest(2, (end.depth for end in ends)))
            paced = (run.accounts[actor][actor].words - slack) * max(end.period for end in ends)
            return max(loads[actor], int(paced))
        kernel = run.design.kernels.get(actor)
        # Steps may hold a block for only part of their time, and a shared core for only one kernel's.
        if kernel is None or kernel.cycles == 0 or len(run.accounts[actor]) > 1:
            return 0
        return run.accounts[actor][actor].cycles.get("busy", 0)

    for owner, sides in topology.sides().items():
        if len(topology.copies[owner]) == 1 and all(actor in loads for side in sides for actor in side):
            times = [max(map(held, side), default=0) for side in sides]
            if all(times):
                yield Bound(owner, "buffer", sum(times), _users(chain(*sides), topology))


def _shared_units(topology: Topology, loads: dict[str, int]) -> Iterator[Bound]:
    """An arbiter, a DMA engine or a compute unit serves one user at a time."""
    for lock in topology.design.locks.values():
        if lock.kind == "arbiter" and len(users := topology.acquirers[lock.name]) > 1:
            yield Bound(
                lock.owner, "shared", sum(loads.get(user, 0) for user in users), _users(users, topology)
            )


def _users(actors: Iterable[str], topology: Topology) -> tuple[str, ...]:
    return tuple(dict.fromkeys(topology.subject(actor).name for actor in actors))
