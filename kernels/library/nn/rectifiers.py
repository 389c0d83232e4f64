"""Activations that are pieced together at a threshold."""

from __future__ import annotations

import functools

from ....ir.dialects.pd_op.nn.rectifiers import slope_shape
from ..registry import Array, ArrayModule, kernel


@kernel()
def leaky_relu(xp: ArrayModule, x: Array, *, negative_slope: float) -> Array:
    return xp.where(x > 0, x, x * negative_slope)


@kernel()
def prelu(xp: ArrayModule, x: Array, alpha: Array, *, data_format: str, mode: str) -> Array:
    return leaky_relu(xp, x, negative_slope=alpha.reshape(slope_shape(x.shape, data_format, mode)))


@kernel("elu", "selu")
def elu(xp: ArrayModule, x: Array, *, alpha: float, scale: float = 1.0) -> Array:
    return scale * (xp.maximum(x, 0) + alpha * xp.expm1(xp.minimum(x, 0)))


@kernel()
def celu(xp: ArrayModule, x: Array, *, alpha: float) -> Array:
    return xp.maximum(x, 0) + alpha * xp.expm1(xp.minimum(x, 0) / alpha)


@kernel()
def hardtanh(xp: ArrayModule, x: Array, *, t_min: float, t_max: float) -> Array:
    return xp.clip(x, t_min, t_max)


@kernel()
def hardshrink(xp: ArrayModule, x: Array, *, threshold: float) -> Array:
    return xp.where((-threshold < x) & (x < threshold), 0, x)


@kernel()
def softshrink(xp: ArrayModule, x: Array, *, threshold: float) -> Array:
    return xp.maximum(x - threshold, 0) + xp.minimum(x + threshold, 0)


@kernel()
def thresholded_relu(xp: ArrayModule, x: Array, *, threshold: float, value: float) -> Array:
    return xp.where(x <= threshold, value, x)


@kernel()
def rrelu(xp: ArrayModule, x: Array, *, lower: float, upper: float) -> Array:
    return xp.where(x >= 0, x, (lower + upper) / 2 * x)


@kernel()
def maxout(xp: ArrayModule, x: Array, *, groups: int, axis: int) -> Array:
    channels = xp.moveaxis(x, axis, 0)
    return xp.moveaxis(functools.reduce(xp.maximum, (channels[first::groups] for first in range(groups))), 0, axis)
