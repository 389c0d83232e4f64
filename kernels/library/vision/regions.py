"""Regions of interest."""

from __future__ import annotations

import itertools

import numpy as np

from ....ir.core.types import TensorType
from ....ir.errors import KernelError
from ..reduce.reduction import largest_along
from ..registry import Array, ArrayModule, host_only, kernel
from .sampling import read_between_pixels

_LEVEL_NUDGE = 1e-6  # keeps a box of exactly a level's size from rounding down to the level below


def areas(xp: ArrayModule, boxes: Array, pixel: int) -> Array:
    """`pixel` is 1 where a box includes its right and bottom edges. A box that is inside out has no area."""
    width, height = boxes[..., 2] - boxes[..., 0], boxes[..., 3] - boxes[..., 1]
    return xp.where((width < 0) | (height < 0), 0, (width + pixel) * (height + pixel))


def spans(counts: Array | None, total: int) -> list[slice]:
    """Which of `total` boxes belong to each image."""
    sizes = [total] if counts is None else counts.ravel().tolist()
    if sum(sizes) != total or min(sizes, default=0) < 0:
        raise KernelError(f"the images' counts of boxes, {sizes}, do not add up to {total}")
    return [slice(*bounds) for bounds in itertools.pairwise(itertools.accumulate(sizes, initial=0))]


def image_numbers(xp: ArrayModule, counts: Array | None, total: int) -> Array:
    sizes = [span.stop - span.start for span in spans(counts, total)]
    return xp.repeat(xp.arange(len(sizes)), sizes)


def _sample(xp: ArrayModule, x: Array, numbers: Array, rows: Array, columns: Array) -> Array:
    """Up to one pixel outside the image reads its edge, and further out is zero."""
    inside, positions = True, []
    for position, extent in zip((rows[:, :, None], columns[:, None, :]), x.shape[2:], strict=True):
        inside = inside & (position >= -1) & (position <= extent)
        positions.append(xp.clip(position, 0, extent - 1))
    return xp.where(xp.asarray(inside)[..., None], read_between_pixels(xp, x, numbers[:, None, None], positions), 0)


@kernel()
def roi_align(
    xp: ArrayModule,
    x: Array,
    boxes: Array,
    counts: Array | None,
    *,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    result: TensorType,
) -> Array:
    """One step takes the same sample from every bin of every box that has so many."""
    if not xp.isfinite(boxes).all():
        raise KernelError("a box is not finite")
    bins, numbers = result.shape[2:], image_numbers(xp, counts, len(boxes))
    x = xp.moveaxis(xp.ascontiguousarray(xp.moveaxis(x, 1, -1)), -1, 1)  # a pixel's channels are read together
    low, high = xp.split(boxes[:, [1, 0, 3, 2]] * spatial_scale - 0.5 * aligned, 2, 1)
    bin_sizes = (high - low if aligned else xp.maximum(high - low, 1)) / xp.asarray(bins, boxes.dtype)
    samples = xp.full_like(low, sampling_ratio) if sampling_ratio > 0 else xp.ceil(bin_sizes)
    total = xp.zeros((len(boxes), *bins, x.shape[1]), x.dtype)
    for sample in np.ndindex(*(max(int(count), 0) for count in largest_along(samples, (0,), False, 0).tolist())):
        (live,) = xp.nonzero((samples > xp.asarray(sample)).all(1))
        first = low[live] + bin_sizes[live] * (xp.asarray(sample, x.dtype) + 0.5) / samples[live]
        lines = [first[:, n, None] + bin_sizes[live, n, None] * xp.arange(bins[n], dtype=x.dtype) for n in (0, 1)]
        total[live] += _sample(xp, x, numbers[live], *lines)
    return xp.moveaxis(total / xp.maximum(samples.prod(1), 1)[:, None, None, None], -1, 1)


@kernel()
@host_only
def distribute_fpn_proposals(
    xp: ArrayModule,
    boxes: Array,
    counts: Array | None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool,
) -> list[Array]:
    scales = xp.sqrt(areas(xp, boxes, int(pixel_offset))) / refer_scale
    levels = xp.fmin(xp.fmax(xp.floor(xp.log2(scales + _LEVEL_NUDGE) + refer_level), min_level), max_level)
    members, images = [levels == level for level in range(min_level, max_level + 1)], spans(counts, len(boxes))
    sizes = [xp.asarray([int(member[span].sum()) for span in images], xp.int32) for member in members]
    places = xp.argsort(xp.argsort(levels, kind="stable")).astype(xp.int32)
    return [*(boxes[member] for member in members), *sizes, places[:, None]]
