"""sin, cos and tan in float32. Taking multiples of pi off an angle cancels many bits, so it is done in float64."""

from __future__ import annotations

import math

from ..assembly import F32, F64, Cell, Register, fma, select
from .arithmetic import bits, polynomial, round_product
from .libm import call_per_lane

# Up to this angle, a multiple of the 32-bit high part of pi is exact even where `fma` rounds twice.
_LARGEST_ANGLE = 2**20
_PI_HIGH = math.floor(math.pi * 2**30) / 2**30
_PI_LOW = (math.pi - _PI_HIGH) + 1.2246467991473532e-16  # the last term is what `math.pi` lacks

# sin r = r P(r^2), degree 9 in all, on |r| <= pi / 2: error 6.1e-9.
_SIN = (1, -0.1666665955043229, 0.008333066246182333, -0.00019809602908459073, 2.6057806510401234e-06)


def sin(x: Register) -> Register:
    return _with_huge_angles("sin", x, _sine(x))


def cos(x: Register) -> Register:
    return _with_huge_angles("cos", x, _cosine(x))


def tan(x: Register) -> Register:
    return _with_huge_angles("tan", x, _sine(x) / _cosine(x))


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


def _with_huge_angles(name: str, x: Register, usual: Register) -> Register:
    """Huge angles need hundreds of digits of pi, and are rare enough to leave to the C library."""
    is_huge, result = abs(x) > _LARGEST_ANGLE, Cell(usual)
    with x.function.when(is_huge.any()):
        # The other lanes keep their value, so that no result depends on its neighbours.
        result.set(select(is_huge, call_per_lane(name, x.convert(F64)).convert(F32), usual))
    return result.get()
