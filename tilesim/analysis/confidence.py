"""A run's cycles can be trusted as far as like designs have matched published figures, and no further."""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

from tilesim.design.ops import Access, Transfer
from tilesim.design.tables import Design, Kernel
from tilesim.kernel.schedule import Schedule
from tilesim.kernel.schedule.segments import segments
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic, Location
from tilesim.spec.frozen import frozen

ERRORS = Path(__file__).with_name(
    "measured_errors.json"
)  # `python -m benchmarks.accuracy --renew` writes it.

Kind = Literal["cpp", "python", "transfers"]

_ROUTINE_SHARE = 0.1  # of a call, above which guessed cycles are worth a warning
_SHORT_SHARE = 0.25  # of the words that DRAM moves, likewise for short rows


@frozen
class MeasuredError:
    """These are shares of the published figure. Without any figure, they are None."""

    kind: Kind
    figures: int = 0
    set_aside: bool = False  # whether no value was fitted to those figures
    median: float | None = None
    percentile_90: float | None = None


@cache
def _table() -> dict[str, dict[str, MeasuredError]]:
    devices = json.loads(ERRORS.read_text())["devices"]
    return {name: {row["kind"]: MeasuredError(**row) for row in rows} for name, rows in devices.items()}


def measured_errors(design: Design, machine: Machine) -> list[MeasuredError]:
    """Returns a row for each kind of kernel in the design, and one for its transfers."""
    kinds: set[Kind] = {"cpp" if each.program.compiled else "python" for _, each in _scheduled(design)}
    known = _table().get(machine.measured_as or "", {})
    return [known.get(kind, MeasuredError(kind)) for kind in [*sorted(kinds), "transfers"]]


def unmodelled(design: Design, machine: Machine, limit: str) -> list[Diagnostic]:
    """Warns of what the run's time leans on, and the model only guesses. `limit` is the verdict's."""
    found = [*_routines(design), *_unused_intervals(design, machine)]
    found += _short_rows(design) if limit == "dram" else ()
    return list(dict.fromkeys(found))


def _scheduled(design: Design) -> Iterator[tuple[Kernel, Schedule]]:
    for kernel in design.kernels.values():
        if isinstance(kernel.schedule, Schedule) and kernel.cycles is None:
            yield kernel, kernel.schedule


def _warning(message: str, where: Location | None) -> Diagnostic:
    return Diagnostic("unmodelled", message, where, severity="warning")


def _routines(design: Design) -> Iterator[Diagnostic]:
    for schedule, kernel in {schedule: kernel for kernel, schedule in _scheduled(design)}.items():
        calling = [each for each in segments(schedule.pieces) if each.away]
        cycles = [each.away * each.block.runs.at(schedule.assumed_counts) for each in calling]
        if calling and (share := sum(cycles) / schedule.ideal_cost.busy) > _ROUTINE_SHARE:
            longest = calling[cycles.index(max(cycles))].issues[-1].instruction
            message = (
                f"`{design.family(kernel.owner)}` spends {share:.0%} of a call in the compiler's routines, most "
                f"in `{longest.kind}`, and their cycles are assumed; give the kernel `cycles` that you measured"
            )
            yield _warning(message, schedule.program.blame(longest.location))


def _unused_intervals(design: Design, machine: Machine) -> Iterator[Diagnostic]:
    if not machine.core.intervals:
        return
    pieces = [each for _, schedule in _scheduled(design) for each in segments(schedule.pieces)]
    used = {machine.core.interval_key(each.block.location) for each in pieces if each.block.counters}
    for key in machine.core.intervals:
        if key not in used:
            message = f"no innermost loop starts at {key}, so its interval is unused; `tilesim kernel` lists the loops"
            yield _warning(message, None)


def _short_rows(design: Design) -> Iterator[Diagnostic]:
    """Names the channel that moves the most words in short rows, if such words are a large share of DRAM's."""
    total, short = 0, Counter[tuple[str, int]]()
    memory = design.dram and design.dram.memory_channels
    for name, op, times in design.operations():
        if design.dram and design.actors[name].dram and isinstance(op, Transfer):
            row, words = _row_words(op.access), op.access.words * (times or design.iterations)
            total += words
            # A row that fills its turn in a memory channel costs no more than its words.
            is_short = row < memory.interleave if memory else row * design.word < design.dram.burst
            if row < op.access.words and is_short:
                short[name, row * design.word] += words
    if short.total() > _SHORT_SHARE * total:
        (name, nbytes), _ = short.most_common(1)[0]
        message = (
            f"`{design.family(name)}` moves rows of only {nbytes} B in DRAM, which sets the "
            "pace. Pages and bursts aren't modelled, so the chip may be much slower; use longer rows"
        )
        yield _warning(message, design.actors[name].location)


def _row_words(access: Access) -> int:
    """Returns how many words lie side by side."""
    row = 1
    for dimension in access.dimensions:
        if dimension.wrap > 1 and dimension.step != row:
            break
        row *= dimension.wrap
    return row
