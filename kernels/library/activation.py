"""Activation functions."""

from __future__ import annotations

import math

from .maths import erf
from .reduction import sum_along
from .registry import Array, ArrayModule, kernel


@kernel()
def relu(xp: ArrayModule, x: Array) -> Array:
    return xp.maximum(x, 0)


@kernel()
def relu6(xp: ArrayModule, x: Array) -> Array:
    return xp.clip(x, 0, 6)


@kernel()
def hardswish(xp: ArrayModule, x: Array) -> Array:
    return x * (xp.clip(x + 3, 0, 6) / 6)


@kernel()
def hardsigmoid(xp: ArrayModule, x: Array, *, slope: float, offset: float) -> Array:
    return xp.clip(x * slope + offset, 0, 1)


@kernel()
def sigmoid(xp: ArrayModule, x: Array) -> Array:
    small = xp.exp(-xp.abs(x))
    return xp.where(x < 0, small, 1) / (1 + small)


@kernel("silu", "swish")
def silu(xp: ArrayModule, x: Array) -> Array:
    return x * sigmoid(xp, x)


@kernel()
def gelu(xp: ArrayModule, x: Array, *, approximate: bool) -> Array:
    curve = xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)) if approximate else erf(xp, x / math.sqrt(2))
    return x / 2 * (1 + curve)


@kernel()
def softmax(xp: ArrayModule, x: Array, *, axis: int) -> Array:
    axes = (axis % x.ndim,) if x.ndim else ()
    weights = xp.exp(x - x.max(axes, keepdims=True)) if x.size else x
    return weights / sum_along(xp, weights, axes, keepdims=True)
