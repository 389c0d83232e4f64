"""tanh and erf, in forms that never leave [-1, 1]."""

from __future__ import annotations

import math

from ..llvm_builder import F32, F64, Register, fma, intrinsic, select
from .arithmetic import clamp, exponent_bias, polynomial, power_of_two, round_product
from .exponential import exp

# tanh r = r P(r^2), on |r| <= 0.1734.
_TANH = {
    # Degree 5 in all: error 5.5e-8.
    F32: (1, -0.3333127, 0.1311044),
    # Degree 13 in all: error 4.1e-18.
    F64: (
        1,
        -0.3333333333333248,
        0.13333333332781747,
        -0.05396825277815359,
        0.021869370409038056,
        -0.008857298138722084,
        0.0034447030489088296,
    ),
}
_TANH_LIMIT = {F32: 10, F64: 20}

# erf x = x A(x) / (x A(x) + B(x)^2), degrees 6 and 5, on [0, 4]: error 2.2e-8. Fitted with Levenberg-Marquardt steps
# between reweightings, and rounded at once, after scaling A and B^2 by the common factor at which that costs least.
_ERF_A = (3.9982524, -1.1992434, 0.21332724, 0.29832733, -0.025014048, -0.0037568428, 0.008998471)
_ERF_B = (1.8823812, -1.3443242, 0.20249127, 0.06386708, -0.022551743, 0.001896788)
# erf x = x + x P(x^2), degree 23 in all, on [0, 1]: error 1.4e-17.
_ERF_NEAR = (
    0.12837916709551256,
    -0.37612638903183343,
    0.11283791670936891,
    -0.02686617064193765,
    0.0052239775964496495,
    -0.0008548325465620867,
    0.00012055279739666844,
    -1.4924447583899187e-05,
    1.6443883576320669e-06,
    -1.6181604588349544e-07,
    1.3604895282933598e-08,
    -7.58302867872464e-10,
)
# erf x = 1 - exp P(x - 1), degree 17, on [1, 6]: error 7.1e-18.
_ERF_FAR = (
    -1.8496055099332482,
    -2.6389675142347837,
    -0.8431072563591061,
    -0.04156109803023807,
    0.010033825226163086,
    -0.0019779014776283403,
    0.00023731739118239232,
    2.6293922818575916e-05,
    -2.719468111906414e-05,
    9.665824874493736e-06,
    -2.1266738310857082e-06,
    2.011371026879144e-07,
    5.988951859368363e-08,
    -3.40836417481858e-08,
    8.697591498205594e-09,
    -1.3497267894385127e-09,
    1.2244318071754278e-10,
    -5.007523328495354e-12,
)


def tanh(x: Register) -> Register:
    """The addition formula at x = n ln 2 / 2 + r, where tanh(n ln 2 / 2) = (2^n - 1) / (2^n + 1)."""
    x = clamp(x, -_TANH_LIMIT[x.dtype], _TANH_LIMIT[x.dtype])
    n, low_bits = round_product(x, 2 / math.log(2), exponent_bias(x.dtype))
    r = fma(n, -math.log(2) / 2, x)  # one constant is enough: tanh flattens faster than the error in r grows
    tanh_r = r * polynomial(r * r, _TANH[x.dtype])
    scale = power_of_two(low_bits, x.dtype)
    below, above = -(1 - scale), scale + 1  # at n = 0, `below` is -0.0, and adding that keeps the sign of a zero
    return fma(tanh_r, above, below) / fma(tanh_r, below, above)


def erf(x: Register) -> Register:
    return _float32_erf(x) if x.dtype == F32 else _float64_erf(x)


def _float32_erf(x: Register) -> Register:
    """The numerator recurs in the denominator, so its rounding errors cancel as the result nears 1."""
    x = clamp(x, -4, 4)
    size = abs(x)
    growing, fading = x * polynomial(size, _ERF_A), polynomial(size, _ERF_B)
    return growing / fma(fading, fading, abs(growing))


def _float64_erf(x: Register) -> Register:
    size = abs(x)
    size = select(size > 6, 6, size)
    near = fma(size, polynomial(size * size, _ERF_NEAR), size)
    far = 1 - exp(polynomial(size - 1, _ERF_FAR))
    return intrinsic("copysign", select(size < 1, near, far), x)
