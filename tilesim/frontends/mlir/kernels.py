"""Translates a core's plain code to the kernel IR, which gives its values and its cycles."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import gcd
from typing import NamedTuple

from tilesim.dsl import control, convert, scalars
from tilesim.dsl import value as dsl
from tilesim.dsl.ports import Stream, declaration_of
from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.frontends.mlir import lanes
from tilesim.frontends.mlir.code import Body, Constant, Operand, Statement, Value
from tilesim.frontends.mlir.literals import INDEX, WORD, Type, from_bits, unsupported, wrapped
from tilesim.kernel import ir
from tilesim.kernel.ir import Access, Affine, Program, Register
from tilesim.machine.core import Core
from tilesim.machine.dtypes import int32


class Linear(NamedTuple):
    """An index is kept as `affine + scale * register`, since the address generators follow the first part."""

    affine: Affine
    register: Register | None = None
    scale: int = 0

    def times(self, factor: int) -> "Linear":
        return Linear(self.affine.times(factor), self.register if factor else None, self.scale * factor)

    @property
    def constant(self) -> int | None:
        return None if self.affine.terms or self.register else self.affine.constant


Known = Register | Linear
Input = int | ir.Operand  # a constant, as a core's register would hold it; or where the value is found


def translate(
    name: str,
    statements: Sequence[Statement],
    inputs: Mapping[Operand, Input],
    outputs: Mapping[Value, ir.Operand],
    core: Core,
) -> Program:
    """The program reads `inputs`, and ends by storing `outputs`."""
    translator = _Translator(Recorder(core, statements[0].op.location), inputs)
    try:
        return translator.program(name, statements, outputs)
    except Mistake as mistake:
        raise mistake.at(translator.rec.here()) from None


class _Translator:
    def __init__(self, rec: Recorder, inputs: Mapping[Operand, Input]) -> None:
        self.rec, self._inputs = rec, inputs
        self._known: dict[Operand, Known] = {}
        self._ports: dict[str, Stream] = {}

    def program(
        self, name: str, statements: Sequence[Statement], outputs: Mapping[Value, ir.Operand]
    ) -> Program:
        rec = self.rec
        rec.location = statements[0].op.location
        for operand, given in self._inputs.items():
            if isinstance(given, int):
                number = from_bits(given, operand.type) if operand.type.is_float else given
                self._known[operand] = self._constant(Constant(operand.type, number))
            elif operand.type.container != "memref":
                self._known[operand] = self._load(given, Linear(Affine(0)), operand.type)
        self._run(Body((), list(statements)), ())
        for value, slot in outputs.items():
            self._store(slot, Linear(Affine(0)), self._register(value), value.type)
        operands = dict.fromkeys(
            each for each in (*self._inputs.values(), *outputs.values()) if not isinstance(each, int)
        )
        return rec.program(name, (*operands, *map(declaration_of, self._ports.values())))

    def _run(self, body: Body, arguments: Sequence[Known]) -> list[Register]:
        self._known.update(zip(body.arguments, arguments, strict=True))
        for statement in body.statements:
            self.rec.location = statement.op.location
            results = _STATEMENTS.get(statement.kind, _Translator.compute)(self, statement)
            self._known.update(zip(statement.results, results, strict=True))
        return [self._register(operand) for operand in body.yields]

    def _constant(self, constant: Constant) -> Known:
        if constant.type == INDEX and isinstance(constant.value, int):
            return Linear(Affine(wrapped(constant.value, WORD)))
        return lanes.constant(self.rec, constant)

    def _get(self, operand: Operand) -> Known:
        return self._constant(operand) if isinstance(operand, Constant) else self._known[operand]

    def _linear(self, operand: Operand) -> Linear:
        known = self._get(operand)
        return known if isinstance(known, Linear) else Linear(Affine(0), known, 1)

    def _register(self, operand: Operand) -> Register:
        known = self._get(operand)
        return self._computed(known) if isinstance(known, Linear) else known

    def _computed(self, linear: Linear) -> Register:
        rec, affine = self.rec, linear.affine
        first = dsl.Position(rec, affine) if affine.terms else dsl.Value(rec, self._word(affine.constant))
        if not linear.register:
            return _read(first)
        rest = linear.register
        if linear.scale != 1:
            rest = scalars.binary(rec, "multiply", rest, self._word(linear.scale))
        return rest if affine == Affine(0) else scalars.binary(rec, "add", _read(first), rest)

    def _word(self, number: int) -> Register:
        return convert.constant(self.rec, wrapped(number, WORD), int32, 1, scalar=True)

    def _sum(self, a: Linear, b: Linear) -> Linear:
        if not (a.register and b.register):
            return Linear(a.affine.plus(b.affine), a.register or b.register, a.scale + b.scale)
        scale = gcd(a.scale, b.scale)
        parts = (self._computed(Linear(Affine(0), side.register, side.scale // scale)) for side in (a, b))
        return Linear(a.affine.plus(b.affine), scalars.binary(self.rec, "add", *parts), scale)

    def compute(self, statement: Statement) -> list[Known]:
        if statement.kind == "binary" and statement.results[0].type == INDEX:
            a, b = map(self._linear, statement.operands)
            match statement.detail.sign, a.constant, b.constant:
                case "+", _, _:
                    return [self._sum(a, b)]
                case "-", _, _:
                    return [self._sum(a, b.times(-1))]
                case "*", _, int(factor):
                    return [a.times(factor)]
                case "*", int(factor), _:
                    return [b.times(factor)]
        return [
            lanes.compute(self.rec, statement, [self._register(operand) for operand in statement.operands])
        ]

    def _access(self, memory: ir.Operand, address: Linear, of: Type) -> tuple[Access, tuple[Register, ...]]:
        """A vector that may lie anywhere pays for an unaligned access."""
        self.rec.check_counters(address.affine)
        wanted = self.rec.core.alignment(of.nbytes) if of.container else of.nbytes
        aligned = (
            address.affine.is_multiple_of(wanted) and address.scale % wanted == 0 and of.nbytes % wanted == 0
        )
        access = Access(
            memory.name, of.nbytes, address.affine, wanted if aligned else of.dtype.bytes, address.scale
        )
        return access, (address.register,) if address.register else ()

    def _load(self, memory: ir.Operand, address: Linear, of: Type) -> Register:
        access, indices = self._access(memory, address, of)
        result = self.rec.register(of.dtype, of.size, scalar=not of.container)
        self.rec.record("load", result, indices, access=access)
        return lanes.from_memory(self.rec, result, of)

    def _store(self, memory: ir.Operand, address: Linear, value: Register, of: Type) -> None:
        access, indices = self._access(memory, address, of)
        self.rec.record("store", None, (lanes.to_memory(self.rec, value, of), *indices), access=access)

    def _memory(self, base: Operand) -> ir.Operand:
        memory = self._inputs[base]
        assert isinstance(memory, ir.Operand)
        return memory

    def load(self, statement: Statement) -> list[Known]:
        base, offset = statement.operands
        return [self._load(self._memory(base), self._linear(offset), statement.results[0].type)]

    def store(self, statement: Statement) -> list[Known]:
        base, offset, value = statement.operands
        self._store(self._memory(base), self._linear(offset), self._register(value), value.type)
        return []

    def _variables(self, initial: Sequence[Register]) -> list[dsl.Variable]:
        return [dsl.Variable(dsl.Value(self.rec, register)) for register in initial]

    def _set(self, variables: Sequence[dsl.Variable], registers: Sequence[Register]) -> None:
        for variable, register in zip(variables, registers, strict=True):
            variable.set(dsl.Value(self.rec, register))

    def counted(self, statement: Statement) -> list[Known]:
        passes, initial = (
            self._linear(statement.operands[0]),
            [self._register(o) for o in statement.operands[1:]],
        )
        if passes.constant is not None and passes.constant < 1:
            return [*initial]
        variables = self._variables(initial)
        with control.loop(self.rec, passes.constant or self._computed(passes)) as counter:
            number = Linear(Affine(0, ((counter, 1),)))
            self._set(variables, self._run(statement.bodies[0], [number, *map(_read, variables)]))
        return [*map(_read, variables)]

    def conditional(self, statement: Statement) -> list[Known]:
        rec, (before, after) = self.rec, statement.bodies
        carried = self._variables([self._register(operand) for operand in statement.operands])
        results = self._variables([lanes.undefined(rec, value.type) for value in statement.results])
        with control.loop(rec, None):
            condition, *forwarded = self._run(before, [*map(_read, carried)])
            self._set(results, forwarded)
            control.break_if(rec, scalars.binary(rec, "==", condition, self._word(0)))
            self._set(carried, self._run(after, ()))
        return [*map(_read, results)]

    def branch(self, statement: Statement) -> list[Known]:
        rec, (taken, other) = self.rec, statement.bodies
        results = self._variables([lanes.undefined(rec, value.type) for value in statement.results])
        with control.branch(rec, self._register(statement.operands[0])):
            self._set(results, self._run(taken, ()))
        if other.statements or other.yields:
            with control.otherwise(rec):
                self._set(results, self._run(other, ()))
        return [*map(_read, results)]

    def _port(self, statement: Statement, of: Type) -> Stream:
        name = statement.detail
        port = self._ports.setdefault(name, Stream(self.rec, ir.Operand(name, name, of.dtype, 0, 0)))
        if port.dtype != of.dtype:
            raise unsupported(statement.op, "values of two types on one port, between two lock operations")
        return port

    def get(self, statement: Statement) -> list[Known]:
        of = statement.results[0].type
        return [_read(self._port(statement, of).get(of.size if of.container else None))]

    def put(self, statement: Statement) -> list[Known]:
        (value,) = statement.operands
        self._port(statement, value.type).put(dsl.Value(self.rec, self._register(value)))
        return []

    def event(self, statement: Statement) -> list[Known]:
        control.event(self.rec, statement.detail)
        return []


def _read(value: dsl.Value) -> Register:
    register = dsl.operand(value)
    assert isinstance(register, Register)
    return register


def with_roles(program: Program) -> Program:
    """Says of each `inout` operand what the program really does with it."""
    stores: dict[str, list[bool]] = defaultdict(list)
    for op in ir.operations(program.body):
        if op.access:
            stores[op.access.operand].append(op.opcode == "store")

    def narrowed(operand: ir.Operand) -> ir.Operand:
        own = stores[operand.name]
        if operand.role != "inout" or (any(own) and not all(own)):
            return operand
        return replace(operand, role="out" if any(own) else "in")

    return replace(program, operands=tuple(map(narrowed, program.operands)))


_STATEMENTS: dict[str, Callable[[_Translator, Statement], list[Known]]] = {
    "load": _Translator.load,
    "store": _Translator.store,
    "for": _Translator.counted,
    "while": _Translator.conditional,
    "if": _Translator.branch,
    "get": _Translator.get,
    "put": _Translator.put,
    "event": _Translator.event,
}
