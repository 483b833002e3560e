"""This module chooses the shuffles that move lanes between registers."""

from collections import defaultdict
from functools import lru_cache
from itertools import product

from tilesim.kernel.ir import (
    JUNK,
    Op,
)
from tilesim.kernel.schedule.code import Part, Parts, timing_of
from tilesim.kernel.schedule.selection.emitter import Emitter, joined


class Shuffles(Emitter):
    def _permute(self, op: Op, inputs: list[Parts]) -> Parts:
        """A part that only changes its name is free; the others are shuffled, a register at a time."""
        assert op.result
        source, every = op.inputs[0], [part for parts in inputs for part in self._in_register(op, parts)]
        if op.result.bits < source.bits:
            self._pieces.add(op.result)
        if self._joins_halves(op, every):
            return (self._halves(every),)
        per_part = max(1, self.core.access_bits // source.dtype.bits)
        plan = _sources(op.detail, source.lanes, per_part)
        if "scalar" in (source.file, op.result.file):
            plan = tuple((False, origins) for _, origins in plan)
        per_register = self.core.vector_bits // self.core.access_bits
        result: list[Part] = []
        wanted: dict[Parts, list[Parts]] = defaultdict(list)  # registers to make, by their sources
        for start in range(0, len(plan), per_register):
            register = plan[start : start + per_register]
            moved = [origins for in_place, origins in register if not in_place]
            made = [Part(op.result.file) for _ in moved]
            if moved:
                wanted[joined(tuple(every[i] for i in origins) for origins in moved)].append(tuple(made))
            result += [every[origins[0]] if in_place else made.pop(0) for in_place, origins in register]
        for sources, targets in wanted.items():
            self._network(op, sources, targets)
        return tuple(result)

    def _joins_halves(self, op: Op, halves: list[Part]) -> bool:
        """Says whether two results could have been written to the two halves of one register."""
        assert op.result
        makers = [self.maker.get(part) for part in halves]
        shuffle = timing_of(self.core, "shuffle", op.location).latency
        return (
            op.result.bits == self.core.access_bits == self.core.vector_bits
            and len(set(halves)) == 2
            and op.detail == tuple(range(2 * op.inputs[0].lanes))
            and all(self._uses[each] == 1 for each in op.inputs)
            and all(
                each and len(each.writes) == 1 and each.timing.latency <= shuffle and each in self.code
                for each in makers
            )
        )

    def _halves(self, halves: list[Part]) -> Part:
        """The register is whole once the later of its halves is written."""
        *earlier, last = sorted(halves, key=lambda part: self.code.index(self.maker[part]))
        if earlier:
            self.maker[last].reads += tuple(earlier)
            self._narrowed.pop(last, None)
        return last

    def _network(self, op: Op, sources: Parts, targets: list[Parts]) -> None:
        """Registers that each take a slice of the same many sources share shuffles, as a transposition does."""
        reach = 2 * self.core.vector_bits // self.core.access_bits
        pairs = [sources[start : start + reach] for start in range(0, len(sources), reach)]
        if len(pairs) < 2 or not 2 <= len(targets) <= 2 * len(pairs) or targets[0][0].file != "vector":
            for target in targets:
                self._shuffle(op, sources, target)
            return
        halves = targets[: len(targets) // 2], targets[len(targets) // 2 :]
        merged: tuple[list[Parts], ...] = [], []
        for pair, stage in product(pairs, merged):
            stage.append(self.fresh("vector", self.core.vector_bits))
            self._emit(op, "shuffle", pair, stage[-1])
        for stage, half in zip(merged, halves, strict=True):
            self._network(op, joined(stage), half)

    def _shuffle(self, op: Op, sources: Parts, targets: Parts) -> None:
        """One shuffle reads two vector registers; more sources make a tree of them."""
        if targets[0].file == "accumulator":
            there, back = (tuple(Part("vector") for _ in parts) for parts in (sources, targets))
            self._emit(op, "move", sources, there)
            self._shuffle(op, there, back)
            self._emit(op, "move", back, targets)
            return
        reach = 2 * self.core.vector_bits // self.core.access_bits
        while len(sources) > reach:
            merged = self.fresh("vector", self.core.vector_bits)
            self._emit(op, "shuffle", sources[:reach], merged)
            sources = sources[reach:] + merged
        self._emit(op, "shuffle", sources, targets)


@lru_cache(maxsize=1024)
def _sources(lanes: tuple[int, ...], each: int, per_part: int) -> tuple[tuple[bool, tuple[int, ...]], ...]:
    """Says for each part of a permutation whether its lanes stay in place, and which parts they come from.

    Every source has `each` lanes, and starts a new part.
    """
    padded = -(-each // per_part) * per_part
    plan = []
    for start in range(0, len(lanes), per_part):
        moves = [
            (place, *divmod(lane // each * padded + lane % each, per_part))
            for place, lane in enumerate(lanes[start : start + per_part])
            if lane != JUNK
        ]
        origins = tuple(dict.fromkeys(part for _, part, _ in moves)) or (0,)
        plan.append((len(origins) == 1 and all(place == lane for place, _, lane in moves), origins))
    return tuple(plan)
