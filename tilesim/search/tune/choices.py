"""Each family of kernels has choices: how much work a call does, and how many copies share the calls."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from math import ceil
from typing import NamedTuple

from tilesim.kernel.ir import Axis, Operand
from tilesim.search.candidate import Candidate
from tilesim.search.rewrites import kernels
from tilesim.search.rewrites.draft import PING_PONG, Draft
from tilesim.search.rewrites.kernels import block_sizes
from tilesim.search.rewrites.orders import Inapplicable, divisors
from tilesim.search.tune.costs import Cost, time_alone


class Shape(NamedTuple):
    """A call does `count` steps along an axis."""

    axis: Axis
    steps: int

    @property
    def work(self) -> Fraction:
        """The call does this many times what the workload's own does."""
        return Fraction(self.steps, self.axis.count)


class Choice(NamedTuple):
    shape: Shape | None = None  # None keeps the calls as they are
    copies: Fraction = Fraction(1)  # of each kernel; below 1, kernels are merged

    def apply(self, draft: Draft, name: str) -> None:
        if self.shape:
            kernels.resize(draft, name, *self.shape)
        if self.copies > 1:
            kernels.copy(draft, name, int(self.copies))
        elif self.copies < 1:
            kernels.merge(draft, name, int(1 / self.copies))


class Chooser:
    """It finds a family's cheapest choice for a period. A shape is timed only once it looks like the best."""

    def __init__(self, candidate: Candidate, draft: Draft, name: str, cores: int) -> None:
        self._candidate, self._draft, self._name, self._cores = candidate, draft, name, cores
        self._kernels = draft.kernels(name)
        self._costs: dict[Shape | None, Cost | None] = {}
        self._applies: dict[Choice, bool] = {Choice(): True}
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
        return max(self.busy(choice), self.streaming(choice))

    def streaming(self, choice: Choice) -> float:
        """The fullest of a kernel's streams takes so many cycles an iteration."""
        sizes = block_sizes(self._kernels[0], *choice.shape) if choice.shape else {}
        nbytes = (sizes.get(port, each.size) * each.dtype.bytes / hold for port, each, hold in self._ports)
        calls = self._calls(choice.shape) / choice.copies
        return float(calls) * max(nbytes, default=0) / self._draft.machine.stream.width

    def busy(self, choice: Choice) -> float:
        """Each core works for so many cycles an iteration."""
        return float(self._calls(choice.shape) / choice.copies) * self._cost(choice.shape).cycles

    def choose(self, period: float) -> Choice | None:
        """Returns the choice that keeps the period on the fewest tiles, if any does."""
        if len(self._kernels) == 1 and self.cycles(Choice()) <= period:
            return Choice()
        while fast := [each for each in self._choices if self._is_open(each) and self.cycles(each) <= period]:
            best = min(fast, key=self._rank)
            if best.shape not in self._costs:
                self._time(best.shape)
            elif best not in self._applies:
                self._applies[best] = self._applied(best) is not None
            else:
                return best
        return None

    def _rank(self, choice: Choice) -> tuple[int, bool, float, Fraction]:
        tiles = self.cores(choice) * self._cost(choice.shape).tiles
        return tiles, choice != Choice(), round(self.cycles(choice)), self._calls(choice.shape)

    def _is_open(self, choice: Choice) -> bool:
        return self._costs.get(choice.shape, True) is not None and self._applies.get(choice, True)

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
        wider = (shape for shape in shapes if shape.work > 1 and self._least_tiles(shape) == 1)
        next((shape for shape in wider if self._time(shape)), None)
        fewer = [Fraction(1, n) for n in divisors(len(self._kernels))[1:]]
        choices = [
            Choice(shape, copies)
            for shape in (None, *shapes)
            for copies in (*fewer, *map(Fraction, divisors(int(self._calls(shape)))))
        ]
        return [choice for choice in choices if choice.copies <= 1 or self.cores(choice) <= self._cores]

    def _shapes(self) -> Iterator[Shape]:
        calls, reach = self._draft.runs[self._kernels[0]], 1 + len(self._draft.machine.compute.reach)
        for axis in kernels.axes(self._draft, self._name):
            counts = *divisors(axis.count)[:-1], *(axis.count * n for n in divisors(calls)[1:])
            yield from (shape for count in counts if self._least_tiles(shape := Shape(axis, count)) <= reach)

    def _least_tiles(self, shape: Shape) -> int:
        """The blocks and the constants alone take so many tiles' memory."""
        kernel = self._kernels[0]
        sizes = block_sizes(kernel, *shape)
        nbytes = sum(PING_PONG * size * kernel.operands[port].dtype.bytes for port, size in sizes.items())
        nbytes += sum(each.nbytes for each in kernel.operands.values() if each.role == "constant")
        return ceil(nbytes / self._draft.machine.compute.memory)

    def _cost(self, shape: Shape | None) -> Cost:
        """A shape that is not yet timed is taken to be no more efficient than any wider one."""
        if cost := self._costs.get(shape):
            return cost
        assert shape
        rates = {
            each.work if each else 1: c.cycles / (each.work if each else 1)
            for each, c in self._costs.items()
            if c
        }
        rate = max((rate for work, rate in rates.items() if work > shape.work), default=min(rates.values()))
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
