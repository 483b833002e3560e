"""One descriptor's transfer, with all that can be worked out beforehand."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.design.addresses import padded, window
from tilesim.design.ops import Transfer
from tilesim.design.tables import Actor
from tilesim.sim.stream import Bytes, Data
from tilesim.sim.world import World


class Job:
    def __init__(self, op: Transfer, actor: Actor, world: World) -> None:
        self.op, self.end, self.words = op, op.end, op.access.words
        self.pipe = pipe = world.pipes[op.stream]
        self.array = array = world.design.arrays.get(op.memory)
        self.writer = world.drains.writers[op.memory, actor.name] if array and op.end else None
        self.feeds = bool(array and not op.end and not array.once)  # whether it is an iteration's input
        self.watched = not array and world.design.memories[op.memory].watched
        self.word, self.nbytes = pipe.row.word, self.words * pipe.row.word
        self.period, self.ticks = pipe.flow.periods[op.end], pipe.flow.ticks
        self.setup = actor.timing.gap + (0 if op.end else pipe.row.header)
        self.work = self.setup + self.cycles(self.words)
        dram = world.design.dram
        self.burst = max(1, dram.burst // self.word) if dram and actor.dram else 0  # words
        pipe.flow.expect(min(self.words, self.burst or self.words))
        self._memory = world.memories.get(op.memory)

    def cycles(self, words: int) -> int:
        """That so many words take at this end's own rate."""
        return -(words * self.period // -self.ticks)

    @cached_property
    def gather(self) -> Callable[[], Data]:
        assert self._memory is not None
        return self.gatherer(self._memory)

    @cached_property
    def scatter(self) -> Callable[[Data], None]:
        assert self._memory is not None
        return self.scatterer(self._memory)

    def gatherer(self, memory: Bytes) -> Callable[[], Data]:
        words, access = self._window(memory), self.op.access
        if any(dimension.padded for dimension in access.dimensions):
            return lambda: padded(words, access).tobytes()
        if words.flags.c_contiguous:
            return words.tobytes
        runs = _runs(words)
        return lambda: runs.copy().tobytes()

    def scatterer(self, memory: Bytes) -> Callable[[Data], None]:
        words = self._window(memory)
        if words.flags.c_contiguous:
            return partial(words.reshape(-1).view(np.uint8).data.__setitem__, slice(None))
        runs = _runs(words)

        def scatter(data: Data) -> None:
            runs[...] = np.ndarray(runs.shape, runs.dtype, data)

        return scatter

    def _window(self, memory: Bytes) -> NDArray[Any]:
        word = self.word
        return window(memory[: len(memory) // word * word].view(_item(word)), self.op.access)


def _item(nbytes: int) -> np.dtype[Any]:
    return np.dtype(f"u{nbytes}" if nbytes in (1, 2, 4, 8) else f"V{nbytes}")


def _runs(words: NDArray[Any]) -> NDArray[Any]:
    """The same bytes with each contiguous run as one item, as NumPy is slow over a short innermost axis."""
    if words.strides[-1] != words.itemsize:
        return words
    return words.view(_item(words.shape[-1] * words.itemsize))[..., 0]
