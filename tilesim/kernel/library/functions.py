"""The core has no exponential, division or square root, so these functions build them from multiplies.

Factors are bfloat16 and sums are float32, as the multiplier has them. A result is good to about two bfloat16 steps.
"""

from math import e, log, log2, pi, sqrt
from typing import Literal

from tilesim.dsl import (
    Builder,
    Value,
    accfloat,
    bfloat16,
    float32,
    int16,
    int32,
    mac,
    maximum,
    minimum,
    mul,
    select,
)
from tilesim.spec.frozen import frozen

__tracebackhide__ = True  # listings give the lines that call these helpers

Function = Literal[
    "identity",
    "abs",
    "leaky_relu",
    "hard_swish",
    "sigmoid",
    "silu",
    "gelu",
    "tanh",
    "erf",
    "elu",
    "softplus",
    "mish",
    "exp",
    "log",
    "sqrt",
    "rsqrt",
    "reciprocal",
]

FRACTION_BITS = 23  # of a float32
ROUNDER = 1.5 * 2**FRACTION_BITS  # adding it leaves the nearest integer in a float32's low bits
_MAGNITUDE = 0x7FFF  # the bits of a bfloat16, without its sign
_LARGEST_POWER = 86.0  # e to this power, and its reciprocal, are normal float32 numbers
_EXP2 = (1, 0.69313, 0.24195, 0.05588)  # a cubic for 2**f on -1/2..1/2, by least squares
# These are for log(1 + f) / f, by least squares: on 0..1, and from 1/sqrt(2) - 1 to sqrt(2) - 1.
_LOG_ABOVE, _LOG_AROUND = (0.9993, -0.48465, 0.25189, -0.07391), (0.99981, -0.50173, 0.35095, -0.22562)
_ROOT_HALF = 0x3F35  # the bits of 1/sqrt(2) in a bfloat16
_SHORT_FRACTION_BITS = 7  # of a bfloat16
# Subtracting a bfloat16's bits, or half of them, from these gives a first guess at 1/x and at 1/sqrt(x).
_RECIPROCAL_GUESS, _RSQRT_GUESS = 0x7EF3, 0x5F37


@frozen
class Activation:
    """An activation computes `function(x * scale + offset)`, clips it, and rounds it to a multiple of `step`."""

    k: Builder
    function: Function = "identity"
    alpha: float = 0.01
    scale: float = 1
    offset: float = 0
    low: float | None = None
    high: float | None = None
    step: float | None = None

    def __call__(self, x: Value) -> Value:
        """`x` is bfloat16, float32 or an accumulator, and the result is bfloat16."""
        self.k.require(self.step is None or self.step > 0, f"`step` must be above 0, not {self.step}")
        if (self.scale, self.offset) != (1, 0):
            x = self._affine(x, self.scale, self.offset)
        if self.function != "identity":
            x = getattr(self, f"_{self.function}")(short(x))
        if self.step:
            steps = self._affine(self._clipped(_long(x)), 1 / self.step, 0) + ROUNDER - ROUNDER
            return short(self._affine(steps, self.step, 0))
        return self._clipped(short(x))

    def _clipped(self, x: Value) -> Value:
        x = x if self.low is None else maximum(x, self.low)
        return x if self.high is None else minimum(x, self.high)

    def _affine(self, x: Value, scale: float, offset: float) -> Value:
        """The constants keep more bits than a bfloat16 has."""
        return multiply_add(_long(x), scale, self.k.full(accfloat, x.lanes, offset) if offset else None)

    def _abs(self, x: Value) -> Value:
        return (x.view(int16) & _MAGNITUDE).view(bfloat16)

    def _leaky_relu(self, x: Value) -> Value:
        return select(x < 0, short(mul(x, self.alpha)), x)

    def _hard_swish(self, x: Value) -> Value:
        return mul(x, minimum(maximum(short(self._affine(x, 1 / 6, 1 / 2)), 0), 1))

    def _exp(self, x: Value) -> Value:
        return exp(self.k, x)

    def _log(self, x: Value) -> Value:
        """x is 2**n * (1 + f), where n is an integer and f is small."""
        n = (x.view(int16) - _ROOT_HALF) >> _SHORT_FRACTION_BITS
        f = short((x.view(int16) - (n << _SHORT_FRACTION_BITS)).view(bfloat16).widen() - 1)
        return multiply_add(_long(n.to_float()), log(2), mul(f, short(_series(self.k, _LOG_AROUND, f))))

    def _elu(self, x: Value) -> Value:
        below = short(exp(self.k, minimum(x, 0)) - 1)
        return mac(maximum(x, 0).widen(), below, self.alpha)

    def _softplus(self, x: Value) -> Value:
        small = short(exp(self.k, self._abs(x), -1))
        return mac(maximum(x, 0).widen(), small, short(_series(self.k, _LOG_ABOVE, small)))

    def _mish(self, x: Value) -> Value:
        """The tanh of a softplus is n / (n + 2), where n is e**x * (e**x + 2)."""
        power = short(exp(self.k, minimum(x, 16)))
        n = short(mac(mul(power, 2), power, power))
        return mul(x, short(mul(n, short(reciprocal(self.k, short(n.widen() + 2))))))

    def _sigmoid(self, x: Value, gain: float = 1) -> Value:
        return reciprocal(self.k, short(exp(self.k, x, -gain) + 1))

    def _silu(self, x: Value) -> Value:
        return mul(x, short(self._sigmoid(x)))

    def _gelu(self, x: Value) -> Value:
        """This is the form with tanh, which is within 0.0005 of the one with erf."""
        return mul(x, short(self._sigmoid(_odd_cubic(x, 0.044715), 2 * sqrt(2 / pi))))

    def _tanh(self, x: Value, gain: float = 1) -> Value:
        power = exp(self.k, x, 2 * gain)
        return mul(short(power - 1), short(reciprocal(self.k, short(power + 1))))

    def _erf(self, x: Value) -> Value:
        """A tanh of a cubic is within 0.0004 of it."""
        return self._tanh(_odd_cubic(x, 11 / 123), 2 / sqrt(pi))

    def _sqrt(self, x: Value) -> Value:
        return mul(x, short(rsqrt(self.k, x)))

    def _rsqrt(self, x: Value) -> Value:
        return rsqrt(self.k, x)

    def _reciprocal(self, x: Value) -> Value:
        return reciprocal(self.k, x)


def multiply_add(a: Value, b: Value | float, plus: Value | None = None, sign: int = 1) -> Value:
    """This computes `plus + sign * a * b`, where `plus` is an accumulator."""
    return mac(plus, a, b, sign=sign, accuracy="low").view(float32)


def short(x: Value) -> Value:
    """A float is rounded to the nearest bfloat16."""
    if x.dtype == bfloat16:
        return x
    return (x if x.dtype == accfloat else x.widen()).narrow(bfloat16, rounding="conv_even")


def exp(k: Builder, x: Value, gain: float = 1) -> Value:
    """e**(gain * x) is 2**n * 2**f, where n is an integer and f is small."""
    held = minimum(maximum(x, -_LARGEST_POWER / abs(gain)), _LARGEST_POWER / abs(gain))
    high = round(gain * log2(e) * 2**5) / 2**5  # a bfloat16 holds this part of the factor exactly
    return exp2(
        k, mac(None, [held, held], [k.full(bfloat16, x.lanes, c) for c in (high, gain * log2(e) - high)])
    )


def exp2(k: Builder, power: Value) -> Value:
    rounded = power + ROUNDER
    series = _series(k, _EXP2, short(power - (rounded - ROUNDER)))
    scaled: Value = series.view(int32) + (rounded.view(int32) << FRACTION_BITS)
    return scaled.view(float32)


def reciprocal(k: Builder, x: Value) -> Value:
    """Each of Newton's steps doubles the good bits of a guess."""
    better: Value = (k.full(int16, x.lanes, _RECIPROCAL_GUESS) - x.view(int16)).view(bfloat16)
    for _ in range(2):
        guess = short(better)
        better = mac(guess.widen(), guess, short(mac(k.full(accfloat, x.lanes, 1), x, guess, sign=-1)))
    return better


def rsqrt(k: Builder, x: Value) -> Value:
    """This computes 1/sqrt(x) by Newton's steps."""
    better: Value = (k.full(int16, x.lanes, _RSQRT_GUESS) - (x.view(int16) >> 1)).view(bfloat16)
    half = short(mul(x, 0.5))
    for _ in range(2):
        guess = short(better)
        shortfall = mac(k.full(accfloat, x.lanes, 0.5), short(mul(half, guess)), guess, sign=-1)
        better = mac(guess.widen(), guess, short(shortfall))
    return better


def _series(k: Builder, coefficients: tuple[float, ...], x: Value) -> Value:
    """The coefficients are those of 1, x, x**2 and so on."""
    total = k.full(accfloat, x.lanes, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = mac(k.full(accfloat, x.lanes, coefficient), short(total), x)
    return total


def _odd_cubic(x: Value, third: float) -> Value:
    """This computes `x + third * x**3`."""
    return short(mac(x.widen(), short(mul(x, x)), short(mul(x, third))))


def _long(x: Value) -> Value:
    return (x.widen() if x.dtype == bfloat16 else x).view(float32)
