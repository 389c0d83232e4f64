"""The small steps that the approximations share.

Every polynomial in this package is a minimax fit, found by iteratively reweighted least squares (Lawson's method) on
Chebyshev nodes. Coefficients are listed from the constant term up, beside the form, the interval and the relative
error of the fit. They were rounded one at a time, lowest first, and the others fitted again after each. Those for
float64 were fitted to values of 60 digits.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ..llvm_builder import F32, F64, I32, I64, Register, fma, select


def _split_ln2(places: int) -> tuple[float, float]:
    high = math.floor(math.log(2) * 2**places) / 2**places
    return high, (math.log(2) - high) + 2.3190468138462996e-17  # the last term is what `math.log(2)` lacks


# ln 2 as a sum. The high part is so short that its product with an exponent is exact even where `fma` rounds twice.
LN2 = {F32: _split_ln2(15), F64: _split_ln2(42)}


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


def leading_part(x: Register, digits: int) -> Register:
    """x, cut to so many bits. Products of short numbers are exact on any target."""
    return (bits(x) & -(2 ** (np.finfo(x.dtype).nmant + 1 - digits))).reinterpret(x.dtype)


def power_of_two(biased_exponent: Register, dtype: np.dtype) -> Register:
    """Only the low bits of `biased_exponent` count."""
    return (biased_exponent << np.finfo(dtype).nmant).reinterpret(dtype)


def exponent_bias(dtype: np.dtype) -> int:
    return np.finfo(dtype).maxexp - 1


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
