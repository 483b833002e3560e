"""The chip's arithmetic on Python numbers, one at a time, from its definitions and not from our code."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

ROUNDINGS = [
    "floor", "ceil", "symmetric_floor", "symmetric_ceil", "negative_inf", "positive_inf",
    "symmetric_zero", "symmetric_inf", "conv_even", "conv_odd",
]  # fmt: skip
SATURATIONS = ["none", "saturate", "symmetric"]


def choose(x, below, above, below_is_even, mode):
    """`below` or `above`, the representable neighbours of x."""
    if x in (below, above):
        return x
    inward, outward = (below, above) if x > 0 else (above, below)
    directed = {"floor": below, "ceil": above, "symmetric_floor": inward, "symmetric_ceil": outward}
    if mode in directed:
        return directed[mode]
    if x - below != above - x:
        return below if x - below < above - x else above
    even, odd = (below, above) if below_is_even else (above, below)
    ties = {"negative_inf": below, "positive_inf": above, "symmetric_zero": inward, "symmetric_inf": outward}
    return (ties | {"conv_even": even, "conv_odd": odd})[mode]


def wrap(x, bits, unsigned=False):
    low = 0 if unsigned else -(2 ** (bits - 1))
    return (x - low) % 2**bits + low


def srs(x, shift, dtype, rounding="floor", saturation="none"):
    exact = Fraction(int(x), 2**shift)
    below = math.floor(exact)
    whole = int(choose(exact, below, below + 1, below % 2 == 0, rounding))
    info = np.iinfo(dtype.array)
    if saturation == "none":
        return wrap(whole, info.bits, info.min == 0)
    least = -info.max if saturation == "symmetric" and info.min else info.min
    return min(max(whole, least), info.max)


def srs_all(values, *how):
    return np.array([srs(x, *how) for x in np.ravel(values)]).reshape(np.shape(values))


def to_bfloat16(x, rounding):
    if not math.isfinite(x) or x == 0:
        return x
    spacing = Fraction(2) ** max(math.frexp(x)[1] - 8, -133)  # 8 significant bits; subnormals are kept
    steps = math.floor(Fraction(x) / spacing)
    result = choose(Fraction(x), steps * spacing, (steps + 1) * spacing, steps % 2 == 0, rounding)
    return math.copysign(math.inf if abs(result) >= 2**128 else float(result), x)


def nearest_bfloat16(values):
    return np.asarray(values, np.float32).astype(ml_dtypes.bfloat16).astype(np.float32)


def as_complex(values):
    return values[..., 0] + 1j * values[..., 1]


def complex_product(a, b):
    """Exact, on arrays whose last axis is the two parts."""
    (p, q), (r, s) = np.moveaxis(a.astype(object), -1, 0), np.moveaxis(b.astype(object), -1, 0)
    return np.stack([p * r - q * s, p * s + q * r], axis=-1)


def tiled(matrix, height, width):
    rows, columns = matrix.shape[:2]
    return matrix.reshape(rows // height, height, columns // width, width, -1).swapaxes(1, 2)
