"""This package translates users' C++ kernels into the kernel IR. docs/cpp-kernels.md describes the route."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from tilesim.kernel.cpp import entry, leases, signatures
from tilesim.kernel.cpp.entry import Argument, View
from tilesim.kernel.cpp.leases import lease_for
from tilesim.kernel.cpp.signatures import Parameter, Signature
from tilesim.kernel.cpp.sources import Sources, Unit
from tilesim.kernel.cpp.translation.program import Translation, translated
from tilesim.kernel.ir import Operand, Program
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Invalid, Location, Rejected, invalid

__all__ = [
    "Argument",
    "Parameter",
    "Signature",
    "Sources",
    "View",
    "functions",
    "lease_for",
    "signature",
    "translate",
]

_MOST_ROUNDS = 3  # of unrolling, as each may show more that is worth it


def functions(sources: Sources, core: Core, where: Location | None = None) -> dict[str, Signature]:
    """Returns the functions that the first file defines, each under its name and under its symbol."""
    found = signatures.defined(Unit(sources, core, where or Location(str(sources.files[0]))))
    return {each.name: each for each in found} | {each.symbol: each for each in found}


def signature(sources: Sources, function: str, core: Core, where: Location) -> Signature:
    """`function` is a name, a symbol, an instance such as `fir<16>`, or a method such as `Fir<16>::run`."""
    return signatures.find(Unit(sources, core, where), function)


def translate(
    sources: Sources,
    function: str,
    arguments: Sequence[Argument],
    core: Core,
    where: Location,
    constructor: Sequence[int | float | Operand] = (),
    setup: str = "",
) -> Program:
    """Returns a call of the function, with an argument for each parameter. LLVM sees those that are numbers.

    `constructor` holds the arguments of a method's object, and `setup` names a function to call once, first.
    The program's operands are those among the arguments, then the kernel's own data, then the ports that its
    intrinsics use. Raises Invalid or Refused.
    """
    unit = Unit(sources, core, where)
    found = signatures.find(unit, function)
    if len(arguments) != len(found.parameters):
        message = f"`{function}` takes {len(found.parameters)} arguments, and is given {len(arguments)}"
        raise invalid("kernel-argument", message, where)
    call = entry.source(found, arguments, ", ".join(map(entry.constructor_argument, constructor)), setup)
    operands = entry.operands_of(arguments)
    done: dict[str, Translation] = {}

    def translation(text: str) -> Translation:
        if text not in done:
            done[text] = translated(text, entry.ENTRY, function, operands, core, found.location)
        return done[text]

    def optimised(hiding: bool) -> str:
        text = entry.optimised(unit, call, hiding)
        for _ in range(_MOST_ROUNDS):
            if loops := translation(text).worth_unrolling:
                text = entry.unrolled(unit, text, loops)
        return text

    def version(hiding: bool) -> Translation:
        question = (
            call,
            hiding,
            core.building(compiled=True).scheduling,
            [other.fingerprint for other in unit.others],
        )
        return translation(unit.cached(question, partial(optimised, hiding)))

    result = version(hiding=False)
    if result.faults:
        raise Invalid(*result.faults)
    leased = {each.operand: each.lease for each in arguments if isinstance(each, View) and each.lease}
    if leased:
        if wider := leases.widened(result.program, arguments, leased):
            return translate(sources, function, wider, core, where, constructor, setup)
        return leases.measured(result.program, leased)
    if any(map(entry.can_hide, arguments)) and not result.program.counts:
        with suppress(Rejected):  # Code that these arguments never reach may need what isn't modelled.
            if not (built := version(hiding=True)).faults:
                return replace(result.program, as_built=built.program)
    return result.program
