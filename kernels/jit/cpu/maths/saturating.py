"""tanh and erf in float32. Each is one quotient over the whole range, which never leaves [-1, 1]."""

from __future__ import annotations

import math

from ..assembly import F32, Register, fma
from .arithmetic import clamp, polynomial, round_product

# tanh r = r P(r^2), degree 5 in all, on |r| <= 0.1734: error 5.5e-8.
_TANH = (1, -0.3333127, 0.1311044)

# erf x = x A(x) / (x A(x) + B(x)), both of degree 6, on [0, 4]: error 4e-8, weighted to vanish towards 4. The fit is
# linearised by dividing by the previous denominator, and A and B share the scale at which rounding them costs least.
_ERF_A = (1.9152693, -0.92202264, 0.40531477, 0.008045367, 0.007575133, 0.0009020896, 0.0030093011)
_ERF_B = (1.6973631, -2.7323885, 1.8470036, -0.67063415, 0.13785776, -0.0152014, 0.00070199394)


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
    growing = polynomial(size, _ERF_A)
    return x * growing / fma(size, growing, polynomial(size, _ERF_B))
