"""exp and expm1 in float32, from x = n ln 2 + r with |r| <= ln 2 / 2."""

from __future__ import annotations

import math

from ..assembly import F32, Register, fma, select
from .arithmetic import clamp, has_sign_bit, polynomial, round_product

# The high part has 15 bits, so that its product with n is exact even where `fma` rounds twice.
_LN2_HIGH = round(math.log(2) * 2**15) / 2**15
_LN2_LOW = math.log(2) - _LN2_HIGH

# exp r = P(r), degree 5 with P(0) = 1, on |r| <= 0.3467: error 1.3e-7, weighted by what rounding leaves of 2 ULP.
_EXP = (1, 0.99999934, 0.4999907, 0.16668484, 0.04190554, 0.008244626)
# expm1 r = r + r^2 P(r), degree 6 in all, on |r| <= 0.3467: error 1.4e-8.
_EXPM1 = (0.49999997, 0.16666546, 0.041667435, 0.008366259, 0.0013870646)


def exp(x: Register) -> Register:
    # Results just below the smallest subnormal can trap to microcode, so the clamp puts -inf far below it.
    r, exponent = _reduce(clamp(x, -150, 150), bias=127)
    # 2^n need not be a float32. It is applied in two factors, of which only the last can round or overflow.
    last = select(has_sign_bit(x), exponent.like(-100 << 23), 100 << 23)
    return polynomial(r, _EXP) * (exponent - last).reinterpret(F32) * (last + (127 << 23)).reinterpret(F32)


def expm1(x: Register) -> Register:
    # Half of the result is computed first, because n reaches 128.
    r, exponent = _reduce(clamp(x, -20, 89), bias=126)
    half_scale = exponent.reinterpret(F32)
    half = fma(half_scale, fma(r * r, polynomial(r, _EXPM1), r), half_scale - 0.5)
    return select(abs(x) < 2**-25, x, half + half)  # halving would lose a subnormal's last bit and a zero's sign


def _reduce(x: Register, bias: int) -> tuple[Register, Register]:
    """r, and `n + bias` in the place of a float32's exponent."""
    n, low_bits = round_product(x, 1 / math.log(2), bias)
    return fma(n, -_LN2_LOW, fma(n, -_LN2_HIGH, x)), low_bits << 23
