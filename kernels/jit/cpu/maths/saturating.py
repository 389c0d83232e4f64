"""tanh and erf in float32. Each is one quotient over the whole range, which never leaves [-1, 1]."""

from __future__ import annotations

import math

from ..assembly import F32, Register, fma
from .arithmetic import clamp, polynomial, round_product

# tanh r = r P(r^2), degree 5 in all, on |r| <= 0.1734: error 5.5e-8.
_TANH = (1, -0.3333127, 0.1311044)

# erf x = x A(x) / (x A(x) + B(x)^2), degrees 6 and 5, on [0, 4]: error 2.2e-8. Fitted with Levenberg-Marquardt steps
# between reweightings, and rounded at once, after scaling A and B^2 by the common factor at which that costs least.
_ERF_A = (3.9982524, -1.1992434, 0.21332724, 0.29832733, -0.025014048, -0.0037568428, 0.008998471)
_ERF_B = (1.8823812, -1.3443242, 0.20249127, 0.06386708, -0.022551743, 0.001896788)


def tanh(x: Register) -> Register:
    """The addition formula at x = n ln 2 / 2 + r, where tanh(n ln 2 / 2) = (2^n - 1) / (2^n + 1)."""
    x = clamp(x, -10, 10)
    n, low_bits = round_product(x, 2 / math.log(2), bias=127)
    r = fma(n, -math.log(2) / 2, x)  # one constant is enough: tanh flattens faster than the error in r grows
    tanh_r = r * polynomial(r * r, _TANH)
    scale = (low_bits << 23).reinterpret(F32)
    below, above = -(1 - scale), scale + 1  # at n = 0, `below` is -0.0, and adding that keeps the sign of a zero
    return fma(tanh_r, above, below) / fma(tanh_r, below, above)


def erf(x: Register) -> Register:
    """The numerator recurs in the denominator, so its rounding errors cancel as the result nears 1."""
    x = clamp(x, -4, 4)
    size = abs(x)
    growing, fading = x * polynomial(size, _ERF_A), polynomial(size, _ERF_B)
    return growing / fma(fading, fading, abs(growing))
