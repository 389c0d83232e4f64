"""Pools."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ....ir.core.attributes import Ints
from ....ir.core.definition import find_definition
from ....ir.core.inference import replaced
from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.nn.pooling import Pooling, max_pool, power_slides
from ..index.search import first_extreme
from ..reduce.reduction import mean_along, sum_along
from ..registry import Array, ArrayModule, kernel
from .windows import padded_windows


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
    settings = Pooling(**attributes)
    if (bins := settings.bins(x.ndim)) is not None:
        for axis, count in bins.items():
            x = _pool_bins(xp, x, axis, int(count), settings.pooling_type)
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


@kernel("cinn_op.pool2d")
def unpadded_pool(xp: ArrayModule, x: Array, *, attributes: dict[str, Any]) -> Array:
    defaults = {name: parameter.default for name, parameter in find_definition("pool2d").attributes.items()}
    return pool(xp, x, attributes=defaults | attributes)


def _members(settings: Pooling, shape: Ints) -> list[np.ndarray]:
    """For each spatial axis, the positions in each window or bin. Some lie outside the axis."""
    if (bins := settings.bins(len(shape))) is None:
        moves = settings.slides(shape)
        return [np.arange(int(s.count))[:, None] * s.step - int(s.before) + np.arange(int(s.size)) for s in moves]
    bounds = [np.array(bin_bounds(shape[axis], int(count))).T[..., None] for axis, count in bins.items()]
    return [np.minimum(start + np.arange((end - start).max()), end - 1) for start, end in bounds]


@kernel("max_pool2d_with_index", "max_pool3d_with_index")
def pool_with_index(xp: ArrayModule, x: Array, *, attributes: dict[str, Any], result: TensorType) -> list[Array]:
    places, inside = xp.zeros((1, 1), xp.int32), xp.ones((1, 1), bool)
    for members, extent in zip(map(xp.asarray, _members(max_pool(attributes), x.shape)), x.shape[2:], strict=True):
        members, count = members[None, :, None, :], len(places) * len(members)
        places = (places[:, None, :, None] * extent + members).reshape(count, -1)
        inside = (inside[:, None, :, None] & (members >= 0) & (members < extent)).reshape(count, -1)
    # Padding stands in for the window's first element, so that it can never win over an element of -inf.
    first = xp.take_along_axis(xp.where(inside, places, -1), inside.argmax(1)[:, None], 1)
    places = xp.where(inside, places, first)
    values = xp.where(places < 0, -math.inf, x.reshape(*x.shape[:2], math.prod(x.shape[2:]))[..., places])
    indices = places[xp.arange(len(places)), first_extreme(xp, values, -1, highest=True)].astype(xp.int32)
    return [values.max(-1).reshape(result.shape), indices.reshape(result.shape)]


@kernel()
def lp_pool2d(xp: ArrayModule, x: Array, *, norm_type: float, attributes: dict[str, Any]) -> Array:
    moves = power_slides(x.shape, attributes)
    window_axes = tuple(range(x.ndim, x.ndim + len(moves)))
    if norm_type == math.inf:
        return padded_windows(xp, x, moves, -math.inf).max(window_axes)
    return sum_along(xp, padded_windows(xp, x**norm_type, moves, 0), window_axes) ** (1 / norm_type)
