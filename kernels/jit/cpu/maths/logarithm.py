"""log and log1p in float32, from x = 2^n m with m in [sqrt(1/2), sqrt(2))."""

from __future__ import annotations

import math

import numpy as np

from ..assembly import F32, Register, fma, select
from .arithmetic import bits, polynomial

# log(1 + f) = f + f^2 P(f), degree 9 in all, on [sqrt(1/2) - 1, sqrt(2) - 1]: error 3.0e-8.
_LOG = (-0.4999999, 0.33333948, -0.25001782, 0.19962151, -0.16570109, 0.14916925, -0.1430936, 0.087394305)


def log(x: Register) -> Register:
    # Read as an integer, a subnormal is 2^149 times itself: converting normalises it with no slow multiplication.
    pattern = select(x < 2**-126, bits(bits(x).convert(F32)) - (149 << 23), bits(x))
    return with_log_limits(x, _log_of_pattern(pattern))


def log1p(x: Register) -> Register:
    rounded = x + 1
    lost = x - (rounded - 1)
    result = with_log_limits(rounded, _log_of_pattern(bits(rounded)) + lost / rounded)
    return select(rounded.equal(1), x, result)  # keeps the sign of a zero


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


def _log_of_pattern(pattern: Register) -> Register:
    n, m = split_exponent(pattern, F32)
    f = m - 1
    return fma(n.convert(F32), math.log(2), fma(f * f, polynomial(f, _LOG), f))
