"""Activation functions."""

from __future__ import annotations

import math

from ..maths import as_real, erf
from ..reduce.reduction import sum_along
from ..registry import Array, ArrayModule, kernel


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
    if x.dtype.kind == "c":
        return 1 / (1 + xp.exp(-x))
    small = xp.exp(-xp.abs(as_real(xp, x)))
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


@kernel()
def log_softmax(xp: ArrayModule, x: Array, *, axis: int) -> Array:
    axes = (axis % x.ndim,) if x.ndim else ()
    shifted = x - x.max(axes, keepdims=True) if x.size else x
    return shifted - xp.log(sum_along(xp, xp.exp(shifted), axes, keepdims=True))


@kernel()
def softsign(xp: ArrayModule, x: Array) -> Array:
    return x / (xp.abs(x) + 1)


@kernel()
def tanh_shrink(xp: ArrayModule, x: Array) -> Array:
    return x - xp.tanh(x)


@kernel()
def logsigmoid(xp: ArrayModule, x: Array) -> Array:
    return -xp.logaddexp(0, -x)


@kernel()
def softplus(xp: ArrayModule, x: Array, *, beta: float, threshold: float) -> Array:
    return xp.where(x * beta > threshold, x, xp.logaddexp(0, x * beta) / beta)


@kernel()
def mish(xp: ArrayModule, x: Array, *, threshold: float) -> Array:
    return x * xp.tanh(softplus(xp, x, beta=1, threshold=threshold))


@kernel()
def stanh(xp: ArrayModule, x: Array, *, scale_a: float, scale_b: float) -> Array:
    return scale_b * xp.tanh(scale_a * x)


@kernel()
def swiglu(xp: ArrayModule, x: Array, y: Array | None) -> Array:
    gate, gated = xp.split(x, 2, -1) if y is None else (x, y)
    return silu(xp, gate) * gated
