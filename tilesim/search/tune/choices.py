"""Each family of kernels has choices: how much work a call does, and how many copies share the calls."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple

from tilesim.graph.model import Kernel
from tilesim.kernel.ir import Axis, Operand
from tilesim.search.candidate import Candidate
from tilesim.search.rewrites import kernels
from tilesim.search.rewrites.depths import deepen_blocks, has_blocks
from tilesim.search.rewrites.draft import PING_PONG, Draft
from tilesim.search.rewrites.orders import Inapplicable, divisors
from tilesim.search.tune.costs import Cost, time_alone
from tilesim.search.tune.wiring import Wiring

_UNEVEN = 1.2  # copies that share the calls unevenly must save this much, as their links are less regular
_AWKWARD = 2  # and those that need many more buffers or streams must save this much
_GAP = 1.4  # uneven copies are considered only this far from any number that divides the calls
_MOST_UNEVEN = 64


class Shape(NamedTuple):
    """A call does so many steps along an axis, or with no axis what it did. Its blocks are double-buffered."""

    axis: Axis | None
    steps: int = 1

    @property
    def work(self) -> Fraction:
        """The call does this many times what the workload's own does."""
        return Fraction(self.steps, self.axis.count if self.axis else 1)

    def block_sizes(self, kernel: Kernel) -> dict[str, int]:
        if self.axis:
            return kernels.block_sizes(kernel, self.axis, self.steps)
        return {name: port.size for name, port in kernel.operands.items() if port.role in ("in", "out")}


class Choice(NamedTuple):
    shape: Shape | None = None  # None keeps the calls as they are
    copies: Fraction = Fraction(1)  # of each kernel; below 1, kernels are merged

    def apply(self, draft: Draft, name: str) -> None:
        if self.shape and self.shape.axis:
            kernels.resize(draft, name, self.shape.axis, self.shape.steps)
        if self.shape:
            deepen_blocks(draft, lambda end: end.node.name == name)
        if self.copies > 1:
            kernels.copy(draft, name, int(self.copies))
        elif self.copies < 1:
            kernels.merge(draft, name, int(1 / self.copies))


class Chooser:
    """It finds a family's cheapest choice for a period. A shape is timed only once it looks like the best."""

    def __init__(self, candidate: Candidate, draft: Draft, name: str, cores: int) -> None:
        self._candidate, self._draft, self._name, self._cores = candidate, draft, name, cores
        self._kernels = draft.kernels(name)
        self._held = kernels.held(draft, name)
        ends = (end for link in draft.links for end in link.ends if end.node.name == name)
        self._is_single = any(has_blocks(end) and end.depth < PING_PONG for end in ends)
        self._costs: dict[Shape | None, Cost | None] = {}
        self._wirings: dict[Choice, Wiring | None] = {Choice(): Wiring()}
        self._time(None)

    @property
    def is_timed(self) -> bool:
        return self._costs[None] is not None

    def cores(self, choice: Choice) -> int:
        return int(len(self._kernels) * choice.copies)

    @property
    def steps(self) -> int:
        """A kernel's work in an iteration can be cut into at most so many calls."""
        axes = kernels.axes(self._draft, self._name)
        return self._draft.runs[self._kernels[0]] * max((axis.count for axis in axes), default=1)

    def cycles(self, choice: Choice) -> float:
        """An iteration takes at least so long."""
        return max(self.busy(choice), self.streaming(choice), self._wiring(choice).relaying)

    def streaming(self, choice: Choice) -> float:
        """The fullest of a kernel's streams takes so many cycles an iteration."""
        sizes = choice.shape.block_sizes(self._kernels[0]) if choice.shape else {}
        nbytes = (sizes.get(port, each.size) * each.dtype.bytes / hold for port, each, hold in self._ports)
        return self._share(choice) * max(nbytes, default=0) / self._draft.machine.stream.width

    def busy(self, choice: Choice) -> float:
        """Each core works for so many cycles an iteration."""
        return self._share(choice) * self._cost(choice.shape).cycles

    def choose(self, period: float, copies: Fraction | None = None) -> Choice | None:
        """Returns the choice that keeps the period on the fewest tiles, if any does. It may have to make `copies`."""
        if len(self._kernels) == 1 and not copies and self.cycles(Choice()) <= period:
            return Choice()
        choices = [each for each in self._choices if copies in (None, each.copies)]
        while fast := [each for each in choices if self._is_open(each) and self.cycles(each) <= period]:
            best = min(fast, key=self._rank)
            if best.shape not in self._costs:
                self._time(best.shape)
            elif best not in self._wirings:
                draft = self._applied(best)
                self._wirings[best] = Wiring.of(self._draft, draft, self._name) if draft else None
            else:
                return best
        return None

    def _share(self, choice: Choice) -> int:
        """The busiest copy makes so many calls an iteration."""
        return self._held * ceil(self._calls(choice.shape) / self._held / choice.copies)

    def _rank(self, choice: Choice) -> tuple[float, bool, float, Fraction]:
        uneven = self._share(choice) * choice.copies > self._calls(choice.shape)
        tiles = self.cores(choice) * self._cost(choice.shape).tiles * (_UNEVEN if uneven else 1)
        tiles *= _AWKWARD if self._wiring(choice).is_awkward else 1
        return tiles, choice != Choice(), round(self.cycles(choice)), self._calls(choice.shape)

    def _wiring(self, choice: Choice) -> Wiring:
        """A choice that is not yet applied is taken to wire up well."""
        return self._wirings.get(choice) or Wiring()

    def _is_open(self, choice: Choice) -> bool:
        return self._costs.get(choice.shape, True) is not None and self._wirings.get(choice, True) is not None

    def _calls(self, shape: Shape | None) -> Fraction:
        return self._draft.runs[self._kernels[0]] / (shape.work if shape else Fraction(1))

    @cached_property
    def _ports(self) -> list[tuple[str, Operand, int]]:
        ends = (end for link in self._draft.links for end in link.ends if end.node is self._kernels[0])
        return [(end.operand.name, end.operand, end.hold) for end in ends if end.operand and end.hold]

    @cached_property
    def _choices(self) -> list[Choice]:
        shapes = sorted(self._shapes(), key=lambda shape: -shape.work)
        # The widest call is the most efficient, so it gives the others an estimate that errs on the low side.
        wider = (
            shape for shape in shapes if (shape.work > 1 or self._is_single) and self._least_tiles(shape) == 1
        )
        next((shape for shape in wider if self._time(shape)), None)
        fewer = [Fraction(1, n) for n in divisors(len(self._kernels))[1:]]
        choices = [
            Choice(shape, copies)
            for shape in (None, *shapes)
            for copies in (*fewer, *map(Fraction, _counts(int(self._calls(shape) / self._held))))
        ]
        return [choice for choice in choices if choice.copies <= 1 or self.cores(choice) <= self._cores]

    def _shapes(self) -> Iterator[Shape]:
        calls, reach = self._draft.runs[self._kernels[0]], 1 + len(self._draft.machine.compute.reach)
        if self._is_single:
            yield Shape(None)
        for axis in kernels.axes(self._draft, self._name):
            counts = *divisors(axis.count)[:-1], *(axis.count * n for n in divisors(calls)[1:])
            yield from (shape for count in counts if self._least_tiles(shape := Shape(axis, count)) <= reach)

    def _least_tiles(self, shape: Shape) -> int:
        """The blocks and the constants alone take so many tiles' memory."""
        kernel = self._kernels[0]
        sizes = shape.block_sizes(kernel)
        nbytes = sum(PING_PONG * size * kernel.operands[port].dtype.bytes for port, size in sizes.items())
        nbytes += sum(each.nbytes for each in kernel.operands.values() if each.role == "constant")
        return ceil(nbytes / self._draft.machine.compute.memory)

    def _cost(self, shape: Shape | None) -> Cost:
        """A shape that is not yet timed is taken to be no more efficient than any wider one."""
        if cost := self._costs.get(shape):
            return cost
        assert shape
        timed = {each.work if each else 1: cost for each, cost in self._costs.items() if cost}
        rates = {work: cost.cycles / work for work, cost in timed.items()}
        wider = (
            rate for work, rate in rates.items() if work > shape.work and not (work == 1 and self._is_single)
        )
        rate = max(wider, default=min(rates.values()))
        return Cost(float(rate * shape.work), self._least_tiles(shape))

    def _time(self, shape: Shape | None) -> Cost | None:
        draft = self._applied(Choice(shape))
        self._costs[shape] = time_alone(self._candidate, draft, self._name) if draft else None
        return self._costs[shape]

    def _applied(self, choice: Choice) -> Draft | None:
        draft = self._draft.copy()
        try:
            choice.apply(draft, self._name)
        except Inapplicable:
            return None
        return draft


def _counts(calls: int) -> list[int]:
    """Lists the numbers of copies that are worth trying for so many calls."""
    even = divisors(calls)
    uneven = {ceil(calls / ceil(calls / n)) for n in range(2, min(calls, _MOST_UNEVEN))}
    return sorted({*even, *(n for n in uneven if not any(n / _GAP < each < n * _GAP for each in even))})
