"""This module records loops, branches, checks and events, and sets the core's modes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from tilesim.dsl import convert
from tilesim.dsl.recorder import Mistake, Recorder, misplaced, unsupported
from tilesim.kernel.elements import MODES, Mode
from tilesim.kernel.ir import (
    UNBOUNDED,
    Branch,
    Break,
    Counter,
    Hint,
    Loop,
    Register,
    Statement,
    breaks,
    operations,
)
from tilesim.machine.dtypes import int32, uint32

_NO_HINT = Hint()

get_mode = convert.get_mode


@contextmanager
def loop(
    rec: Recorder,
    count: int | Register | None,
    pipeline: bool = True,
    hint: Hint = _NO_HINT,
    expected: float | None = None,
    cursors: int = 0,
    interval: int = 0,
) -> Iterator[Counter]:
    """The block is the body of a loop of `count` passes. With no count, only a break ends it."""
    counter, register = begin_loop(rec, count)
    region = rec.region
    yield counter
    end_loop(
        rec,
        Loop(
            counter,
            rec.close(region),
            pipeline,
            region.location,
            register,
            hint,
            cursors=cursors,
            interval=interval,
        ),
        expected,
    )


def begin_loop(rec: Recorder, count: int | Register | None) -> tuple[Counter, Register | None]:
    register = count if isinstance(count, Register) else None
    if not isinstance(count, int):
        rec.require_core()
    elif not 1 <= count < UNBOUNDED:
        raise misplaced(f"a loop makes from 1 to {UNBOUNDED - 1:,} passes, not {count:,}")
    rec.check_reach(filter(None, [register]))
    counter = Counter(rec.number(), count if isinstance(count, int) else UNBOUNDED)
    rec.open(counter)
    return counter, register


def end_loop(rec: Recorder, loop: Loop, expected: float | None = None) -> None:
    trips, hint = loop.counter.trips, loop.hint
    if not (loop.varies or rec.region.conditional or hint.allows(trips)):
        raise Mistake("kernel-loop-hint", hint.broken_by(trips)).at(loop.location)
    most = min(trips, hint.most)
    guess = most if most < UNBOUNDED else max(hint.least, 1)
    rec.region.statements.append(replace(loop, expected=guess if expected is None else expected))


@contextmanager
def single_pass(rec: Recorder) -> Iterator[None]:
    """A loop of one pass is plain code, unless it breaks."""
    region, where, start = rec.region, rec.here(), len(rec.region.statements)
    region.single_passes += 1
    try:
        yield
    finally:
        region.single_passes -= 1
    if breaks(body := tuple(region.statements[start:])):
        region.statements[start:] = [Loop(Counter(rec.number(), 1), body, False, where)]
        region.known.clear()
        rec.epoch += 1


@contextmanager
def branch(rec: Recorder, condition: Register, taken: float = 0.5) -> Iterator[None]:
    """The block runs if the scalar is not zero."""
    rec.check_reach([condition])
    region = rec.open(None)
    yield
    body = rec.close(region)
    rec.region.statements.append(Branch(condition, taken, body, region.location))


@contextmanager
def otherwise(rec: Recorder) -> Iterator[None]:
    """The block runs if the branch just before it was not taken."""
    rec.require_core()
    statements = rec.region.statements
    if not (statements and isinstance(before := statements[-1], Branch) and not before.otherwise):
        raise misplaced("`otherwise` must come straight after a `when`")
    region = rec.open(None)
    yield
    statements[-1] = replace(before, otherwise=rec.close(region))


def break_if(rec: Recorder, condition: Register) -> None:
    """The innermost loop ends here if the scalar is not zero."""
    rec.require_core()
    rec.check_reach([condition])
    depths = [depth for depth, region in enumerate(rec.regions) if region.counter or region.single_passes]
    if not depths:
        raise misplaced("there is no loop here to break out of")
    for region in rec.regions[depths[-1] :]:
        region.conditional = True
        _check_no_port(region.statements)
    rec.region.statements.append(Break(condition, rec.here()))


def _check_no_port(body: Sequence[Statement]) -> None:
    for op in operations(body):
        if op.opcode in ("get", "put") and op.access:
            raise unsupported(
                f"`{op.access.operand}` must move as much in every call, so its loop cannot break"
            )


def check(rec: Recorder, condition: Register, code: str, message: str, shown: Register | None = None) -> None:
    """The run stops with this diagnostic if the scalar is zero. `shown` stands for `{}` in the message.

    A check costs no cycles, and nor does what only feeds it.
    """
    rec.record("check", None, (condition, shown) if shown else (condition,), detail=(code, message))


def event(rec: Recorder, number: int) -> None:
    """Event 0 begins the span whose cycles are reported, and event 1 ends it."""
    rec.record("event", None, (), ("scalar",), number)


def set_mode(rec: Recorder, kind: Mode, mode: str | Register) -> None:
    """The mode holds for every later conversion on this core that names none, in any kernel."""
    if isinstance(mode, str):
        convert.check_mode(rec, kind, mode)
        number = convert.constant(rec, MODES[kind].index(mode), int32, 1, scalar=True)
    else:
        number = convert.resize(rec, mode, int32)
        _check_mode_number(rec, kind, number)
    rec.record("set_mode", None, (number,), ("set_mode",), kind)


def _check_mode_number(rec: Recorder, kind: Mode, number: Register) -> None:
    known = sum(
        1 << place for place, name in enumerate(MODES[kind]) if name not in rec.core.missing_roundings
    )
    word, place = (uint32, 1, True), convert.view(rec, number, uint32)
    members, one = (convert.constant(rec, bits, uint32, 1, scalar=True) for bits in (known, 1))
    is_known = rec.compute("and", (rec.compute("shift_right", (members, place), word, ()), one), word, ())
    check(rec, is_known, "kernel-type", f"this core has no {kind} mode with the number {{}}", number)
