"""Makes ports, buffers and kernels from their entries."""

from collections import Counter
from collections.abc import Iterator, Mapping
from math import prod
from typing import Any

from tilesim.design.ops import Acquire, Loop, Ops, Release
from tilesim.formats.arrays import Zeros, beside
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.frontends.tiles.steps import Resolver, delay, lock_verbs, read_steps
from tilesim.frontends.workload.entries import (
    BufferEntry,
    InputEntry,
    KernelEntry,
    KernelPort,
    OutputEntry,
    PortEntry,
)
from tilesim.frontends.workload.functions import Functions
from tilesim.graph.model import Buffer, Code, Input, Kernel, Output, Pinned, Stated
from tilesim.kernel.ir import Axis, Operand, Role
from tilesim.machine.device import Accelerator, Device
from tilesim.machine.dtypes import int32
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, Refused, invalid, listing, suggest
from tilesim.spec.names import Budget
from tilesim.spec.schema import Schema
from tilesim.spec.scope import Scope

OUTPUT_SUFFIXES = ".npy", ".txt", ".dat", ".csv"


def make_input(name: str, where: Location, entry: InputEntry, machine: Device, faults: Faults) -> Input:
    if entry.size > MAX_ELEMENTS:
        raise too_many(entry.size, entry.where("size"), f"an iteration of `{name}` has")
    source = entry.data or Zeros(where)
    series = source.iterations(entry.dtype, entry.size)
    keys = _port_keys(entry, machine)
    numbers = (entry.bits or 0) * entry.dtype.parts // entry.dtype.bits
    if series.samples and (
        warning := series.samples.width_warning(numbers, f"{entry.bits}-bit beat of {entry.dtype}")
    ):
        faults.add(warning)
    if series.samples and series.samples.packets and (keys["via"] != "plio" or entry.pad or entry.ports):
        raise invalid("value", "a file of packets needs one PLIO with no `pad`", source.location)
    if series.samples and series.samples.stalls and (keys["via"] != "plio" or entry.pad or entry.ports):
        raise invalid(
            "value", "STALL rows count PL clock cycles, so they need one PLIO with no `pad`", source.location
        )
    return Input(
        name=name,
        location=where,
        dtype=entry.dtype,
        size=entry.size + entry.pad,
        source=source,
        series=series,
        **keys,
    )


def make_output(name: str, where: Location, entry: OutputEntry, machine: Device) -> Output:
    size = _stated(entry, "size")
    if entry.shape:
        if size and size.count != prod(entry.shape):
            message = f"`size` is {size.count:,}, but `shape` holds {prod(entry.shape):,} elements"
            raise invalid("value", message, size.location)
        size = Stated(prod(entry.shape), entry.where("shape"))
    if size and size.count > MAX_ELEMENTS:
        raise too_many(size.count, size.location, f"an iteration of `{name}` has")
    if entry.pad and not size:
        raise invalid("missing-key", "an output with `pad` needs a `size` or a `shape`", entry.where("pad"))
    if entry.packets and entry.dtype != int32:
        raise invalid(
            "value", "packets are words, so this output needs `dtype: int32`", entry.where("packets")
        )
    file = beside(where, entry.file) if entry.file else None
    if file and file.suffix.lower() not in OUTPUT_SUFFIXES:
        raise invalid(
            "value",
            "an output's `file` ends in .npy, .csv, or .txt or .dat for PLIO text",
            entry.where("file"),
        )
    return Output(
        name=name,
        location=where,
        dtype=entry.dtype,
        size=size and Stated(size.count + entry.pad, size.location),
        shape=entry.shape,
        file=file,
        expect=entry.expect,
        tolerance=entry.tolerance,
        print=entry.print,
        packets=entry.packets,
        **_port_keys(entry, machine),
    )


def _port_keys(entry: PortEntry, machine: Device) -> dict[str, Any]:
    if isinstance(machine, Accelerator):
        return {"via": "dram"}
    interface = machine.interface
    via = entry.via or ("plio" if entry.bits or entry.clock else interface.default)
    keys = {"at": entry.at, "via": via, "rate": entry.rate, "pad": entry.pad, "ports": entry.ports}
    if via == "rtp" and entry.ports:
        raise invalid(
            "value", "a run-time parameter has no stream, so it has no `ports`", entry.where("ports")
        )
    if entry.continuous and via != "dram":
        raise invalid(
            "value", f"`continuous` is for DRAM, and this port is `{via}`", entry.where("continuous")
        )
    keys["continuous"] = entry.continuous
    if via != "rtp" and getattr(interface, via) is None:
        raise Refused(Diagnostic("port", f"`{machine.name}` has no `{via}` ports", entry.where("via")))
    if via != "plio":
        if key := "bits" if entry.bits else "clock" if entry.clock else None:
            raise invalid("value", f"`{key}` is for a PLIO, and this port is `{via}`", entry.where(key))
        return keys
    assert interface.plio
    bits = entry.bits or interface.plio.default_bits
    if bits not in interface.plio.bits:
        widths = ", ".join(map(str, interface.plio.bits))
        raise Refused(Diagnostic("port", f"a PLIO has {widths} bits, not {bits}", entry.where("bits")))
    return keys | {"bits": bits, "clock": entry.clock or interface.plio.default_clock}


def make_buffer(name: str, where: Location, entry: BufferEntry) -> Buffer:
    return Buffer(
        name=name,
        location=where,
        at=entry.at,
        dtype=entry.dtype,
        size=entry.size,
        depth=entry.depth,
        passes=_stated(entry, "passes"),
        via=entry.via,
    )


def _stated(entry: Schema, key: str) -> Stated | None:
    count = getattr(entry, key)
    return Stated(count, entry.where(key)) if count else None


def make_kernel(
    name: str,
    where: Location,
    entry: KernelEntry,
    scope: Scope,
    functions: Functions,
    budget: Budget,
) -> Kernel:
    steps: Ops = ()
    _check_keys(entry)
    if entry.use:
        code = functions.code(entry, scope)
        operands = {operand.name: operand for operand in code.program.operands}
        if entry.cycles is not None and code.schedule.timeline:
            message = "`cycles` can't replace the cost of a kernel with stream or cascade ports"
            raise invalid("value", message, entry.where("cycles"))
    else:
        code, operands = None, _sketch_ports(name, where, entry)
        if entry.steps is not None:
            steps = read_steps(
                entry.steps, scope, {"cycles": delay, **lock_verbs(_port_in(operands))}, budget
            )
            _check_balanced(name, steps, entry.where("steps"))
    return Kernel(
        name=name,
        location=where,
        at=entry.at,
        operands=operands,
        code=code,
        cycles=entry.cycles,
        steps=steps,
        firings=_stated(entry, "firings"),
        by_hand=entry.memories is not None,
        stack=entry.stack,
        pinned={
            str(name): Pinned(port.at, port.banks, port.where("at" if port.at else "banks"))
            for name, port in (entry.inputs | entry.outputs).items()
            if port.at or port.banks
        },
        axes=(*code.program.axes, *_stated_axes(entry, code, operands)) if code else (),
    )


def _stated_axes(entry: KernelEntry, code: Code, operands: Mapping[str, Operand]) -> Iterator[Axis]:
    """C++ can't say which argument sets a call's work, so the workload does."""
    macros = code.keys.get("defines")
    given = {**(macros if isinstance(macros, dict) else {}), **code.arguments}
    for name, step in entry.axis.items():
        written = name in entry.arguments or name in entry.defines
        if not (written and str(given.get(name)).isdecimal()):
            raise invalid(
                "value", f"`{name}` is not a whole number under `with` or `defines`", entry.where("axis")
            )
        count, odd = divmod(value := int(str(given[name])), step)
        blocks = (each.size for each in operands.values() if each.role in ("in", "out"))
        if odd or not count or any(size % count for size in blocks):
            message = (
                f"steps of {step:,} don't cut `{name}`, which is {value:,}, and every block into equal parts"
            )
            raise invalid("value", message, entry.where("axis"))
        yield Axis(name, value, step, count)


def _check_keys(entry: KernelEntry) -> None:
    """Some keys are for only some kinds of kernel."""
    is_in_cpp = entry.is_cpp
    for keys, is_allowed, kind in (
        (("steps",), not entry.use, "a sketch, which has no `use`"),
        (("in", "out"), not entry.use or is_in_cpp, "a sketch, which has no `use`, or for a C++ kernel"),
        (("axis",), bool(entry.use), "a kernel that has a `use`"),
        (("defines", "include", "link", "constructor", "setup"), is_in_cpp, "a C++ kernel"),
    ):
        if not is_allowed and (key := next((key for key in keys if entry.written(key)), None)):
            raise invalid("value", f"`{key}` is for {kind}", entry.where(key))


def _sketch_port(name: str, role: Role, port: KernelPort) -> Operand:
    if not (port.dtype and port.size):
        raise invalid("missing-key", f"`{name}` needs `{'size' if port.dtype else 'dtype'}`", port.where())
    if port.calls > 1:
        raise invalid("value", "`calls` is for a C++ kernel", port.where("calls"))
    return Operand(name, role, port.dtype, port.size, port.size * port.dtype.bytes)


def _sketch_ports(name: str, where: Location, entry: KernelEntry) -> dict[str, Operand]:
    if entry.arguments:
        raise invalid("missing-key", f"`{name}` has `with` but no `use`", entry.where("with"))
    if (entry.cycles is None) == (entry.steps is None):
        raise invalid(
            "missing-key", f"`{name}` needs a `use`; or, as a sketch, one of `cycles` and `steps`", where
        )
    if twice := entry.inputs.keys() & entry.outputs.keys():
        raise invalid(
            "duplicate", f"{listing(sorted(twice))} is both an `in` and an `out`", entry.where("out")
        )
    sides: dict[Role, dict[str, KernelPort]] = {"in": entry.inputs, "out": entry.outputs}
    return {
        str(key): _sketch_port(str(key), role, port)
        for role, ports in sides.items()
        for key, port in ports.items()
    }


def _port_in(operands: Mapping[str, Operand]) -> Resolver:
    def resolve(text: str, _: Scope, where: Location) -> str:
        if text not in operands:
            raise invalid("unknown-name", f"the sketch has no port `{text}`{suggest(text, operands)}", where)
        return str(text)

    return resolve


def _check_balanced(name: str, steps: Ops, where: Location) -> None:
    change, lowest = _held(steps, where)
    for port in sorted(change):
        if lowest[port] < 0:
            raise Refused(
                Diagnostic("steps", f"`{name}` releases a block of `{port}` that it doesn't hold", where)
            )
        if change[port]:
            message = (
                f"a firing of `{name}` acquires {change[port]:,} more blocks of `{port}` than it releases; "
                "each `acquire` takes further blocks, so don't ask again for those that it holds"
            )
            raise Refused(Diagnostic("steps", message, where, change[port], 0, "blocks"))


def _held(steps: Ops, where: Location) -> tuple[Counter[str], Counter[str]]:
    """Says, for each port, how the steps change the blocks held, and the lowest that this gets."""
    change: Counter[str] = Counter()
    lowest: Counter[str] = Counter()
    for step in steps:
        if isinstance(step, Acquire | Release):
            change[step.lock] += step.count if isinstance(step, Acquire) else -step.count
            lowest[step.lock] = min(lowest[step.lock], change[step.lock])
        elif isinstance(step, Loop):
            if step.count is None:
                raise invalid(
                    "value",
                    "once through a sketch is one firing, so it can't repeat `forever`",
                    where,
                )
            inner, dip = _held(step.body, where) if step.count else (Counter(), Counter())
            for port, net in inner.items():
                lowest[port] = min(lowest[port], change[port] + dip[port] + min(0, net * (step.count - 1)))
                change[port] += net * step.count
    return change, lowest
