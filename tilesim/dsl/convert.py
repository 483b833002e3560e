"""This module records operations that change a value's type, and the constants that they and others need."""

from numbers import Complex, Integral, Real
from typing import Any

import numpy as np

from tilesim.dsl.recorder import Recorder, mistyped, unsupported
from tilesim.dsl.shuffle import describe, is_scalar
from tilesim.kernel.elements import (
    ACCUMULATORS,
    MODES,
    Mode,
    Rounding,
    Saturation,
    acc32,
    acc64,
    accfloat,
    bfp16,
    cacc64,
    caccfloat,
    float64,
    limits,
    mask,
)
from tilesim.kernel.ir import Register, Shifting
from tilesim.machine.dtypes import DType, bfloat16, int32
from tilesim.spec.diagnostics import listing, suggest

Shift = int | Register

# In float32 the low bits of 1.5 * 2**23 count ones, so an integer added to its bits is added to its value.
_ONES_BITS = 0x4B400000


def constant(rec: Recorder, number: object, dtype: DType, lanes: int, scalar: bool = False) -> Register:
    """Returns `number` in every lane. `detail` is the bit pattern of each part of an element."""
    parts = _bit_patterns(number, dtype)
    instructions: tuple[str, ...] = ("immediate",) if scalar else ("immediate", "shuffle")
    if dtype.name in ACCUMULATORS:
        instructions = ("immediate", "shuffle", "move") if any(parts) else ("clear",)
    return rec.compute("constant", (), (dtype, lanes, scalar), instructions, parts)


def _bit_patterns(number: object, dtype: DType) -> tuple[int, ...]:
    if dtype == float64 and isinstance(number, Real):
        return (int(np.array([number], np.float64).view(np.uint64)[0]),)
    if dtype.is_float and isinstance(number, Complex if dtype.is_complex else Real):
        with np.errstate(over="ignore"):
            value = np.array([complex(number).real, complex(number).imag][: dtype.parts], np.float32)
        rounded = bfloat16.unpack(bfloat16.pack(value)) if dtype == bfloat16 else value
        return tuple(rounded.view(np.uint32).tolist())
    low, high = limits(dtype)
    if dtype.is_complex and isinstance(number, complex):
        if all(part.is_integer() and low <= part <= high for part in (number.real, number.imag)):
            return int(number.real), int(number.imag)
    elif isinstance(number, Integral) and low <= int(number) <= high:
        return (int(number), 0)[: dtype.parts]
    raise mistyped(f"{number!r} is not a value of {dtype}")


def view(rec: Recorder, source: Register, dtype: DType) -> Register:
    if source.dtype == dtype:
        return source
    if mask in (source.dtype, dtype) and (dtype == mask) == is_scalar(source):
        return _view_mask(rec, source, dtype)
    scalar = is_scalar(source)
    reshapes_scalar = scalar and (dtype.bits != source.bits or dtype.name in ACCUMULATORS)
    if mask in (source.dtype, dtype) or source.bits % dtype.bits or reshapes_scalar:
        raise mistyped(f"{describe(source)} cannot be viewed as {dtype}")
    maker = rec.producer.get(source)
    if maker and maker.opcode == "view" and maker.inputs[0].dtype != mask:
        return view(rec, maker.inputs[0], dtype)
    changes_file = (source.file == "accumulator") != (dtype.name in ACCUMULATORS)
    kind = (dtype, source.bits // dtype.bits, scalar)
    return rec.compute("view", (source,), kind, ("move",) if changes_file else ())


def _view_mask(rec: Recorder, source: Register, dtype: DType) -> Register:
    """A mask lies in a scalar register, with lane 0 in its lowest bit."""
    if dtype != mask and dtype.bits != source.lanes:
        raise mistyped(f"{describe(source)} cannot be viewed as {dtype}")
    return rec.compute("view", (source,), (dtype, source.bits // dtype.bits, True), ())


def undefined(rec: Recorder, dtype: DType, lanes: int, scalar: bool = False) -> Register:
    """Returns a value that holds junk, to begin a variable with."""
    return rec.compute("undefined", (), (dtype, lanes, scalar), ())


def resize(rec: Recorder, source: Register, dtype: DType) -> Register:
    """Returns an integer in another integer type: extended by its own sign, or cut to the low bits."""
    if source.dtype == dtype:
        return source
    for side in (source.dtype, dtype):
        if side.is_float or side is mask or side.name in ACCUMULATORS or source.dtype.parts != dtype.parts:
            raise mistyped(f"{describe(source)} is not made {dtype} here; use `cast`, `widen` or `narrow`")
    scalar = is_scalar(source)
    doublings = abs(source.dtype.bits.bit_length() - dtype.bits.bit_length())
    instructions = ("scalar",) * (dtype.bits < source.dtype.bits) if scalar else ("shuffle",) * doublings
    return rec.compute("widen", (source,), (dtype, source.lanes, scalar), instructions, Shifting())


def cast(rec: Recorder, source: Register, dtype: DType) -> Register:
    """Returns a vector in another type, converted lane by lane as C would."""
    if source.dtype == dtype or not (source.dtype.is_float or dtype.is_float):
        return resize(rec, source, dtype)
    rec.require_core()
    if source.file != "vector" or any(
        t.is_complex or t.bits < 8 or t.name in ACCUMULATORS for t in (source.dtype, dtype)
    ):
        raise mistyped(f"{describe(source)} cannot be cast to {dtype}; use `widen` or `narrow`")
    if source.dtype.is_float and dtype.is_float:
        return narrow(rec, widen(rec, source, accfloat), dtype, 0, "conv_even", "none")
    return rec.compute("convert", (source,), (dtype, source.lanes, False), ("convert",))


def accumulator_for(dtype: DType) -> DType:
    if dtype.is_float:
        return caccfloat if dtype.is_complex else accfloat
    return cacc64 if dtype.is_complex else acc32 if dtype.bits <= 16 else acc64


def widen(
    rec: Recorder,
    source: Register,
    dtype: DType | None,
    shift: Shift = 0,
    saturation: Saturation | Register | None = "none",
) -> Register:
    """A mode is a name, a number in a register, or None for the one that the core is in."""
    if source.file != "vector":
        raise mistyped(f"`widen` takes a vector, not {describe(source)}")
    dtype = dtype or accumulator_for(source.dtype)
    _check_path(dtype, source.dtype, shift)
    if source.dtype.bits == dtype.bits and shift == 0:
        return view(rec, source, dtype)
    instructions: tuple[str, ...] = ("widen_float",) if dtype.is_float else ("widen",)
    if not _is_direct(rec, dtype, source.dtype):
        instructions = ("widen", "narrow", "widen")
    inputs, detail = _shifting(rec, shift, "floor", saturation)
    return rec.compute("widen", (source, *inputs), (dtype, source.lanes, False), instructions, detail)


def narrow(
    rec: Recorder,
    source: Register,
    dtype: DType,
    shift: Shift,
    rounding: Rounding | Register | None,
    saturation: Saturation | Register | None,
) -> Register:
    """A mode is a name, a number in a register, or None for the one that the core is in."""
    if source.file != "accumulator":
        raise mistyped(f"`narrow` takes an accumulator, not {describe(source)}")
    _check_path(source.dtype, dtype, shift)
    inputs, detail = _shifting(rec, shift, rounding, saturation)
    holds_all = limits(dtype) == limits(source.dtype)
    has_guard_bits = rec.on_core and rec.core.accumulator_bits and not dtype.is_float
    if has_guard_bits and holds_all and shift == 0 and saturation == "saturate":
        return rec.compute("narrow", (source, *inputs), (dtype, source.lanes, False), ("move",), detail)
    unclamped = saturation == "none" or (holds_all and saturation != "symmetric")
    if dtype.bits == source.dtype.bits and shift == 0 and (unclamped or dtype.is_float):
        return view(rec, source, dtype)
    instructions: tuple[str, ...] = ("narrow_float",) if dtype.is_float else ("narrow",)
    if dtype == bfp16 and "narrow_blocks" in rec.core.instructions:
        instructions = ("narrow_blocks",)
    if not _is_direct(rec, source.dtype, dtype):
        instructions = ("narrow", "widen", "narrow")
    return rec.compute("narrow", (source, *inputs), (dtype, source.lanes, False), instructions, detail)


def pack(rec: Recorder, source: Register, dtype: DType, saturation: Saturation | Register | None) -> Register:
    """Returns an integer vector in a narrower type, with no accumulator between."""
    inputs, detail = _shifting(rec, 0, "floor", saturation)
    return rec.compute("narrow", (source, *inputs), (dtype, source.lanes, False), ("narrow",), detail)


def _check_path(accumulator: DType, vector: DType, shift: Shift) -> None:
    alike = (accumulator.is_float, accumulator.parts) == (vector.is_float, vector.parts)
    if not alike or accumulator.name not in ACCUMULATORS or vector.name in ACCUMULATORS or vector.bits < 8:
        raise mistyped(f"{accumulator} is not an accumulator for {vector}")
    most = 0 if accumulator.is_float else accumulator.bits // accumulator.parts - 1
    if isinstance(shift, Register):
        if not (most and is_scalar(shift)) or shift.dtype.is_float or shift.dtype.is_complex:
            raise mistyped(f"{accumulator} cannot be shifted by {describe(shift)}")
    elif not 0 <= shift <= most:
        raise mistyped(f"the shift of {accumulator} is {f'from 0 to {most}' if most else 0}, not {shift}")


def _is_direct(rec: Recorder, accumulator: DType, vector: DType) -> bool:
    if not rec.on_core:
        return True
    widths = rec.core.conversions.get(accumulator.name, ())
    return accumulator.is_float or vector.bits // vector.parts in widths


def _shifting(
    rec: Recorder, shift: Shift, rounding: str | Register | None, saturation: str | Register | None
) -> tuple[tuple[Register, ...], Shifting]:
    """What is known only at run time is a further input, and leaves None in the detail."""
    fields: list[Any] = [shift]
    for kind, mode in zip(MODES, (rounding, saturation), strict=True):
        if not (mode is None or isinstance(mode, Register)):
            check_mode(rec, kind, mode)
        fields.append(get_mode(rec, kind) if mode is None else mode)
    inputs = tuple(field for field in fields if isinstance(field, Register))
    return inputs, Shifting._make(None if isinstance(field, Register) else field for field in fields)


def check_mode(rec: Recorder, kind: Mode, mode: str) -> None:
    if mode not in MODES[kind]:
        raise mistyped(f"`{mode}` is not a mode{suggest(str(mode), MODES[kind])}")
    if rec.on_core and mode in rec.core.missing_roundings:
        offered = listing((name for name in MODES[kind] if name not in rec.core.missing_roundings), most=16)
        raise unsupported(f"this core has no rounding mode `{mode}`; it has {offered}")


def get_mode(rec: Recorder, kind: Mode) -> Register:
    """Returns the number of the mode that the core is in."""
    number = rec.register(int32, 1, scalar=True)
    rec.record("get_mode", number, (), detail=kind)
    return number


def to_float(rec: Recorder, source: Register) -> Register:
    if source.file != "vector" or source.dtype.is_float or source.dtype.bits not in (8, 16):
        raise mistyped(f"`to_float` takes a vector of 8- or 16-bit integers, not {describe(source)}")
    lanes = source.lanes
    ones = constant(rec, _ONES_BITS, acc32, lanes)
    bits = rec.compute("add", (widen(rec, source, acc32), ones), (acc32, lanes, False), ("accumulate",))
    inputs = (view(rec, bits, accfloat), view(rec, ones, accfloat))
    return rec.compute("subtract", inputs, (accfloat, lanes, False), ("accumulate_float",))
