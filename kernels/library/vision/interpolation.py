"""Resizing."""

from __future__ import annotations

import math
from typing import Any

from ....ir.core.definition import accepted_by
from ....ir.core.inference import replaced
from ....ir.dialects.pd_op.vision.interpolation import CUBIC_SHARPNESS, Stretch, has_half_pixel_centres, stretches
from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, kernel


def _step(stretch: Stretch, align_corners: bool, rank: int) -> float:
    extent, count = int(stretch.extent), int(stretch.count)
    if count == 1 and rank == 4:
        return 0
    if align_corners:
        return (extent - 1) / max(count - 1, 1)
    return 1 / stretch.scale if stretch.scale else extent / count


def _cubic_weight(xp: ArrayModule, distance: Array) -> Array:
    near = (CUBIC_SHARPNESS + 2) * distance**3 - (CUBIC_SHARPNESS + 3) * distance**2 + 1
    return xp.where(distance <= 1, near, CUBIC_SHARPNESS * (distance - 1) * (distance - 2) ** 2)


def _blend(xp: ArrayModule, x: Array, axis: int, position: Array, is_cubic: bool) -> Array:
    position = position if is_cubic else xp.maximum(position, 0)
    total = 0
    for number in (-1, 0, 1, 2) if is_cubic else (0, 1):
        neighbour = xp.floor(position) + number
        distance = xp.abs(position - neighbour)
        weight = _cubic_weight(xp, distance) if is_cubic else 1 - distance
        taken = x.take(xp.clip(neighbour.astype(xp.int64), 0, x.shape[axis] - 1), axis)
        total = total + taken * weight.reshape(replaced((1,) * x.ndim, axis, len(position)))
    return total


@kernel("nearest_interp", "linear_interp", "bilinear_interp", "trilinear_interp", "bicubic_interp")
def interpolate(
    xp: ArrayModule, x: Array, *, interp_method: str, align_corners: bool, align_mode: int, attributes: dict[str, Any]
) -> Array:
    moves, dtype = stretches(x.shape, attributes), x.dtype
    if all(stretch.count == stretch.extent for stretch in moves):
        return x
    real = xp.float64 if dtype == xp.float64 else xp.float32
    shift = 0.5 if has_half_pixel_centres(interp_method, align_corners, align_mode) else 0
    for stretch in reversed(moves):
        if stretch.count == stretch.extent and stretch.scale in (None, 1):
            continue
        position = (xp.arange(stretch.count, dtype=real) + shift) * real(_step(stretch, align_corners, x.ndim)) - shift
        if interp_method == "nearest":
            index = (position + 0.5 if align_corners else position).astype(xp.int64)
            x = x.take(xp.minimum(index, stretch.extent - 1), stretch.axis)
        else:
            x = _blend(xp, x, stretch.axis, position, interp_method == "bicubic")
    return x.astype(dtype, copy=False)


@kernel()
def interp_by_scale(xp: ArrayModule, x: Array, scale: Array, *, attributes: dict[str, Any]) -> Array:
    scales = tuple(map(float, scale.ravel().tolist()))
    if not all(0 < each < math.inf for each in scales):
        raise KernelError(f"a scale must be positive and finite, not {list(scales)}")
    settings = attributes | {"scale": scales, "scale_tensor": (), "size_tensor": (), "out_size": ()}
    if not all(stretch.count for stretch in stretches(x.shape, settings)):
        raise KernelError("a resized image has at least one element along each axis")
    return interpolate(xp, x, **accepted_by(interpolate, settings | {"attributes": settings}))
