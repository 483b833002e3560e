"""A recorded kernel is matched with its function in its `source`, whose parameters are its ports."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.adf import folders, netlist
from tilesim.frontends.adf.entries import Array, Entry, Located, Use, as_tree, stated
from tilesim.frontends.adf.netlist import Netlist, Pin, Values, unsupported
from tilesim.frontends.source import Source
from tilesim.frontends.workload.cpp import CppKernels
from tilesim.frontends.workload.entries import KernelEntry
from tilesim.graph.model import Code
from tilesim.kernel import cpp
from tilesim.machine.dtypes import DTYPES, DType
from tilesim.spec.diagnostics import Invalid, Location, invalid
from tilesim.spec.frozen import frozen
from tilesim.spec.schema import read
from tilesim.spec.scope import Scope

_BLOCKS, _STREAMS = ("buffer", "window"), ("stream", "cascade")


@frozen
class Port:
    """A port is a block in memory, a stream, or a run-time parameter."""

    pin: Pin
    parameter: cpp.Parameter
    dtype: DType | None  # None for a stream of accumulators

    @property
    def name(self) -> str:
        return self.parameter.name

    @property
    def is_block(self) -> bool:
        return self.parameter.kind in _BLOCKS

    @property
    def is_stream(self) -> bool:
        return self.parameter.kind in _STREAMS

    @property
    def is_parameter(self) -> bool:
        return not (self.is_block or self.is_stream)


@dataclass(eq=False)
class Kernel:
    name: str
    location: Location
    entry: Entry  # but for its ports
    ports: dict[Pin, Port]


def read_kernel(
    node: netlist.Kernel, name: str, graph: Netlist, source: Source, kernels: CppKernels
) -> Kernel:
    itself = Pin(node.number)
    if not (file := graph.setting("source", itself)):
        raise invalid("adf-graph", f"the kernel `{name}` has no `source`", node.location)
    path = folders.find(file.value, source, file.location)
    includes = [source.path.parent, *_folders_of_headers(graph, itself, source)]
    setup, stack = graph.setting("initialization_function", itself), graph.setting("stack_size", itself)
    entry = {
        "use": Located(Use(path, _function(node)), file.location),
        "include": [folder for folder in dict.fromkeys(includes) if folder != path.parent],
        "constructor": [
            _argument(f"{name}_{n}", *each, node.location) for n, each in enumerate(node.arguments)
        ],
        "setup": setup and Located(*setup),
        "stack": stack and Located(*stack),
    }
    signature = kernels.signature(*_as_read(stated(entry), node.location))
    return Kernel(name, node.location, stated(entry), {port.pin: port for port in _ports(node, signature)})


def translated_with_fewest(
    kernel: Kernel, numbers: Mapping[Pin, float], kernels: CppKernels
) -> tuple[Code, list[Port]]:
    """A stream must move as much in every call, so a parameter that sets how much becomes a constant.

    Returns the code, and those parameters, which the kernel then no longer has as ports.
    """
    try:
        return kernels.code(*_as_read(kernel.entry, kernel.location)), []
    except Invalid:
        ports = kernel.ports.values()
        known = [port for port in ports if port.parameter.kind == "scalar" and port.pin in numbers]
        choices = [[port] for port in known] + [known] * (len(known) > 1)
        for fixed in choices if any(port.is_stream for port in ports) else ():
            constants = {port.name: numbers[port.pin] for port in fixed}
            inputs = {name: entry for name, entry in kernel.entry["in"].items() if name not in constants}
            entry = stated(kernel.entry | {"in": inputs, "with": constants})
            with suppress(Invalid):
                code = kernels.code(*_as_read(entry, kernel.location))
                kernel.entry, kernel.ports = entry, {port.pin: port for port in ports if port not in fixed}
                return code, fixed
        raise


def _as_read(entry: Entry, where: Location) -> tuple[KernelEntry, Scope]:
    arrays: dict[str, Any] = {}
    tree = as_tree(entry, where, arrays)
    return read(KernelEntry, tree, scope := Scope(arrays=arrays)), scope


def _folders_of_headers(graph: Netlist, kernel: Pin, source: Source) -> Iterator[Path]:
    """The graph has included a kernel's headers already, so one that isn't found here is not an error."""
    if headers := graph.setting("headers", kernel):
        for folder in folders.searched(source):
            yield from (folder for name in headers.value if (folder / name).is_file())


def _function(node: netlist.Kernel) -> str:
    """Returns the function's name with its template arguments, as the kernel's own source could spell it."""
    if not node.function:
        what = "a class that registers no function" if node.kind else "a kernel that is not a named function"
        raise Invalid(unsupported(what, node.location))
    if node.kind:
        name = f"{node.kind}::{node.function.rpartition('::')[2].strip().lstrip('&')}"
    else:
        name = _without_parameters(node.function).removeprefix("void ")
    name = name.replace("(anonymous namespace)::", "").replace("std::bfloat16_t", "bfloat16")
    return re.sub(r"tilesim::complex<(\w+)> ?", lambda part: _COMPLEX[part[1]], name)


_COMPLEX = {"short": "cint16", "int": "cint32", "float": "cfloat"}


def _without_parameters(demangled: str) -> str:
    depth = 0
    for place in reversed(range(len(demangled))) if demangled.endswith(")") else ():
        depth += (demangled[place] == ")") - (demangled[place] == "(")
        if not depth:
            return demangled[:place]
    return demangled


def _ports(node: netlist.Kernel, signature: cpp.Signature) -> Iterator[Port]:
    """Inputs, outputs and `inout` parameters are numbered apart, in the order of the function's parameters."""
    counts: Counter[str] = Counter()
    lacking = []
    for parameter in signature.parameters:
        side = "in" if parameter.kind == "scalar" else parameter.direction or "inout"
        dtype = DTYPES.get(parameter.element or "")
        if not dtype and parameter.kind != "cascade":
            what = f"ports of {parameter.element or 'classes'}, as `{parameter.name}` is"
            lacking.append(unsupported(what, signature.location))
        yield Port(Pin(node.number, side, counts[side]), parameter, dtype)
        counts[side] += 1
    if lacking:
        raise Invalid(*lacking)


def _argument(name: str, is_array: bool, values: Values, where: Location) -> object:
    """Returns a constructor's argument as a workload gives it."""
    kind = values[0]
    if values[1] is None or (kind not in DTYPES if is_array else kind.startswith("c")):
        raise Invalid(unsupported(f"a constructor's argument of type `{kind}`", where))
    if is_array:
        return {"dtype": kind, "data": Array(name, decoded(values))}
    return decoded(values)[0].tolist()


def decoded(values: Values) -> NDArray[Any]:
    kind, data = values[0], np.frombuffer(bytes.fromhex(values[1] or ""), np.uint8)
    return DTYPES[kind].unpack(data) if kind in DTYPES else data.view(kind)
