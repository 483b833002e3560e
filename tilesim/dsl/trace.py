"""Runs a kernel's function once, to turn it into a Program."""

import inspect
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tilesim.dsl.builder import Builder
from tilesim.dsl.recorder import Mistake, Recorder, Target
from tilesim.kernel.ir import Program
from tilesim.spec.diagnostics import Location, Rejected

_PACKAGE = Path(__file__).parents[1]


@dataclass(frozen=True)
class Kernel:
    name: str
    function: Callable[..., None]
    location: Location

    def __call__(self, k: Builder, /, *args: Any, **kwargs: Any) -> None:
        """Inlines this kernel in another."""
        self.function(k, *args, **kwargs)


def kernel(function: Callable[..., None]) -> Kernel:
    """Marks a function as a kernel. It takes a `Builder`, then the workload's `with` arguments."""
    code = inspect.unwrap(function).__code__
    return Kernel(function.__name__, function, Location(code.co_filename, code.co_firstlineno))


def trace(kernel: Kernel, target: Target, arguments: Mapping[str, object], used_at: Location) -> Program:
    """Raises Invalid or Refused: at the user's own line, or at `used_at` for a fault in the arguments."""
    from_library = Path(kernel.location.file).is_relative_to(_PACKAGE / "kernel" / "library")
    home = used_at if from_library else kernel.location
    recorder = Recorder(target, home)
    builder = Builder(recorder)
    try:
        _check_call(kernel, builder, arguments)
        kernel.function(builder, **arguments)
        operands = [port._operand for port in builder._operands.values()]
        program = recorder.program(kernel.name, operands, builder._notes, from_library, builder._useful_macs)
        _check_streams(builder)
    except Rejected:
        raise
    except (Exception, SystemExit) as error:
        mistake = error if isinstance(error, Mistake) else Mistake("kernel-error", _summary(error))
        if from_library or mistake.code == "kernel-argument":
            mistake.message = f"`{kernel.name}`: {mistake.message}"
            raise mistake.at(used_at) from error
        raise mistake.at(_users_line(error, home)) from error
    # An inlined kernel's axis holds for this one only if this one passed its own argument on.
    parameters = inspect.signature(kernel.function).parameters
    given = {name: parameter.default for name, parameter in parameters.items()} | dict(arguments)
    return replace(program, axes=tuple(a for a in builder._axes if given.get(a.argument) == a.value))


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
    """Returns the innermost line in the kernel's own folder: a helper module's, but not NumPy's or ours."""
    folder, where = Path(home.file).parent, home
    for frame, line in traceback.walk_tb(error.__traceback__):
        if Path(frame.f_code.co_filename).parent == folder:
            where = Location(frame.f_code.co_filename, line)
    return where
