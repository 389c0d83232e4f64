"""Ops that move an image's elements between its channels and its extent."""

from __future__ import annotations

from typing import Literal

from ....core.attributes import Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, replaced, require_rank
from ....core.operations import Value
from ....core.types import Shape, TensorType, size_of
from ....dims import Dim
from ....errors import ShapeError
from ..data_formats import channel_axis
from ..nn.windows import Slide, padded_windows, slid_shape, slides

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
