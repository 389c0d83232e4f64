"""The geometry of a window that slides over an image, which convolutions and pools share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.inference import Inference
from ....core.operations import Value
from ....core.types import Shape
from ....dims import Dim
from ....errors import ShapeError
from ..data_formats import spatial_axes

PaddingAlgorithm = Literal["EXPLICIT", "SAME", "VALID"]


@dataclass(frozen=True)
class Slide:
    """A window's way along one axis."""

    axis: int
    extent: Dim
    size: Dim
    step: int
    dilation: int
    before: Dim
    after: Dim

    @property
    def reach(self) -> Dim:
        return (self.size - 1) * self.dilation + 1

    @property
    def padded_extent(self) -> Dim:
        return self.before + self.extent + self.after

    @property
    def count(self) -> Dim:
        return (self.padded_extent - self.reach) // self.step + 1

    def with_partial_window(self) -> Slide:
        """Padded further, so that a last window that overhangs the end is counted."""
        return replace(self, after=self.after + self.step - 1)

    def with_lone_window(self) -> Slide:
        """Padded further, for a first window that overhangs by less than a step: Paddle's count rounds towards zero."""
        if self.step == 1 or dims.at_most(self.reach, self.before + 1 + self.after):
            return self  # only an empty axis could be too short, which is not worth a harder dim
        return replace(self, after=dims.maximum(self.padded_extent, self.reach) - self.before - self.extent)


def slides(
    shape: Shape, data_format: str, sizes: Dims, strides: Ints, dilations: Ints, paddings: Ints, algorithm: str
) -> list[Slide]:
    axes = spatial_axes(data_format, len(shape))
    if len(paddings) == len(axes):
        paddings = tuple(padding for padding in paddings for _ in range(2))
    if not len(axes) == len(sizes) == len(strides) == len(dilations) == len(paddings) / 2:
        raise ShapeError(f"the window's attributes do not fit {len(axes)} spatial axes")
    if any(dims.at_most(each, 0) for each in (*sizes, *strides, *dilations)) or min(paddings) < 0:
        raise ShapeError("a window's sizes, strides and dilations must be positive, and its paddings not negative")
    explicit = zip(axes, sizes, strides, dilations, paddings[::2], paddings[1::2], strict=True)
    return [_padded_by(algorithm, Slide(axis, shape[axis], *rest)) for axis, *rest in explicit]


def _padded_by(algorithm: str, slide: Slide) -> Slide:
    if algorithm == "VALID":
        return replace(slide, before=0, after=0)
    if algorithm == "SAME":  # Paddle also drops the dilation
        count = dims.ceil_divide(slide.extent, slide.step)
        padding = dims.maximum((count - 1) * slide.step + slide.size - slide.extent, 0)
        return replace(slide, dilation=1, before=padding // 2, after=padding - padding // 2)
    return slide


def slid_shape(check: Inference, shape: Shape, moves: Sequence[Slide]) -> list[Dim]:
    result = list(shape)
    for slide in moves:
        check.at_most(slide.reach, slide.padded_extent, "a window must fit in its padded input")
        result[slide.axis] = slide.count
    return result


def padded(b: Builder, x: Value, moves: Sequence[Slide], fill: float) -> Value:
    before: list[Dim] = [0] * x.rank
    after = list(before)
    for slide in moves:
        before[slide.axis], after[slide.axis] = slide.before, slide.after
    return b.cinn.pad(x, before, after, fill)


def padded_windows(b: Builder, x: Value, moves: Sequence[Slide], fill: float) -> Value:
    fields = ([getattr(slide, field) for slide in moves] for field in ("axis", "size", "step", "dilation"))
    return b.cinn.windows(padded(b, x, moves, fill), *fields)
