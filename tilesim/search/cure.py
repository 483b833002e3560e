"""Looks for the least depth that cures a deadlock, and proves it by running again."""

from bisect import bisect_left
from collections.abc import Container

from tilesim.analysis.deadlock import Cure, Deadlock, find_cause, least_depths
from tilesim.frontends.mlir import DEPTH
from tilesim.frontends.workload.entries import MAX_DEPTH
from tilesim.graph.model import Buffer
from tilesim.machine.model import Machine
from tilesim.search.candidate import Mapped, with_depths
from tilesim.search.evaluate import Evaluation, evaluate
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import Diagnostic, Refused, Rejected

Depths = dict[str, int]  # by family: the copies that one `for` makes change together

_SPARE_ITERATIONS = 3  # that a trial runs beyond the one which stuck
_ROOMY = 2**20


def find_cure(stuck: Evaluation, deadlock: Deadlock) -> Cure | None:
    """Returns None if no depth helps."""
    run, launches = stuck.run, stuck.run.design.iterations
    done = min(run.delivered[array.name] // array.nbytes for array in run.design.outputs)
    for iterations in dict.fromkeys([min(launches, done + _SPARE_ITERATIONS), launches]):
        search = _Search(stuck.mapped, iterations)
        try:
            options = search.options(deadlock)
        except Rejected:  # MLIR's register writes depend on the real sizes of things
            return None
        if not options:
            return None
        cures = [cure for depths in options if (cure := search.prove(depths))]
        if cures:
            return min(cures, key=lambda cure: not cure.fits)
    return None


class _Search:
    """Trials run on the same machine with no limit to its memories, so that depth alone is tested."""

    def __init__(self, mapped: Mapped, iterations: int) -> None:
        design, machine = mapped.design, mapped.machine
        assert isinstance(machine, Machine), "an accelerator's command waits only for earlier ones"
        self._mapped, self._iterations = mapped, iterations
        self._machine, self._roomy, self._family = machine, _roomy(machine), design.family
        family, by_hand = design.family, _by_hand(mapped)
        self._owners = [lock.owner for lock in design.locks.values() if lock.name not in by_hand]
        self._given = {
            family(owner): depth for owner, depth in least_depths(design).items() if owner in self._owners
        }
        self._bytes = {family(memory.owner): memory.nbytes for memory in design.memories.values()}

    def options(self, deadlock: Deadlock) -> list[Depths]:
        """Cures that change one thing, cheapest first; or else one that changes several."""
        grown = self._grow(deadlock, None)
        if grown is None:
            return []
        alone = [depths for name in grown if (depths := self._grow(deadlock, name))] if len(grown) > 1 else []
        return sorted(map(self._least, alone or [grown]), key=self._cost)

    def prove(self, depths: Depths) -> Cure | None:
        iterations = self._mapped.design.iterations
        try:
            run, refusal = self._run(iterations, self._machine, depths), None
        except Refused as refused:
            run, refusal = self._run(iterations, self._roomy, depths), refused.diagnostics[0].message
        return Cure(depths, refusal is None, run.cycles, refusal) if run.finished else None

    def _grow(self, deadlock: Deadlock, only: str | None) -> Depths | None:
        """Doubles whatever has no room in the cause, until the run finishes (after Parks' bounded scheduling)."""
        depths: Depths = {}
        while True:
            full = [
                name
                for name in dict.fromkeys(map(self._family, deadlock.full))
                if name in self._given and only in (None, name)
            ]
            deeper = {name: 2 * depths.get(name, self._given[name]) for name in full}
            if not deeper or min(deeper.values()) > _deepest(self._mapped):
                return None
            depths |= deeper
            if (run := self._trial(depths)).finished:
                return depths
            deadlock = find_cause(run)

    def _least(self, depths: Depths) -> Depths:
        for name in sorted(depths, key=lambda name: -self._bytes[name]):
            depths = depths | {name: self._least_of(name, depths)}
        return {name: depth for name, depth in depths.items() if depth > self._given[name]}

    def _least_of(self, name: str, depths: Depths) -> int:
        tried = range(self._given[name], depths[name])
        return tried.start + bisect_left(tried, True, key=lambda n: self._trial(depths | {name: n}).finished)

    def _cost(self, depths: Depths) -> int:
        return sum((depth - self._given[name]) * self._bytes[name] for name, depth in depths.items())

    def _trial(self, depths: Depths) -> Run:
        return self._run(self._iterations, self._roomy, depths)

    def _run(self, iterations: int, machine: Machine, depths: Depths) -> Run:
        by_owner = {
            owner: depths[self._family(owner)] for owner in self._owners if self._family(owner) in depths
        }
        return evaluate(with_depths(self._mapped, machine, by_owner, iterations)).run


def _deepest(mapped: Mapped) -> int:
    """An object FIFO's lock counts all its objects, and a trial's cost grows with their number."""
    return MAX_DEPTH if mapped.graph else mapped.design.lock_limit + 1


def _by_hand(mapped: Mapped) -> Container[str]:
    """Returns the locks that the user declared, whose buffers have no depth to change."""
    if mapped.graph:
        return mapped.graph.taken.locks if mapped.graph.taken else ()
    return {name for name, lock in mapped.design.locks.items() if lock.owner == name}


def _roomy(machine: Machine) -> Machine:
    changes: dict[str, object] = {"locks": machine.locks.model_copy(update={"max_value": _ROOMY})}
    for key in "compute", "memory_tile":
        kind = getattr(machine, key)
        room = {
            "memory": kind.memory * _ROOMY,
            "locks": _ROOMY,
            "dma": kind.dma.model_copy(update={"descriptors": _ROOMY}),
        }
        changes[key] = kind.model_copy(
            update=room | ({"bank_pair": room["memory"]} if key == "compute" else {})
        )
    return machine.model_copy(update=changes)


def describe_cure(cure: Cure | None, deadlock: Deadlock, stuck: Evaluation) -> Diagnostic:
    run, graph, family = stuck.run, stuck.mapped.graph, stuck.run.design.family
    if cure is None:
        if any(owner in _by_hand(stuck.mapped) for owner in deadlock.full):
            why = "the locks in the cycle are hand-written, so their copies and credits are yours to change"
        elif deadlock.full:
            why = f"with up to {_deepest(stuck.mapped):,} copies of each full block, it still sticks"
        else:
            why = "nothing in the cause is waiting for room"
        return Diagnostic("cure", f"no depth helps: {why}", severity="note")
    changes = [
        f"`depth: {depth}` for `{name}`"
        + ("" if any(family(b.name) == name for b in graph.every(Buffer)) else "'s end of its link")
        if graph
        else f"a depth of {depth} at each end of `{name}` (`--set {DEPTH}{name}={depth}`)"
        for name, depth in cure.depths.items()
    ]
    fit = "and that fits" if cure.fits else f"but that doesn't fit: {cure.refusal}"
    message = f"the least that cures it is {' and '.join(changes)}. "
    message += f"A run with that finished in {cure.cycles:,} cycles, {fit}"
    name, depth = next(iter(cure.depths.items()))
    copies = [memory for memory in run.design.memories.values() if family(memory.owner) == name]
    given = least_depths(run.design)[copies[0].owner]
    return Diagnostic("cure", message, copies[0].location, depth, given, "copies", "note")
