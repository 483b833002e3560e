"""This module records the instructions of a Torq slice's ALU and activation unit. docs/torq.md is their manual."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from numbers import Integral

from tilesim.dsl import convert
from tilesim.dsl.recorder import Mistake, Recorder, Region, mistyped, past_limit, unsupported
from tilesim.dsl.tensor import Tensor, internal
from tilesim.dsl.value import Value
from tilesim.kernel.elements import acc64, limits
from tilesim.kernel.instructions import Accumulate, Activate, Product
from tilesim.kernel.ir import Access, Register, Shifting, Term
from tilesim.machine.accelerators import Products, Slice
from tilesim.machine.dtypes import DType, bfloat16, float32, int16, int32
from tilesim.spec.diagnostics import Refused, listing


def scalar_product_accumulate(data: Tensor, weight: Tensor) -> Tensor:
    """Adds `data[i] * weight` to each partial sum i in PRAM, and returns the sums."""
    return _accumulate("scalar", data, weight)


def elementwise_product_accumulate(data: Tensor, weights: Tensor) -> Tensor:
    """Adds `data[i] * weights[i]` to each partial sum i in PRAM, and returns the sums."""
    return _accumulate("elementwise", data, weights)


def outer_product_accumulate(data: Tensor, weights: Tensor) -> Tensor:
    """Adds `data[i] * weights[j]` to each partial sum [j, i] in PRAM, and returns the sums."""
    return _accumulate("outer", data, weights)


def rescale_clamp(
    sums: Tensor,
    bias: Tensor,
    dtype: DType,
    *,
    shift: int = 0,
    zero_point: int = 0,
    low: float | None = None,
    high: float | None = None,
) -> Value:
    """Returns `clamp(round((sums + bias) * scale / 2**shift) + zero_point, low, high)`, with ties going up.

    `bias` holds int32 (bias, scale) pairs; for float sums, float32 biases alone. Lane i takes number i modulo
    how many there are. The sums start from zero in each pass of the loops that hold both this and the ALU's.
    """
    recorder = _in_memory(sums, "pram", "the activation unit takes its sums")
    _in_memory(bias, "bram", "the activation unit takes its bias")
    shared = [region for region in sums._filled_in if region in recorder.regions]
    _check_indexing(sums, shared)
    _check_indexing(bias, bias._filled_in)
    low, high = _clamp_limits(sums.dtype, dtype, low, high)
    _check_bias(sums, bias, recorder.slice)
    _check_rescale(sums.dtype, shift, zero_point)
    with recorder.instruction(Activate(sums._view, bias._view)):
        _clear(sums, shared[-1])
        total, table = _vector(sums), _vector(bias)
        if sums.dtype.is_float:
            result = _lanewise(recorder, "add", total, _repeated(recorder, table, total.lanes, 0, 1))
        else:
            result = _rescaled(recorder, total, table, shift, zero_point)
        result = _lanewise(recorder, "minimum", _lanewise(recorder, "maximum", result, low), high)
        return Value(recorder, _converted(recorder, result, dtype))


def _accumulate(form: Product, data: Tensor, weights: Tensor) -> Tensor:
    recorder = _in_memory(data, "iram", "the ALU takes its data")
    _in_memory(weights, "wram", "the ALU takes its weights")
    for operand in data, weights:
        _check_indexing(operand, operand._filled_in)
    lanes, count = data._lanes("the ALU"), weights._lanes("the ALU")
    products = _products(data.dtype, weights.dtype, recorder.slice)
    _check_width(form, data, weights, products, recorder.slice)
    rows = count if form == "outer" else 1
    dtype = float32 if data.dtype.is_float else int32
    sums = internal(recorder, "pram", dtype, (count, lanes) if form == "outer" else (lanes,))
    cells = range(rows * lanes)
    of_weights = tuple(cell if form == "elementwise" else cell // lanes for cell in cells)
    term = Term(0, tuple(cell % lanes for cell in cells), 1, of_weights, (1,))
    parts = max(1, recorder.slice.activation.partials // products.results)
    if (needed := len(cells) * parts) > (most := recorder.slice.pram.partials):
        message = f"these sums take {needed:,} partials, and a bank of PRAM holds {most:,}"
        raise past_limit("torq-capacity", message, needed, most, "partials")
    with recorder.instruction(Accumulate(form, data._view, weights._view, parts)):
        inputs = _vector(data), _vector(weights), _vector(sums)
        total = recorder.compute("products", inputs, (dtype, len(cells), False), (), (term,), len(cells))
        sums._buffer.store(0, Value(recorder, total))
    return replace(sums, _results=products.results)


# What the hardware can't do


def _refused(message: str) -> Mistake:
    return Mistake("torq-operand", message, Refused)


def _in_memory(operand: object, memory: str, role: str) -> Recorder:
    if not isinstance(operand, Tensor):
        raise mistyped(f"{role} as a tensor, not as {operand!r}")
    if operand._memory != memory:
        hint = "pass what the ALU returned" if memory == "pram" else f'`.load("{memory}")` it first'
        raise _refused(f"{role} from {memory.upper()}, and this is {operand}; {hint}")
    return operand._buffer._recorder


def _check_indexing(operand: Tensor, filled_in: Sequence[Region]) -> None:
    """The address generator of an internal memory restarts at 0 with each fill, and only counts up."""
    offset = operand._view.offset
    if filled_in[-1] not in operand._buffer._recorder.regions:
        raise _refused(
            f"{operand} was loaded in the loop of line {filled_in[-1].location.line}, which has ended"
        )
    if any(counter == region.counter for counter, _ in offset.terms for region in filled_in):
        raise _refused(f"{operand} is indexed by a loop outside the instruction that fills it; index in LRAM")
    if offset.constant or any(step < 0 for _, step in offset.terms):
        raise _refused(
            f"{operand} is read from its start and forwards; put the offset or the reversal in LRAM"
        )


def _products(data: DType, weights: DType, hardware: Slice) -> Products:
    known = hardware.alu.products
    if (pair := f"{data}_{weights}") not in known or data.is_float != weights.is_float or data.is_complex:
        pairs = listing((key.replace("_", " x ") for key in known), most=16)
        raise unsupported(f"the ALU cannot multiply {data} by {weights}; it has {pairs}")
    return known[pair]


def _check_width(form: Product, data: Tensor, weights: Tensor, products: Products, hardware: Slice) -> None:
    lanes, count, pair = data._view.size, weights._view.size, f"{data.dtype} x {weights.dtype}"
    if form != "outer" and count != (wanted := 1 if form == "scalar" else lanes):
        raise mistyped(f"this {form} product takes {wanted} weight{'s' * (wanted > 1)}, not {weights}")
    if lanes > products.lanes:
        message = f"the ALU takes {products.lanes} elements of {pair} in a step, not {lanes}"
        raise past_limit("torq-width", message, lanes, products.lanes, "elements")
    if form == "elementwise" and (needed := weights._view.nbytes) > (most := hardware.alu.weight_bytes):
        message = f"an elementwise product takes {most} B of weights in a step, not {needed} B"
        raise past_limit("torq-width", message, needed, most, "bytes")
    most = max((tall for wide, tall in products.outer if lanes <= wide), default=0)
    if form == "outer" and count > most:
        shapes = listing(f"{wide}x{tall}" for wide, tall in products.outer) or "none"
        message = f"the ALU has no {lanes}x{count} outer product of {pair}; its largest are: {shapes}"
        raise past_limit("torq-width", message, count, most, "weights")


def _check_bias(sums: Tensor, bias: Tensor, hardware: Slice) -> None:
    lanes, size = sums._lanes("the activation unit"), bias._lanes("the activation unit")
    most = sums._results
    if bias.dtype != sums.dtype or not (sums.dtype.is_float or bias.shape[-1:] == (2,)):
        wanted = "float32 biases" if sums.dtype.is_float else "int32 (bias, scale) pairs, as a last axis of 2"
        raise mistyped(f"these sums take {wanted}, not {bias}")
    count = size if sums.dtype.is_float else size // 2
    if count > lanes or (count < lanes and count.bit_count() != 1):
        raise mistyped(f"{lanes} results take as many biases, or a power of two that is fewer, not {count}")
    why = ""
    if count > 1 and not sums.dtype.is_float and most > hardware.activation.bias_pairs:
        most, why = hardware.activation.bias_pairs, " with several biases"
    if lanes > most:
        message = f"the activation unit gives {most} of these results in a step{why}, not {lanes}; "
        raise past_limit(
            "torq-width", message + "`reshape` the sums, and loop over rows", lanes, most, "elements"
        )


def _check_rescale(sums: DType, shift: int, zero_point: int) -> None:
    if sums.is_float and (shift or zero_point):
        raise mistyped("float sums take no `shift` and no `zero_point`")
    for name, number, (least, most) in ("shift", shift, (0, 63)), ("zero_point", zero_point, limits(int16)):
        if not (isinstance(number, Integral) and least <= number <= most):
            raise mistyped(f"`{name}` is a whole number from {least:,} to {most:,}, not {number!r}")


def _clamp_limits(sums: DType, dtype: DType, low: float | None, high: float | None) -> tuple[float, float]:
    if not isinstance(dtype, DType) or dtype.is_float != sums.is_float or dtype.is_complex or dtype.bits < 8:
        raise mistyped(f"{sums} sums cannot be stored as {dtype!r}")
    least, most = (-inf, inf) if dtype.is_float else limits(dtype)
    low, high = least if low is None else low, most if high is None else high
    if not least <= low <= high <= most:
        raise mistyped(f"`low` and `high` must be in order and fit {dtype}, not {low} and {high}")
    if dtype.is_float:
        return low, high
    if low % 1 or high % 1:
        raise mistyped(f"`low` and `high` are whole numbers for {dtype}, not {low} and {high}")
    return int(low), int(high)


# The values


def _vector(operand: Tensor) -> Register:
    return operand._buffer.load(operand._start, operand._view.size)._read()


def _clear(sums: Tensor, region: Region) -> None:
    """Only now is it known which loops the sums last through, so this goes back to the top of `region`."""
    recorder, declared = sums._buffer._recorder, sums._buffer._operand
    with recorder.at_top(region):
        zeros = recorder.register(declared.dtype, declared.size)
        recorder.record("constant", zeros, (), detail=(0,))
        recorder.record("store", None, (zeros,), access=Access(declared.name, declared.nbytes))


def _lanewise(recorder: Recorder, opcode: str, a: Register, b: Register | float) -> Register:
    if not isinstance(b, Register):
        b = convert.constant(recorder, b, a.dtype, a.lanes)
    return recorder.compute(opcode, (a, b), (a.dtype, a.lanes, False), ())


def _repeated(recorder: Recorder, table: Register, lanes: int, first: int, step: int) -> Register:
    chosen = tuple((first + lane * step) % table.lanes for lane in range(lanes))
    return recorder.compute("permute", (table,), (table.dtype, lanes, False), (), chosen)


def _converted(recorder: Recorder, source: Register, dtype: DType) -> Register:
    kind = dtype, source.lanes, False
    if dtype == bfloat16:
        return recorder.compute("narrow", (source,), kind, (), Shifting(0, "conv_even"))
    return recorder.compute("widen", (source,), kind, (), Shifting())


def _rescaled(recorder: Recorder, total: Register, pairs: Register, shift: int, zero_point: int) -> Register:
    """The sum wraps in 32 bits, and its product is exact in 64."""
    bias, scale = (_repeated(recorder, pairs, total.lanes, first, 2) for first in (0, 1))
    biased = _lanewise(recorder, "add", total, bias)
    scaled = _lanewise(recorder, "multiply", *(_converted(recorder, each, acc64) for each in (biased, scale)))
    rounding = Shifting(int(shift), "positive_inf")
    rounded = recorder.compute("narrow", (scaled,), (acc64, total.lanes, False), (), rounding)
    return _lanewise(recorder, "add", rounded, zero_point)
