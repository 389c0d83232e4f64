"""Hyperbolic functions and their inverses, in forms that neither cancel near zero nor overflow early."""

from __future__ import annotations

import math

from ....core.builder import Builder
from ....core.operations import Value
from .definitions import real_composite

_LARGE = 2.0**28  # from here on, 1 is lost beside the square even in float64


def _with_sign(b: Builder, size: Value, x: Value) -> Value:
    return b.where(x < 0, -size, b.where(x > 0, size, x))


@real_composite
def sinh(b: Builder, x: Value) -> Value:
    up, down = b.expm1(x * 0.5), b.expm1(x * -0.5)
    return 0.5 * (up - down) * (up + down + 2)


@real_composite
def cosh(b: Builder, x: Value) -> Value:
    root = b.exp(b.abs(x) * 0.5)
    return 0.5 * root * root + 0.5 / (root * root)


@real_composite
def asinh(b: Builder, x: Value) -> Value:
    size = b.abs(x)
    moderate = b.log1p(size + x * x / (1 + b.sqrt(1 + x * x)))
    return _with_sign(b, b.where(size > _LARGE, b.log(size) + math.log(2), moderate), x)


@real_composite
def acosh(b: Builder, x: Value) -> Value:
    return b.where(x > _LARGE, b.log(x) + math.log(2), b.log1p(x - 1 + b.sqrt(x - 1) * b.sqrt(x + 1)))


@real_composite
def atanh(b: Builder, x: Value) -> Value:
    size = b.abs(x)
    return _with_sign(b, 0.5 * b.log1p(2 * size / (1 - size)), x)
