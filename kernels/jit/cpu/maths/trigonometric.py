"""sin, cos and tan. Taking multiples of pi off an angle cancels many bits, so it needs more digits than the result.

float32 is computed in float64, and float64 with pi to 150 bits.
"""

from __future__ import annotations

import math

from ..llvm_builder import F32, F64, Cell, Register, fma, select
from .arithmetic import bits, polynomial, round_product
from .libm import call_per_lane

# Up to this angle, multiples of all parts of pi but the last are exact even where `fma` rounds twice.
_LARGEST_ANGLE = 2**20
_PI_HIGH = math.floor(math.pi * 2**30) / 2**30
_PI_LOW = (math.pi - _PI_HIGH) + 1.2246467991473532e-16  # the last term is what `math.pi` lacks
# pi / 2, cut after 33, 66 and 99 bits.
_RIGHT_ANGLE = (1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32)

# sin r = r P(r^2), degree 9 in all, on |r| <= pi / 2: error 6.1e-9.
_SIN = (1, -0.1666665955043229, 0.008333066246182333, -0.00019809602908459073, 2.6057806510401234e-06)
# sin r = r + r^3 P(r^2), degree 13 in all, on |r| <= pi / 4: error 3.8e-18.
_OCTANT_SIN = (
    -0.1666666666666663,
    0.00833333333332187,
    -0.00019841269829396938,
    2.75573135554894e-06,
    -2.50507374859053e-08,
    1.5895633356089027e-10,
)
# cos r = P(r^2), degree 14 in all, on |r| <= pi / 4: error 5.7e-20.
_OCTANT_COS = (
    1,
    -0.5,
    0.041666666666666595,
    -0.0013888888888873342,
    2.4801587289002093e-05,
    -2.755731421704811e-07,
    2.087570539806968e-09,
    -1.1358749386228913e-11,
)


def sin(x: Register) -> Register:
    usual = _sine(x) if x.dtype == F32 else _keeping_zeros(x, _turned_sine(*_fold(x)))
    return _with_huge_angles("sin", x, usual)


def cos(x: Register) -> Register:
    if x.dtype == F32:
        return _with_huge_angles("cos", x, _cosine(x))
    sine, cosine, right_angles = _fold(x)
    return _with_huge_angles("cos", x, _turned_sine(sine, cosine, right_angles + 1))


def tan(x: Register) -> Register:
    usual = _sine(x) / _cosine(x) if x.dtype == F32 else _keeping_zeros(x, _turned_tangent(*_fold(x)))
    return _with_huge_angles("tan", x, usual)


def _sine(x: Register) -> Register:
    angle = x.convert(F64)
    n, low_bits = round_product(angle, 1 / math.pi)
    return _signed_sine(angle, n, low_bits)


def _cosine(x: Register) -> Register:
    """cos x = (-1)^n sin(x - (n - 1/2) pi)."""
    angle = x.convert(F64)
    n, low_bits = round_product(angle + math.pi / 2, 1 / math.pi)
    return _signed_sine(angle, n - 0.5, low_bits)


def _signed_sine(angle: Register, half_turns: Register, parity: Register) -> Register:
    """sin(angle - half_turns * pi), negated where `parity` is odd."""
    r = fma(half_turns, -_PI_LOW, fma(half_turns, -_PI_HIGH, angle))
    sine = r * polynomial(r * r, _SIN)
    return (bits(sine) ^ (parity << 63)).reinterpret(F64).convert(F32)


def _fold(x: Register) -> tuple[Register, Register, Register]:
    """sin r, cos r and the low bits of n, where the float64 x = n pi / 2 + r."""
    first, second, third, fourth = _RIGHT_ANGLE
    n, low_bits = round_product(x, 2 / math.pi)
    exact = fma(n, -first, x)
    rounded = fma(n, -second, exact)
    lost = fma(n, -second, exact - rounded)
    r = fma(n, -fourth, rounded + fma(n, -third, lost))
    square = r * r
    return fma(r * square, polynomial(square, _OCTANT_SIN), r), polynomial(square, _OCTANT_COS), low_bits


def _turned_sine(sine: Register, cosine: Register, right_angles: Register) -> Register:
    size = select(_is_odd(right_angles), cosine, sine)
    return (bits(size) ^ ((right_angles & 2) << 62)).reinterpret(F64)


def _turned_tangent(sine: Register, cosine: Register, right_angles: Register) -> Register:
    is_odd = _is_odd(right_angles)
    return select(is_odd, -cosine, sine) / select(is_odd, sine, cosine)


def _is_odd(n: Register) -> Register:
    return (n << 63) < 0


def _keeping_zeros(x: Register, result: Register) -> Register:
    """Sums lose the sign of a zero."""
    return select(x.equal(0), x, result)


def _with_huge_angles(name: str, x: Register, usual: Register) -> Register:
    """Huge angles need hundreds of digits of pi, and are rare enough to leave to the C library."""
    is_huge, result = abs(x) > _LARGEST_ANGLE, Cell(usual)
    with x.function.when(is_huge.any()):
        # The other lanes keep their value, so that no result depends on its neighbours.
        result.set(select(is_huge, call_per_lane(name, x.convert(F64)).convert(x.dtype), usual))
    return result.get()
