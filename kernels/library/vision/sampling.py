"""Images read at coordinates that a tensor holds."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from ....ir.core.attributes import Ints
from ..registry import Array, ArrayModule, kernel


def _in_pixels(xp: ArrayModule, coordinate: Array, extent: int, padding_mode: str, align_corners: bool) -> Array:
    span = extent - align_corners
    position = (coordinate + 1) / 2 * span
    if padding_mode == "reflection" and span:
        position = span - xp.abs(xp.fmod(xp.abs(position), 2 * span) - span)
    position = position if align_corners else position - 0.5
    return position if padding_mode == "zeros" else xp.clip(position, 0, extent - 1)


def read_pixels(xp: ArrayModule, images: Array, numbers: Array, pixels: Sequence[Array]) -> Array:
    """The channels of `images[numbers]` at whole coordinates, on a new last axis. Zero outside the image."""
    inside = True
    for pixel, extent in zip(pixels, images.shape[2:], strict=True):
        inside = inside & (pixel >= 0) & (pixel < extent)
    indices = [xp.where(inside, pixel, 0).astype(xp.int64) for pixel in pixels]
    return xp.where(xp.asarray(inside)[..., None], images[(numbers, slice(None), *indices)], 0)


def read_between_pixels(xp: ArrayModule, images: Array, numbers: Array, positions: Sequence[Array]) -> Array:
    """Like `read_pixels`, with linear interpolation."""
    total = 0
    for corner in itertools.product((0, 1), repeat=len(positions)):
        pixels = [xp.floor(position) + side for position, side in zip(positions, corner, strict=True)]
        weight = math.prod(1 - xp.abs(position - pixel) for position, pixel in zip(positions, pixels, strict=True))
        total = total + read_pixels(xp, images, numbers, pixels) * xp.asarray(weight)[..., None]
    return total


@kernel()
def grid_sample(xp: ArrayModule, x: Array, grid: Array, *, mode: str, padding_mode: str, align_corners: bool) -> Array:
    coordinates = xp.moveaxis(grid, -1, 0)[::-1]
    positions = [
        _in_pixels(xp, *pair, padding_mode, align_corners) for pair in zip(coordinates, x.shape[2:], strict=True)
    ]
    numbers = xp.arange(len(x)).reshape(len(x), *[1] * (x.ndim - 2))
    if mode == "nearest":
        samples = read_pixels(xp, x, numbers, [xp.rint(position) for position in positions])
    else:
        samples = read_between_pixels(xp, x, numbers, positions)
    return xp.moveaxis(samples, -1, 1).astype(x.dtype, copy=False)


@kernel()
def affine_grid(xp: ArrayModule, theta: Array, *, output_shape: Ints, align_corners: bool) -> Array:
    lines = [xp.linspace(-1, 1, size) * (1 if align_corners else 1 - 1 / max(size, 1)) for size in output_shape[2:]]
    coordinates = xp.meshgrid(*lines, indexing="ij")[::-1]
    points = xp.stack([*coordinates, xp.ones(output_shape[2:])], -1)
    return xp.einsum("...k,njk->n...j", points, theta).astype(theta.dtype)
