"""Resizing with antialiasing, one axis at a time."""

from __future__ import annotations

import math
from typing import Any

from ....ir.dialects.pd_op.vision.interpolation import Stretch, stretches
from ..registry import Array, ArrayModule, kernel

_SHARPNESS = -0.5  # of Keys' kernel, as in Pillow
_RADII = {"bilinear": 1, "bicubic": 2}


def _weights(xp: ArrayModule, distance: Array, method: str) -> Array:
    if method == "bilinear":
        return xp.maximum(1 - distance, 0)
    near = ((_SHARPNESS + 2) * distance - (_SHARPNESS + 3)) * distance**2 + 1
    return xp.where(distance < 1, near, xp.where(distance < 2, _SHARPNESS * (distance - 1) * (distance - 2) ** 2, 0))


def _step(stretch: Stretch, align_corners: bool) -> float:
    extent, count = int(stretch.extent), int(stretch.count)
    if align_corners:
        return (extent - 1) / (count - 1) if count > 1 else 0
    return 1 / stretch.scale if stretch.scale else extent / count


def _filtered(xp: ArrayModule, x: Array, stretch: Stretch, method: str, step: float) -> Array:
    """A tap that has no weight is left out, so that it passes on no NaN."""
    width, rows = max(step, 1), xp.moveaxis(x, stretch.axis, -1)
    centres, reach = (xp.arange(stretch.count)[:, None] + 0.5) * step, _RADII[method] * width
    places = xp.maximum(xp.floor(centres - reach + 0.5), 0) + xp.arange(min(math.ceil(2 * reach) + 1, rows.shape[-1]))
    weights = xp.where(places < stretch.extent, _weights(xp, xp.abs(places + 0.5 - centres) / width, method), 0)
    weights = (weights / weights.sum(1, keepdims=True)).astype(x.dtype)
    places = xp.minimum(places, stretch.extent - 1).astype(xp.int64)
    shares = (
        xp.where(weight != 0, rows.take(at, -1) * weight, 0) for at, weight in zip(places.T, weights.T, strict=True)
    )
    return xp.moveaxis(sum(shares), -1, stretch.axis)


@kernel()
def interp_antialias(
    xp: ArrayModule, x: Array, *, interp_method: str, align_corners: bool, attributes: dict[str, Any]
) -> Array:
    moves = stretches(x.shape, attributes)
    if all(stretch.count == stretch.extent for stretch in moves):
        return x
    for stretch in reversed(moves):
        x = _filtered(xp, x, stretch, interp_method, _step(stretch, align_corners))
    return x
