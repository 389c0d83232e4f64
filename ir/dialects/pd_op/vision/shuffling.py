"""Ops that move an image's elements between its channels and its extent."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace
from typing import Literal

import numpy as np

from ....core.attributes import Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, fixed_sizes, replaced, require_kind, require_rank
from ....core.operations import Value
from ....core.types import Shape, TensorType, size_of
from ....dims import Dim
from ....errors import ShapeError
from ..data_formats import channel_axis
from ..nn.convolution import overlapped
from ..nn.windows import Slide, padded_windows, slid_shape, slides
from ..shape.slice import sliced

ImageFormat = Literal["NCHW", "NHWC"]


def _divided(check: Inference, size: Dim, factor: int) -> Dim:
    if factor < 1:
        raise ShapeError("a shuffle's factor must be positive")
    check.equal(size % factor, 0, f"a shuffled axis must divide by {factor}")
    return size // factor


def _channels_first(x: TensorType, data_format: str) -> Shape:
    require_rank(x, 4)
    return tuple(x.shape[data_format.index(letter)] for letter in "NCHW")


def _image(x: TensorType, data_format: str, *channels_first: Dim) -> TensorType:
    return x.with_shape(channels_first["NCHW".index(letter)] for letter in data_format)


def _regrouped(b: Builder, x: Value, sizes: dict[str, Dim], before: str, after: str, result: TensorType) -> Value:
    """Split the axes into those that `before` names, and merge them again in the order of `after`."""
    parts = b.cinn.reshape(x, [sizes[label] for label in before])
    return b.cinn.reshape(b.transpose(parts, [before.index(label) for label in after]), result.shape)


def _spread_and_packed(data_format: str) -> tuple[str, str]:
    """A block's row `i` and column `j` lie within the height and width, or within the channels."""
    return data_format.replace("H", "Hi").replace("W", "Wj"), data_format.replace("C", "Cij")


@pd_op.define()
def pixel_shuffle(
    check: Inference, x: TensorType, *, upscale_factor: int, data_format: ImageFormat = "NCHW"
) -> TensorType:
    batch, channels, height, width = _channels_first(x, data_format)
    channels = _divided(check, channels, upscale_factor * abs(upscale_factor))
    return _image(x, data_format, batch, channels, height * upscale_factor, width * upscale_factor)


@pixel_shuffle.decomposition
def _(b: Builder, x: Value, *, upscale_factor: int, data_format: str, result: TensorType) -> Value:
    spread, packed = _spread_and_packed(data_format)
    sizes = dict(zip(data_format, x.shape, strict=True)) | dict.fromkeys("ij", upscale_factor)
    return _regrouped(b, x, sizes | {"C": sizes["C"] // upscale_factor**2}, packed, spread, result)


@pd_op.define()
def pixel_unshuffle(
    check: Inference, x: TensorType, *, downscale_factor: int, data_format: ImageFormat = "NCHW"
) -> TensorType:
    batch, channels, *extents = _channels_first(x, data_format)
    height, width = (_divided(check, extent, downscale_factor) for extent in extents)
    return _image(x, data_format, batch, channels * downscale_factor**2, height, width)


@pixel_unshuffle.decomposition
def _(b: Builder, x: Value, *, downscale_factor: int, data_format: str, result: TensorType) -> Value:
    sizes = dict(zip(data_format, result.shape, strict=True)) | dict.fromkeys("ij", downscale_factor)
    return _regrouped(b, x, sizes | {"C": x.shape[data_format.index("C")]}, *_spread_and_packed(data_format), result)


@pd_op.define()
def channel_shuffle(check: Inference, x: TensorType, *, groups: int, data_format: ImageFormat = "NCHW") -> TensorType:
    _divided(check, _channels_first(x, data_format)[1], groups)
    return x


@channel_shuffle.decomposition
def _(b: Builder, x: Value, *, groups: int, data_format: str, result: TensorType) -> Value:
    sizes = dict(zip(data_format, replaced(x.shape, channel_axis(data_format, 4), groups), strict=True))
    sizes["k"] = x.shape[channel_axis(data_format, 4)] // groups
    return _regrouped(b, x, sizes, data_format.replace("C", "Ck"), data_format.replace("C", "kC"), result)


def unfold_slides(shape: Shape, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints) -> list[Slide]:
    """Unlike a convolution's, the paddings are top, left, bottom, right."""
    return slides(shape, "NCHW", kernel_sizes, strides, dilations, paddings[::2] + paddings[1::2], "EXPLICIT")


@pd_op.define()
def unfold(
    check: Inference, x: TensorType, *, kernel_sizes: Ints, strides: Ints, paddings: Ints, dilations: Ints
) -> TensorType:
    """Each window of an image, as a column."""
    require_rank(x, 4)
    moves = unfold_slides(x.shape, kernel_sizes, strides, paddings, dilations)
    batch, channels, *counts = slid_shape(check, x.shape, moves)
    return x.with_shape([batch, channels * size_of(kernel_sizes), size_of(counts)])


@unfold.decomposition
def _(b: Builder, x: Value, *, attributes: dict[str, Ints], result: TensorType) -> Value:
    patches = padded_windows(b, x, unfold_slides(x.shape, **attributes), 0)
    return b.cinn.reshape(b.transpose(patches, [0, 1, 4, 5, 2, 3]), result.shape)


def fold_slides(attributes: dict[str, Ints]) -> list[Slide]:
    """Those of the `unfold` that it reverses."""
    geometry = (attributes[name] for name in ("kernel_sizes", "strides", "paddings", "dilations"))
    return unfold_slides((1, 1, *attributes["output_sizes"]), *geometry)


@pd_op.define()
def fold(
    check: Inference,
    x: TensorType,
    *,
    output_sizes: Ints,
    kernel_sizes: Ints,
    strides: Ints,
    paddings: Ints,
    dilations: Ints,
) -> TensorType:
    """Adds each column to the window of an image that `unfold` would take it from."""
    require_rank(require_kind(x, "fc"), 3)
    image = x.with_shape(check.sizes([x.shape[0], x.shape[1] // max(math.prod(kernel_sizes), 1), *output_sizes]))
    columns = unfold.infer(
        check, image, kernel_sizes=kernel_sizes, strides=strides, paddings=paddings, dilations=dilations
    )
    check.equal_shapes(x.shape, columns.shape, "there is a column for each window, with a row for each element")
    return image


@fold.decomposition
def _(b: Builder, x: Value, *, dilations: Ints, attributes: dict[str, Ints], result: TensorType) -> Value | None:
    if dilations != (1, 1):
        return None
    rows, columns = moves = fold_slides(attributes)
    shares = b.cinn.reshape(x, [*result.shape[:2], rows.size, columns.size, rows.count, columns.count])
    shares = b.transpose(shares, [0, 1, 4, 2, 5, 3])
    for slide in moves:
        shares = overlapped(b, shares, slide.axis, replace(slide, extent=slide.count), slide.extent)
    return shares


def shifted_channels(channels: Dim, shift_ratio: float) -> tuple[int, int]:
    """Where the channels that come from the previous frame end, and those from the next. Paddle counts in float32."""
    (count,) = fixed_sizes([channels], "the axis of channels")
    return int(count * np.float32(shift_ratio)), int(2 * count * np.float32(shift_ratio))


@pd_op.define()
def temporal_shift(
    check: Inference, x: TensorType, *, seg_num: int, shift_ratio: float = 0.25, data_format: ImageFormat = "NCHW"
) -> TensorType:
    """Each `seg_num` images are the frames of a clip. Beyond its ends are zeros."""
    batch, channels, *_ = _channels_first(x, data_format)
    _divided(check, batch, seg_num)
    if not 0 <= shift_ratio <= 0.5:
        raise ShapeError("shift_ratio lies between 0 and 0.5")
    shifted_channels(channels, shift_ratio)
    return x


@temporal_shift.decomposition
def _(b: Builder, x: Value, *, seg_num: int, shift_ratio: float, data_format: str) -> Value:
    axis, margins = data_format.index("C") + 1, [0, 1, 0, 0, 0]
    clips = b.cinn.pad(b.cinn.reshape(x, [x.shape[0] // seg_num, seg_num, *x.shape[1:]]), margins, margins)
    bounds = itertools.pairwise([0, *shifted_channels(clips.shape[axis], shift_ratio), clips.shape[axis]])
    parts = [
        sliced(b, clips, {1: (first_frame, 1, seg_num), axis: (start, 1, end - start)})
        for first_frame, (start, end) in zip((0, 2, 1), bounds, strict=True)
    ]
    return b.cinn.reshape(b.cinn.concat(parts, axis), x.shape)
