"""log and log1p, from x = 2^n m with m in [sqrt(1/2), sqrt(2))."""

from __future__ import annotations

import math

import numpy as np

from ..llvm_builder import F32, F64, I32, Register, fma, select
from .arithmetic import LN2, bits, leading_part, polynomial

# log(1 + f) = f + f^2 P(f), degree 9 in all, on [sqrt(1/2) - 1, sqrt(2) - 1]: error 3.0e-8.
_LOG = (-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936, 0.087394305)
# float64 would need 20 such terms. It goes through s = f / (2 + f) instead, with |s| <= 0.1716.
# log(1 + f) = 2 s + s^3 P(s^2), degree 15 in all: error 1.2e-18.
_LOG_FROM_CUBE = (
    0.6666666666666734,
    0.3999999999941673,
    0.2857142874201283,
    0.22222198605214502,
    0.18183562938640577,
    0.1531407990184985,
    0.14795710920851002,
)
# log(1 + f) = 2 s + 2/3 s^3 + s^5 P(s^2), degree 17 in all: error 1.1e-20.
_LOG_FROM_FIFTH_POWER = (
    0.40000000000002256,
    0.2857142857009958,
    0.22222222519934023,
    0.18181784364839032,
    0.15386757503304482,
    0.13256812120459607,
    0.1319639605974641,
)
_TWO_THIRDS_HIGH, _TWO_THIRDS_LOW = 1365 / 2048, 1 / 6144


def log(x: Register) -> Register:
    return with_log_limits(x, _log_of_pattern(_normal_pattern(x), x.dtype))


def log1p(x: Register) -> Register:
    rounded = x + 1
    lost = x - (rounded - 1)
    result = with_log_limits(rounded, _log_of_pattern(bits(rounded), x.dtype) + lost / rounded)
    return select(rounded.equal(1), x, result)  # keeps the sign of a zero


def log_as_sum(x: Register) -> tuple[Register, Register]:
    """The logarithm of a positive, finite float64 to about 62 bits: its first 26, and the rest."""
    n, f = _reduce(_normal_pattern(x), F64)
    (ln2_high, ln2_low), (s_high, s_low) = LN2[F64], _quotient_as_sum(f)
    s, cube_high = s_high + s_low, s_high * s_high * s_high
    square = s * s
    cube_low = s_low * fma(s_high, s + s_high, square)

    whole, linear, cubic = n * ln2_high, s_high + s_high, cube_high * _TWO_THIRDS_HIGH  # all exact
    rest = fma(cube_low, 2 / 3, fma(cube_high, _TWO_THIRDS_LOW, n * ln2_low))
    rest = fma(square * square * s, polynomial(square, _LOG_FROM_FIFTH_POWER), fma(s_low, 2, rest))
    high = leading_part(whole + linear + cubic + rest, 26)
    return high, whole - high + linear + cubic + rest  # in this order, each term cancels most of what went before


def split_exponent(pattern: Register, dtype: np.dtype) -> tuple[Register, Register]:
    """The integer n and the float m, given the bits of a positive float. Its exponent field may be below zero."""
    width = np.finfo(dtype).nmant
    lowest = int(dtype.type(math.sqrt(0.5)).view(pattern.dtype))
    distance = pattern - lowest
    return distance >> width, ((distance & (2**width - 1)) + lowest).reinterpret(dtype)


def with_log_limits(x: Register, logarithm: Register) -> Register:
    """`logarithm` where x is positive and finite, and what any logarithm of x is elsewhere."""
    logarithm = select(x < math.inf, logarithm, x)
    return select(x > 0, logarithm, select(x.equal(0), x.like(-math.inf), math.nan))


def _normal_pattern(x: Register) -> Register:
    """The bits that x would have if its exponent field could fall below zero.

    Read as an integer, a subnormal is a power of two times itself. Converting that takes no slow multiplication.
    """
    limits = np.finfo(x.dtype)
    # AVX2 cannot convert from int64, but the last place of 2^52 is worth one.
    magnified = bits(x).convert(F32) if x.dtype == F32 else (bits(x) | bits(x.like(2**52))).reinterpret(F64) - 2**52
    shift = (limits.nmant - limits.minexp) << limits.nmant
    return select(x < float(limits.smallest_normal), bits(magnified) - shift, bits(x))


def _reduce(pattern: Register, dtype: np.dtype) -> tuple[Register, Register]:
    """n as a float, and f = m - 1."""
    n, m = split_exponent(pattern, dtype)
    return n.convert(I32).convert(dtype), m - 1


def _log_of_pattern(pattern: Register, dtype: np.dtype) -> Register:
    n, f = _reduce(pattern, dtype)
    if dtype == F32:
        return fma(n, math.log(2), fma(f * f, polynomial(f, _LOG), f))
    s, (ln2_high, ln2_low) = f / (2 + f), LN2[F64]
    square = s * s
    # 2 s = f - s f, which leaves the error of the division in the smaller term.
    correction = fma(s, fma(square, polynomial(square, _LOG_FROM_CUBE), -f), n * ln2_low)
    return fma(n, ln2_high, f + correction)


def _quotient_as_sum(f: Register) -> tuple[Register, Register]:
    """f / (2 + f): 14 bits, whose cube times the 11 of `_TWO_THIRDS_HIGH` fits a float64, and the rest."""
    reciprocal = 1 / (2 + f)
    high, f_high = leading_part(f * reciprocal, 14), leading_part(f, 26)
    remainder = fma(high, f_high - f, fma(high, -f_high, fma(high, -2, f)))
    return high, remainder * reciprocal
