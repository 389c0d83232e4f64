"""Convolutions, and the sum of overlapping patches."""

from __future__ import annotations

from ......ir import dims
from ......ir.core.attributes import Ints
from ......ir.core.operations import Value
from ......ir.core.types import size_of
from ......ir.dims import Dim
from ...folding import FoldingBuilder
from ...operands import known_numbers, on_axis, padded, positions, reshaped, sizes_in
from ...rules import rule
from .windows import AutoPad, fixed_paddings, slides_over, windows_of, with_margins, with_total_padding


def _with_bias(b: FoldingBuilder, y: Value, bias: Value | None) -> Value:
    return y + on_axis(b, reshaped(b, bias, y.shape[1:2]), 1, y.rank) if bias else y


@rule("Conv")
def convolution(
    b: FoldingBuilder,
    x: Value,
    filter: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    moves = slides_over(x.shape, filter.shape[2:], strides, dilations, pads, auto_pad)
    if (paddings := fixed_paddings(moves)) is None:
        x, paddings = with_margins(b, x, moves, 0), [0] * 2 * len(moves)
    steps, gaps = [slide.step for slide in moves], [slide.dilation for slide in moves]
    y = b.create("conv3d" if x.rank == 5 else "conv2d", x, filter, steps, paddings, dilations=gaps, groups=group)
    return _with_bias(b, y, bias)


@rule("ConvTranspose")
def transposed_convolution(
    b: FoldingBuilder,
    x: Value,
    filter: Value,
    bias: Value | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    output_padding: Ints = (),
    output_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """The pads are cropped from the result. A wanted shape decides them, and any shortfall is added at the end."""
    moves = slides_over(x.shape, filter.shape[2:], strides, dilations, pads, "VALID" * (auto_pad == "VALID"))
    extras: list[Dim] = list(output_padding or (0,) * len(moves))
    if output_shape or auto_pad.startswith("SAME"):
        wanted = output_shape[-len(moves) :] or [slide.extent * slide.step for slide in moves]
        for number, (slide, size) in enumerate(zip(moves, wanted, strict=True)):
            excess = (slide.extent - 1) * slide.step + slide.reach + extras[number] - size
            moves[number] = with_total_padding(slide, dims.maximum(excess, 0), auto_pad)
            extras[number] -= dims.minimum(excess, 0)
    settings = {"strides": [slide.step for slide in moves], "dilations": [slide.dilation for slide in moves]}
    paddings, pairs = fixed_paddings(moves), list(zip(moves, extras, strict=True))
    if paddings is not None and all(isinstance(extra, int) and 0 <= extra < slide.step for slide, extra in pairs):
        y = b.conv2d_transpose(x, filter, paddings=paddings, output_padding=extras, groups=group, **settings)
    else:
        whole = b.conv2d_transpose(x, filter, paddings=[0] * len(moves), groups=group, **settings)
        y = padded(b, whole, {slide.axis: (-slide.before, extra - slide.after) for slide, extra in pairs})
    return _with_bias(b, y, bias)


@rule("DeformConv")
def deformable_convolution(
    b: FoldingBuilder,
    x: Value,
    filter: Value,
    offset: Value,
    bias: Value | None = None,
    mask: Value | None = None,
    *,
    dilations: Ints = (1, 1),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (1, 1),
) -> Value:
    paddings = fixed_paddings(slides_over(x.shape, filter.shape[2:], strides, dilations, pads))
    return _with_bias(
        b, b.deformable_conv(x, offset, filter, mask, strides, paddings, dilations, offset_group, group), bias
    )


@rule("Col2Im")
def columns_to_image(
    b: FoldingBuilder,
    x: Value,
    image_shape: Value,
    block_shape: Value,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """The windows of an image of the pixels' numbers say where each element goes. The padding has a spare number."""
    extents, block = sizes_in(b, image_shape), known_numbers(b, block_shape, "the shape of a block")
    moves, pixels = slides_over((1, 1, *extents), block, strides, dilations, pads), size_of(extents)
    places = windows_of(b, reshaped(b, positions(b, pixels), [1, 1, *extents]), moves, pixels)
    places = b.transpose(places, [0, 1, *range(2 + len(moves), places.rank), *range(2, 2 + len(moves))])
    batch, channels, count = x.shape[0], x.shape[1] // size_of(block), places.tensor.size
    canvas, elements = b.full([batch, channels, pixels + 1], 0, x.dtype), reshaped(b, x, [batch, channels, count])
    sums = b.index_add(canvas, reshaped(b, places, [count]), elements, 2)
    return reshaped(b, padded(b, sums, {2: (0, -1)}), [batch, channels, *extents])
