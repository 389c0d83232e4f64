"""Pools."""

from __future__ import annotations

import math
from typing import Any

from ...ir.dialects.pd_op.pooling import Pool
from ...ir.inference import replaced
from .reduction import mean_along, sum_along
from .registry import Array, ArrayModule, kernel
from .sliding import padded_windows


def bin_bounds(size: int, count: int) -> list[tuple[int, int]]:
    """Where each of `count` adaptive bins starts and ends. Neighbours may share an element."""
    return [(number * size // count, -(-(number + 1) * size // count)) for number in range(count)]


def _pool_bins(xp: ArrayModule, x: Array, axis: int, count: int, pooling_type: str) -> Array:
    parts = [x[(*[slice(None)] * axis, slice(*bounds))] for bounds in bin_bounds(x.shape[axis], count)]
    return xp.stack(
        [part.max(axis) if pooling_type == "max" else mean_along(xp, part, (axis,)) for part in parts], axis
    )


@kernel("pool2d", "pool3d")
def pool(xp: ArrayModule, x: Array, *, attributes: dict[str, Any]) -> Array:
    settings = Pool(**attributes)
    if (bins := settings.bins(x.ndim)) is not None:
        for axis, count in bins.items():
            x = _pool_bins(xp, x, axis, count, settings.pooling_type)
        return x
    moves = settings.slides(x.shape)
    window_axes = tuple(range(x.ndim, x.ndim + len(moves)))
    if settings.pooling_type == "max":
        return padded_windows(xp, x, moves, -math.inf).max(window_axes)
    divisor = 1
    for slide in moves:
        positions = xp.arange(slide.count)[:, None] * slide.step - slide.before + xp.arange(slide.size)
        low, high = settings.counted_range(slide)
        counts = ((positions >= low) & (positions < high)).sum(1)
        divisor = divisor * counts.reshape(replaced((1,) * x.ndim, slide.axis, slide.count)).astype(x.dtype)
    return sum_along(xp, padded_windows(xp, x, moves, 0), window_axes) / divisor
