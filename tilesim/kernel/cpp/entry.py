"""This module writes the function that calls a kernel, and has LLVM optimise that as a whole program."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tilesim.kernel.cpp import clang
from tilesim.kernel.cpp.llvm.indirect import with_direct_calls
from tilesim.kernel.cpp.llvm.reader import NAME, Module
from tilesim.kernel.cpp.signatures import Parameter, Signature
from tilesim.kernel.cpp.sources import Unit
from tilesim.kernel.ir import Operand

ENTRY = "tilesim_entry"

_HIDES = "tilesim_hides_arguments"
_STARTED, _CONSTRUCT = "tilesim_started", "tilesim_construct"
_OPTIMISER = (
    *("-O2", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"),
    *("-mllvm", "-inline-threshold=100000000"),
    *("-mllvm", "-inline-cold-callsite-threshold=100000000"),  # constructors run on a cold path
    *("-mllvm", "-disable-loop-idiom-all"),  # a loop stays a loop, and doesn't become `memcpy`
    *("-mllvm", "-disable-vector-combine"),
    *("-Xclang", "-fexperimental-assignment-tracking=disabled"),  # a local array keeps its name
    *("-mllvm", "-two-entry-phi-node-folding-threshold=10"),  # as Peano: a jump costs six cycles
    *("-mllvm", "-unroll-peel-max-count=0"),
)
_DEFINITION = re.compile(rf"^(?:define [^@\n]*(@{NAME})\((?:.*\n)*?}}|(@{NAME}) = .*)$", re.MULTILINE)
_LINKAGE = r"(?:(?:internal|private|linkonce_odr|weak_odr|weak|available_externally|dso_local|hidden) )*"
_IN_RUNTIME = re.compile(r"@(memcmp|memchr|strlen|div|(hypot|fdim|modf|scalbn|frexp)f?|_ZNSt3__16__sortI\w+)")
_COMDAT = re.compile(r",? comdat(\([^)]*\))?")


class View(NamedTuple):
    """A View is a part of an operand, from `offset` bytes on."""

    operand: Operand
    offset: int = 0
    lease: Operand | None = None  # of a port that the kernel locks itself
    blocks: int = 1  # that such a port's operand holds


Argument = int | float | Operand | View


def operands_of(arguments: Sequence[Argument]) -> list[Operand]:
    """The entry has a pointer parameter for each of these."""
    given = [each.operand if isinstance(each, View) else each for each in arguments]
    given += [each.lease for each in arguments if isinstance(each, View) and each.lease]
    return list({each.name: each for each in given if isinstance(each, Operand)}.values())


def source(signature: Signature, arguments: Sequence[Argument], constructor: str, setup: str) -> str:
    names = [operand.name for operand in operands_of(arguments)]
    ports, passed, settled = [], [], []
    for place, (parameter, argument) in enumerate(zip(signature.parameters, arguments, strict=True)):
        if isinstance(argument, int | float):
            passed.append(f"tilesim::by_value{{{_number(argument)}}}")
            continue
        operand, offset, lease, blocks = argument if isinstance(argument, View) else View(argument)
        address = f"p{names.index(operand.name)} + {offset}"
        if parameter.kind in ("buffer", "window", "stream", "cascade"):
            nbytes = (operand.nbytes - offset) // blocks
            state = f"{address} - {nbytes * (blocks > 1)}, {nbytes}, {bool(lease):d}, {blocks}"
            ports.append(f"tilesim::port_state port{place}{{{state}}};")
            if lease:
                is_input = operand.role == "in"
                settled.append(
                    f"((tilesim::lease *)p{names.index(lease.name)})->settle(port{place}, {is_input:d});"
                )
            address = f"&port{place}"
        passed.append(_passed(parameter, operand, address))
    function, instance = signature.name, ""
    if signature.is_method:
        kind, _, method = signature.name.rpartition("::")
        function, instance = (
            f"tilesim_kernel.{method}",
            f"static auto tilesim_kernel = {kind}({constructor});",
        )
    parameters = ", ".join(f"char *p{place}" for place in range(len(names)))
    return f"""
        {instance}
        {f"static int tilesim_set_up = ({setup}(), 0);" if setup else ""}
        extern "C" bool {_STARTED} = false;
        extern "C" bool {_HIDES} = false;
        extern "C" void {_CONSTRUCT}();
        extern "C" void {ENTRY}({parameters}) {{
            {" ".join(f"__builtin_assume(p{place});" for place in range(len(names)))}
            if (__builtin_expect_with_probability(!{_STARTED}, true, 0)) {_STARTED} = true, {_CONSTRUCT}();
            {" ".join(ports)}
            {function}({", ".join(passed)});
            {" ".join(settled)}
        }}"""


def constructor_argument(value: int | float | Operand) -> str:
    """Returns a number as C++, or a reference to a static array that holds an operand's first values."""
    if not isinstance(value, Operand):
        return _literal(value)
    numbers = value.dtype.unpack(np.frombuffer(value.initial or b"", np.uint8)).tolist()
    items = [
        f"{{{_literal(n[0])}, {_literal(n[1])}}}" if isinstance(n, list) else _literal(n) for n in numbers
    ]
    array = f"alignas(64) static {_type_name(value)} array[] = {{{', '.join(items)}}}"
    return f"*[] {{ {array}; return &array; }}()"


def _type_name(operand: Operand) -> str:
    return operand.dtype.name.replace("float32", "float")


def _number(number: int | float) -> str:
    """AMD's tools compile a kernel apart from its caller, so the version that is timed cannot see this."""
    literal = _literal(number)
    hidden = f'tilesim::compute<int32>("argument", int32({literal}))'
    return f"{_HIDES} ? {hidden} : {literal}" if can_hide(number) else literal


def can_hide(argument: object) -> bool:
    return isinstance(argument, int) and -(2**31) <= argument < 2**31


def _literal(number: int | float) -> str:
    if isinstance(number, float):
        special = {"inf": "__builtin_inf()", "-inf": "-__builtin_inf()", "nan": '__builtin_nan("")'}
        return special.get(number.hex(), number.hex())
    return f"{number:d}LL" if number < 2**63 else f"{number:d}ULL"


def _passed(parameter: Parameter, operand: Operand, address: str) -> str:
    if parameter.kind == "scalar":
        return f"tilesim::by_value{{*({_type_name(operand)} *)({address})}}"
    is_value = parameter.by_reference or parameter.kind == "object"
    return f"tilesim::{'by_reference' if is_value else 'by_pointer'}{{{address}}}"


def optimised(unit: Unit, entry: str, hiding: bool = False) -> str:
    """Returns LLVM IR in which the entry calls only the core's operations, unless the kernel is recursive."""
    text = unit.compiled(entry)
    linked = tuple(unit.others) if _undefined(text) else ()
    text = unit.compiled(entry, linked)
    if any(map(_IN_RUNTIME.fullmatch, _undefined(text))):
        text = unit.compiled(entry, (*linked, unit.runtime))
    text = _closed(text)
    text = _set(_HIDES, text) if hiding else text
    result = _optimise(unit, _set(_STARTED, text))
    result = _optimise(unit, _constructing(text)) if Module(result).constructors else result
    return result if (direct := with_direct_calls(result)) == result else _optimise(unit, direct)


def _set(flag: str, text: str) -> str:
    return re.sub(rf"^(@{flag} = .*?i8) 0", r"\1 1", text, flags=re.MULTILINE)


def _constructing(text: str) -> str:
    """Has the first call run the constructors, for when LLVM cannot run them while it compiles."""
    calls = "\n".join(rf"  call void {name}()\1" for name in Module(text).constructors)
    text = re.sub(rf"^  call void @{_CONSTRUCT}\(\)(.*)$", calls, text, flags=re.MULTILINE)
    return re.sub(r"^@llvm.global_ctors = .*$", "", text, flags=re.MULTILINE)


def unrolled(unit: Unit, text: str, latches: Iterable[str]) -> str:
    """Returns the same, optimised again with some loops unrolled. Each is named by the block that jumps back."""
    full = len(text)  # no node has so high a number
    text += f'!{full} = !{{!"llvm.loop.unroll.full"}}\n'
    for node, latch in enumerate(latches, full + 1):
        jump = rf"^({re.escape(latch[1:])}:.*\n(?: .*\n)*?  br .*?)(, !llvm.loop !\d+)?$"
        text = re.sub(jump, rf"\1, !llvm.loop !{node}", text, count=1, flags=re.MULTILINE)
        text += f"!{node} = distinct !{{!{node}, !{full}}}\n"
    return _optimise(unit, text)


def _optimise(unit: Unit, text: str) -> str:
    return clang.run(["-S", "-emit-llvm", *_OPTIMISER, "-x", "ir", "-"], unit.where, text.encode()).decode()


def _references(text: str) -> dict[str, set[str]]:
    """Returns the names in the definition of each function and global."""
    return {
        found[1] or found[2]: set(re.findall(f"@{NAME}", found[0])) for found in _DEFINITION.finditer(text)
    }


def _reached(references: dict[str, set[str]], roots: Iterable[str]) -> set[str]:
    reached, waiting = set(), list(roots)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += references.get(name, ())
    return reached


def _undefined(text: str) -> list[str]:
    declared = re.findall(rf"^(?:declare [^@\n]*|(?=\S+ = external))(@{NAME})", text, re.MULTILINE)
    needed = _reached(_references(text), [f"@{ENTRY}"]).intersection(declared)
    return [
        name for name in needed if not name.startswith(("@llvm.", "@_ZN7tilesim", "@tilesim", "@__ubsan"))
    ]


def _closed(text: str) -> str:
    """Tells LLVM that nothing outside uses the module's functions, nor the data that only the kernel uses."""
    references = _references(text)
    own = _reached(references, [f"@{ENTRY}", "@llvm.global_ctors"])
    shared = set().union(*(references[name] for name in references.keys() - own))

    def relinked(found: re.Match[str]) -> str:
        name, (heading, newline, rest) = found[1] or found[2], found[0].partition("\n")
        if name == f"@{ENTRY}" or name.startswith("@llvm.") or " = external " in heading:
            return found[0]
        is_variable = re.match(rf"{re.escape(name)} = (\w+ )*?global ", heading)
        linkage = "" if is_variable and name in shared else "internal "
        heading = re.sub(rf"^(define |@{NAME} = ){_LINKAGE}", rf"\1{linkage}", heading)
        return _COMDAT.sub("", heading) + newline + rest

    text = _DEFINITION.sub(relinked, text)
    text = re.sub(
        r"^attributes .*$", lambda found: re.sub(" noinline| optnone", "", found[0]), text, flags=re.M
    )
    for function, access in (("opaque_convert", "read"), ("opaque_effect", "readwrite")):
        declaration = rf"^(declare .*tilesim\d+{function}.*\))( [^()\n]*)$"
        text = re.sub(
            declaration, rf"\1\2 willreturn memory(inaccessiblemem: {access})", text, flags=re.MULTILINE
        )
    return text
