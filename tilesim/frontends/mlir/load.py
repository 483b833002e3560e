"""Reads a .mlir file, picks its device and its runtime sequence, and returns their Design."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from tilesim.backend import finish
from tilesim.design.builder import Builder
from tilesim.design.tables import Design
from tilesim.frontends.mlir import DEPTH
from tilesim.frontends.mlir.build import build_design
from tilesim.frontends.mlir.declarations import SEQUENCES, read_device, symbol, target
from tilesim.frontends.mlir.fifos import MAX_DEPTH
from tilesim.frontends.mlir.model import Device
from tilesim.frontends.mlir.supported import find_unsupported
from tilesim.frontends.mlir.syntax import Block, Operation, read_operations
from tilesim.frontends.source import Source
from tilesim.machine.device import NOUNS, Accelerator
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, invalid, listing, suggest
from tilesim.spec.document import Text
from tilesim.spec.schema import Count, read

# The bundled machine for each family of devices, by the start of their names.
_MACHINES = {"npu1": "npu1", "npu2": "npu2", "xcve2802": "aie"}


def load_mlir(
    source: Source,
    machine: Machine | Accelerator,
    faults: Faults,
    params: Mapping[str, Text],
    iterations: int | None,
) -> Design:
    """An iteration is a launch. Raises Invalid or Refused."""
    if isinstance(machine, Accelerator):
        message = f"MLIR-AIE is for a tile array, and `{machine.name}` is {NOUNS[machine.kind]}"
        raise invalid("option", message, Location(str(source.path)))
    source.refuse_options("inputs", reason="MLIR takes its data by `args`")
    top = list(_within_modules(read_operations(source.path)))
    shared = [op for op in top if op.name != "aie.device"]
    op, sequence = _choose(top, source)
    sequence = _after_loading(sequence, symbol(op, "main"), iterations or 1, faults)
    op = _holding(op, [inner for inner in op.inner() if inner.name not in SEQUENCES])
    if lacking := [fault for each in (*shared, op, sequence) for fault in find_unsupported(each)]:
        raise Invalid(*lacking)
    _check_target(op, machine, faults)
    builder = Builder(machine, source.path.name, iterations or 1, faults)
    device = read_device(op, shared, machine, faults)
    _set_depths(device, params)
    return finish(build_design(device, sequence, source, builder), machine, faults)


def fifo_params(source: Source) -> dict[str, Text]:
    """A design has a param for each FIFO, which sets the depth at all its ends. As written, it has no value."""
    op, _ = _choose(list(_within_modules(read_operations(source.path))), source)
    fifos = (inner for inner in op.inner() if inner.name == "aie.objectfifo")
    return {DEPTH + symbol(fifo, ""): Text("", fifo.location) for fifo in fifos}


def _set_depths(device: Device, params: Mapping[str, Text]) -> None:
    fifos = {DEPTH + fifo.name: fifo for fifo in device.fifos}
    for key, text in params.items():
        if key not in fifos:
            raise invalid(
                "unknown-name", f"the design has no param `{key}`{suggest(key, fifos)}", text.location
            )
        fifo, depth = fifos[key], read(Count, text)
        if depth > MAX_DEPTH or (fifo.initial and depth != len(fifo.initial)):
            message = f"a FIFO holds up to {MAX_DEPTH:,} objects, or as many as it has initial values"
            raise invalid("value", message, text.location)
        fifo.exact = True
        for end in fifo.producer, *fifo.consumers:
            end.depth = depth


def _holding(op: Operation, inner: list[Operation]) -> Operation:
    return replace(op, regions=[[Block(None, (), inner)]])


def _after_loading(sequence: Operation, device: str, launches: int, faults: Faults) -> Operation:
    """Where no xclbin loads the device, IRON starts the sequence by loading it. That step is dropped."""
    ops = list(sequence.inner())
    first = next((op for op in ops if op.name.startswith("aiex.")), sequence)
    if (first.name, first.attributes.get("device_ref")) != ("aiex.npu.load_pdi", [f"@{device}"]):
        return sequence
    message = "the time to load the device is not counted"
    message += ", and here each launch goes on from the state that the last one left" * (launches > 1)
    faults.add(Diagnostic("device", message, first.location, severity="warning" if launches > 1 else "note"))
    return _holding(sequence, [op for op in ops if op is not first])


def _within_modules(ops: list[Operation]) -> Iterator[Operation]:
    for op in ops:
        yield from _within_modules(list(op.inner())) if op.name in ("module", "builtin.module") else [op]


def _choose(top: list[Operation], source: Source) -> tuple[Operation, Operation]:
    """`--device` names a device, or DEVICE:SEQUENCE. As in AMD's compiler, the default is `main`."""
    if not (devices := [op for op in top if op.name == "aie.device"]):
        lacking = [fault for op in top if op.name.startswith('"') for fault in find_unsupported(op)]
        raise (
            Invalid(*lacking)
            if lacking
            else invalid("value", "the file has no `aie.device`", Location(str(source.path)))
        )
    launched = [op for op in devices if any(inner.name in SEQUENCES for inner in op.inner())]
    devices = devices if source.device else launched or devices
    wanted, _, inner = (source.device or "").partition(":")
    device = _pick(devices, wanted, "main", "devices", "")
    sequences = [op for op in device.inner() if op.name in SEQUENCES]
    if not sequences:
        return device, _holding(Operation(SEQUENCES[0], (), [], {}, [], device.location), [])
    prefix = f"{symbol(device, 'main')}:"
    return device, _pick(sequences, inner, "sequence", "runtime sequences", prefix)


def _pick(ops: list[Operation], wanted: str, default: str, what: str, prefix: str) -> Operation:
    choices: dict[str, Operation] = {}
    for op in ops:
        if choices.setdefault(key := symbol(op, default), op) is not op:
            raise op.error(f"two {what} are called `{key}`", "duplicate")
    if wanted and wanted not in choices:
        raise invalid(
            "option", f"`{wanted}` is not one of the {what}{suggest(wanted, choices)}", Location("--device")
        )
    first = next(iter(choices.values()))
    if not wanted and len(choices) > 1 and default not in choices:
        raise first.error(
            f"there are several {what}; pick one with `--device`: {listing(prefix + key for key in choices)}",
            "option",
        )
    return choices.get(wanted or default, first)


def _check_target(op: Operation, machine: Machine, faults: Faults) -> None:
    """A test's file says NPUDEVICE, for either NPU."""
    written = next((name for start, name in _MACHINES.items() if target(op).startswith(start)), None)
    if machine.locks.binary or not (written or target(op) == "NPUDEVICE"):
        raise op.error(
            f"tilesim reads MLIR for {listing(_MACHINES)}, not for `{machine.name if written else target(op)}`",
            "unsupported",
        )
    if written and written != machine.name and machine.name in _MACHINES.values():
        message = f"the design is for `{target(op)}`, and runs here on `{machine.name}`; its own machine is `{written}`"
        faults.add(Diagnostic("device", message, op.location, severity="warning"))
