"""Turns the blocks and jumps of the `cf` dialect back into loops and branches."""

from collections.abc import Callable
from typing import NamedTuple

from tilesim.frontends.mlir.code import FOR_EVER, Constant, Operand, Value, index
from tilesim.frontends.mlir.literals import BOOLEAN, INDEX, unsupported
from tilesim.frontends.mlir.scope import Scope
from tilesim.frontends.mlir.syntax import Block, Group, Items, Operation, Region, split

MAX_BLOCKS = 500
_END = "end"  # stands for the label that the code goes to when it ends


class Jump(NamedTuple):
    label: str
    arguments: tuple[Operand, ...]


class Exit(NamedTuple):
    """A loop goes on to `stay` while `condition` holds, and else to `leave`."""

    condition: Operand
    stay: Jump
    leave: Jump


class Jumps:
    def __init__(
        self, scope: Scope, region: Region, statements: Callable[[Scope, Block], Operation | None]
    ) -> None:
        if len(region) > MAX_BLOCKS:
            raise scope.op.error(f"the code has over {MAX_BLOCKS} blocks", "limit")
        self._scope, self._statements = scope, statements
        self._blocks = {block.label or "": block for block in region}
        self._successors = {label: self._targets(block) for label, block in self._blocks.items()}
        self._loops: list[str] = []  # the headers of the loops that are being decoded

    def decode(self) -> tuple[Operand, ...]:
        """Decodes the region, and returns what it returns."""
        end = self._follow(Jump(next(iter(self._blocks)), ()), _END)
        assert isinstance(end, Jump)
        return end.arguments

    def _targets(self, block: Block) -> list[str]:
        last = block.operations[-1] if block.operations else None
        if not last or not last.name.startswith("cf."):
            return [_END]
        labels = [item for item in last.items if isinstance(item, str) and item.startswith("^")]
        for label in labels:
            if label not in self._blocks:
                raise last.error(f"there is no block `{label}`", "unknown-name")
        return labels

    def _reached(self, starts: list[str], avoided: list[str]) -> list[str]:
        """Returns the labels that the code can come to, nearest first. It goes no further than an avoided one."""
        reached = dict.fromkeys(starts)
        queue = list(reached)
        for label in queue:
            self._scope.spend()
            new = [] if label in avoided else [n for n in self._successors.get(label, ()) if n not in reached]
            reached |= dict.fromkeys(new)
            queue += new
        return list(reached)

    def _returns_to(self, header: str, start: list[str]) -> bool:
        return header in self._reached(start, [header, *self._loops])

    def _follow(self, jump: Jump, stop: str, may_exit: bool = False) -> Jump | Exit:
        """Decodes blocks until the code jumps to `stop`, or to the test that ends the innermost loop."""
        step: Jump | Exit = jump
        while isinstance(step, Jump) and step.label != stop:
            if step.label == _END or step.label in self._loops:
                raise unsupported(
                    self._scope.op, "jumps that don't form loops with one exit and plain branches"
                )
            if self._returns_to(step.label, self._successors[step.label]):
                step = self._loop(step)
            else:
                step = self._block(step, stop, may_exit)
        return step

    def _block(self, jump: Jump, stop: str, may_exit: bool) -> Jump | Exit:
        scope, block = self._scope, self._blocks[jump.label]
        scope.bind([part[0] for part in split(block.arguments) if part], jump.arguments)
        end = self._statements(scope, block)
        if not end or not end.name.startswith("cf."):
            return Jump(_END, scope.passed(end.items if end else ()))
        if end is not block.operations[-1]:
            raise end.malformed()
        match end.name, split(end.items):
            case "cf.br", [target]:
                return self._jump(target)
            case "cf.cond_br", [[tested], taken, other]:
                condition, first, second = scope.value(tested, BOOLEAN), self._jump(taken), self._jump(other)
            case _:
                raise end.malformed()
        if may_exit and not self._returns_to(stop, [second.label]):
            return Exit(condition, first, second)
        if may_exit and not self._returns_to(stop, [first.label]):
            return Exit(scope.binary("^", condition, Constant(BOOLEAN, 1)), second, first)
        return self._branch(condition, first, second, stop)

    def _jump(self, items: Items) -> Jump:
        match items:
            case [str(label)] if label.startswith("^"):
                return Jump(label, ())
            case [str(label), Group("(", arguments)] if label.startswith("^"):
                return Jump(label, self._scope.passed(arguments))
        raise self._scope.op.malformed()

    def _branch(self, condition: Operand, first: Jump, second: Jump, stop: str) -> Jump:
        """The two sides join at the nearest block that neither can avoid."""
        starts, bodies = [first.label, second.label], []
        candidates = self._reached(starts, [stop])
        join = next(
            (n for n in candidates if n != stop and stop not in self._reached(starts, [n, stop])), stop
        )
        for jump in first, second:
            with self._scope.body() as body:
                end = self._follow(jump, join)
                assert isinstance(end, Jump)
                body.yields = end.arguments
            bodies.append(body)
        types = [value.type for value in bodies[0].yields]
        self._scope.check_types(bodies[1].yields, types)
        return Jump(join, self._scope.emit("if", types, (condition,), bodies=tuple(bodies)))

    def _loop(self, entry: Jump) -> Jump:
        scope, header, types = self._scope, entry.label, [value.type for value in entry.arguments]
        self._loops.append(header)
        with scope.body(tuple(map(Value, types))) as before:
            step = self._block(Jump(header, before.arguments), header, may_exit=True)
            step = self._follow(step, header, may_exit=True) if isinstance(step, Jump) else step
            defined = {key: value for key, value in scope.names.maps[0].items() if isinstance(value, Value)}
            with scope.body() as after:
                last = self._follow(step.stay, header) if isinstance(step, Exit) else step
                assert isinstance(last, Jump)
                scope.check_types(last.arguments, types)
                after.yields = last.arguments
            constants = {
                key: value for key, value in scope.names.maps[0].items() if isinstance(value, Constant)
            }
        self._loops.pop()
        if isinstance(step, Jump):
            before.arguments, before.yields = (Value(INDEX), *before.arguments), after.yields
            scope.emit("for", types, (index(FOR_EVER), *entry.arguments), bodies=(before,))
            return Jump(_END, ())
        # What the loop defines before its test is still in scope after it.
        before.yields = (step.condition, *defined.values(), *step.leave.arguments)
        results = scope.emit(
            "while", [v.type for v in before.yields[1:]], entry.arguments, bodies=(before, after)
        )
        scope.names.update(constants | dict(zip(defined, results, strict=False)))
        return Jump(step.leave.label, results[len(defined) :])
