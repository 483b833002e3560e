"""Makes a core's kernels, from its plain code and from the functions that it calls, and binds their operands."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tilesim.design.builder import Builder, call_body, unused
from tilesim.design.ops import Binding, Call, Load, Move, Register, Scalar
from tilesim.design.tables import Connection, Kernel, Memory
from tilesim.frontends.mlir import kernels
from tilesim.frontends.mlir.code import Constant, Operand, Statement, Value, reads, walk
from tilesim.frontends.mlir.frame import Frame, Held, Pointer, Spill
from tilesim.frontends.mlir.functions import Functions
from tilesim.frontends.mlir.literals import Type, from_bits, unsupported
from tilesim.frontends.mlir.model import Buffer, Core, Device, Function, Pool
from tilesim.kernel import ir
from tilesim.kernel.schedule import Schedule, schedule
from tilesim.machine.dtypes import uint8
from tilesim.spec.diagnostics import Diagnostic, Location

Code = tuple[ir.Program, Schedule]


class Reference(NamedTuple):
    """A call refers to the memory from `offset` bytes into a buffer."""

    pointer: Pointer
    offset: Scalar = 0


class Calls:
    """`code` is shared by all the cores, so that each kernel is translated and scheduled once."""

    def __init__(
        self,
        builder: Builder,
        device: Device,
        core: Core,
        functions: Functions,
        ports: Mapping[str, tuple[Connection, int]],
        code: dict[Hashable, Code],
    ) -> None:
        self._builder, self._device, self._core, self._functions = builder, device, core, functions
        self._ports, self._code = ports, code
        self._kernels: dict[Hashable, Kernel] = {}
        self._spills: dict[Operand, Buffer] = {}
        self._own: dict[Hashable, str] = {}  # the memories of the kernels' own data
        self._stacked: dict[str, int] = {}  # bytes of those that are on the stack

    @property
    def stacked(self) -> int:
        return sum(self._stacked.values())

    def distrust(self, pool: Pool, where: Location) -> None:
        """Warns of a use of an object that the core doesn't hold, and has the run watch for the race."""
        tile, builder = self._core.place.tile, self._builder
        message = f"the core at {tile} uses an object of `{pool.fifo.name}` after it has released it"
        builder.faults.add(Diagnostic("fifo", message, where, severity="warning"))
        builder.add(*(replace(builder.memories[buffer.name], watched=True) for buffer in pool.buffers))

    def inline(self, statements: Sequence[Statement], outputs: Sequence[Value], frame: Frame) -> None:
        """Calls a kernel made of plain code. It leaves its `outputs` on the stack."""
        own = {
            v
            for s in walk(statements)
            for v in (*s.results, *(a for body in s.bodies for a in body.arguments))
        }
        frame.op = statements[0].op
        held: dict[Operand, Held] = {
            o: frame.get(o) for o in reads(statements) if o not in own and not isinstance(o, Constant)
        }
        held |= {value: Spill(self._spill(value, frame)) for value in outputs}
        given = {f"v{n}": value for n, value in enumerate(held.values())}
        operands = {
            o: _operand(name, o.type, value, given)
            for o, (name, value) in zip(held, given.items(), strict=True)
        }
        key = statements[0], *operands.values()
        if key not in self._code:
            slots = {value: slot for value in outputs if isinstance(slot := operands.pop(value), ir.Operand)}
            name = f"line{frame.op.location.line}"
            self._add_code(
                key, kernels.translate(name, statements, operands, slots, self._device.machine.core)
            )
        self._call(self._kernel(key, frame.op.location), given, frame)
        for value in outputs:
            self._reload(value, frame)

    def _spill(self, value: Value, frame: Frame) -> Buffer:
        if value not in self._spills:
            name = self._memory(
                value, f"spill{len(self._spills)}", value.type.nbytes, None, frame.op.location
            )
            self._spills[value] = Buffer(name, name, self._core.place, value.type, frame.op.location)
        return self._spills[value]

    def _reload(self, value: Value, frame: Frame) -> None:
        """A vector stays on the stack. What it overwrites there can't be used any more."""
        spill = Spill(self._spills[value])
        if value.type.container:
            frame.values = {key: held for key, held in frame.values.items() if held != spill} | {value: spill}
        else:
            frame.values[value] = target = frame.register()
            frame.emit(Load(target, spill.buffer.name, 0, value.type.dtype, location=frame.op.location))

    def held(self, operand: Operand, frame: Frame) -> Held:
        """A constant vector that a loop carries is put in memory."""
        if not (isinstance(operand, Constant) and isinstance(operand.value, bytes)):
            return frame.get(operand)
        name = self._memory(operand, "constant", len(operand.value), operand.value, frame.op.location)
        buffer = Buffer(name, name, self._core.place, operand.type, frame.op.location)
        return Spill(self._spills.setdefault(operand, buffer))

    def external(self, statement: Statement, frame: Frame) -> None:
        function: Function = statement.detail
        operands, given = iter(statement.operands), dict[str, Held | Reference]()
        found = self._functions.definition(function, self._core)
        names = dict(enumerate(found.parameters if found else ()))
        for n, (_, of) in enumerate(function.parameters):
            first = next(operands)
            given[unused(names.get(n) or f"operand{n}", given)] = (
                Reference(frame.pointer(first), frame.scalar(next(operands)))
                if of.container
                else frame.get(first)
            )
        typed = zip(given.items(), function.parameters, strict=True)
        arguments = [_operand(name, of, value, given) for (name, value), (_, of) in typed]
        key = function, found, *arguments
        if found and key not in self._code:
            numbers = zip(arguments, function.parameters, strict=True)
            passed = [from_bits(a, of) if isinstance(a, int) and of.is_float else a for a, (_, of) in numbers]
            self._add_code(
                key, replace(self._functions.translate(found, function, passed), name=function.name)
            )
        if not found:
            memories = [a for a in arguments if isinstance(a, ir.Operand) and a.role == "inout"]
            roles = tuple(replace(each, role=self._likely_role(given[each.name])) for each in memories)
            key = function, *roles
            self._kernels[key] = self._kernels.get(key) or self._sketch(function, roles)
        self._call(
            self._kernel(key, statement.op.location, function), given, frame, found and found.sources.files[0]
        )

    def _likely_role(self, value: Held | Reference) -> ir.Role:
        """A sketch is taken to read the objects that its core consumes, and to write all else."""
        assert isinstance(value, Reference)
        pools = self._device.pools.items()
        roles = {
            key[1]
            for key, pool in pools
            if key[2] == self._core.place.tile and value.pointer.copies[0] in pool.buffers
        }
        return "in" if roles == {False} else "out" if roles == {True} else "inout"

    def _add_code(self, key: Hashable, program: ir.Program) -> None:
        program = kernels.with_roles(program)
        self._code[key] = program, schedule(program, self._device.machine.core)

    def _sketch(self, function: Function, operands: tuple[ir.Operand, ...]) -> Kernel:
        cycles = self._functions.cycles.get(function.name, 0)
        return self._row(function.name, function.op.location, operands, cycles, None)

    def _kernel(self, key: Hashable, where: Location, function: Function | None = None) -> Kernel:
        if key not in self._kernels:
            program, _ = code = self._code[key]
            cycles = self._functions.cycles.get(function.name) if function else None
            self._kernels[key] = self._row(program.name, where, program.operands, cycles, code)
        return self._kernels[key]

    def _row(
        self,
        name: str,
        where: Location,
        operands: tuple[ir.Operand, ...],
        cycles: int | None,
        code: Code | None,
    ) -> Kernel:
        tile, (program, timing) = self._core.place.tile, code or (None, None)
        row = Kernel(
            name=unused(f"{name}[{tile.column},{tile.row}]", self._builder.kernels),
            owner=core_name(self._core),
            location=where,
            tile=tile,
            bindings=(),
            program=program,
            schedule=timing,
            cycles=cycles,
            operands=operands,
        )
        self._builder.add(row)
        return row

    def _call(
        self, kernel: Kernel, given: Mapping[str, Held | Reference], frame: Frame, file: Hashable = None
    ) -> None:
        bindings, scalars, scratch = [], [], 0
        for operand in kernel.operands:
            value = given.get(operand.name)
            if isinstance(value, int | Register):
                scalars.append((operand.name, value))
            elif value is not None:
                bindings.append(_binding(operand, value))
            elif operand.role == "scratch":
                memory = self._memory(scratch, f"scratch{scratch}", operand.nbytes, None, kernel.location)
                bindings.append(Binding(operand.name, operand.role, (memory,), operand.nbytes))
                scratch += 1
            elif operand.in_memory:
                data = operand.initial or bytes(operand.nbytes)
                memory = self._memory(
                    (file, operand.name, data), operand.name, operand.nbytes, data, kernel.location
                )
                bindings.append(Binding(operand.name, operand.role, (memory,), operand.nbytes))
            elif operand.name not in self._ports:
                raise unsupported(
                    frame.op, f"a use of `{operand.name}` on a core that no flow connects there"
                )
        timeline = kernel.schedule.timeline if isinstance(kernel.schedule, Schedule) else ()
        body = call_body(timeline, self._move)
        frame.emit(Call(kernel.name, body, tuple(bindings), tuple(scalars), location=frame.op.location))

    def _move(self, port: str, nbytes: int) -> Move:
        connection, end = self._ports[port]
        return Move(connection.stream, end, -(-nbytes // connection.word), port)

    def _memory(self, key: Hashable, wanted: str, nbytes: int, initial: bytes | None, where: Location) -> str:
        """Returns a memory of the core's own. One with no initial bytes is part of its stack."""
        owner, memories = core_name(self._core), self._builder.memories
        name = self._own.setdefault(key, unused(f"{owner}.{wanted}", memories))
        if name not in memories or memories[name].nbytes < nbytes:
            tile = self._core.place.tile
            self._builder.add(
                Memory(
                    name=name,
                    owner=name,
                    location=where,
                    tile=tile,
                    dtype=uint8,
                    nbytes=nbytes,
                    initial=initial,
                )
            )
            self._stacked |= {} if initial else {name: self._device.machine.aligned(nbytes, tile)}
        return name


def core_name(core: Core) -> str:
    return f"core[{core.place.tile.column},{core.place.tile.row}]"


def _reference(value: Held | Reference) -> Reference | None:
    if isinstance(value, Spill):
        return Reference(Pointer((value.buffer,)))
    return Reference(value) if isinstance(value, Pointer) else value if isinstance(value, Reference) else None


def _operand(
    name: str, of: Type, value: Held | Reference, given: Mapping[str, Held | Reference]
) -> int | ir.Operand:
    """A constant is compiled in. A function may use all of a buffer that lies after the address it is given."""
    if isinstance(value, int):
        return value
    if not (reference := _reference(value)):
        return ir.Operand(name, "scalar", of.dtype, 1, ir.SCALAR_BYTES)
    pointer, offset = reference
    others = (_reference(other) for key, other in given.items() if key != name)
    aliased = any(set(pointer.candidates) & set(other.pointer.candidates) for other in others if other)
    nbytes = min(buffer.type.nbytes for buffer in pointer.copies)
    nbytes = max(0, nbytes - offset) if isinstance(offset, int) else of.nbytes or of.dtype.bytes
    return ir.Operand(name, "inout", of.dtype, nbytes // of.dtype.bytes, nbytes, may_alias=aliased)


def _binding(operand: ir.Operand, value: Held | Reference) -> Binding:
    reference = _reference(value)
    assert reference
    (pointer, offset), pick = reference, reference.pointer.pick
    copies = tuple(buffer.name for buffer in pointer.candidates)
    return Binding(
        operand.name,
        operand.role,
        copies,
        operand.nbytes,
        index=pick if isinstance(pick, Register) else None,
        offset=offset,
    )
