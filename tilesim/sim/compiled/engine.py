"""Runs the native loop on an image of the world, a stretch at a time, and copies the outcome back.

Where the loop gives up, the world is still as it was before that stretch, and SimPy can go on from there.
"""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path

import numpy as np

from tilesim.kernel.vector.cache import native
from tilesim.sim.channel import Channel
from tilesim.sim.clock import NEVER
from tilesim.sim.compiled.image import Image
from tilesim.sim.compiled.layout import COUNTER, DROP, FULL, LOOP, OVERFLOW, SPARE, TOO_LATE
from tilesim.sim.run import SimPyOnly
from tilesim.sim.world import World

_EVENTS_IN_A_STRETCH = 2**23
_LARGEST = 2**61  # a number that a stretch can still add to
_NO_END = -1
_FAULTS = {
    OVERFLOW: "doesn't describe a lock that overflows",
    DROP: "doesn't describe a lost task",
    FULL: f"keeps only {SPARE:,} spare credits of a lock, or finished tasks of a channel",
    TOO_LATE: "counts in 64 bits, which are too few here",
}


class _Loop:
    """The root of the image."""

    def __init__(self, world: World) -> None:
        self.actors, self.dram, self.feeds, self.drains = world.actors, world.dram, world.feeds, world.drains
        self.now, self.until, self.end, self.fault = world.now, 0, _NO_END, 0
        self.events, self.lock_limit = _EVENTS_IN_A_STRETCH, min(world.design.lock_limit, _LARGEST)
        self.rank_bits = len(world.actors).bit_length()
        # A heap of the actors that are due, each as its cycle and then its rank.
        self.agenda = sorted((a.due << self.rank_bits) + a.rank for a in world.actors if a.due >= 0)
        ticks = [pipe.flow.ticks for pipe in world.pipes.values()] + [world.dram.ticks if world.dram else 1]
        self.horizon = _LARGEST // max(2**self.rank_bits, SPARE, *ticks)  # the last cycle that it can count


class CompiledEngine:
    pause_cost = snapshot_cost = 150.0

    def __init__(self, world: World) -> None:
        if world.observer:
            raise SimPyOnly("records no trace")
        if world.watch:
            watched = next(memory.owner for memory in world.design.memories.values() if memory.watched)
            raise SimPyOnly(f"doesn't look for data hazards, which `{watched}` may have")
        self._world = world
        self.restart()

    def restart(self) -> None:
        self._loop = loop = _Loop(self._world)
        jobs = (job for actor in loop.actors if isinstance(actor, Channel) for job in actor.jobs.values())
        try:
            self._image = image = Image(loop, LOOP)
        except OverflowError:
            raise SimPyOnly(_FAULTS[TOO_LATE]) from None
        if any(job.work > loop.horizon for job in jobs):
            raise SimPyOnly(_FAULTS[TOO_LATE])
        counters = (counter for actor in loop.actors for counter in actor.counters.values())
        self._marks = {counter: image.place(counter, COUNTER, "mark") for counter in counters}

    def due(self) -> int:
        return self._loop.agenda[0] >> self._loop.rank_bits if self._loop.agenda else NEVER

    def advance(self) -> bool:
        world, loop, image, words = self._world, self._loop, self._image, self._image.words
        if self.due() > loop.horizon or np.abs(words).max() > _LARGEST:
            raise SimPyOnly(_FAULTS[TOO_LATE])
        for counter, place in self._marks.items():
            words[place] = counter.mark
        words[image.place(loop, LOOP, "until")] = min(world.until, loop.horizon)
        if loop.events <= 0:
            words[image.place(loop, LOOP, "events")] = _EVENTS_IN_A_STRETCH
        _native_loop()(image.pointer())
        if fault := words[image.place(loop, LOOP, "fault")]:
            raise SimPyOnly(_FAULTS[fault])
        image.copy_back()
        world.now = loop.now
        if loop.end != _NO_END:
            world.stop(loop.end)
        return loop.events <= 0


@cache
def _native_loop() -> Callable[[object], int]:
    """The cache knows machine code by its source, so that names every file which the loop is made from."""
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    digest = sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return native(f"# tilesim/sim is {digest}\nfrom tilesim.sim.compiled.loop import kernel\n")
