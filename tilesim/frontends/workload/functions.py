"""Finds the kernel function that a `use` names, binds its arguments, and traces it."""

import inspect
import sys
import traceback
from collections.abc import Mapping
from contextlib import nullcontext
from functools import cache, cached_property
from pathlib import Path
from types import ModuleType, NoneType, UnionType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    NamedTuple,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from tilesim.dsl import Array
from tilesim.dsl.recorder import Target
from tilesim.dsl.trace import Kernel as Function
from tilesim.dsl.trace import trace
from tilesim.formats.arrays import ArrayField, beside
from tilesim.frontends.source import Source
from tilesim.frontends.workload.entries import KernelEntry
from tilesim.frontends.workload.modules import Modules
from tilesim.graph.model import Code
from tilesim.kernel.ir import Program
from tilesim.kernel.library import LIBRARY
from tilesim.kernel.schedule import schedule
from tilesim.machine.core import Core
from tilesim.machine.dtypes import DTYPES, DType, DTypeField
from tilesim.spec.diagnostics import Faults, Invalid, Location, invalid, listing, suggest
from tilesim.spec.document import Items, Node, Table
from tilesim.spec.schema import Flag, Integer, OneOrMore, Real, Words, choose, read, unknown_key
from tilesim.spec.scope import Scope
from tilesim.spec.text import read_text

if TYPE_CHECKING:
    from tilesim.frontends.workload.cpp import CppKernels

MAX_SOURCE_BYTES = 2**24

_FIELDS: dict[object, Any] = {
    int: Integer,
    float: Real,
    bool: Flag,
    str: Words,
    DType: DTypeField,
    Array: ArrayField,
}


class Traced(NamedTuple):
    use: str | tuple[Path, str]
    arguments: Mapping[str, object]
    program: Program


class Functions:
    """Schedules each program once."""

    def __init__(self, core: Core, source: Source) -> None:
        self._source = source
        self._tracer = Tracer(core, LIBRARY)
        self._core = core
        self._codes: dict[Program, Code] = {}

    @cached_property
    def cpp(self) -> "CppKernels":
        from tilesim.frontends.workload.cpp import CppKernels  # Most workloads have no C++.

        return CppKernels(self._core, self._source)

    def code(self, entry: KernelEntry, scope: Scope) -> Code:
        assert entry.use
        if entry.is_cpp:
            return self.cpp.code(entry, scope)
        origin, arguments, program = self._tracer.traced(
            entry.use, entry.arguments, scope, entry.where("use")
        )
        if program not in self._codes:
            self._codes[program] = Code(origin, arguments, program, schedule(program, self._core))
        return self._codes[program]


class Tracer:
    """Loads each file once, and traces each function once for the same arguments."""

    def __init__(self, target: Target, library: Mapping[str, Function]) -> None:
        self._target, self._library = target, library
        self._modules: dict[Path, ModuleType] = {}
        self._imports = cache(Modules)  # by folder
        self._traced: dict[object, Traced] = {}

    def traced(self, use: str, written: Mapping[str, Node], scope: Scope, where: Location) -> Traced:
        origin, function = self._find(use, where)
        arguments = _bind(function, written, scope, where)
        key = origin, tuple(arguments.items())
        if key not in self._traced:
            with nullcontext() if isinstance(origin, str) else self._imports(origin[0].parent).importable():
                self._traced[key] = Traced(origin, arguments, trace(function, self._target, arguments, where))
        return self._traced[key]

    def _find(self, use: str, where: Location) -> tuple[str | tuple[Path, str], Function]:
        file, _, name = use.rpartition(":")
        if not file:
            if use.lower() not in self._library:
                hint = "; write `file.py:function`" if use.endswith(".py") else suggest(use, self._library)
                raise invalid("unknown-name", f"the library has no kernel `{use}`{hint}", where)
            return use.lower(), self._library[use.lower()]
        path = beside(where, file)
        if path not in self._modules:
            with self._imports(path.resolve().parent).importable():
                self._modules[path] = _execute(path, where)
        members = vars(self._modules[path])
        function = members.get(name)
        if not isinstance(function, Function):
            known = [key for key, member in members.items() if isinstance(member, Function)]
            hint = "; decorate it with `@tilesim.dsl.kernel`" if callable(function) else suggest(name, known)
            raise invalid("unknown-name", f"{file} has no kernel `{name}`{hint}", where)
        return (path.resolve(), name), function


def _execute(path: Path, where: Location) -> ModuleType:
    """Runs the file afresh, so that an edit shows in a long-lived process."""
    source = read_text(path, MAX_SOURCE_BYTES, where)
    module = ModuleType(f"tilesim_user_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise _blame(error, path) from None
    return module


def _blame(error: BaseException, path: Path) -> Invalid:
    if isinstance(error, Invalid):
        return error
    if isinstance(error, SyntaxError):
        return invalid(
            "python", f"SyntaxError: {error.msg}", Location(error.filename or str(path), error.lineno)
        )
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    return invalid(
        "python", f"{type(error).__name__}: {error}", Location(str(path), lines[-1] if lines else None)
    )


def _bind(
    function: Function, written: Mapping[str, Node], scope: Scope, where: Location
) -> dict[str, object]:
    parameters = _parameters(function)
    table = Table(where)
    table.update(written)
    arguments: dict[str, object] = {}
    faults = Faults()
    for key, node in written.items():
        with faults.gathering():
            if key not in parameters:
                message = f"`{function.name}`: {unknown_key(key, table, list(parameters))}"
                raise invalid("unknown-key", message, table.where(key))
            if node not in ("", "~", "null"):
                field = parameters[key][0]
                arguments[str(key)] = read(field, node, scope, key) if field else _guess(node, scope, key)
    faults.raise_if_failed()
    if missing := [name for name, (_, required) in parameters.items() if required and name not in arguments]:
        raise invalid("missing-key", f"`{function.name}` needs {listing(missing)} under `with`", where)
    return arguments


def _parameters(function: Function) -> dict[str, tuple[Any, bool]]:
    """Returns each argument's field, if its annotation gives one, and whether it is required."""
    try:
        hints = get_type_hints(function.function)
    except Exception as error:
        raise invalid("python", f"cannot read the annotations: {error}", function.location) from None
    _, *parameters = inspect.signature(function.function).parameters.values()
    return {p.name: (_field(hints.get(p.name)), p.default is p.empty) for p in parameters}


@cache
def _field(hint: Any) -> Any:
    origin, members = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        rest = [member for member in members if member is not NoneType]
        return _field(rest[0]) if len(rest) == 1 else None
    if origin is Literal:
        return Annotated[Any, choose({str(word).lower(): word for word in members}, "a choice here")]
    if origin is tuple and all(fields := [_field(member) for member in members if member is not ...]):
        return OneOrMore[fields[0]] if ... in members else tuple[*fields]  # type: ignore[valid-type]
    return _FIELDS.get(hint)


def _guess(node: Node, scope: Scope, name: str) -> object:
    """Returns the value of an argument that has no annotation, from how it is written."""
    if isinstance(node, Items):
        return tuple(_guess(item, scope, name) for item in node)
    if isinstance(node, Table):
        return read(ArrayField, node, scope, name)
    text = read(Words, node, scope, name)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    for field in (Integer, Real):
        try:
            return read(field, node, scope, name)
        except Invalid:
            continue
    return DTYPES.get(text.lower(), text)
