"""The compiled engine runs an image of the world, a stretch at a time, and copies the outcome back.

It raises OverflowError where a count would outgrow 64 bits.
"""

import ctypes
import time

from tilesim.native import runtime
from tilesim.native.cache import uninterrupted
from tilesim.native.image import Image
from tilesim.native.primitives import address_of, zero_words
from tilesim.native.routines import ARGUMENTS, CALLBACK, FAILED, routine
from tilesim.native.structs import INTERPRETED, Other, interpreted
from tilesim.sim.actor import Actor
from tilesim.sim.instructions.control import Counter
from tilesim.sim.instructions.transfers import Transfer
from tilesim.sim.state import NEVER
from tilesim.sim.world import Agenda, World

_EVENTS_IN_A_STRETCH = 2**23
_EVENTS_IN_A_SLICE = 2**10  # Ctrl-C is looked for after each.
_SECONDS_IN_A_STRETCH = 0.5  # at most, in a run with values or a trace
_LARGEST = 2**61  # A stretch can still add to such a number.
_HEADROOM = 2**10  # A total may gain so many times the cycle at once.
_MOST_ARGUMENTS = 16
_CALLBACK = ctypes.PYFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class Heap(Agenda):
    """A binary heap holds the actors that are due, each as its cycle and then its rank."""

    world: World
    rank_bits: int
    horizon: int  # the last cycle that it can count
    keys: list[Other]

    def __init__(self, world: World) -> None:
        self.world, self.rank_bits = world, len(world.actors).bit_length()
        self.keys = sorted(
            (actor.due << self.rank_bits) + actor.rank for actor in world.actors if actor.due >= 0
        )
        ticks = [stream.flow.ticks for stream in world.streams.values()]
        ticks += [port.ticks for port in world.dram_ports.values()]
        self.horizon = _LARGEST // max(2**self.rank_bits, _HEADROOM, *ticks)

    def add(self, actor: Actor, cycle: int) -> None:
        if cycle > self.horizon:
            self.overflow()
        keys, key = self.keys, (cycle << self.rank_bits) + actor.rank
        place = len(keys)
        keys.append(key)
        while place and keys[(place - 1) >> 1] > key:
            keys[place] = keys[(place - 1) >> 1]
            place = (place - 1) >> 1
        keys[place] = key

    def take(self) -> int:
        """Removes the least key, and returns it."""
        keys = self.keys
        least, last = keys[0], keys.pop(len(keys) - 1)
        place, child, size = 0, 1, len(keys)
        while child < size:
            child += child + 1 < size and keys[child + 1] < keys[child]
            if last <= keys[child]:
                break
            keys[place] = keys[child]
            place, child = child, 2 * child + 1
        if size:
            keys[place] = last
        return least

    @interpreted
    def overflow(self) -> None:
        raise OverflowError


def _run(heap: Heap, events: int) -> int:
    """Runs so many events, and the rest of the last one's cycle. Returns how many were left at `until`."""
    world = heap.world
    while heap.keys:
        cycle = heap.keys[0] >> heap.rank_bits
        if cycle > world.until or (events <= 0 and cycle > world.now):
            break
        events -= 1
        world.actors[heap.take() - (cycle << heap.rank_bits)].resume()
    return events


class CompiledEngine:
    pause_cost = snapshot_cost = 150.0

    def __init__(self, world: World) -> None:
        self._world, self._events = world, _EVENTS_IN_A_STRETCH
        self._callback = _CALLBACK(self._call_back)
        self._context = zero_words(ARGUMENTS + _MOST_ARGUMENTS)
        self._context[CALLBACK] = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self._failure: BaseException | None = None
        self.restart()

    def restart(self) -> None:
        world = self._world
        world.agenda = self._heap = heap = Heap(world)
        world.until = 0
        if any(
            each.work > heap.horizon for a in world.actors for each in a.code if isinstance(each, Transfer)
        ):
            raise OverflowError
        self._image = image = Image(heap)
        self._marks = [(counter, image.index(counter, "mark")) for counter in image.every(Counter)]

    def due(self) -> int:
        return self._heap.keys[0] >> self._heap.rank_bits if self._heap.keys else NEVER

    def advance(self) -> bool:
        world, image, words = self._world, self._image, self._image.words
        if self.due() > self._heap.horizon or image.largest_total() > _LARGEST:
            raise OverflowError
        for counter, place in self._marks:
            words[place] = counter.mark
        words[image.index(world, "until")] = min(world.until, self._heap.horizon)
        self._run_stretch()
        image.copy_back()
        if stretched := self._events <= 0:
            self._events = _EVENTS_IN_A_STRETCH
        return stretched

    def _run_stretch(self) -> None:
        run, heap, context = routine(_run, True), self._image.address(self._heap), address_of(self._context)
        # Fast-forward plans by the stretch, so there it must not depend on the clock.
        slow = self._world.values or self._world.sink
        deadline = time.monotonic() + (_SECONDS_IN_A_STRETCH if slow else NEVER)
        with uninterrupted() as interrupts:
            while self._events > 0 and not interrupts:
                left = run(heap, _EVENTS_IN_A_SLICE, context)
                if self._failure:
                    raise self._failure
                self._events -= _EVENTS_IN_A_SLICE - left
                if left > 0:
                    break
                if time.monotonic() > deadline:
                    self._events = 0

    def _call_back(self, number: int) -> int:
        try:
            function = INTERPRETED[number]
            first, *rest = self._context[ARGUMENTS : ARGUMENTS + function.__code__.co_argcount]
            if function is runtime.grow:
                self._image.grow(first)
                return 0
            return (
                function(first if function is runtime.assertion_failed else self._image.struct(first), *rest)
                or 0
            )
        except BaseException as failure:  # ctypes would print it, and go on.
            self._failure, self._context[FAILED] = failure, 1
            return 0
