"""An image's elements, moved between its channels and its extent."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from ....ir.core.attributes import Ints
from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.vision.shuffling import fold_slides, shifted_channels, unfold_slides
from ..nn.windows import padded_windows
from ..registry import Array, ArrayModule, keeps_halves, kernel


def _phases(factor: int, data_format: str) -> list[tuple[Any, Any]]:
    """For each place in a block: its index in the large image, and that of its channels in the small one."""
    phases = []
    for number, (row, column) in enumerate(itertools.product(range(factor), repeat=2)):
        large = {"H": slice(row, None, factor), "W": slice(column, None, factor)}
        small = {"C": slice(number, None, factor * factor)}
        phases.append(tuple(tuple(index.get(axis, slice(None)) for axis in data_format) for index in (large, small)))
    return phases


@kernel()
@keeps_halves
def pixel_shuffle(xp: ArrayModule, x: Array, *, upscale_factor: int, data_format: str, result: TensorType) -> Array:
    image = xp.empty(result.shape, x.dtype)
    for large, small in _phases(upscale_factor, data_format):
        image[large] = x[small]
    return image


@kernel()
@keeps_halves
def pixel_unshuffle(xp: ArrayModule, x: Array, *, downscale_factor: int, data_format: str, result: TensorType) -> Array:
    image = xp.empty(result.shape, x.dtype)
    for large, small in _phases(downscale_factor, data_format):
        image[small] = x[large]
    return image


@kernel()
@keeps_halves
def channel_shuffle(xp: ArrayModule, x: Array, *, groups: int, data_format: str) -> Array:
    axis = data_format.index("C")
    return x.take(xp.arange(x.shape[axis]).reshape(groups, x.shape[axis] // groups).T.ravel(), axis)


@kernel()
@keeps_halves
def unfold(xp: ArrayModule, x: Array, *, attributes: dict[str, Ints], result: TensorType) -> Array:
    patches = padded_windows(xp, x, unfold_slides(x.shape, **attributes), 0)
    return xp.moveaxis(patches, (2, 3), (4, 5)).reshape(result.shape)


@kernel()
def fold(xp: ArrayModule, x: Array, *, kernel_sizes: Ints, attributes: dict[str, Ints], result: TensorType) -> Array:
    moves = fold_slides(attributes)
    canvas = xp.zeros((*result.shape[:2], *(slide.padded_extent for slide in moves)), x.dtype)
    shares = x.reshape(*result.shape[:2], *kernel_sizes, *(slide.count for slide in moves))
    for tap in np.ndindex(*kernel_sizes):
        starts = (number * slide.dilation for number, slide in zip(tap, moves, strict=True))
        spread = [slice(at, at + slide.count * slide.step, slide.step) for at, slide in zip(starts, moves, strict=True)]
        canvas[(..., *spread)] += shares[:, :, *tap]
    return canvas[(..., *(slice(slide.before, slide.before + slide.extent) for slide in moves))]


@kernel()
@keeps_halves
def temporal_shift(xp: ArrayModule, x: Array, *, seg_num: int, shift_ratio: float, data_format: str) -> Array:
    axis = data_format.index("C") + 1
    clips = xp.moveaxis(x.reshape(len(x) // seg_num, seg_num, *x.shape[1:]), axis, 2)
    (early, late), shifted = shifted_channels(clips.shape[2], shift_ratio), xp.zeros(clips.shape, x.dtype)
    shifted[:, 1:, :early] = clips[:, :-1, :early]
    shifted[:, :-1, early:late] = clips[:, 1:, early:late]
    shifted[:, :, late:] = clips[:, :, late:]
    return xp.moveaxis(shifted, 2, axis).reshape(x.shape)
