"""exp and expm1, from x = n ln 2 + r with |r| <= ln 2 / 2."""

from __future__ import annotations

import math

import numpy as np

from ..llvm_builder import F32, F64, Register, fma, select
from .arithmetic import LN2, clamp, exponent_bias, has_sign_bit, polynomial, power_of_two, round_product

# exp r = P(r) with P(0) = 1, on |r| <= 0.3467.
_EXP = {
    # Degree 5: error 1.3e-7, weighted by what rounding leaves of 2 ULP.
    F32: (1, 0.99999934, 0.4999907, 0.16668484, 0.04190554, 0.008244626),
    # Degree 11: error 3.7e-18.
    F64: (
        1,
        1.0,
        0.5000000000000011,
        0.16666666666666458,
        0.041666666666528414,
        0.008333333333473974,
        0.001388888894384895,
        0.0001984126954024341,
        2.480149298916591e-05,
        2.755756248532403e-06,
        2.7630266240678416e-07,
        2.5006276237465277e-08,
    ),
}
# expm1 r = r + r^2 P(r), on |r| <= 0.3467.
_EXPM1 = {
    # Degree 6 in all: error 1.4e-8.
    F32: (0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646),
    # Degree 11 in all: error 1.9e-17.
    F64: (
        0.5000000000000006,
        0.16666666666666646,
        0.04166666666657612,
        0.008333333333361857,
        0.0013888888931455634,
        0.00019841269766876252,
        2.480150552300575e-05,
        2.7557372203465848e-06,
        2.7625925066140435e-07,
        2.506325804241155e-08,
    ),
}

# Results just below the smallest subnormal can trap to microcode, so the clamp puts -inf far below it.
_EXP_LIMIT = {F32: 150, F64: 1100}
_LAST_EXPONENT = {F32: 100, F64: 600}
_EXPM1_LIMITS = {F32: (-20, 89), F64: (-40, 710)}


def exp(x: Register) -> Register:
    limit = _EXP_LIMIT[x.dtype]
    r, exponent = _reduce(clamp(x, -limit, limit), exponent_bias(x.dtype))
    return _scaled(polynomial(r, _EXP[x.dtype]), exponent, has_sign_bit(x))


def exp_of_sum(high: Register, low: Register) -> Register:
    """exp(high + low) in float64, where `low` is a small correction.

    The error before the last rounding is under half a ULP, so a result that is a float64 comes out exact.
    """
    limit, (ln2_high, ln2_low) = _EXP_LIMIT[F64], LN2[F64]
    high, low = clamp(high, -limit, limit), clamp(low, -1, 1)
    n, exponent = round_product(high, 1 / math.log(2), exponent_bias(F64))
    r_high, r_low = fma(n, -ln2_high, high), fma(n, -ln2_low, low)
    r, rounded = r_high + r_low, 1 + r_high
    lost = r_high - (rounded - 1)
    return _scaled(rounded + fma(r * r, polynomial(r, _EXPM1[F64]), lost + r_low), exponent, has_sign_bit(high))


def expm1(x: Register) -> Register:
    # Half of the result is computed first, because 2^n can overflow where the result does not.
    r, exponent = _reduce(clamp(x, *_EXPM1_LIMITS[x.dtype]), exponent_bias(x.dtype) - 1)
    half_scale = power_of_two(exponent, x.dtype)
    half = fma(half_scale, fma(r * r, polynomial(r, _EXPM1[x.dtype]), r), half_scale - 0.5)
    is_tiny = abs(x) < float(np.finfo(x.dtype).eps) / 4
    return select(is_tiny, x, half + half)  # halving would lose a subnormal's last bit and a zero's sign


def _reduce(x: Register, bias: int) -> tuple[Register, Register]:
    """r, and an integer whose low bits hold `n + bias`."""
    ln2_high, ln2_low = LN2[x.dtype]
    n, exponent = round_product(x, 1 / math.log(2), bias)
    return fma(n, -ln2_low, fma(n, -ln2_high, x)), exponent


def _scaled(x: Register, biased_exponent: Register, shrinks: Register) -> Register:
    """x 2^n. The power need not be a float, so it comes in two factors, and only the last can round or overflow."""
    width, step = np.finfo(x.dtype).nmant, _LAST_EXPONENT[x.dtype]
    last = select(shrinks, biased_exponent.like(-step << width), step << width)
    first = (biased_exponent << width) - last
    return x * first.reinterpret(x.dtype) * (last + (exponent_bias(x.dtype) << width)).reinterpret(x.dtype)
