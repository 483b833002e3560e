"""AIE1's intrinsics choose each operand's lanes by a start, an offset for each lane, a step and a square.

UG1079 and AMD's guide to the intrinsics give the schemes. A table here has a row for each lane of the result, and a
column for each product that the lane adds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tilesim.dsl import control, multiplier
from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.dsl.value import Value
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.translation.lanes import Number, constant, picked, rotated
from tilesim.kernel.cpp.translation.values import Kind, register_of
from tilesim.kernel.ir import Register, Term
from tilesim.machine.dtypes import int32

_IN_ORDER = 0xFEDCBA98_76543210
_COEFFICIENT_BITS = 256


class _Choice(NamedTuple):
    """A Choice is one operand's arguments. Its start has been applied to its buffer, if it is no constant."""

    buffer: Register
    start: int = 0
    offsets: int = _IN_ORDER
    step: int = 0
    square: int = _IN_ORDER

    def offset(self, place: int) -> int:
        return self.offsets >> 4 * place & 15

    def pair(self, place: int) -> int:
        """Offsets of words come in pairs, and the second counts from the word after the first."""
        return self.offset(place) + (self.offset(place - 1) + 1 if place % 2 else 0)

    def squared(self, row: int, column: int) -> tuple[int, int]:
        """The square rearranges each two rows and two columns."""
        down, across = divmod(self.square >> 4 * (row % 2 * 2 + column % 2) & 3, 2)
        return row // 2 * 2 + down, column // 2 * 2 + across


def _general(choice: _Choice, row: int, column: int) -> int:
    return choice.offset(row) + column * choice.step


def _short_data(choice: _Choice, row: int, column: int) -> int:
    row, column = choice.squared(row, column)
    return 2 * choice.pair(row) + column // 2 * choice.step + column % 2


def _byte_data(choice: _Choice, row: int, column: int) -> int:
    rows, column = choice.squared(row // 2, column)
    return 4 * choice.pair(rows) + row % 2 + column // 2 * choice.step + column % 2 * 2


def _byte_coefficients(choice: _Choice, row: int, column: int) -> int:
    row, column = choice.squared(row, column)
    return 2 * choice.offset(row) + column // 2 * choice.step + column % 2


def _shared_coefficients(choice: _Choice, row: int, column: int) -> int:
    """With bytes for data too, each two rows serve twice."""
    return _byte_coefficients(choice, row // 4 * 2 + row % 2, column)


class _Scheme(NamedTuple):
    place: Callable[[_Choice, int, int], int]
    grain: int = 1  # lanes that move together. With more than one, there is a square
    rows_per_offset: int = 1

    def column(self, choice: _Choice, rows: int, column: int) -> tuple[int, ...]:
        places = (choice.start + self.place(choice, row, column) for row in range(rows))
        return tuple(place % choice.buffer.lanes for place in places)


_GENERAL, _SHORT = _Scheme(_general), _Scheme(_short_data, 2)
# By the bits of the data and of the coefficients. Other types take the general scheme.
_SCHEMES = {
    (16, 16): (_SHORT, _GENERAL),
    (16, 8): (_SHORT, _Scheme(_byte_coefficients, 2)),
    (8, 8): (_Scheme(_byte_data, 4, 2), _Scheme(_shared_coefficients, 2, 2)),
}


def _unknown_form() -> Mistake:
    return unmodelled("this intrinsic with these arguments")


def _is_buffer(argument: Number) -> bool:
    return isinstance(argument, Register) and argument.file != "scalar"


class _Arguments:
    """An intrinsic's arguments are read in order, as its types and its shape say which there are."""

    def __init__(self, rec: Recorder, arguments: Sequence[Number]) -> None:
        self._rec, self._left = rec, list(arguments)
        self.buffers = [each for each in arguments if isinstance(each, Register) and _is_buffer(each)]
        self.are_plain = len(self.buffers) == len(arguments)  # the short forms take their lanes in order

    def number(self, what: str) -> int:
        return constant(self._next(), what)

    def _next(self) -> Number:
        if not self._left or _is_buffer(self._left[0]):
            raise _unknown_form()
        return self._left.pop(0)

    def start(self, grain: int) -> _Choice:
        """An operand that names no buffer shares the first one's."""
        buffer = self._left.pop(0) if self._left and _is_buffer(self._left[0]) else self.buffers[0]
        assert isinstance(buffer, Register)
        if self.are_plain:
            return _Choice(buffer)
        start = self._next()
        self._check_grain(start, grain)
        return _Choice(*rotated(self._rec, buffer, start, is_free=True))

    def choice(self, scheme: _Scheme, rows: int, columns: int) -> _Choice:
        choice = self.start(scheme.grain)
        if self.are_plain:
            return choice
        words = range(-(-rows // scheme.rows_per_offset // 8))
        offsets = sum(self.number("a lane's offset") % 2**32 << 32 * word for word in words)
        step = self.number("a step") if columns > min(scheme.grain, 2) else 0
        self._check_grain(step, scheme.grain)
        return self.with_square(choice._replace(offsets=offsets, step=step), scheme)

    def with_square(self, choice: _Choice, scheme: _Scheme) -> _Choice:
        return choice._replace(square=self.number("a square")) if scheme.grain > 1 else choice

    def finish(self) -> None:
        if self._left:
            raise _unknown_form()

    def _check_grain(self, number: Number, grain: int) -> None:
        message = f"lanes of this type move {grain} at a time, so a start or a step cannot be {{}}"
        if isinstance(number, int):
            if number % grain:
                raise Mistake("kernel-alignment", message.format(number))
        elif grain > 1:
            rec, kind = self._rec, Kind(number.dtype)
            low, zero = (rec.compute("constant", (), kind, (), (each,)) for each in (grain - 1, 0))
            rest = rec.compute("and", (number, low), kind, ())
            fits = rec.compute("compare", (rest, zero), Kind(int32), (), "==")
            control.check(rec, fits, "kernel-alignment", message, number)


def choose(rec: Recorder, result: Kind, which: int, count: int, *operands: Number) -> Register:
    """Returns one of the `count` operands of an intrinsic that doesn't multiply."""
    arguments = _Arguments(rec, operands)
    scheme, columns = (_SHORT, 2) if result.dtype.bits == 16 else (_GENERAL, 1)
    rows = result.lanes // columns
    choice = [arguments.choice(scheme, rows, columns) for _ in range(count)][which]
    arguments.finish()
    if arguments.are_plain:
        return picked(rec, [choice.buffer], range(result.lanes))
    table = zip(*(scheme.column(choice, rows, column) for column in range(columns)), strict=True)
    return picked(rec, [choice.buffer], [lane for row in table for lane in row])


def offset_multiply(rec: Recorder, _: Kind, acc: Register, negated: Number, *operands: Number) -> Register:
    """`negated` has a bit for each lane that subtracts. `mirror` is the sign with which `y` is first added to `x`."""
    mirror, has_centre, conjugates_x, conjugates_z = (constant(each, "a mode") for each in operands[:4])
    arguments, rows = _Arguments(rec, operands[4:]), acc.lanes
    data, taps = arguments.buffers[0], arguments.buffers[-1]
    bits = tuple(0 if each.dtype.is_complex else each.dtype.bits for each in (data, taps))
    x_scheme, z_scheme = _SCHEMES.get((bits[0], bits[1]), (_GENERAL, _GENERAL))
    columns = max(1, multiplier.peak(rec.core, data.dtype, taps.dtype) // rows)
    is_general = x_scheme is _GENERAL
    is_known = is_general or not (taps.bits != _COEFFICIENT_BITS or has_centre or (mirror and bits[0] == 8))
    if not is_known or (is_general and 8 in bits) or (arguments.are_plain and columns > 1):
        raise _unknown_form()

    x = y = centre = arguments.choice(x_scheme, rows, columns - has_centre)
    if mirror:
        y = arguments.with_square(arguments.start(x_scheme.grain), x_scheme)
        y = y._replace(offsets=x.offsets, step=-x.step)
    if has_centre:
        centre = x._replace(start=x.start + arguments.number("a centre tap"), step=0)
    z = arguments.choice(z_scheme, rows, columns)
    arguments.finish()

    negated = constant(negated, "a choice of adding or subtracting")
    signs = [-1 if negated >> row & 1 else 1 for row in range(1 if negated in (0, -1) else rows)]
    terms = []
    for column in range(columns):
        is_centre = has_centre and column == columns - 1
        samples = [(0, centre, 1)] if is_centre else [(0, x, 1), (1, y, mirror)][: 1 + abs(mirror)]
        terms += [
            Term(
                2 * source,
                x_scheme.column(choice, rows, column),
                2 * source + 1,
                z_scheme.column(z, rows, column),
                tuple(sign * each for each in signs),
            )
            for source, choice, sign in samples
        ]
    factors = [Value(rec, each.buffer) for each in ((x, z, y, z) if mirror else (x, z))]
    conjugated = bool(conjugates_x), bool(conjugates_z)
    return register_of(multiplier.mac_terms(Value(rec, acc), factors, terms, rows * columns, conjugated))
