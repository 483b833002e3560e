"""These rules hold a kernel to what a slice can be set up to do. Its operands were checked as it was traced."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod

from tilesim.kernel.instructions import Accumulate, Activate, Instruction, Load, Ram, Site, Store, sites
from tilesim.kernel.ir import Program
from tilesim.machine.accelerators import NdlLimits, Torq
from tilesim.offload.torq.ndl import NAMES, REPEATED, STRIDED, Ndl, ndls, shared_loops
from tilesim.spec.diagnostics import Diagnostic, Refused
from tilesim.spec.frozen import frozen

_UNITS: dict[type[Instruction], str] = {
    Accumulate: "ALU instruction",
    Activate: "activation instruction",
    Store: "store",
}


@frozen(eq=False)
class SliceKernel:
    program: Program
    loads: Mapping[Ram, Site]
    alu: Site
    act: Site
    ndls: Mapping[str, Ndl]

    @property
    def estimate(self) -> int:
        """The vendor counts the cycles of the longest NDL, with no fill and no contention."""
        return max(ndl.steps for ndl in self.ndls.values())

    @property
    def macs(self) -> int:
        product, useful = self.alu.instruction, self.program.useful_macs
        assert isinstance(product, Accumulate)
        issued = self.alu.runs * product.data.size * (product.weights.size if product.form == "outer" else 1)
        return issued if useful is None else min(useful, issued)

    def peak_macs(self, machine: Torq) -> int:
        product = self.alu.instruction
        assert isinstance(product, Accumulate)
        products = machine.slice.alu.products[f"{product.data.dtype}_{product.weights.dtype}"]
        return max([products.lanes, *map(prod, products.outer)])


def derive(program: Program, machine: Torq) -> SliceKernel:
    """It raises Refused, with every broken rule at its line."""
    roles: dict[str, list[Site]] = {role: [] for role in _UNITS.values()}
    for site in sites(program.body):
        roles.setdefault(_role(site.instruction), []).append(site)
    _refuse(program, _miscounts(roles, program))
    (alu,), (act,), (store,), *rest = roles.values()
    loads = {site.instruction.into: site for (site,) in rest if isinstance(site.instruction, Load)}
    kernel = SliceKernel(program, loads, alu, act, ndls(loads, alu, act, store, machine.slice))
    _refuse(program, _overruns(kernel, store, machine))
    return kernel


def _refuse(program: Program, faults: Iterator[Diagnostic]) -> None:
    if found := [
        replace(fault, location=program.blame(fault.location or program.location)) for fault in faults
    ]:
        raise Refused(*found)


def _role(instruction: Instruction) -> str:
    return (
        f"load into {instruction.into.upper()}"
        if isinstance(instruction, Load)
        else _UNITS[type(instruction)]
    )


def _miscounts(roles: Mapping[str, list[Site]], program: Program) -> Iterator[Diagnostic]:
    for role, found in roles.items():
        if not found:
            message = f"a slice's kernel needs one {role}, and `{program.name}` has none"
            yield Diagnostic("torq-instructions", message, program.location, 1, 0, "instructions")
        for site in found[1:]:
            first = found[0].location
            why = (
                "`range` repeats it; use `k.loop`" if site.location == first else f"line {first.line} has it"
            )
            message = f"a slice's kernel has only one {role}, and {why}"
            yield Diagnostic("torq-instructions", message, site.location, len(found), 1, "instructions")


def _overruns(kernel: SliceKernel, store: Site, machine: Torq) -> Iterator[Diagnostic]:
    if store.loops != kernel.act.loops:
        message = "a result is stored once, so the store belongs in the activation instruction's own loop"
        yield Diagnostic("torq-operand", message, store.location)
    needed = kernel.alu.runs // prod(loop.trips for loop in shared_loops(kernel.alu, kernel.act))
    if needed > (most := machine.slice.alu.accumulations):
        message = f"these sums take {needed:,} accumulations, and the ALU counts to {most:,}"
        yield Diagnostic("torq-ndl", message, kernel.alu.location, needed, most, "accumulations")
    for ndl in kernel.ndls.values():
        for unit, needed, most in _demands(ndl, machine):
            if needed > most:
                message = f"{ndl.name} would need {needed:,} {unit}, and has {most:,}; reorder or merge loops"
                yield Diagnostic("torq-ndl", message, ndl.location, needed, most, unit)
        for fault in _unencodable(ndl, machine.slice.ndl):
            yield Diagnostic("torq-ndl", f"{ndl.name} {fault}", ndl.location)
    if _crosses_padding(kernel):
        message = "the ALU pads each row of these sums, so one step or loop can't read across rows"
        yield Diagnostic("torq-ndl", message, kernel.act.location)
    bias, bank = kernel.ndls[NAMES["bram"][0]], machine.lram.bank_width
    starts = {bias.base % bank}
    for dimension in bias.time:
        turns = range(min(dimension.length, bank))
        starts = {(start + turn * (dimension.stride or 0)) % bank for start in starts for turn in turns}
    if any(start and start + bias.width > bank for start in starts):
        message = f"a load into BRAM starts on an LRAM bank of {bank} B or stays within one, and this doesn't"
        yield Diagnostic("torq-operand", message, bias.location)


def _unencodable(ndl: Ndl, limits: NdlLimits) -> Iterator[str]:
    width, unit = (ndl.width, "B") if ndl.name == "CEDR" else (ndl.lanes[-1].length, "elements")
    if width not in (widths := limits.widths.get(ndl.name, (width,))):
        yield f"would be {width} {unit} wide, and can be {_either(widths)}"
    for tag, _, stride in ndl.time:
        if tag == STRIDED[0] and stride and not limits.can_stride(ndl.name, stride):
            yield f"would stride by {stride:,} B, and can by {_either(limits.strides[ndl.name])}; pad the rows"


def _either(numbers: tuple[int, ...]) -> str:
    return " or ".join(", ".join(map(str, numbers)).rsplit(", ", 1))


def _crosses_padding(kernel: SliceKernel) -> bool:
    product, rescale = kernel.alu.instruction, kernel.act.instruction
    assert isinstance(product, Accumulate) and isinstance(rescale, Activate)
    used, sums = product.data.size, rescale.sums
    reach = sums.size + sum((loop.trips - 1) * step for loop, step in sums.offset.terms if step % used)
    return reach > used and kernel.ndls["CEDR"].lanes[-1].length > used


def _demands(ndl: Ndl, machine: Torq) -> Iterator[tuple[str, int, int]]:
    limits = machine.slice.ndl
    if ndl.operand:
        yield "dimensions in time", len(ndl.time), limits.dimensions
        return
    for unit, tags in ("levels of strides", STRIDED), ("levels of repeats", REPEATED):
        yield unit, sum(dimension.tag in tags for dimension in ndl.time), limits.levels
    for dimension in ndl.time:
        if dimension.tag == STRIDED[0] and ndl.name in limits.strided:
            yield "steps in its S loop", dimension.length, limits.strided[ndl.name]
