"""This module finds the Pareto front of a sweep, and the fewest tiles that reach a rate."""

import re
from collections.abc import Mapping, Sequence
from math import inf
from operator import le
from typing import Any

from tilesim.search.sweep.grid import Values
from tilesim.search.sweep.point import Outcome
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.frozen import frozen
from tilesim.spec.scope import Scope

_ROUNDING = 1e-12  # a rate is a quotient of floats, and may be met exactly
_FRAMES = re.compile(r"\s*([kMG]?)\s*(?:fps|frames/s)\s*$")
_SAMPLES = re.compile(r"sa/s|sps", re.IGNORECASE)


@frozen
class Point:
    values: Values
    outcome: Outcome
    reused: bool
    rate: float | None = None  # in the goal's unit

    def __getitem__(self, figure: str) -> Any:
        return self.outcome.figures.get(figure)

    @property
    def ok(self) -> bool:
        return self.outcome.status == "ok"

    @property
    def reason(self) -> str:
        """Returns its errors, on one line."""
        messages = [" ".join(error["message"].split()) for error in self.outcome.errors]
        return " | ".join(messages[:3]) + (f" | and {len(messages) - 3:,} more" if len(messages) > 3 else "")


@frozen
class Goal:
    rate: float
    unit: str  # `frames/s` or `Sa/s`
    samples: str | None  # in a frame, as an expression over the params

    def rate_of(self, figures: Mapping[str, Any], params: Scope) -> float | None:
        frames = figures.get("frames_per_second")
        if not frames or self.unit == "frames/s":
            return frames
        size = _positive(self.samples, params, "--samples") if self.samples else figures["input_size"]
        if size is None:
            raise invalid("option", "no input streams samples, so say with --samples how many a frame has")
        return float(frames * size)

    def met_by(self, point: Point) -> bool:
        return point.ok and (point.rate or 0) >= self.rate * (1 - _ROUNDING)


def read_goal(rate: object, samples: object, params: Scope) -> Goal | None:
    in_samples = rate is not None and bool(_SAMPLES.search(str(rate)))
    if samples is not None and not in_samples:
        raise invalid("option", "--samples goes with a --rate in samples a second, such as 125MSa/s")
    if rate is None:
        return None
    wanted = _per_second(rate)
    if samples is not None:
        _positive(str(samples), params, "--samples")
    return Goal(wanted, "Sa/s" if in_samples else "frames/s", None if samples is None else str(samples))


def frame_rate(rate: object) -> float:
    if _SAMPLES.search(str(rate)):
        raise invalid(
            "option", f"this takes frames a second, such as 30fps, and not `{rate}`", Location("--rate")
        )
    return _per_second(rate)


def _per_second(rate: object) -> float:
    return _positive(_FRAMES.sub(r" \1Hz", str(rate)), Scope(), "--rate", "frequency")


def _positive(text: str, scope: Scope, option: str, dimension: str | None = None) -> float:
    try:
        quantity = scope.quantity(text)
    except ValueError as error:
        raise invalid("option", str(error), Location(option)) from None
    if quantity.value <= 0 or quantity.dimension not in (None, dimension):
        wanted = "a rate, such as 30fps or 125MSa/s" if dimension else "a count above 0"
        raise invalid("option", f"`{text}` is not {wanted}", Location(option))
    return float(quantity.value)


def fewest_tiles(points: Sequence[Point], goal: Goal) -> int | None:
    def size(number: int) -> tuple[float, ...]:
        point = points[number]
        return point["tiles"], point["compute_tiles"], point["memory_bytes"], *_costs(point)

    return min((n for n, point in enumerate(points) if goal.met_by(point)), key=size, default=None)


def pareto_front(points: Sequence[Point]) -> set[int]:
    """Returns the points that no other matches in throughput, latency, tiles and memory, and beats in one."""
    costs = {number: _costs(point) for number, point in enumerate(points) if point.ok}
    front: set[tuple[float, ...]] = set()
    for cost in sorted(set(costs.values())):  # whatever beats a point comes before it
        if not any(all(map(le, better, cost)) for better in front):
            front.add(cost)
    return {number for number, cost in costs.items() if cost in front}


def throughput(point: Point) -> float:
    return point.rate or point["frames_per_second"] or 0


def _costs(point: Point) -> tuple[float, ...]:
    latency = inf if point["latency_seconds"] is None else point["latency_seconds"]
    return -throughput(point), latency, point["tiles"], point["memory_bytes"]
