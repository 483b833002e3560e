"""Lowers a core's code to the Design's operations.

What waits on locks or calls a function is control, and the plain code between becomes kernels. A FIFO's head and
its count of held objects are followed as numbers, and a loop is unrolled until they repeat. They go into
registers only where the data decides them.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from tilesim.design.ops import (
    Acquire,
    AcquireEqual,
    If,
    Load,
    Loop,
    Op,
    Ops,
    Register,
    Release,
    Scalar,
    While,
)
from tilesim.frontends.mlir import integers
from tilesim.frontends.mlir.calls import Calls
from tilesim.frontends.mlir.code import Body, Constant, FifoUse, Operand, Statement, Value, walk
from tilesim.frontends.mlir.frame import Frame, Held, Pointer, is_static, pruned
from tilesim.frontends.mlir.literals import unsupported
from tilesim.frontends.mlir.model import Core, Device, Pool
from tilesim.spec.diagnostics import Diagnostic, Refused

MAX_UNROLLED = 64  # passes of one loop
MAX_STEPS = 200_000  # statements of one core, with its loops unrolled

State = dict[
    object, Held
]  # what a loop or a branch may change: carried values by position, and FIFOs' counters


class Counter(NamedTuple):
    """A core has two counters for each end of a FIFO: the `head` of its objects, and the number `held`."""

    fifo: str
    produces: bool
    name: str


class Plain(NamedTuple):
    """Plain code has no control in it. The control can do its `early` statements too, if it needs their results."""

    statements: tuple[Statement, ...]
    early: tuple[Statement, ...]
    outputs: tuple[Value, ...]  # that later code needs, and only a kernel can give


def lower_core(device: Device, core: Core, body: Body, calls: Calls) -> Ops:
    return _Lowering(device, core, body, calls).program


def _is_control(statement: Statement) -> bool:
    """A `while` that carries nothing can only be polling a word that another actor writes."""
    return any(
        inner.kind in ("call", "acquire", "release", "lock")
        or inner.endless
        or (inner.kind == "while" and (not inner.operands or isinstance(inner.bodies[0].yields[0], Constant)))
        or any(value.type.container == "memref" for value in inner.results)
        or (
            inner.kind in ("for", "while")
            and any(value.type.container == "memref" for value in inner.operands)
        )
        for inner in statement.walk()
    )


def _steps(body: Body) -> Iterator[Statement | Plain]:
    last_read = {operand: n for n, statement in enumerate(body.statements) for operand in statement.reads}
    last_read |= dict.fromkeys(body.yields, len(body.statements))
    end = 0
    for is_control, group in groupby(body.statements, _is_control):
        statements = tuple(group)
        end += len(statements)
        if is_control:
            yield from statements
            continue
        early: list[Statement] = []
        late: dict[Operand, None] = {}
        stored = False
        for statement in statements:
            is_load = statement.kind == "load" and not stored and not statement.results[0].type.container
            if (is_load or integers.is_arithmetic(statement)) and not late.keys() & statement.operands:
                early.append(statement)
            else:
                late |= dict.fromkeys(statement.results)
            stored = stored or any(inner.kind == "store" for inner in statement.walk())
        outputs = (value for value in late if isinstance(value, Value) and last_read.get(value, 0) >= end)
        yield Plain(statements, tuple(early), tuple(outputs))


class _Lowering:
    def __init__(self, device: Device, core: Core, body: Body, calls: Calls) -> None:
        self._device, self._tile, self._body, self._calls = device, core.place.tile, body, calls
        self._frame = Frame(core.op)
        self._steps: dict[Body, list[Statement | Plain]] = {}
        self._spent = 0
        self._acquired: dict[Operand, tuple[Pool, Counter, Counter]] = {}
        uses = (
            statement.detail
            for statement in walk(body.statements)
            if statement.kind in ("acquire", "release")
        )
        self._counters = list(
            dict.fromkeys(Counter(use.fifo, use.produces, name) for use in uses for name in ("head", "held"))
        )
        self._frame.values |= dict.fromkeys(self._counters, 0)

    @cached_property
    def program(self) -> Ops:
        return pruned(self._collected(self._body, (), {})[0])

    def _collected(self, body: Body, first: Sequence[Held], state: State) -> tuple[Ops, State]:
        """Lowers a body that starts in some state, and returns its operations and the state at its end."""
        frame, emitted = self._frame, list[Op]()
        carried = [value for key, value in state.items() if isinstance(key, int)]
        frame.values |= {key: value for key, value in state.items() if isinstance(key, Counter)}
        frame.values.update(zip(body.arguments, (*first, *carried), strict=False))
        with frame.collecting(emitted):
            self._run(body)
            after = self._state(body.yields)
        return tuple(emitted), after

    def _state(self, carried: Sequence[Operand]) -> State:
        state: State = {n: self._calls.held(operand, self._frame) for n, operand in enumerate(carried)}
        return state | {counter: self._frame.values[counter] for counter in self._counters}

    def _resume(self, state: State, results: Sequence[Value]) -> None:
        self._frame.values |= {
            results[key] if isinstance(key, int) else key: value for key, value in state.items()
        }

    def _run(self, body: Body) -> None:
        if body not in self._steps:
            self._steps[body] = list(_steps(body))
        self._spent += 1 + len(body.statements)
        if self._spent > MAX_STEPS:
            raise self._frame.op.error(
                f"unrolled for its FIFOs, the core's code is over {MAX_STEPS:,} operations", "limit"
            )
        for step in self._steps[body]:
            for statement in step.statements if isinstance(step, Plain) else [step] * (step.kind == "call"):
                self._check_held(statement)
            if isinstance(step, Plain):
                self._plain(step)
            else:
                self._frame.op = step.op
                _CONTROL[step.kind](self, step)

    def _check_held(self, statement: Statement) -> None:
        """An object that the core has released is no longer safe from the FIFO's other end."""
        for operand in self._acquired.keys() & statement.reads:
            pool, head, held = self._acquired[operand]
            match self._frame.pointer(operand).pick, self._counter(head), self._counter(held):
                case int(pick), int(first), int(count) if (pick - first) % len(pool.buffers) >= count:
                    self._calls.distrust(pool, statement.op.location)

    def _plain(self, plain: Plain) -> None:
        frame = self._frame
        for statement in plain.early:
            frame.op, (result,) = statement.op, statement.results
            if statement.kind == "load":
                frame.values[result] = self._load(statement)
            else:
                frame.values[result] = integers.evaluate(
                    statement, [frame.scalar(o) for o in statement.operands], frame.apply
                )
        if plain.outputs or any(inner.kind in ("store", "get", "put") for inner in walk(plain.statements)):
            self._calls.inline(plain.statements, plain.outputs, frame)

    def _load(self, statement: Statement) -> Scalar:
        frame, (base, offset), of = self._frame, statement.operands, statement.results[0].type
        pointer, target = frame.pointer(base), frame.register()
        for n, buffer in enumerate(pointer.copies):
            load = Load(target, buffer.name, frame.scalar(offset), of.dtype, location=statement.op.location)
            chosen = frame.apply("==", pointer.pick, n)
            frame.emit(*([If(chosen, (load,))] if isinstance(chosen, Register) else [load] * chosen))
        return target

    def call(self, statement: Statement) -> None:
        self._calls.external(statement, self._frame)

    def lock(self, statement: Statement) -> None:
        (lock, action), value, where = (
            statement.detail,
            self._frame.scalar(statement.operands[0]),
            statement.op.location,
        )
        if isinstance(value, int) and value < 0:
            raise unsupported(statement.op, "a negative value for a lock")
        if action != "Acquire":
            self._count(Release if action == "Release" else Acquire, lock.name, value)
        elif isinstance(value, Register):
            raise unsupported(statement.op, "an `Acquire` of a value that is computed as the core runs")
        else:
            self._frame.emit(AcquireEqual(lock.name, value, location=where))

    def _count(
        self, kind: type[Acquire | Release], lock: str, credits: Scalar, ends: str | None = None
    ) -> None:
        count, computed = (1, credits) if isinstance(credits, Register) else (credits, None)
        where = self._frame.op.location
        if count and kind is Release:
            self._frame.emit(
                Release(lock, count, ends=(ends, count) if ends else None, computed=computed, location=where)
            )
        elif count:
            self._frame.emit(Acquire(lock, count, computed=computed, location=where))

    def _pool(self, statement: Statement) -> tuple[Pool, Counter, Counter]:
        use: FifoUse = statement.detail
        pool = self._device.pools.get((use.fifo, use.produces, self._tile))
        if not pool or not pool.buffers:
            role = "producer" if use.produces else "consumer"
            message = (
                f"the core at {self._tile} has no objects of `{use.fifo}`: it is not a {role}, "
                "or a link or a stream port has that end"
            )
            raise Refused(Diagnostic("fifo", message, statement.op.location))
        return pool, Counter(use.fifo, use.produces, "head"), Counter(use.fifo, use.produces, "held")

    def _counter(self, counter: Counter) -> Scalar:
        value = self._frame.values[counter]
        assert isinstance(value, int | Register)
        return value

    def acquire(self, statement: Statement) -> None:
        """An acquire takes only the objects that the core doesn't hold yet."""
        (pool, head, held), frame, use = self._pool(statement), self._frame, statement.detail
        more = frame.apply("max", frame.apply("-", use.objects, self._counter(held)), 0)
        for free, full in pool.locks:
            self._count(Acquire, (free if use.produces else full).name, frame.apply("*", more, pool.repeat))
        frame.values[held] = frame.apply("+", self._counter(held), more)
        for n, result in enumerate(statement.results):
            pick = frame.apply("%", frame.apply("+", self._counter(head), n), len(pool.buffers))
            frame.values[result] = Pointer(tuple(pool.buffers), pick)
            self._acquired[result] = pool, head, held

    def release(self, statement: Statement) -> None:
        (pool, head, held), frame, use = self._pool(statement), self._frame, statement.detail
        for locks in pool.locks:
            taken, given = locks[:: 1 if use.produces else -1]
            self._count(Release, given.name, use.objects * pool.repeat, taken.name)
        frame.values[held] = frame.apply("-", self._counter(held), use.objects)
        frame.values[head] = frame.apply(
            "%", frame.apply("+", self._counter(head), use.objects), len(pool.buffers)
        )

    def branch(self, statement: Statement) -> None:
        frame, before = self._frame, self._state(())
        condition = frame.scalar(statement.operands[0])
        if isinstance(condition, int):
            emitted, after = self._collected(statement.bodies[0 if condition else 1], (), before)
            frame.emit(*emitted)
            self._resume(after, statement.results)
            return
        sides = [self._collected(body, (), before) for body in statement.bodies]
        (_, first), (_, second), frame.op = *sides, statement.op
        merged = {
            key: frame.variable([first[key], second[key]]) for key in first if first[key] != second[key]
        }
        bodies = [emitted + self._assigned(merged, after) for emitted, after in sides]
        frame.emit(If(condition, *bodies, location=statement.op.location))
        self._resume(first | merged, statement.results)

    def _assigned(self, variables: State, values: State) -> Ops:
        emitted: list[Op] = []
        with self._frame.collecting(emitted):
            self._frame.assign([(variable, values[key]) for key, variable in variables.items()])
        return tuple(emitted)

    def _passes(
        self, entry: State, lower: Callable[[State], tuple[Ops, State]], most: int, passes: int | None
    ) -> tuple[list[Ops], list[State]]:
        """Lowers passes of a loop until the state repeats, or the loop ends.

        Returns them, with the state before each and after the last. Whatever doesn't repeat within `most`
        passes becomes a variable, and the lowering starts again.
        """
        variables: State = {}
        while True:
            bodies, states = list[Ops](), [entry | variables]
            while len(bodies) != passes and states[-1] not in states[:-1]:
                emitted, after = lower(states[-1])
                changed = [key for key in after if key not in variables and after[key] != states[-1][key]]
                widened = [key for key in changed if not is_static(after[key])]
                widened += (key for key in variables if not self._frame.fits(after[key], variables[key]))
                if len(bodies) + 1 == most != passes and after | variables not in states:
                    widened = widened or _unsettled([*states, after | variables])
                if widened:
                    variables |= {key: self._frame.variable([states[0][key], after[key]]) for key in widened}
                    break
                bodies.append(emitted + self._assigned(variables, after))
                states.append(after | variables)
            else:
                self._frame.emit(*self._assigned(variables, entry))
                return bodies, states

    def counted(self, statement: Statement) -> None:
        frame, (body,), counter = self._frame, statement.bodies, self._frame.register()
        limit = None if statement.endless else frame.scalar(statement.operands[0])
        entry = self._state(statement.operands[1:])
        most, passes = (1, None) if isinstance(limit, Register) else (MAX_UNROLLED, limit and max(0, limit))
        bodies, states = self._passes(
            entry, lambda state: self._collected(body, [counter], state), most, passes
        )
        advance, test, go_on = list[Op](), list[Op](), frame.register()
        with frame.collecting(advance):
            frame.move(counter, frame.apply("+", counter, 1))
        frame.move(counter, 0)
        if isinstance(limit, Register):
            with frame.collecting(test):
                frame.move(go_on, frame.apply("<", counter, limit))
            frame.emit(*test, While(go_on, (*bodies[0], *advance, *test), location=statement.op.location))
            self._resume(states[0], statement.results)
            return
        start = states.index(states[-1])
        period = len(bodies) - start
        laps, rest = divmod(passes - start, period) if passes and period else (None if period else 0, 0)
        rounds = [
            tuple(op for ops in part for op in (*ops, *advance))
            for part in (bodies[:start], bodies[start:], bodies[start : start + rest])
        ]
        frame.emit(*rounds[0], Loop(laps, rounds[1]), *rounds[2])
        self._resume(states[start + rest], statement.results)

    def conditional(self, statement: Statement) -> None:
        frame, (before, after), go_on = self._frame, statement.bodies, self._frame.register()
        tests: list[tuple[Ops, State]] = []

        def lower(state: State) -> tuple[Ops, State]:
            tests.append(self._collected(before, (), state))
            return self._collected(after, (), tests[-1][1])

        (body,), _ = self._passes(self._state(statement.operands), lower, 1, None)
        test, state = tests[-1]
        tested = self._assigned({0: go_on}, state)
        frame.move(go_on, 1)
        frame.emit(While(go_on, (*test, *tested, If(go_on, body)), location=statement.op.location))
        del state[0]
        self._resume(
            {key - 1 if isinstance(key, int) else key: value for key, value in state.items()},
            statement.results,
        )


def _unsettled(states: list[State]) -> list[object]:
    """Returns the parts of a state that never came back to an earlier value, or else all that change."""
    changing = [key for key in states[0] if any(state[key] != states[0][key] for state in states)]
    return [
        key for key in changing if all(state[key] != states[-1][key] for state in states[:-1])
    ] or changing


_CONTROL: dict[str, Callable[[_Lowering, Statement], None]] = {
    "call": _Lowering.call,
    "lock": _Lowering.lock,
    "acquire": _Lowering.acquire,
    "release": _Lowering.release,
    "if": _Lowering.branch,
    "for": _Lowering.counted,
    "while": _Lowering.conditional,
}
