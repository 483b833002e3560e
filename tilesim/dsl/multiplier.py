"""The multiplier has elementwise, matrix and sliding forms. Each is a table of which lanes meet."""

from collections.abc import Sequence
from functools import cache
from itertools import product
from math import prod
from numbers import Integral
from typing import Literal, NamedTuple

from tilesim.dsl import convert, shuffle
from tilesim.dsl.recorder import Recorder, mistyped, unsupported
from tilesim.dsl.shuffle import is_scalar
from tilesim.dsl.value import Value, concat, recorder_of, select
from tilesim.kernel.elements import ACCUMULATORS, accfloat, bfp16, cacc64, caccfloat, real_part, signed
from tilesim.kernel.ir import SPLIT, Register, Term
from tilesim.machine.core import Accuracy, Core, Form, Mode, Pair
from tilesim.machine.dtypes import DType, bfloat16, cfloat, float32, uint32
from tilesim.spec.diagnostics import listing, suggest

Factor = Value | complex
Shape = tuple[int, int, int]
Layout = Form | Literal["transposed"]  # a matrix product whose second tile is column-major

_VECTORS = {accfloat: float32, caccfloat: cfloat}  # as which a float accumulator can be a factor

# Products of the bfloat16 pieces of two float32 numbers, from the largest down.
_PIECES = sorted(product(range(3), repeat=2), key=lambda pair: (sum(pair), max(pair)))


class _Product(NamedTuple):
    a: Value
    b: Value
    sign: int = 1


class _Plan(NamedTuple):
    """The core multiplies two types natively, or as several products of bfloat16 pieces."""

    name: str
    pair: Pair
    pieces: Sequence[tuple[int, int]] | None
    is_swapped: bool = False  # whether the table lists the two types the other way round
    adds_apart: bool = False  # whether the products of pieces are summed by instructions of their own

    @property
    def peak(self) -> int:
        return self.pair.peak // len(self.pieces or [None])

    def mode(
        self, form: Form, accumulator: DType | None = None, shape: tuple[int, ...] | None = None
    ) -> Mode:
        modes = list(self.pair.modes(form))
        for mode in sorted(modes, key=lambda mode: (ACCUMULATORS[mode.accumulator].bits, -prod(mode.shape))):
            if shape in (None, mode.shape) and (accumulator is None or mode.accumulator == accumulator.name):
                return mode
        wanted = f"{_shape_text(shape)} " if shape else ""
        into = f" into {accumulator}" if accumulator else ""
        offered = listing(f"{_shape_text(mode.shape)} into {mode.accumulator}" for mode in modes) or "none"
        raise unsupported(f"the core has no {wanted}{form} multiply of {self.name}{into}; it has {offered}")


def _shape_text(shape: tuple[int, ...]) -> str:
    return "x".join(map(str, shape))


def _pair(core: Core, a: DType, b: DType) -> Pair | None:
    return core.multiplier.get("_".join(signed(_VECTORS.get(t, t)).name for t in (a, b)))


def _plan(core: Core, a: DType, b: DType, accuracy: Accuracy = "fast", commutes: bool = False) -> _Plan:
    name = f"{a} x {b}"
    pair, swapped = _pair(core, a, b), _pair(core, b, a) if commutes else None
    if swapped and not (pair and (pair.elementwise or not swapped.elementwise)):
        return _Plan(name, swapped, None, is_swapped=True)
    if pair:
        return _Plan(name, pair, None)
    are_reals = {a, b} <= {bfloat16, float32, accfloat}
    if are_reals and core.float32_products and (pair := _pair(core, bfloat16, bfloat16)):
        if accuracy not in core.float32_products:
            raise mistyped(f"`{accuracy}` is not an accuracy{suggest(str(accuracy), core.float32_products)}")
        wanted = _PIECES[: core.float32_products[accuracy]]
        pieces = [(i, j) for i, j in wanted if not (i and a == bfloat16) and not (j and b == bfloat16)]
        return _Plan(name, pair, pieces[::-1], adds_apart=accuracy in core.float32_added_apart)
    pairs = listing((key.replace("_", " x ") for key in core.multiplier), most=16)
    raise unsupported(f"the core cannot multiply {name}; it has {pairs}")


def has_pair(core: Core, a: DType, b: DType) -> bool:
    return _pair(core, a, b) is not None


def is_clear(recorder: Recorder, acc: Register) -> bool:
    return getattr(recorder.producer.get(acc), "instructions", ()) == ("clear",)


def emulates(core: Core, a: DType, b: DType) -> bool:
    return _plan(core, a, b, commutes=True).pieces not in (None, [(0, 0)])


def shapes(core: Core, form: Form, a: DType, b: DType) -> dict[tuple[int, ...], DType]:
    """Returns native shapes and their accumulators: the widest accumulator first, then the tallest shape."""
    modes = _plan(core, a, b, commutes=form == "elementwise").pair.modes(form)
    ranked = sorted(modes, key=lambda mode: (ACCUMULATORS[mode.accumulator].bits, mode.shape), reverse=True)
    return {mode.shape: ACCUMULATORS[mode.accumulator] for mode in ranked}


def mul(
    a: Factor | Sequence[Factor],
    b: Factor | Sequence[Factor],
    into: DType | None = None,
    *,
    accuracy: Accuracy = "fast",
) -> Value:
    """Returns `a * b` in each lane, in an accumulator of type `into`: by default the core's narrowest."""
    return _elementwise(None, into, _products(a, b, 1), False, accuracy)


def mac(
    acc: Value | None,
    a: Factor | Sequence[Factor],
    b: Factor | Sequence[Factor],
    *,
    sign: int | Sequence[int] = 1,
    conjugate: bool = False,
    accuracy: Accuracy = "fast",
) -> Value:
    """Returns `acc + sign * a * b` in each lane; `acc` may be None. `conjugate` applies to `b`.

    Lists in `a`, `b` and `sign` add several products, which the multiplier takes two at a time if it can.
    """
    return _elementwise(acc, _type_of(acc), _products(a, b, sign), conjugate, accuracy)


def mac_pre_added(
    acc: Value,
    a: Sequence[Value],
    b: Sequence[Value],
    *,
    sign: Sequence[int],
    conjugate: bool = False,
    accuracy: Accuracy = "fast",
) -> Value:
    """This is `mac` where each two products share a factor. AIE1 adds their other factors, and multiplies once."""
    return _elementwise(acc, acc.dtype, _products(a, b, sign), conjugate, accuracy, shared=2)


def peak(core: Core, a: DType, b: DType) -> int:
    """Returns the most products of two types that the core makes in a cycle."""
    return _plan(core, a, b, commutes=True).peak


def mac_terms(
    acc: Value,
    factors: Sequence[Value],
    terms: Sequence[Term],
    macs: int,
    conjugated: tuple[bool, bool] = (False, False),
) -> Value:
    """Returns `acc` plus products whose lanes the multiplier picks for itself, at its peak rate.

    `factors` are in pairs. The terms count a complex element as one lane.
    """
    recorder, (a, b) = acc._recorder, (each.dtype for each in factors[:2])
    rate, are_complex = peak(recorder.core, a, b), (a.is_complex, b.is_complex)
    if any(are_complex):
        terms = [part for term in terms for part in _complex(term, are_complex, conjugated)]
    instructions = ("mac_float" if acc.dtype.is_float else "mac",) * -(-macs // rate)
    recorder.work[rate] += macs * recorder.region.runs
    inputs, kind = tuple(value._read() for value in (*factors, acc)), (acc.dtype, acc.lanes, False)
    return Value(recorder, recorder.compute("products", inputs, kind, instructions, tuple(terms), macs))


def mmul(acc: Value | None, a: Value, b: Value, shape: Shape, *, accuracy: Accuracy = "fast") -> Value:
    """Returns `acc + a @ b` for row-major tiles in a native `shape`: rows, inner, columns. `acc` may be None."""
    plan = _plan(recorder_of(a).core, a.dtype, b.dtype, accuracy)
    mode = plan.mode("matrix", _type_of(acc), tuple(shape))
    rows, inner, columns = mode.shape
    _check_lanes(f"a {_shape_text(shape)} multiply", a=(a, rows * inner), b=(b, inner * columns))
    return _issue(acc, [_Product(a, b)], plan, "matrix", mode, rows * columns)


def mmul_blocks(acc: Value | None, a: Value, b: Value, shape: Shape) -> Value:
    """Returns `acc + a @ b.T` for bfp16 tiles, as the lanes that share an exponent run along the inner axis."""
    plan = _plan(recorder_of(a).core, bfp16, bfp16)
    mode = plan.mode("matrix", _type_of(acc), shape)
    rows, inner, columns = mode.shape
    _check_lanes(f"a {_shape_text(shape)} multiply", a=(a, rows * inner), b=(b, inner * columns))
    return _issue(acc, [_Product(a, b)], plan, "transposed", mode, rows * columns)


def sliding_mac(acc: Value | None, data: Value, taps: Value, lanes: int) -> Value:
    """Adds `sum(data[i + j] * taps[j])` to `acc[i]` for `lanes` values of i, in a native shape. `acc` may be None."""
    plan = _plan(recorder_of(data).core, data.dtype, taps.dtype)
    mode = plan.mode("sliding", _type_of(acc), (lanes, taps.lanes))
    if data.lanes < lanes + taps.lanes - 1:
        raise mistyped(f"{taps.lanes} taps slide over {lanes + taps.lanes - 1} lanes, but `data` is {data}")
    return _issue(acc, [_Product(data, taps)], plan, "sliding", mode, lanes)


def _type_of(acc: Value | None) -> DType | None:
    if acc is not None and not (isinstance(acc, Value) and acc.dtype.name in ACCUMULATORS):
        raise mistyped(f"the first operand is an accumulator or None, not {acc!r}")
    return None if acc is None else acc.dtype


def _check_lanes(what: str, **operands: tuple[Value, int]) -> None:
    for name, (value, lanes) in operands.items():
        if value.lanes != lanes:
            raise mistyped(f"{what} takes {lanes} lanes in `{name}`, not {value.lanes}")


def _products(
    a: Factor | Sequence[Factor], b: Factor | Sequence[Factor], sign: int | Sequence[int]
) -> list[_Product]:
    left, right = ([*side] if isinstance(side, Sequence) else [side] for side in (a, b))
    signs = [*sign] if isinstance(sign, Sequence) else [sign] * len(left)
    if not 0 < len(left) == len(right) == len(signs) or not set(signs) <= {1, -1}:
        raise mistyped("`a`, `b` and `sign` must be equally long, and each sign 1 or -1")
    return [_Product(_vector(x, y), _vector(y, x), s) for x, y, s in zip(left, right, signs, strict=True)]


def _vector(factor: Factor, other: Factor) -> Value:
    """A number takes the other factor's type; a scalar keeps its own. Both fill the other's lanes."""
    recorder = recorder_of(factor, other)
    lanes = other.lanes if isinstance(other, Value) else 1
    if isinstance(factor, Value):
        return factor.broadcast(lanes) if is_scalar(factor._register) else factor
    assert isinstance(other, Value)
    dtype = _VECTORS.get(other.dtype, other.dtype)
    if isinstance(factor, Integral) and int(factor) < 0:
        dtype = signed(dtype)
    return Value(recorder, convert.constant(recorder, factor, dtype, lanes))


def _elementwise(
    acc: Value | None,
    into: DType | None,
    products: list[_Product],
    conjugate: bool,
    accuracy: Accuracy,
    shared: int = 1,
) -> Value:
    first = products[0]
    for a, b, _ in products:
        _check_lanes("this multiply", a=(a, first.a.lanes), b=(b, first.a.lanes))
        if (a.dtype, b.dtype) != (first.a.dtype, first.b.dtype):
            raise mistyped("products that are added together must have the same types")
    core, types = first.a._recorder.core, (first.a.dtype, first.b.dtype)
    is_native = any(pair and pair.elementwise for pair in (_pair(core, *types), _pair(core, *types[::-1])))
    if any(each.is_complex for each in types) and not is_native:
        return _by_parts(acc, products, conjugate, accuracy)
    plan = _plan(core, *types, accuracy, commutes=True)
    mode = plan.mode("elementwise", into)
    width, together = mode.shape[0], mode.shape[1] * shared
    lanes = first.a.lanes
    if acc is not None:
        _check_lanes("this multiply", acc=(acc, lanes))
    sums = []
    for start in range(0, lanes, width):
        count = min(width, lanes - start)
        total = None if acc is None else acc.extract(start, count)
        cut = [_Product(a.extract(start, count), b.extract(start, count), sign) for a, b, sign in products]
        for index in range(0, len(cut), together):
            total = _issue(total, cut[index : index + together], plan, "elementwise", mode, count, conjugate)
        assert total is not None
        sums.append(total)
    return concat(total.grow(sums[0].lanes) for total in sums).extract(0, lanes)


def _by_parts(acc: Value | None, products: list[_Product], conjugate: bool, accuracy: Accuracy) -> Value:
    """Complex products that the multiplier lacks are real ones of twice the lanes, after shuffles."""
    dtype = caccfloat if products[0].a.dtype.is_float else cacc64
    real: list[_Product] = []
    for a, b, sign in products:
        if not (a.dtype.is_complex and b.dtype.is_complex):
            b = _negated(_parts(b, 0, 1), 1) if conjugate and b.dtype.is_complex else _parts(b, 0, 1)
            real.append(_Product(_parts(a, 0, 1), b, sign))
        else:  # (p + qj)(r + sj) is p * (r, s) + q * (-s, r)
            straight, crossed = _parts(b, 0, 1), _parts(b, 1, 0)
            straight, crossed = (
                (_negated(straight, 1), crossed) if conjugate else (straight, _negated(crossed, 0))
            )
            real += _Product(_parts(a, 0, 0), straight, sign), _Product(_parts(a, 1, 1), crossed, sign)
    total = None if acc is None else acc.view(real_part(acc.dtype))
    return _elementwise(total, real_part(dtype), real, False, accuracy).view(dtype)


def _parts(factor: Value, first: int, second: int) -> Value:
    """Returns two real lanes for each lane: these parts of a complex number, or a real number twice."""
    real, parts = factor.view(real_part(factor.dtype)), factor.dtype.parts
    lanes = [lane * parts + part % parts for lane in range(factor.lanes) for part in (first, second)]
    return real._with(shuffle.permute(real._recorder, [real._read()], lanes))


def _negated(pairs: Value, which: int) -> Value:
    """Negates one float of each pair. The least integer has no negative, so integers are refused."""
    if not pairs.dtype.is_float:
        raise unsupported(f"the core cannot take this product of complex {pairs.dtype}")
    bits = pairs.view(uint32)
    return select([lane % 2 == which for lane in range(pairs.lanes)], bits + 2**31, bits).view(pairs.dtype)


def _issue(
    acc: Value | None,
    products: list[_Product],
    plan: _Plan,
    form: Layout,
    mode: Mode,
    lanes: int,
    conjugate: bool = False,
) -> Value:
    """Records one use of the multiplier or, for float32, one for each product of pieces."""
    recorder, dtype = products[0].a._recorder, ACCUMULATORS[mode.accumulator]
    if acc is not None:
        _check_lanes("this multiply", acc=(acc, lanes))
    shape = (lanes,) if form == "elementwise" else mode.shape
    are_complex = products[0].a.dtype.is_complex, products[0].b.dtype.is_complex
    terms = _terms(form, shape, tuple(sign for *_, sign in products), are_complex, conjugate)
    instructions = ("mac_float" if dtype.is_float else "mac",) * mode.passes
    macs = prod(shape) * len(products)
    recorder.work[plan.peak] += macs * recorder.region.runs
    total = None if plan.adds_apart else acc
    for factors in _passes(products, plan, form):
        is_chained = total is not None and not plan.adds_apart
        inputs = tuple(
            value._read() for value in ([*factors, total] if total is not None and is_chained else factors)
        )
        result = recorder.compute("products", inputs, (dtype, lanes, False), instructions, terms, macs)
        if recorder.core.accumulator_bits:
            recorder.precisions[result] = plan.pair.accumulator_bits or min(recorder.core.accumulator_bits)
        value, macs = Value(recorder, result), 0
        total = value if total is None or is_chained else total + value
    assert total is not None
    return (
        acc + total if plan.adds_apart and acc is not None and not is_clear(recorder, acc._read()) else total
    )


def _passes(products: list[_Product], plan: _Plan, form: Layout) -> list[list[Value]]:
    is_halved = plan.pair.halved and form not in plan.pair.split
    shuffles = (2, 2) if is_halved else plan.pair.shuffles.get(form, (0, 0))
    split = plan.pair.split.get(form, (0, 0))[:: -1 if plan.is_swapped else 1]
    if plan.pieces is None:
        passes = [[(a, b) for a, b, _ in products]]
    else:
        passes = [[(_piece(a, i), _piece(b, j)) for a, b, _ in products] for i, j in plan.pieces]
    return [[each for pair in pairs for each in map(_prepared, pair, shuffles, split)] for pairs in passes]


def _prepared(factor: Value, shuffles: int, split: int) -> Value:
    """Returns the same numbers, after the shuffles that an emulated product needs of them."""
    recorder, kind = factor._recorder, (factor.dtype, factor.lanes, False)
    for step, count in ("shuffled", shuffles), (SPLIT, split):
        if count:
            result = recorder.compute("view", (factor._read(),), kind, ("shuffle",) * count, (step, count))
            factor = Value(recorder, result)
    return factor


def _piece(number: Value, index: int) -> Value:
    """Returns one of the three bfloat16 numbers that add up to a float32."""
    if number.dtype == bfloat16:
        return number
    rest = number.view(accfloat)
    for _ in range(index):
        rest -= _piece(rest, 0)
    return rest.narrow(bfloat16, rounding="conv_even")


@cache
def _terms(
    form: Layout,
    shape: tuple[int, ...],
    signs: tuple[int, ...],
    are_complex: tuple[bool, bool],
    conjugate: bool,
) -> tuple[Term, ...]:
    """Factors are the operation's inputs in pairs; an input after them is the accumulator."""
    terms = [
        Term(2 * index, tuple(a_lanes), 2 * index + 1, tuple(b_lanes), (sign,))
        for index, sign in enumerate(signs)
        for a_lanes, b_lanes in _meetings(form, shape)
    ]
    if not any(are_complex):
        return tuple(terms)
    return tuple(part for term in terms for part in _complex(term, are_complex, (False, conjugate)))


def _meetings(form: Layout, shape: tuple[int, ...]) -> list[tuple[Sequence[int], Sequence[int]]]:
    """Gives the lanes of `a` and of `b`, for each product that a result lane adds, in order."""
    if form == "elementwise":
        return [(range(shape[0]), range(shape[0]))]
    if form == "sliding":
        lanes, taps = shape
        return [(range(tap, tap + lanes), [tap] * lanes) for tap in range(taps)]
    rows, inner, columns = shape
    cells = list(product(range(rows), range(columns)))
    down, across = (1, inner) if form == "transposed" else (columns, 1)
    return [
        ([i * inner + k for i, _ in cells], [k * down + j * across for _, j in cells]) for k in range(inner)
    ]


def _complex(term: Term, are_complex: tuple[bool, bool], conjugated: tuple[bool, bool]) -> tuple[Term, ...]:
    """(p + qj)(r + sj) is p * (r, s) + q * (-s, r)."""

    def parts(lanes: tuple[int, ...], first: int, second: int) -> tuple[int, ...]:
        return tuple(2 * lane + part for lane in lanes for part in (first, second))

    (sign,) = term.signs
    q, s = (-1 if all(both) else 1 for both in zip(are_complex, conjugated, strict=True))  # their signs
    if not all(are_complex):
        a_lanes, b_lanes = (
            parts(lanes, 0, 1) if is_complex else tuple(lane for lane in lanes for _ in range(2))
            for lanes, is_complex in zip((term.a_lanes, term.b_lanes), are_complex, strict=True)
        )
        return (Term(term.a, a_lanes, term.b, b_lanes, (sign, sign * q * s)),)
    return (
        Term(term.a, parts(term.a_lanes, 0, 0), term.b, parts(term.b_lanes, 0, 1), (sign, sign * s)),
        Term(term.a, parts(term.a_lanes, 1, 1), term.b, parts(term.b_lanes, 1, 0), (-sign * q * s, sign * q)),
    )
