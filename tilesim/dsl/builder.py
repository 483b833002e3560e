"""A kernel's first argument declares its ports and memory, and opens its loops and branches."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.dsl import control, convert, lanewise, multiplier
from tilesim.dsl.ports import Buffer, Stream
from tilesim.dsl.recorder import Mistake, Recorder, caller, misplaced, mistyped, uncarried
from tilesim.dsl.shuffle import is_scalar
from tilesim.dsl.value import Index, Position, Value, Variable, operand
from tilesim.kernel.elements import ACCUMULATORS, limits
from tilesim.kernel.ir import UNBOUNDED, Affine, Axis, Hint, Loop, Operand, Register, Role, reads, walk
from tilesim.machine.core import Form
from tilesim.machine.dtypes import DTYPES, DType, int32

if TYPE_CHECKING:
    from tilesim.dsl.tensor import Tensor
    from tilesim.machine.accelerators import Slice

MAX_ELEMENTS = 2**24
MAX_PASSES = 2**31 - 1


@runtime_checkable
class Array(Protocol):
    """A workload gives a kernel an array as a file, a list or a generator."""

    def read(self, dtype: DType, shape: tuple[int, ...]) -> NDArray[Any]:
        """Returns its values, rounded to `dtype`. Complex integers gain a last axis of 2; bfloat16 is float32."""

    def length(self, dtype: DType) -> int | None:
        """Says how many elements it has, or None for a generator, which gives any number."""


class Builder:
    """A kernel gets its builder as `k`. Sizes count elements, per call."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._operands: dict[str, Buffer | Stream] = {}
        self._notes: list[str] = []
        self._axes: list[Axis] = []
        self._useful_macs: int | None = None

    def input(self, name: str, dtype: DType, size: int) -> Buffer:
        """Declares a buffer port that is full when the call begins."""
        return self._buffer(name, "in", dtype, size)

    def output(self, name: str, dtype: DType, size: int, *, calls: int = 1) -> Buffer:
        """Declares a buffer port that holds stale data at first, and is sent on after every `calls` calls."""
        self.require(calls >= 1, f"`{name}` is sent after {calls} calls; that must be at least 1")
        return self._buffer(name, "out", dtype, size, calls=calls)

    def constant(self, name: str, dtype: DType, values: ArrayLike) -> Buffer:
        """Declares a read-only table, filled from `values` in C order."""
        array = _elements(name, dtype, values)
        return self._buffer(name, "constant", dtype, array.size // dtype.parts, dtype.pack(array).tobytes())

    def scratch(self, name: str, dtype: DType, size: int) -> Buffer:
        """Declares working memory. A call cannot rely on what it holds at first."""
        return self._buffer(name, "scratch", dtype, size)

    def state(self, name: str, dtype: DType, size: int, initial: ArrayLike | None = None) -> Buffer:
        """Declares memory that keeps its contents from call to call. It starts as `initial`, or as zeros."""
        data = None if initial is None else dtype.pack(_elements(name, dtype, initial)).tobytes()
        if data is not None and len(data) != size * dtype.bytes:
            raise mistyped(f"`{name}` has {size:,} elements, but `initial` has {len(data) // dtype.bytes:,}")
        return self._buffer(name, "state", dtype, size, data)

    def stream_in(self, name: str, dtype: DType) -> Stream:
        return self._stream(name, "stream_in", dtype)

    def stream_out(self, name: str, dtype: DType) -> Stream:
        return self._stream(name, "stream_out", dtype)

    def cascade_in(self, name: str, dtype: DType) -> Stream:
        return self._stream(name, "cascade_in", dtype)

    def cascade_out(self, name: str, dtype: DType) -> Stream:
        return self._stream(name, "cascade_out", dtype)

    def tensor(
        self, buffer: Buffer, shape: Sequence[int], strides: Sequence[int] | None = None, offset: int = 0
    ) -> "Tensor":
        """Returns a buffer seen with a shape. `strides` and `offset` count elements; by default it is in C order."""
        from tilesim.dsl.tensor import tensor

        return tensor(buffer, shape, strides, offset)

    @property
    def slice(self) -> "Slice":
        """On a Torq NPU, this is the `slice` section of the machine's file."""
        return self._recorder.slice

    def loop(
        self,
        start: Index,
        stop: Index | None = None,
        step: int = 1,
        *,
        pipeline: bool = True,
        least: int = 0,
        most: int | None = None,
    ) -> Iterator[Index]:
        """Like `range`, but it stays a loop on the core, and its body is traced once.

        Its ends may be scalars. `least` and `most` promise how many passes it then makes.
        """
        recorder, frame = self._recorder, caller()
        first, end = (0, start) if stop is None else (start, stop)
        hint = Hint(least, UNBOUNDED if most is None else most)
        count = self._count(first, end, step)
        if isinstance(count, int) and count <= 1 and hint.allows(count):
            with control.single_pass(recorder):
                yield from range(first, end, step)
            return
        # The body is traced once, so `acc = mac(acc, ...)` would give wrong values with no message. Python tells
        # no object that its name was bound again, so only the caller's locals can show it.
        before = {name: value for name, value in frame.f_locals.items() if type(value) in (Value, Variable)}
        counter, register = control.begin_loop(recorder, count)
        region = recorder.region
        yield Position(recorder, Affine(0, ((counter, int(step)),))) + first
        loop = Loop(counter, recorder.close(region), pipeline, region.location, register, hint)
        control.end_loop(recorder, loop)
        _check_carried(loop, before, frame.f_locals)

    def _count(self, first: Index, end: Index, step: int) -> int | Register:
        if not (isinstance(first, Value) or isinstance(end, Value)):
            count = len(range(first, end, step))
            if count * self._recorder.region.runs > MAX_PASSES:
                raise misplaced(f"this loop would make over {MAX_PASSES:,} passes in a call")
            return count
        if not isinstance(step, Integral) or not step:
            raise mistyped(f"a loop's step is a Python integer other than 0, not {step!r}")
        ends = [
            self._word(each, "a loop's end is").cast(int32) if isinstance(each, Value) else each
            for each in (first, end)
        ]
        low, high = ends if step > 0 else ends[::-1]
        stride = abs(int(step))
        distance = high if isinstance(low, int) and low == 0 else high - low
        assert isinstance(distance, Value)
        return (distance if stride == 1 else (distance + (stride - 1)) // stride)._read()

    def _word(self, scalar: Value, user: str) -> Value:
        register = operand(scalar)
        if not (isinstance(register, Register) and is_scalar(register)):
            raise mistyped(f"{user} a scalar, not {scalar!r}; use `select` for lanes, `if` for numbers")
        return Value(self._recorder, *lanewise.words(self._recorder, register))

    @contextmanager
    def when(self, condition: Value, *, taken: float = 0.5) -> Iterator[None]:
        """Runs the block if a scalar is not zero. A run without data assumes that share of it is `taken`."""
        register = self._word(condition, "`when` tests")._read()
        if not 0 <= taken <= 1:
            raise mistyped(f"`taken` is a share from 0 to 1, not {taken}")
        with control.branch(self._recorder, register, taken):
            yield

    def otherwise(self) -> AbstractContextManager[None]:
        """Runs the block if the `when` just before it did not run its own."""
        return control.otherwise(self._recorder)

    def break_if(self, condition: Value) -> None:
        """Leaves the innermost `loop` if a scalar is not zero."""
        control.break_if(self._recorder, self._word(condition, "`break_if` tests")._read())

    def variable(self, initial: Value | int) -> Variable:
        """Declares a value that lasts from one pass of a loop to the next, and beyond a loop or a branch."""
        return Variable(initial if isinstance(initial, Value) else self.scalar(initial))

    def scalar(self, number: complex, dtype: DType = int32) -> Value:
        return Value(self._recorder, convert.constant(self._recorder, number, dtype, 1, scalar=True))

    def full(self, dtype: DType, lanes: int, number: complex) -> Value:
        """Returns a vector or an accumulator with `number` in every lane."""
        return Value(self._recorder, convert.constant(self._recorder, number, dtype, lanes))

    def zeros(self, dtype: DType, lanes: int) -> Value:
        return self.full(dtype, lanes, 0)

    def lanes(self, dtype: DType) -> int:
        """Says how many elements one load or store moves on this core."""
        return self._recorder.core.access_bits // dtype.bits

    def capacity(self, dtype: DType) -> int:
        """Says how many elements this core's registers hold at once: its accumulators, or else its vectors."""
        files = self._recorder.core.registers
        return self.lanes(dtype) * (files.accumulator if dtype.name in ACCUMULATORS else files.vector)

    def shapes(self, form: Form, a: DType, b: DType) -> dict[tuple[int, ...], DType]:
        """Returns this core's `matrix`, `elementwise` or `sliding` shapes for `a` x `b`, with their accumulators.

        The widest accumulator comes first.
        """
        return multiplier.shapes(self._recorder.core, form, a, b)

    def multiplies(self, a: DType, b: DType) -> bool:
        """Says whether this core's multiplier has any shape for `a` x `b`."""
        return multiplier.has_pair(self._recorder.core, a, b)

    def emulates(self, a: DType, b: DType) -> bool:
        """Says whether this core multiplies `a` by `b` as several products of bfloat16 pieces."""
        return multiplier.emulates(self._recorder.core, a, b)

    def has(self, feature: Literal["butterfly", "pre_adder"]) -> bool:
        """Says whether this core's multiplier has a feature."""
        return bool(getattr(self._recorder.core, feature))

    def require(self, condition: bool, message: str) -> None:
        """Reject the kernel's arguments, at the workload's line, unless `condition` holds."""
        if not condition:
            raise Mistake("kernel-argument", message)

    def note(self, fact: str) -> None:
        """Adds a line about this kernel to the report."""
        self._notes.append(str(fact))

    def axis(
        self,
        argument: str,
        value: int | tuple[int, ...],
        step: int | tuple[int, ...] = 1,
        count: int | None = None,
        ports: Mapping[str, tuple[int, int]] | None = None,
    ) -> None:
        """Declares that a call does `count` independent steps, and one more if `argument` grows by `step`.

        Each port's block is the steps' data in a row, unless `ports` gives its rows and what a row gains with a step.
        """
        if count is None and isinstance(value, int) and isinstance(step, int) and step > 0:
            count = value // step
        if not count or count < 1 or np.shape(value) != np.shape(step):
            raise Mistake(
                "kernel-argument", "an axis has a `count` of 1 or more, and a `step` shaped like its value"
            )
        self._axes.append(Axis(argument, value, step, count, tuple((ports or {}).items())))

    def count_macs(self, macs: int) -> None:
        """States the multiply-accumulates that a call needs, so that padding doesn't count as utilisation."""
        self._useful_macs = int(macs)

    def _buffer(
        self, name: str, role: Role, dtype: DType, size: int, initial: bytes | None = None, calls: int = 1
    ) -> Buffer:
        self._check_declaration(name, dtype, DTYPES)
        fits = isinstance(size, Integral) and 1 <= size <= MAX_ELEMENTS
        self.require(fits, f"`{name}` would have {size} elements; a buffer has from 1 to {MAX_ELEMENTS:,}")
        declared = Operand(name, role, dtype, int(size), int(size) * dtype.bytes, initial, calls)
        buffer = self._operands[name] = Buffer(self._recorder, declared)
        return buffer

    def _stream(self, name: str, role: Role, dtype: DType) -> Stream:
        self._check_declaration(name, dtype, DTYPES | ACCUMULATORS if role.startswith("cascade") else DTYPES)
        stream = self._operands[name] = Stream(self._recorder, Operand(name, role, dtype, 0, 0))
        return stream

    def _check_declaration(self, name: str, dtype: DType, allowed: dict[str, DType]) -> None:
        if not (isinstance(name, str) and name.isidentifier()):
            raise Mistake("kernel-port", f"a port or a buffer is named by an identifier, not {name!r}")
        if name in self._operands:
            raise Mistake("kernel-port", f"`{name}` is declared twice")
        if dtype not in allowed.values():
            raise mistyped(
                f"`{name}` cannot hold {dtype!r}; import one of {', '.join(allowed)} from tilesim.dsl"
            )


def _elements(name: str, dtype: DType, values: ArrayLike) -> NDArray[Any]:
    array = np.asarray(values)
    if dtype.is_complex and np.iscomplexobj(array):
        array = np.stack([array.real, array.imag], axis=-1)
    if array.dtype.kind not in "biuf" or (dtype.is_complex and array.shape[-1:] != (2,)):
        raise mistyped(f"the values of `{name}` are not {dtype} numbers; an `Array` must be `read` first")
    low, high = limits(dtype)
    if not dtype.is_float and not np.all((array == np.round(array)) & (low <= array) & (array <= high)):
        raise mistyped(f"the values of `{name}` must be whole numbers from {low:,} to {high:,}")
    return array


def _check_carried(loop: Loop, before: dict[str, Value], after: dict[str, Any]) -> None:
    """Catches `acc = mac(acc, ...)`, which would read the first `acc` in every pass."""
    rebound = {name: value for name, value in before.items() if after.get(name, value) is not value}
    if rebound:
        used = {register for statement in walk(loop.body) for register in reads(statement)}
        for name, value in rebound.items():
            if value._register in used:
                raise uncarried(name)
