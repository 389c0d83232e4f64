"""Pools. Paddle's ops serve for the usual ones, and the others are reductions over windows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ......ir import dims
from ......ir.core.attributes import Ints
from ......ir.core.operations import Value
from ......ir.core.types import INT64, extreme_of, kind_of, size_of
from ......ir.dialects.pd_op.nn.windows import Slide
from ......ir.errors import UnsupportedError
from ...folding import FoldingBuilder
from ...operands import converted, positions, reshaped, sizes_in, widened
from ...rules import rule
from .windows import AutoPad, fixed_paddings, slides_over, windows_of, with_margins


def _rounded_up(moves: Sequence[Slide], ceil_mode: bool, auto_pad: str) -> list[Slide]:
    """Padded further, so that a last window may overhang the end. It may not start in the padding."""
    if not ceil_mode or auto_pad.startswith("SAME"):
        return list(moves)
    return [replace(slide, after=dims.minimum(slide.after + slide.step - 1, slide.reach - 1)) for slide in moves]


def _paddle_pool(b: FoldingBuilder, x: Value, moves: Sequence[Slide], kind: str) -> Value | None:
    paddings = fixed_paddings(moves)
    if paddings is None or x.rank not in (4, 5) or kind_of(x.dtype) != "f" or any(each.dilation > 1 for each in moves):
        return None
    sizes, steps = [slide.size for slide in moves], [slide.step for slide in moves]
    return b.create(f"pool{len(moves)}d", x, sizes, steps, paddings, pooling_type=kind)


def _window_sums(b: FoldingBuilder, x: Value, moves: Sequence[Slide]) -> Value:
    return b.sum(windows_of(b, x, moves, 0), range(x.rank, x.rank + len(moves)))


@rule("MaxPool")
def max_pool(
    b: FoldingBuilder,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: bool = False,
    strides: Ints = (),
    outputs: int,
) -> list[Value]:
    """An index is that of the first largest element of a window, and counts through the whole tensor."""
    moves = _rounded_up(slides_over(x.shape, kernel_shape, strides, dilations, pads, auto_pad), ceil_mode, auto_pad)
    if outputs == 1 and (pooled := _paddle_pool(b, x, moves, "max")):
        return [pooled]
    values, nowhere = windows_of(b, x, moves, extreme_of(x.dtype, highest=False)), extreme_of(INT64, highest=True)
    peak = b.max(values, axes := range(x.rank, values.rank), True)
    numbers = reshaped(b, positions(b, x.tensor.size), x.shape)
    first = b.min(
        b.where(b.equal(values, peak) | b.isnan(values), windows_of(b, numbers, moves, nowhere), nowhere), axes
    )
    if storage_order:
        mirrored = reshaped(b, numbers, [*x.shape[:2], *x.shape[:1:-1]])
        by_columns = b.transpose(mirrored, [0, 1, *range(x.rank - 1, 1, -1)])
        first = b.cinn.gather(reshaped(b, by_columns, [x.tensor.size]), [first])
    return [reshaped(b, peak, first.shape), first]


@rule("AveragePool")
def average_pool(
    b: FoldingBuilder,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    count_include_pad: bool = False,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    """What overhangs for the sake of `ceil_mode` never counts."""
    declared = slides_over(x.shape, kernel_shape, strides, dilations, pads, auto_pad)
    moves = _rounded_up(declared, ceil_mode, auto_pad)
    if count_include_pad and ceil_mode and max(dilations, default=1) > 1:
        raise UnsupportedError("with dilations, ceil_mode and count_include_pad, engines differ on what is counted")
    if count_include_pad:
        pairs = zip(declared, moves, strict=True)
        x = with_margins(b, x, [replace(own, after=dims.minimum(own.after, slide.after)) for own, slide in pairs], 0)
        pairs = zip(declared, moves, strict=True)
        moves = [replace(slide, before=0, after=dims.maximum(slide.after - own.after, 0)) for own, slide in pairs]
    if pooled := _paddle_pool(b, x, moves, "avg"):
        return pooled
    wide = widened(b, x)
    counts = _window_sums(b, b.full([1, 1, *x.shape[2:]], 1, wide.dtype), moves)
    return converted(b, _window_sums(b, wide, moves) / counts, x.dtype)


@rule("LpPool")
def lp_pool(
    b: FoldingBuilder,
    x: Value,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: bool = False,
    dilations: Ints = (),
    p: int = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    moves = _rounded_up(slides_over(x.shape, kernel_shape, strides, dilations, pads, auto_pad), ceil_mode, auto_pad)
    return converted(b, b.pow(_window_sums(b, b.pow(b.abs(widened(b, x)), p), moves), 1 / p), x.dtype)


@rule("GlobalAveragePool")
def global_average_pool(b: FoldingBuilder, x: Value) -> Value:
    return b.mean(x, range(2, x.rank), True) if x.rank > 2 else x


@rule("GlobalMaxPool")
def global_max_pool(b: FoldingBuilder, x: Value) -> Value:
    return b.max(x, range(2, x.rank), True) if x.rank > 2 else x


@rule("GlobalLpPool")
def global_lp_pool(b: FoldingBuilder, x: Value, *, p: int = 2) -> Value:
    rows = reshaped(b, x, [*x.shape[:2], size_of(x.shape[2:])])
    return reshaped(b, b.p_norm(rows, p, 2), [*x.shape[:2], *[1] * (x.rank - 2)])


@rule("MaxUnpool")
def max_unpool(
    b: FoldingBuilder,
    x: Value,
    indices: Value,
    output_shape: Value | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> Value:
    moves = slides_over(x.shape, kernel_shape, strides, (), pads)
    extents = [(slide.extent - 1) * slide.step + slide.size - slide.before - slide.after for slide in moves]
    shape = sizes_in(b, output_shape) or (*x.shape[:2], *extents)
    places, elements = (reshaped(b, each, [x.tensor.size]) for each in (indices, x))
    return reshaped(b, b.put_along_axis(b.full([size_of(shape)], 0, x.dtype), places, elements, 0), shape)
