"""pow, as the exponential of y log |x|. The product magnifies the logarithm's error, so the work needs more digits.

float32 is computed in float64, and float64 in sums of two numbers.
"""

from __future__ import annotations

import math

from ..llvm_builder import F32, F64, I32, Register, fma, intrinsic, select
from .arithmetic import bits, clamp, has_sign_bit, leading_part, polynomial, power_of_two, round_product
from .exponential import exp_of_sum
from .logarithm import log_as_sum, split_exponent, with_log_limits

# log2((1 + s) / (1 - s)) = s P(s^2), degree 9 in all, on |s| <= 0.1716: error 4.2e-12.
_LOG2 = (2.8853900817900895, 0.9617966733276907, 0.5770835881759773, 0.4116725065123221, 0.3407343240830802)
# 2^r = P(r), degree 7 with P(0) = 1, on |r| <= 0.5: error 4.7e-11.
_EXP2 = (
    1,
    0.6931471807045326,
    0.24022651066561343,
    0.05550410365991295,
    0.009618038132027659,
    0.00133339350555288,
    0.00015466756326213636,
    1.5196156590334247e-05,
)


def power(x: Register, y: Register) -> Register:
    size = _float32_power(abs(x), y) if x.dtype == F32 else _float64_power(abs(x), y)
    size = select(abs(x).equal(1) | y.equal(0), 1, size)  # even where the product is 0 times infinity, or NaN
    is_whole = _is_whole(y)
    is_odd = is_whole & ~_is_whole(y * 0.5)
    signed = select(has_sign_bit(x) & is_odd, -size, size)
    return select((x < 0) & (x > -math.inf) & ~is_whole, math.nan, signed)


def _is_whole(x: Register) -> Register:
    return intrinsic("trunc", x).equal(x)


def _float64_power(x: Register, y: Register) -> Register:
    y = clamp(y, -(2**64), 2**64)  # enough to take even the neighbours of 1 out of range
    y_high, (log_high, log_low) = leading_part(y, 26), log_as_sum(x)
    high = select((x > 0) & (x < math.inf), y_high * log_high, y * with_log_limits(x, x))
    return exp_of_sum(high, fma(y, log_low, (y - y_high) * log_high))


def _float32_power(x: Register, y: Register) -> Register:
    return _exp2(y.convert(F64) * _log2(x)).convert(F32)


def _log2(x: Register) -> Register:
    n, m = split_exponent(bits(x.convert(F64)), F64)
    s = (m - 1) / (m + 1)
    # Limits go into n while it is narrow: that takes half the instructions, and AVX2 cannot convert from int64.
    whole_part = with_log_limits(x, n.convert(I32).convert(F32))
    return fma(s, polynomial(s * s, _LOG2), whole_part.convert(F64))


def _exp2(x: Register) -> Register:
    x = clamp(x, -200, 200)
    n, low_bits = round_product(x, 1, bias=1023)
    return polynomial(x - n, _EXP2) * power_of_two(low_bits, F64)
