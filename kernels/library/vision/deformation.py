"""Convolution whose taps are moved by offsets."""

from __future__ import annotations

import math

from ....ir.core.attributes import Ints
from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.nn.windows import slides
from ..nn.convolution import blocked_product
from ..registry import Array, ArrayModule, kernel
from .sampling import read_between_pixels


@kernel()
def deformable_conv(
    xp: ArrayModule,
    x: Array,
    offset: Array,
    filter: Array,
    mask: Array | None,
    *,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
    deformable_groups: int,
    groups: int,
    result: TensorType,
) -> Array:
    images = x.reshape(len(x) * deformable_groups, x.shape[1] // deformable_groups, *x.shape[2:])
    taps = (len(images), *filter.shape[2:], *offset.shape[2:])
    offsets, indices = offset.reshape(*taps[:3], 2, *taps[3:]), xp.ix_(*map(xp.arange, taps))
    positions = [
        (indices[3 + n] * s.step + indices[1 + n] * s.dilation - s.before).astype(x.dtype) + offsets[:, :, :, n]
        for n, s in enumerate(slides(x.shape, "NCHW", filter.shape[2:], strides, dilations, paddings, "EXPLICIT"))
    ]
    samples = read_between_pixels(xp, images, indices[0], positions)
    samples = samples if mask is None else samples * mask.reshape(*taps, 1)
    depth = math.prod(filter.shape[1:])
    columns = xp.moveaxis(samples, -1, 1).reshape(len(x), groups, depth, math.prod(taps[3:]))
    return blocked_product(xp, filter.reshape(groups, len(filter) // groups, depth), columns).reshape(result.shape)
