"""Normalisations, as at inference."""

from __future__ import annotations

import math

from ....ir.core.attributes import Ints
from ....ir.core.inference import replaced
from ....ir.core.types import Shape
from ....ir.dialects.pd_op.data_formats import channel_axis
from ..reduce.reduction import mean_along
from ..registry import Array, ArrayModule, kernel


def affine(x: Array, scale: Array | None, bias: Array | None, shape: Shape) -> Array:
    x = x if scale is None else x * scale.reshape(shape)
    return x if bias is None else x + bias.reshape(shape)


def standardized(xp: ArrayModule, x: Array, axes: Ints, epsilon: float) -> Array:
    centred = x - mean_along(xp, x, axes, keepdims=True)
    return centred / xp.sqrt(mean_along(xp, centred * centred, axes, keepdims=True) + epsilon)


@kernel()
def batch_norm(
    xp: ArrayModule,
    x: Array,
    mean: Array,
    variance: Array,
    scale: Array | None,
    bias: Array | None,
    *,
    epsilon: float,
    data_format: str,
) -> Array:
    shape = replaced((1,) * x.ndim, channel_axis(data_format, x.ndim), mean.size)
    return affine((x - mean.reshape(shape)) / xp.sqrt(variance.reshape(shape) + epsilon), scale, bias, shape)


@kernel()
def layer_norm(
    xp: ArrayModule, x: Array, scale: Array | None, bias: Array | None, *, epsilon: float, begin_norm_axis: int
) -> Array:
    axes = tuple(range(x.ndim))[begin_norm_axis:]
    return affine(standardized(xp, x, axes, epsilon), scale, bias, x.shape[begin_norm_axis:])


@kernel()
def group_norm(
    xp: ArrayModule, x: Array, scale: Array | None, bias: Array | None, *, epsilon: float, groups: int, data_format: str
) -> Array:
    channel = channel_axis(data_format, x.ndim)
    planes = xp.moveaxis(x, channel, 1)
    rows = planes.reshape(len(x), groups, math.prod(x.shape[1:]) // groups)
    result = xp.moveaxis(standardized(xp, rows, (2,), epsilon).reshape(planes.shape), 1, channel)
    return affine(result, scale, bias, replaced((1,) * x.ndim, channel, x.shape[channel]))


@kernel()
def instance_norm(xp: ArrayModule, x: Array, scale: Array | None, bias: Array | None, *, epsilon: float) -> Array:
    result = standardized(xp, x, tuple(range(2, x.ndim)), epsilon)
    return affine(result, scale, bias, replaced((1,) * x.ndim, 1, x.shape[1]))
