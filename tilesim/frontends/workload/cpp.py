"""A kernel's `use` may name a C++ function. Its ports and its `with` go to the parameters of the same names."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tilesim.formats.arrays import ArrayField, beside
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.frontends.source import Source
from tilesim.frontends.workload.entries import CPP_USE, KernelEntry, KernelPort, OwnArray
from tilesim.graph.model import Code
from tilesim.kernel import cpp
from tilesim.kernel.elements import limits
from tilesim.kernel.ir import Operand, Role
from tilesim.kernel.schedule import schedule
from tilesim.machine.core import Core
from tilesim.machine.dtypes import DTYPES, DType
from tilesim.spec.diagnostics import Faults, Location, invalid, listing, suggest
from tilesim.spec.document import Node, Table
from tilesim.spec.schema import MAX_INTEGER, Flag, Integer, Real, Words, read
from tilesim.spec.scope import Scope

_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, .]*\))?")
_QUALIFIED = re.compile(r"(::)?[A-Za-z_]\w*(::[A-Za-z_]\w*)*")
_STREAMS: dict[tuple[str, str], Role] = {
    ("stream", "in"): "stream_in",
    ("stream", "out"): "stream_out",
    ("cascade", "in"): "cascade_in",
    ("cascade", "out"): "cascade_out",
}


class CppKernels:
    """Translates and schedules each function once for the same flags and arguments."""

    def __init__(self, core: Core, source: Source) -> None:
        self._core, self._source = core, source
        self._signatures: dict[tuple[cpp.Sources, str], cpp.Signature] = {}
        self._codes: dict[object, Code] = {}

    def signature(self, entry: KernelEntry, scope: Scope) -> cpp.Signature:
        sources, function = self._named(entry, scope)
        if (sources, function) not in self._signatures:
            self._signatures[sources, function] = cpp.signature(
                sources, function, self._core, entry.where("use")
            )
        return self._signatures[sources, function]

    def _named(self, entry: KernelEntry, scope: Scope) -> tuple[cpp.Sources, str]:
        where, named = entry.where("use"), CPP_USE.fullmatch(entry.use or "")
        if not named:
            raise invalid("file", "this is not the name of a C++ file", where)
        function, sources = named[2], self._sources(named[1], entry, scope)
        if not function:
            known = [
                name for name, each in cpp.functions(sources, self._core, where).items() if name == each.name
            ]
            raise invalid("unknown-name", f"write `{named[1]}:function`{suggest('', known)}", where)
        return sources, function

    def code(self, entry: KernelEntry, scope: Scope) -> Code:
        where, (sources, function) = entry.where("use"), self._named(entry, scope)
        call, setup = _Call(self.signature(entry, scope), entry, scope), entry.setup or ""
        if setup and not _QUALIFIED.fullmatch(setup):
            raise invalid("value", f"`{setup}` is not the name of a function", entry.where("setup"))
        key = sources, function, tuple(call.arguments), tuple(call.constructor), setup
        if key not in self._codes:
            program = cpp.translate(
                sources, function, call.arguments, self._core, where, call.constructor, setup
            )
            program = replace(program, notes=(*program.notes, *call.notes))
            for operand in program.operands:
                if not operand.size:
                    raise invalid("kernel-port", f"nothing moves through `{operand.name}`", program.location)
            use = sources.files[0].resolve(), function
            self._codes[key] = Code(
                use, call.given, program, schedule(program, self._core), _keys(sources, entry, call)
            )
        return self._codes[key]

    def _sources(self, file: str, entry: KernelEntry, scope: Scope) -> cpp.Sources:
        """The command line's folders come first, and its macros override the workload's."""
        where, options = entry.where("use"), self._source
        for name in entry.defines:
            if not _MACRO.fullmatch(name):
                raise invalid("value", f"`{name}` is not the name of a macro", entry.where("defines"))
        defines = {name: _replacement(text, scope) for name, text in entry.defines.items()} | dict(
            options.defines
        )
        return cpp.Sources(
            files=(*(beside(where, each) for each in (file, *entry.link)), *map(Path, options.kernels)),
            includes=(*map(Path, options.include), *(beside(where, folder) for folder in entry.include)),
            defines=tuple(f"{name}={value}" for name, value in defines.items()),
        )


def _replacement(node: Node, scope: Scope) -> str:
    """A macro's value is C++, as written, unless all the names in it are params or loop variables."""
    if not isinstance(node, str):
        raise invalid("value", "a macro's value is a number or a piece of C++", node.location)
    if node in scope:
        return scope.spelling(node)
    if (names := re.findall(r"\b[A-Za-z_]\w*", node)) and all(name in scope for name in names):
        return str(read(Integer, node, scope, "defines"))
    return "1" if node in ("", "~", "null") else read(Words, node, scope, "defines")


def _keys(sources: cpp.Sources, entry: KernelEntry, call: "_Call") -> dict[str, object]:
    """Returns what a workload must say besides `use` and `with`, to name the same kernel."""
    keys: dict[str, object] = {
        side: {
            name: port.model_dump(include={"size", "calls", "is_async"}, exclude_unset=True, by_alias=True)
            | ({"dtype": port.dtype} if port.dtype else {})
            for name, port in ports.items()
        }
        for side, ports in (("in", entry.inputs), ("out", entry.outputs))
    }
    keys["constructor"], keys["setup"] = tuple(call.given_to_constructor), entry.setup
    keys["defines"] = dict(macro.split("=", 1) for macro in sources.defines)
    keys["include"] = tuple(folder.resolve() for folder in sources.includes)
    keys["link"] = tuple(file.resolve() for file in sources.files[1:])
    return {key: value for key, value in keys.items() if value}


class _Call:
    """This gathers the arguments for a function's parameters, in order."""

    def __init__(self, signature: cpp.Signature, entry: KernelEntry, scope: Scope) -> None:
        self._name, self._entry, self._scope = signature.name, entry, scope
        self.arguments: list[cpp.Argument] = []
        self.given: dict[str, object] = {}  # what `with` holds
        self.notes: list[str] = []
        self._check_names([parameter.name for parameter in signature.parameters])
        faults = Faults()
        for parameter in signature.parameters:
            with faults.gathering():
                self.arguments.append(self._argument(parameter))
        faults.raise_if_failed()
        if entry.constructor and not signature.is_method:
            raise invalid(
                "value", "`constructor` is for a method, such as `Fir::run`", entry.where("constructor")
            )
        self.given_to_constructor: list[object] = []
        self.constructor = [self._constructor_argument(node) for node in entry.constructor]

    def _constructor_argument(self, node: Node) -> int | float | Operand:
        if isinstance(node, Table):
            array = self._array(cpp.Parameter("constructor", "array"), node)
            self.given_to_constructor.append(self.given.pop("constructor"))
            return array
        number: float = read(Real, node, self._scope, "constructor")
        if number.is_integer() and abs(number) <= MAX_INTEGER:
            number = read(Integer, node, self._scope, "constructor")
        self.given_to_constructor.append(number)
        return number

    def _written(self) -> Iterator[tuple[str, Location]]:
        entry = self._entry
        for key, names in ("in", entry.inputs), ("out", entry.outputs), ("with", entry.arguments):
            yield from ((name, getattr(name, "location", entry.where(key))) for name in names)

    def _check_names(self, parameters: list[str]) -> None:
        seen: set[str] = set()
        for name, where in self._written():
            if name not in parameters:
                raise invalid(
                    "unknown-key",
                    f"`{self._name}` has no parameter `{name}`{suggest(name, parameters)}",
                    where,
                )
            if name in seen:
                raise invalid(
                    "duplicate", f"`{name}` is given twice; it is one of `in`, `out` and `with`", where
                )
            seen.add(name)
        if missing := [name for name in parameters if name not in seen]:
            message = f"`{self._name}` needs {listing(missing)}, under `in`, `out` or `with`"
            raise invalid("missing-key", message, self._entry.where("use"))

    def _argument(self, parameter: cpp.Parameter) -> cpp.Argument:
        name, entry = parameter.name, self._entry
        if name in entry.inputs:
            return self._port(parameter, "in", entry.inputs[name])
        if name in entry.outputs:
            return self._port(parameter, "out", entry.outputs[name])
        node = entry.arguments[name]
        if parameter.kind == "scalar":
            number = self.given[name] = self._number(parameter, node)
            return number
        if parameter.kind in ("stream", "cascade"):
            raise invalid(
                "value", f"`{name}` is a {parameter.kind}, so it belongs under `in` or `out`", node.location
            )
        return self._array(parameter, node)

    def _number(self, parameter: cpp.Parameter, node: Node) -> int | float:
        name, dtype = parameter.name, parameter.dtype
        if dtype and dtype.is_float:
            return float(read(Real, node, self._scope, name))
        if isinstance(node, str) and node.lower() in ("true", "false"):
            return int(read(Flag, node, self._scope, name))
        number: int = read(Integer, node, self._scope, name)
        low, high = limits(dtype) if dtype else (number, number)
        if not low <= number <= high:
            raise invalid(
                "value", f"`{name}` is {dtype}, from {low:,} to {high:,}, not {number:,}", node.location
            )
        return number

    def _dtype(self, parameter: cpp.Parameter, stated: DType | None, where: Location) -> DType:
        own = parameter.dtype
        if not (dtype := stated or (own if own in DTYPES.values() else None)):
            raise invalid(
                "missing-key", f"`{parameter.name}` needs a `dtype`, as its C++ type gives none", where
            )
        if own and own != dtype and parameter.kind != "scalar":
            self.notes.append(
                f"`{parameter.name}` holds {dtype}, and `{self._name}` takes its bytes as {own}"
            )
        return dtype

    def _size(self, parameter: cpp.Parameter, stated: int | None, where: Location) -> int:
        own = 1 if parameter.kind == "scalar" else parameter.size and parameter.size + parameter.margin
        if not (size := stated or own):
            raise invalid(
                "missing-key", f"`{parameter.name}` needs a `size`, as its C++ type gives none", where
            )
        if size > MAX_ELEMENTS:
            raise too_many(size, where, f"`{parameter.name}` has")
        return size

    def _port(self, parameter: cpp.Parameter, side: Role, port: KernelPort) -> Operand | cpp.View:
        name, where = parameter.name, port.where("size")
        if (direction := "in" if parameter.kind == "scalar" else parameter.direction) not in (None, side):
            raise invalid("kernel-port", f"by its C++ type, `{name}` belongs under `{direction}`", where)
        if role := _STREAMS.get((parameter.kind, side)):
            return Operand(name, role, parameter.dtype or self._dtype(parameter, port.dtype, where), 0, 0)
        if port.calls > 1 and side == "in":
            raise invalid("value", "`calls` is for an output; an input is kept by its link's `hold`", where)
        dtype, size = self._dtype(parameter, port.dtype, where), self._size(parameter, port.size, where)
        block = Operand(name, side, dtype, size, size * dtype.bytes, calls=port.calls)
        if port.is_async and parameter.kind not in ("buffer", "window"):
            raise invalid("value", "`async` is for one of ADF's buffers or windows", port.where("async"))
        return cpp.View(block, lease=cpp.lease_for(block)) if port.is_async or parameter.is_async else block

    def _array(self, parameter: cpp.Parameter, node: Node) -> Operand:
        """An array under `with` lies in the kernel's own tile, and keeps what the kernel writes to it."""
        name, where = parameter.name, node.location
        if isinstance(node, Table) and node.keys() & OwnArray.model_fields.keys():
            array: OwnArray = read(OwnArray, node, self._scope, name)
            stated, size, data = array.dtype, array.size, array.data
        else:
            stated, size, data = None, None, read(ArrayField, node, self._scope, name)
        dtype = self._dtype(parameter, stated, where)
        size = self._size(parameter, size or (data.length(dtype) if data else None), where)
        self.given[name] = {"dtype": dtype, "size": size} | ({"data": data} if data else {})
        initial = dtype.pack(data.read(dtype, (size,))).tobytes() if data else bytes(size * dtype.bytes)
        return Operand(name, "constant", dtype, size, size * dtype.bytes, initial)
