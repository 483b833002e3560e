"""For each layer, the host queues the tasks of the channels that reach DRAM, and waits for the results."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tilesim.design.ops import Access, Descriptor, Op, Ops, Push, Task, Transfer, Wait
from tilesim.machine.model import Tile
from tilesim.mapping.layers.grid import Flow, Grid
from tilesim.mapping.layers.network import ELEMENT, Shape, Strided
from tilesim.mapping.layers.plan import Plan, Target, Traffic
from tilesim.mapping.layers.storage import Buffer

_CHAINS: dict[Flow, int] = {"column": 2, "row": 1, "result": 1}  # a task's descriptors, in order of their IDs


class _Item(NamedTuple):
    """A channel moves these loops in each part's buffer. The host must queue them before chunk `time`."""

    time: int
    starts: Shape
    loops: tuple[tuple[Shape, Shape], ...]  # the sizes and the strides


# A task has its time, the part and the access of each descriptor in each pass, and its repeats.
_Passes = tuple[int, list[list[tuple[int, Access]]], int]


def memory_of(buffer: Buffer) -> str:
    return f"{buffer.name}.dram"


class Host:
    def __init__(self, grid: Grid, target: Target) -> None:
        self._grid, self._target = grid, target
        self._tile = Tile(target.places[0], 0)
        self._known: dict[object, list[_Passes]] = {}
        self._dma = target.machine.interface.dma
        # Tasks take turns with a channel's share of the descriptors, so only so many can be queued.
        self._depth = max(
            1, min(target.machine.host.task_queue, self._dma.descriptors // sum(_CHAINS.values()))
        )

    def layer(self, plan: Plan) -> Ops:
        """Tasks are pushed in the order in which they are needed, so that no wait stands in the way of one."""
        pushes: list[tuple[int, bool, Ops]] = []
        waits: list[Op] = []
        flows: dict[Flow, list[Traffic]] = {
            "column": [*plan.columns],
            "row": [*plan.rows],
            "result": [*plan.results],
        }
        first_id = 0
        for flow, traffics in flows.items():
            for number, traffic in enumerate(traffics):
                channel = self._grid.port(flow, number)
                tasks = list(self._tasks(channel, traffic, first_id, _CHAINS[flow]))
                # Once the results are in, all that they needed has been read too.
                awaited = len(tasks) if flow == "result" else len(tasks) - self._depth
                for n, (time, task) in enumerate(tasks):
                    push = Push(channel, task, plan.layer.location, token=n < awaited)
                    pushes.append(
                        (time, flow == "result", (Wait(channel), push) if n >= self._depth else (push,))
                    )
                waits += [Wait(channel)] * min(len(tasks), self._depth) if flow == "result" else []
            first_id += self._depth * _CHAINS[flow]
        pushes.sort(key=lambda push: push[:2])
        return *(op for *_, ops in pushes for op in ops), *waits

    def _tasks(
        self, channel: str, traffic: Traffic, first_id: int, longest: int
    ) -> Iterator[tuple[int, Task]]:
        stream, end = self._grid.streams[channel]
        memories = [memory_of(part.buffer) for part in traffic.parts]
        key = (
            longest,
            traffic.times.tobytes(),
            *((p.starts.tobytes(), p.sizes, p.strides) for p in traffic.parts),
        )
        if key not in self._known:  # the repeats of a layer move the same blocks, in buffers of their own
            self._known[key] = list(self._passes(traffic, longest))
        for n, (time, passes, repeats) in enumerate(self._known[key]):
            first = first_id + n % self._depth * longest
            chain = tuple(
                Descriptor(None, Transfer(stream, end, memories[part], access), id=first + place)
                for one in passes
                for place, (part, access) in enumerate(one)
            )
            yield time, Task(chain, len(chain) * repeats, len(passes))

    def _passes(self, traffic: Traffic, longest: int) -> Iterator[_Passes]:
        """A task goes through a short chain several times, and each descriptor's address advances by its own step."""
        loops = tuple((part.sizes, part.strides) for part in traffic.parts)
        starts = zip(*(part.starts.tolist() for part in traffic.parts), strict=True)
        items = [
            _Item(time, start, loops) for time, start in zip(traffic.times.tolist(), starts, strict=True)
        ]
        while len(loops) == 1 and len(wider := list(self._widened(items))) < len(items):
            items = wider
        for run, steps in _runs(items):
            if len(chain := self._accesses(run[0])) > longest:
                yield from ((item.time, [[each]], 1) for item in run for each in self._accesses(item))
            elif not any(steps):
                most = self._dma.repeats
                yield from ((run[n].time, [chain], min(most, len(run) - n)) for n in range(0, len(run), most))
            else:
                most = (
                    self._dma.iterations if max(steps) * ELEMENT <= self._dma.step * self._target.word else 1
                )
                for n in range(0, len(run), most):
                    yield run[n].time, [self._accesses(item) for item in run[n : n + most]], 1

    def _widened(self, items: list[_Item]) -> Iterator[_Item]:
        """Blocks that are evenly spaced become one more loop, where one descriptor can still hold them all."""
        for run, (step,) in _runs(items):
            ((sizes, strides),) = run[0].loops
            wider = Strided(0, (len(run), *sizes), (step, *strides))
            if step and self._target.is_one_descriptor(wider, self._tile):
                yield run[0]._replace(loops=((wider.sizes, wider.strides),))
            else:
                yield from run

    def _accesses(self, item: _Item) -> list[tuple[int, Access]]:
        return [
            (part, access._replace(offset=access.offset + start * ELEMENT // self._target.word))
            for part, (start, loops) in enumerate(zip(item.starts, item.loops, strict=True))
            for access in self._target.accesses(Strided(0, *loops), self._tile)
        ]


def _runs(items: list[_Item]) -> Iterator[tuple[list[_Item], Shape]]:
    """A run has items of one shape, each the same steps after the one before. No step goes back."""
    run, steps = items[:1], (0,) * len(items[0].starts)
    for before, item in pairwise(items):
        own = tuple(b - a for a, b in zip(before.starts, item.starts, strict=True))
        if item.loops == before.loops and min(own) >= 0 and (len(run) == 1 or own == steps):
            run.append(item)
            steps = own
        else:
            yield run, steps
            run, steps = [item], (0,) * len(own)
    yield run, steps
