"""Convolutions, as matrix products. Inside, images have their channels first."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.data_formats import channel_axis
from ....ir.dialects.pd_op.nn.windows import Slide, slides
from ..registry import Array, ArrayModule, is_cupy, kernel
from .windows import padded_windows

_BLOCK = 256


def blocked_product(xp: ArrayModule, rows: Array, columns: Array) -> Array:
    """Summed in blocks: over a flat image, such as a blank page, the rounding errors of a long sum all lean one way.

    On a GPU it is one call of cuBLAS, which cuts up the sum as it sees fit.
    """
    if is_cupy(xp):
        return rows @ columns
    product = rows[..., :_BLOCK] @ columns[..., :_BLOCK, :]
    for start in range(_BLOCK, rows.shape[-1], _BLOCK):
        product += rows[..., start : start + _BLOCK] @ columns[..., start : start + _BLOCK, :]
    return product


def _slides(x: Array, filter: Array, attributes: dict[str, Any]) -> list[Slide]:
    geometry = (attributes[name] for name in ("strides", "dilations", "paddings", "padding_algorithm"))
    return slides(x.shape, "NCHW", filter.shape[2:], *geometry)


@kernel("conv2d", "depthwise_conv2d", "conv3d")
def convolution(
    xp: ArrayModule, x: Array, filter: Array, *, groups: int, data_format: str, attributes: dict[str, Any]
) -> Array:
    channel = channel_axis(data_format, x.ndim)
    x = xp.moveaxis(x, channel, 1)
    patches = padded_windows(xp, x, _slides(x, filter, attributes), 0)
    positions, depth = patches.shape[2 : x.ndim], math.prod(filter.shape[1:])
    taps_first = patches.transpose(0, 1, *range(x.ndim, patches.ndim), *range(2, x.ndim))
    columns = taps_first.reshape(len(x), groups, depth, math.prod(positions))
    product = blocked_product(xp, filter.reshape(groups, len(filter) // groups, depth), columns)
    return xp.moveaxis(product.reshape(len(x), len(filter), *positions), 1, channel)


@kernel("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def transposed_convolution(
    xp: ArrayModule,
    x: Array,
    filter: Array,
    *,
    groups: int,
    data_format: str,
    attributes: dict[str, Any],
    result: TensorType,
) -> Array:
    """Each tap of the filter adds the whole input, spread out by the stride, to the result."""
    channel = channel_axis(data_format, x.ndim)
    x = xp.moveaxis(x, channel, 1)
    moves, channels = _slides(x, filter, attributes), filter.shape[1] * groups
    extents = [int(size) for axis, size in enumerate(result.shape) if axis not in (0, channel)]
    canvas_extents = [int(s.before + extent + s.after) for s, extent in zip(moves, extents, strict=True)]
    canvas = xp.zeros((len(x), channels, *canvas_extents), x.dtype)
    columns = x.reshape(len(x), groups, len(filter) // groups, math.prod(x.shape[2:]))
    weights = filter.reshape(groups, len(filter) // groups, math.prod(filter.shape[1:])).swapaxes(1, 2)
    shares = (weights @ columns).reshape(len(x), channels, *filter.shape[2:], *x.shape[2:])
    for tap in np.ndindex(*filter.shape[2:]):
        spread = [
            slice(number * s.dilation, number * s.dilation + (s.extent - 1) * s.step + 1, s.step)
            for number, s in zip(tap, moves, strict=True)
        ]
        canvas[(..., *spread)] += shares[:, :, *tap]
    kept = [slice(s.before, s.before + extent) for s, extent in zip(moves, extents, strict=True)]
    return xp.moveaxis(canvas[(..., *kept)], 1, channel)
