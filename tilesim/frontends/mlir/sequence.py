"""Runs a runtime sequence's own code, which depends on no data, to list the host's commands."""

from collections.abc import Mapping, Sequence

from tilesim.frontends.mlir import integers
from tilesim.frontends.mlir.code import Body, Constant, Memref, Operand, Statement, Value
from tilesim.frontends.mlir.commands import Host
from tilesim.frontends.mlir.literals import unsupported
from tilesim.frontends.mlir.model import Buffer, Slice
from tilesim.frontends.mlir.syntax import Operation
from tilesim.spec.diagnostics import Faults

MAX_STEPS = 200_000  # operations and commands in one launch


def run_sequence(
    body: Body, host: Host, scalars: Mapping[Value, int], unset: Mapping[Value, str], faults: Faults
) -> None:
    """`unset` says how to give each scalar argument that the user left out."""
    _Interpreter(host, scalars, unset, faults).run(body, ())
    faults.raise_if_failed()


class _Interpreter:
    def __init__(
        self, host: Host, scalars: Mapping[Value, int], unset: Mapping[Value, str], faults: Faults
    ) -> None:
        self._host, self._unset, self._faults = host, unset, faults
        self._values: dict[Value, object] = dict(scalars)
        self._steps = 0

    def run(self, body: Body, arguments: Sequence[object], op: Operation | None = None) -> list[object]:
        self._values.update(zip(body.arguments, arguments, strict=True))
        for statement in body.statements:
            self._step(statement.op)
            self._values.update(zip(statement.results, self._results(statement), strict=True))
        return [self._get(operand, op) for operand in body.yields] if op else []

    def _step(self, op: Operation) -> None:
        self._steps += 1
        if self._steps + len(self._host.commands) > MAX_STEPS:
            raise op.error(f"the sequence runs past the limit of {MAX_STEPS:,} steps in a launch", "limit")

    def _get(self, operand: Operand, op: Operation) -> object:
        if isinstance(operand, Value) and operand in self._unset:
            raise op.error(self._unset[operand], "option")
        if isinstance(operand, Value):
            return self._values[operand]
        return operand.value if isinstance(operand, Constant) else operand

    def _integer(self, operand: Operand, op: Operation) -> int:
        if not isinstance(value := self._get(operand, op), int):
            raise op.error(f"`{op.name}` takes integers here")
        return value

    def _results(self, statement: Statement) -> Sequence[object]:
        op, operands, bodies = statement.op, statement.operands, statement.bodies
        if integers.is_arithmetic(statement):
            return [integers.evaluate(statement, [self._integer(o, op) for o in operands], integers.fold)]
        if statement.kind == "command":
            return self._command(statement)
        if statement.kind == "if":
            return self.run(bodies[0 if self._integer(operands[0], op) else 1], (), op)
        if statement.kind == "for":
            carried = [self._get(operand, op) for operand in operands[1:]]
            for n in range(self._integer(operands[0], op)):
                self._step(op)
                carried = self.run(bodies[0], [n, *carried], op)
            return carried
        if statement.kind == "while":
            condition, *results = self.run(bodies[0], [self._get(operand, op) for operand in operands], op)
            while condition:
                self._step(op)
                condition, *results = self.run(bodies[0], self.run(bodies[1], (), op), op)
            return results
        raise unsupported(op, f"`{op.name}` in a runtime sequence")

    def _command(self, statement: Statement) -> Sequence[object]:
        """A command with no result can't mislead a later one, so its fault doesn't stop the listing."""
        names = {key: self._resolved(named, statement.op) for key, named in statement.detail.items()}
        if statement.results:
            return [self._host.run(statement.op, names)] * len(statement.results)
        with self._faults.gathering():
            self._host.run(statement.op, names)
        return ()

    def _resolved(self, named: object, op: Operation) -> object:
        if isinstance(named, Memref) and isinstance(base := self._get(named.base, op), Buffer):
            return Slice(base, self._integer(named.offset, op), named.type)
        if isinstance(named, Value):
            value = self._get(named, op)
            return Constant(named.type, value) if isinstance(value, int) else value
        return named
