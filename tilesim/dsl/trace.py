"""Runs a kernel's function once, to turn it into a Program."""

import inspect
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tilesim.dsl.builder import Builder
from tilesim.dsl.recorder import Mistake, Recorder, Target
from tilesim.kernel.ir import Loop, Op, Program, Register, Statement, reads, walk
from tilesim.spec.diagnostics import Location, Rejected

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Callable[..., None]
    location: Location

    def __call__(self, k: Builder, /, *args: Any, **kwargs: Any) -> None:
        """Inline this kernel in another."""
        self.function(k, *args, **kwargs)


def kernel(function: Callable[..., None]) -> Kernel:
    """Mark a function as a kernel. It takes a `Builder`, then the workload's `with` arguments."""
    code = inspect.unwrap(function).__code__
    return Kernel(function.__name__, function, Location(code.co_filename, code.co_firstlineno))


def trace(kernel: Kernel, target: Target, arguments: Mapping[str, object], used_at: Location) -> Program:
    """Raises Invalid or Refused: at the user's own line, or at `used_at` for a fault in the arguments."""
    from_library = Path(kernel.location.file).is_relative_to(_PACKAGE / "kernel" / "library")
    home = used_at if from_library else kernel.location
    recorder = Recorder(target, home)
    builder, top = Builder(recorder), recorder.region
    try:
        _check_call(kernel, builder, arguments)
        kernel.function(builder, **arguments)
        body = recorder.close(top)
        _check_streams(builder)
    except Rejected:
        raise
    except (Exception, SystemExit) as error:
        mistake = error if isinstance(error, Mistake) else Mistake("kernel-error", _summary(error))
        if from_library or mistake.code == "kernel-argument":
            mistake.message = f"`{kernel.name}`: {mistake.message}"
            raise mistake.at(used_at) from error
        raise mistake.at(_users_line(error, home)) from error
    return Program(
        name=kernel.name,
        operands=(*(port._operand for port in builder._operands.values()), *recorder.internal),
        notes=tuple(builder._notes),
        body=_pruned(body),
        location=home,
        from_library=from_library,
        peak_macs=max(recorder.work, key=recorder.work.__getitem__, default=0),
        useful_macs=builder._useful_macs,
    )


def _check_call(kernel: Kernel, builder: Builder, arguments: Mapping[str, object]) -> None:
    if inspect.isgeneratorfunction(kernel.function) or inspect.iscoroutinefunction(kernel.function):
        raise Mistake("kernel-control", "a kernel is a plain function, with no `yield` and no `async`")
    try:
        inspect.signature(kernel.function).bind(builder, **arguments)
    except TypeError as error:
        raise Mistake("kernel-argument", str(error)) from None


def _check_streams(builder: Builder) -> None:
    for name, port in builder._operands.items():
        if port._operand.size == 0:
            raise Mistake("kernel-port", f"`{name}` is declared, but nothing moves through it")


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def _users_line(error: BaseException, home: Location) -> Location:
    """The innermost line in the kernel's own folder: a helper module's, but not NumPy's or ours."""
    folder, where = Path(home.file).parent, home
    for frame, line in traceback.walk_tb(error.__traceback__):
        if Path(frame.f_code.co_filename).parent == folder:
            where = Location(frame.f_code.co_filename, line)
    return where


def _pruned(body: tuple[Statement, ...]) -> tuple[Statement, ...]:
    """Drop what no store, port or branch depends on, as a compiler would."""
    writers: dict[Register | None, list[Statement]] = {}
    for statement in walk(body):
        lasting = not isinstance(statement, Op) or statement.opcode == "get"
        writers.setdefault(None if lasting else statement.result, []).append(statement)  # type: ignore[union-attr]
    needed: set[Register | None] = set()
    waiting: list[Register | None] = [None]
    while waiting:
        register = waiting.pop()
        if register not in needed:
            needed.add(register)
            waiting += [source for statement in writers.get(register, ()) for source in reads(statement)]
    return _keep(body, needed)


def _keep(body: Sequence[Statement], needed: set[Register | None]) -> tuple[Statement, ...]:
    kept: list[Statement] = []
    for statement in body:
        if isinstance(statement, Op):
            if statement.result in needed or statement.opcode == "get":
                kept.append(statement)
        elif (inner := _keep(statement.body, needed)) or not isinstance(statement, Loop):
            kept.append(replace(statement, body=inner))
    return tuple(kept)
