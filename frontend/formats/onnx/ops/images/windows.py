"""The geometry of a sliding window, as ONNX's attributes give it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

from ......ir import dims
from ......ir.core.attributes import Dims, Ints
from ......ir.core.operations import Value
from ......ir.core.types import Shape
from ......ir.dialects.pd_op.nn.windows import Slide
from ......ir.dims import Dim
from ......ir.errors import ShapeError
from ...folding import FoldingBuilder
from ...operands import padded

AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""]


def slides_over(
    shape: Shape, sizes: Dims, strides: Ints, dilations: Ints, pads: Ints, auto_pad: str = ""
) -> list[Slide]:
    """One for each axis from the third on. `pads` has all that come before, and then all that come after."""
    count = len(shape) - 2
    strides, dilations, pads = strides or (1,) * count, dilations or (1,) * count, pads or (0,) * 2 * count
    if not 0 < count == len(sizes) == len(strides) == len(dilations) == len(pads) / 2:
        raise ShapeError(f"the window's attributes do not fit {count} spatial axes")
    if any(dims.at_most(each, 0) for each in (*sizes, *strides, *dilations)) or min(pads) < 0:
        raise ShapeError("a window's sizes, strides and dilations must be positive, and its pads not negative")
    fields = zip(range(2, len(shape)), shape[2:], sizes, strides, dilations, pads[:count], pads[count:], strict=True)
    return [_padded_by(auto_pad, Slide(*each)) for each in fields]


def _padded_by(auto_pad: str, slide: Slide) -> Slide:
    if auto_pad == "VALID":
        return replace(slide, before=0, after=0)
    if not auto_pad.startswith("SAME"):
        return slide
    count = dims.ceil_divide(slide.extent, slide.step)
    return with_total_padding(slide, dims.maximum((count - 1) * slide.step + slide.reach - slide.extent, 0), auto_pad)


def with_total_padding(slide: Slide, total: Dim, auto_pad: str) -> Slide:
    """An odd element goes at the end for `SAME_UPPER`, and otherwise in front."""
    before = total // 2 if auto_pad == "SAME_UPPER" else total - total // 2
    return replace(slide, before=before, after=total - before)


def with_margins(b: FoldingBuilder, x: Value, moves: Sequence[Slide], fill: Any) -> Value:
    return padded(b, x, {slide.axis: (slide.before, slide.after) for slide in moves}, fill)


def fixed_paddings(moves: Sequence[Slide]) -> list[Dim] | None:
    """As Paddle's ops take them, or None if they depend on the image's size."""
    paddings = [amount for slide in moves for amount in (slide.before, slide.after)]
    return paddings if all(isinstance(amount, int) for amount in paddings) else None


def windows_of(b: FoldingBuilder, x: Value, moves: Sequence[Slide], fill: Any) -> Value:
    """Each spatial axis counts windows, and for each a further axis runs along the window."""
    fields = ([getattr(slide, field) for slide in moves] for field in ("axis", "size", "step", "dilation"))
    return b.cinn.windows(with_margins(b, x, moves, fill), *fields)
