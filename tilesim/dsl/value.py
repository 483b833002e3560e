"""A kernel computes with these values. Each use of one records an operation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from numbers import Complex, Integral
from typing import NoReturn, TypeAlias

from tilesim.dsl import convert, floats, lanewise, scalars, shuffle
from tilesim.dsl.recorder import Recorder, misplaced, mistyped, unsupported
from tilesim.kernel.elements import Rounding, Saturation, is_unsigned, real_part
from tilesim.kernel.ir import Affine, Register
from tilesim.machine.dtypes import DType, int32


def _operator(name: str, reflected: bool = False) -> Callable[[Value, Value | complex], Value]:
    def apply(self: Value, other: Value | complex) -> Value:
        return _binary(name, other, self) if reflected else _binary(name, self, other)

    return apply


class Value:
    """A Value is a scalar, a vector, an accumulator or a mask. It has no content until the kernel runs."""

    __array_ufunc__ = None  # so that a NumPy number on the left defers to our operators

    def __init__(self, recorder: Recorder, register: Register) -> None:
        self._recorder, self._register = recorder, register

    def _read(self) -> Register:
        return self._register

    def _with(self, register: Register) -> Value:
        return Value(self._recorder, register)

    @property
    def dtype(self) -> DType:
        return self._register.dtype

    @property
    def lanes(self) -> int:
        return self._register.lanes

    def __repr__(self) -> str:
        return f"<{shuffle.describe(self._register)}>"

    def widen(self, dtype: DType | None = None, shift: Index = 0) -> Value:
        """Returns this vector in an accumulator, shifted left: AMD's upshift."""
        return self._with(convert.widen(self._recorder, self._read(), dtype, _shift(shift)))

    def narrow(
        self, dtype: DType, shift: Index = 0, rounding: Rounding = "floor", saturation: Saturation = "none"
    ) -> Value:
        """Returns this accumulator as a vector, shifted right, rounded and saturated: AMD's SRS."""
        return self._with(
            convert.narrow(self._recorder, self._read(), dtype, _shift(shift), rounding, saturation)
        )

    def cast(self, dtype: DType) -> Value:
        """Returns these numbers in another type. An integer wraps; a float goes to an integer toward zero."""
        cast = scalars.convert if shuffle.is_scalar(self._register) else convert.cast
        return self._with(cast(self._recorder, self._read(), dtype))

    def view(self, dtype: DType) -> Value:
        """Returns the same bits as lanes of another type."""
        return self._with(convert.view(self._recorder, self._read(), dtype))

    def to_float(self) -> Value:
        """Returns these 8- or 16-bit integers as accfloat, exactly."""
        return self._with(convert.to_float(self._recorder, self._read()))

    def __getitem__(self, lane: int) -> Value:
        """Returns one lane, as a scalar."""
        return self._with(shuffle.extract(self._recorder, self._read(), lane, 1, scalar=True))

    def extract(self, start: int, lanes: int) -> Value:
        """Returns `lanes` neighbouring lanes, from `start` on."""
        return self._with(shuffle.extract(self._recorder, self._read(), start, lanes))

    def split(self, lanes: int) -> list[Value]:
        """Returns this value cut into pieces of `lanes`; the last may be shorter."""
        return [self.extract(start, min(lanes, self.lanes - start)) for start in range(0, self.lanes, lanes)]

    def grow(self, lanes: int) -> Value:
        """Returns a longer vector, at no cost. Its new lanes hold junk."""
        return self._with(shuffle.grow(self._recorder, self._read(), lanes))

    def broadcast(self, lanes: int) -> Value:
        """Returns this scalar or short vector, repeated to fill `lanes`."""
        return self._with(shuffle.broadcast(self._recorder, self._read(), lanes))

    def transpose(self, rows: int, columns: int) -> Value:
        """Takes the lanes as a row-major matrix of `rows` x `columns` equal chunks, and transposes it."""
        return self._with(shuffle.transpose(self._recorder, self._read(), rows, columns))

    def swap(self) -> Value:
        """Exchanges the two parts of each complex lane, or else each pair of lanes."""
        parts = self.view(real_part(self.dtype))
        return self._with(shuffle.swap_pairs(self._recorder, parts._read())).view(self.dtype)

    def sum(self) -> Value:
        """Returns the sum of all lanes, in one lane: the upper half is added to the lower until one is left."""
        return self._fold("add")

    def max(self) -> Value:
        """Returns the greatest lane, in one lane."""
        return self._fold("maximum")

    def min(self) -> Value:
        """Returns the least lane, in one lane."""
        return self._fold("minimum")

    def _fold(self, name: str) -> Value:
        if self.lanes.bit_count() != 1:
            raise mistyped(f"a reduction takes a power of two of lanes, not {self.lanes}")
        return self if self.lanes == 1 else _binary(name, *self.split(self.lanes // 2))._fold(name)

    def __add__(self, other: Value | complex) -> Value:
        return _binary("add", self, other)

    def __sub__(self, other: Value | complex) -> Value:
        return _binary("subtract", self, other)

    def __mul__(self, other: Value | float) -> Value:
        return _binary("multiply", self, other)

    def __truediv__(self, other: Value | float) -> Value:
        return _divided(self, other)

    def __rtruediv__(self, other: float) -> Value:
        return _divided(other, self)

    def __radd__(self, other: complex) -> Value:
        return self + other

    def __rsub__(self, other: complex) -> Value:
        return _binary("subtract", other, self)

    def __rmul__(self, other: float) -> Value:
        return self.__mul__(other)

    def __neg__(self) -> Value:
        return 0 - self

    def __floordiv__(self, divisor: Index) -> Value:
        exponent = _exponent(divisor)
        return _floor_division(self, divisor)[0] if exponent is None else self >> exponent

    def __mod__(self, divisor: Index) -> Value:
        exponent = _exponent(divisor)
        return _floor_division(self, divisor)[1] if exponent is None else self & ((1 << exponent) - 1)

    def __rfloordiv__(self, dividend: int) -> Value:
        return _floor_division(dividend, self)[0]

    def __rmod__(self, dividend: int) -> Value:
        return _floor_division(dividend, self)[1]

    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")
    __xor__ = __rxor__ = _operator("xor")
    __lshift__, __rlshift__ = _operator("shift_left"), _operator("shift_left", reflected=True)
    __rshift__, __rrshift__ = _operator("shift_right"), _operator("shift_right", reflected=True)
    __lt__, __le__, __gt__, __ge__ = _operator("<"), _operator("<="), _operator(">"), _operator(">=")
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]

    def __bool__(self) -> NoReturn:
        raise misplaced("Python cannot test a run-time value; use `with k.when(...)`, `select` or `maximum`")

    def __index__(self) -> NoReturn:
        raise misplaced(
            "Python needs a number here, but this is known only at run time; `range` unrolls a loop"
        )


Index: TypeAlias = int | Value


class Variable(Value):
    """A Variable is a value that a loop or a branch can change. Each use reads what it holds then."""

    def __init__(self, initial: Value) -> None:
        recorder, first = initial._recorder, initial._read()
        super().__init__(recorder, recorder.register(first.dtype, first.lanes, shuffle.is_scalar(first)))
        self.set(initial)

    def set(self, value: Value | complex) -> None:
        recorder, own, new = self._recorder, self._register, operand(value)
        if not isinstance(new, Register):
            new = convert.constant(recorder, new, own.dtype, own.lanes, shuffle.is_scalar(own))
        if shuffle.is_scalar(own) and shuffle.is_scalar(new):
            new = convert.resize(recorder, new, own.dtype)
        if (new.dtype, new.lanes, new.file) != (own.dtype, own.lanes, own.file):
            raise mistyped(f"this variable holds {shuffle.describe(own)}, not {shuffle.describe(new)}")
        recorder.record("copy", own, (new,))
        self._held, self._epoch = new, recorder.epoch

    def get(self) -> Value:
        """Returns what it holds now, unaffected by a later `set`."""
        return self._with(self._read())

    def _read(self) -> Register:
        recorder, own = self._recorder, self._register
        if self._epoch != recorder.epoch:
            self._held = recorder.register(own.dtype, own.lanes, shuffle.is_scalar(own))
            self._epoch = recorder.epoch
            recorder.record("copy", self._held, (own,))
        return self._held


class Position(Value):
    """A Position is a sum of multiples of loop counters.

    As an index it is free, as addresses advance by themselves.
    """

    _register = Register(-1, int32, 1, "scalar")

    def __init__(self, recorder: Recorder, affine: Affine) -> None:
        self._recorder, self.affine = recorder, affine

    def _read(self) -> Register:
        self._recorder.check_counters(self.affine)
        return self._recorder.compute("index", (), (int32, 1, True), ("scalar",), self.affine)

    def __add__(self, other: Value | complex) -> Value:
        affine = affine_of(other)
        return Position(self._recorder, self.affine.plus(affine)) if affine else super().__add__(other)

    def __sub__(self, other: Value | complex) -> Value:
        return self + other * -1 if affine_of(other) else super().__sub__(other)

    def __rsub__(self, other: complex) -> Value:
        return self * -1 + other

    def __mul__(self, other: Value | float) -> Value:
        if isinstance(other, Integral):
            return Position(self._recorder, self.affine.times(int(other)))
        return super().__mul__(other)

    def __floordiv__(self, divisor: Index) -> Value:
        quotient = self._quotient(divisor)
        return super().__floordiv__(divisor) if quotient is None else quotient

    def __mod__(self, divisor: Index) -> Value:
        quotient = self._quotient(divisor)
        return super().__mod__(divisor) if quotient is None else self - quotient * divisor

    def _quotient(self, divisor: Index) -> Value | None:
        """Returns the quotient, if the terms that `divisor` doesn't divide never carry into it."""
        if not isinstance(divisor, int) or divisor < 1:
            return None
        whole = tuple(
            (counter, step // divisor) for counter, step in self.affine.terms if step % divisor == 0
        )
        low, high = self.affine.plus(Affine(0, whole).times(-divisor)).extremes
        carries = low // divisor != high // divisor
        return None if carries else Position(self._recorder, Affine(low // divisor, whole))


def affine_of(index: object) -> Affine | None:
    if isinstance(index, Position):
        return index.affine
    return Affine(int(index)) if isinstance(index, Integral) else None


def operand(value: object) -> lanewise.Operand:
    if isinstance(value, Value):
        return value._read()
    if isinstance(value, Complex):
        return value  # type: ignore[return-value]
    raise mistyped(f"expected a value or a number, found {type(value).__name__}")


def recorder_of(*values: object) -> Recorder:
    for value in values:
        if isinstance(value, Value):
            return value._recorder
    raise mistyped(f"expected a value of the kernel, found {' and '.join(type(v).__name__ for v in values)}")


def _binary(name: str, a: Value | complex, b: Value | complex) -> Value:
    recorder = recorder_of(a, b)
    return Value(recorder, lanewise.binary(recorder, name, operand(a), operand(b)))


def _shift(amount: Index) -> convert.Shift:
    if not isinstance(amount, Value | Integral):
        raise mistyped(f"a shift is an integer or a scalar, not {amount!r}")
    return amount._read() if isinstance(amount, Value) else int(amount)


def _exponent(divisor: Index) -> int | None:
    is_power_of_two = isinstance(divisor, int) and divisor > 0 and divisor.bit_count() == 1
    return int(divisor).bit_length() - 1 if is_power_of_two else None


def _scalar_operands(sign: str, *values: Value | float) -> list[lanewise.Operand]:
    operands = [operand(value) for value in values]
    if not all(shuffle.is_scalar(each) for each in operands if isinstance(each, Register)):
        raise unsupported(f"the vector unit has no `{sign}`; only a scalar has")
    return operands


def _divided(a: Value | float, b: Value | float) -> Value:
    rec = recorder_of(a, b)
    if not rec.on_core:
        return Value(rec, floats.compute(rec, "divide", operand(a), operand(b)))
    return Value(rec, scalars.binary(rec, "divide", *lanewise.reals(rec, *_scalar_operands("/", a, b))))


def _floor_division(a: Index, b: Index) -> tuple[Value, Value]:
    """Returns the quotient and the remainder as Python has them. The core's own division goes toward zero."""
    rec = recorder_of(a, b)
    x, y = (Value(rec, word) for word in lanewise.words(rec, *_scalar_operands("//", a, b)))
    quotient, rest = (
        Value(rec, scalars.binary(rec, name, x._read(), y._read())) for name in ("divide", "remainder")
    )
    if is_unsigned(x.dtype):
        return quotient, rest
    rest = x - quotient * y
    too_high = (rest != 0) & ((rest ^ y) < 0)
    return quotient - too_high, select(too_high, rest + y, rest)


def maximum(a: Value | float, b: Value | float) -> Value:
    """Each lane takes `a` if that is greater than `b`, and else `b`."""
    return _binary("maximum", a, b)


def minimum(a: Value | float, b: Value | float) -> Value:
    """Each lane takes `a` if that is less than `b`, and else `b`."""
    return _binary("minimum", a, b)


def exp(value: Value) -> Value:
    """Returns e to the power of a scalar or, on an FPGA, of each float32 lane."""
    recorder = recorder_of(value)
    if recorder.on_core:
        return _function("exp", value)
    return Value(recorder, floats.compute(recorder, "exp", operand(value)))


def sqrt(value: Value) -> Value:
    """Returns the square root of a scalar, as a float32."""
    return _function("sqrt", value)


def _function(name: str, value: Value) -> Value:
    rec = recorder_of(value)
    return Value(rec, scalars.unary(rec, name, *lanewise.reals(rec, *_scalar_operands(name, value))))


def select(condition: Value | Sequence[bool], a: Value | complex, b: Value | complex) -> Value:
    """Returns `a` where `condition` holds, else `b`. It is a comparison's result, a scalar, or a list of bools."""
    recorder = recorder_of(condition, a, b)
    chosen = condition._read() if isinstance(condition, Value) else lanewise.lane_mask(recorder, condition)
    return Value(recorder, lanewise.select(recorder, chosen, operand(a), operand(b)))


def concat(pieces: Iterable[Value]) -> Value:
    """Returns values of one type and length, end to end."""
    values = list(pieces)
    if not values or not all(isinstance(value, Value) for value in values):
        raise mistyped("`concat` takes a list of one or more values")
    recorder = recorder_of(*values)
    return Value(recorder, shuffle.concat(recorder, [value._read() for value in values]))
