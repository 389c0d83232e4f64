"""The small steps that the approximations share.

Every polynomial in this package is a minimax fit, found by iteratively reweighted least squares (Lawson's method) on
Chebyshev nodes. Coefficients are listed from the constant term up, beside the form, the interval and the relative
error of the fit. float32 ones were rounded one at a time, lowest first, and the others fitted again after each.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..assembly import F32, I32, I64, Register, fma, select


def polynomial(x: Register, coefficients: Sequence[float]) -> Register:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = fma(total, x, coefficient)
    return total


def clamp(x: Register, low: float, high: float) -> Register:
    """Keeps NaN. Written this way round, each bound is one instruction on x86."""
    x = select(x < low, low, x)
    return select(x > high, high, x)


def bits(x: Register) -> Register:
    return x.reinterpret(I32 if x.dtype == F32 else I64)


def has_sign_bit(x: Register) -> Register:
    return bits(x) < 0


def round_product(x: Register, factor: float, bias: int = 0) -> tuple[Register, Register]:
    """The integer n nearest to `x * factor`, as a float; and an integer register whose low bits hold `n + bias`.

    Adding a number so large that its last place is worth one does the rounding. Unlike a conversion to an integer,
    that is defined for NaN.
    """
    shift = 1.5 * 2.0 ** np.finfo(x.dtype).nmant + bias
    shifted = fma(x, factor, shift)
    return shifted - shift, bits(shifted)
