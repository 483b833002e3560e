"""This module has element types that exist only in registers, and the names of the narrowing modes."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from tilesim.machine.dtypes import DTYPES, DType, cfloat, cint16, cint32, float32, int8, int16, int32

int4 = DType("int4", 4, "int8")
uint4 = DType("uint4", 4, "uint8")
int64 = DType("int64", 64, "int64")
uint64 = DType("uint64", 64, "uint64")
float64 = DType("float64", 64, "float64")
# Block floating point. In memory each BLOCK lanes are a byte of exponent, and then a byte of mantissa each.
bfp16 = DType("bfp16", 8, "float32")
BLOCK = 8
mask = DType("mask", 1, "uint8")

acc32 = DType("acc32", 32, "int32")
acc64 = DType("acc64", 64, "int64")
cacc64 = DType("cacc64", 128, "int64", parts=2)
accfloat = DType("accfloat", 32, "float32")
caccfloat = DType("caccfloat", 64, "float32", parts=2)

# AIE1's accumulators. Each is equal to the type that it stands for, and fixes the precision of its sum.
acc48, acc80 = (replace(acc64, precision=bits) for bits in (48, 80))
cacc48, cacc80 = (replace(cacc64, precision=bits) for bits in (48, 80))

ACCUMULATORS = {dtype.name: dtype for dtype in (acc32, acc64, cacc64, accfloat, caccfloat)}
REGISTER_TYPES = {
    **DTYPES,
    **ACCUMULATORS,
    **{dtype.name: dtype for dtype in (int4, uint4, int64, uint64, float64, bfp16, mask)},
    **{"acc48": acc48, "acc80": acc80, "cacc48": cacc48, "cacc80": cacc80},
}

Rounding = Literal[
    "floor",
    "ceil",
    "symmetric_floor",
    "symmetric_ceil",
    "negative_inf",
    "positive_inf",
    "symmetric_zero",
    "symmetric_inf",
    "conv_even",
    "conv_odd",
]
Saturation = Literal["none", "saturate", "symmetric"]

# The core keeps one mode of each kind, as its place in this list. Both are 0 at reset.
Mode = Literal["rounding", "saturation"]
MODES: dict[Mode, tuple[str, ...]] = {"rounding": get_args(Rounding), "saturation": get_args(Saturation)}

_REAL_PART = {cint16: int16, cint32: int32, cacc64: acc64, cfloat: float32, caccfloat: accfloat}
_SIGNED = {4: int4, 8: int8, 16: int16, 32: int32, 64: int64}


def real_part(dtype: DType) -> DType:
    return _REAL_PART.get(dtype, dtype)


def is_unsigned(dtype: DType) -> bool:
    return np.dtype(dtype.array).kind == "u"


def signed(dtype: DType) -> DType:
    return _SIGNED.get(dtype.bits, dtype) if is_unsigned(dtype) else dtype


def limits(dtype: DType) -> tuple[int, int]:
    """Returns the least and the greatest value of an integer type, or of each part of a complex one."""
    bits = dtype.precision or dtype.bits // dtype.parts
    return (0, 2**bits - 1) if is_unsigned(dtype) else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def lane_bits(dtype: DType) -> int:
    """Returns the width of the host's integer that holds one part of an element."""
    if dtype == bfp16:
        return 16  # its mantissa, and its block's exponent
    return max(8, 1 << ((dtype.precision or dtype.bits // dtype.parts) - 1).bit_length())


def stored_bytes(dtype: DType, lanes: int) -> int:
    return lanes * dtype.bits // 8 + (lanes // BLOCK if dtype == bfp16 else 0)
