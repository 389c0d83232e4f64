"""Padding. A negative amount crops."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from .... import dims
from ....core.attributes import Dims, Scalar
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, require_rank
from ....core.operations import Value
from ....core.types import Shape, TensorType
from ....dims import Dim
from ....errors import ShapeError
from ..data_formats import spatial_axes
from ..elementwise.arithmetic import clamped
from .slice import sliced

Margins = Mapping[int, tuple[Dim, Dim]]  # what comes before and after each padded axis


def margins_of(axes: tuple[int, ...], paddings: Dims) -> Margins:
    if len(paddings) != 2 * len(axes):
        raise ShapeError(f"paddings needs two entries for each of {len(axes)} axes")
    return dict(zip(axes, zip(paddings[::2], paddings[1::2], strict=True), strict=True))


def volume_margins(paddings: Dims, data_format: str) -> Margins:
    """`pad3d` lists the innermost axis first."""
    return margins_of(spatial_axes(data_format, 5)[::-1], paddings)


def _padded_shape(check: Inference, shape: Shape, margins: Margins) -> Shape:
    for axis, (before, after) in margins.items():
        check.at_most(dims.maximum(-before, 0) + dims.maximum(-after, 0), shape[axis], "more is cropped than there is")
    return tuple(size + sum(margins.get(axis, ())) for axis, size in enumerate(shape))


def _filled(b: Builder, x: Value, margins: Margins, value: Scalar) -> Value:
    every = [margins.get(axis, (0, 0)) for axis in range(x.rank)]
    kept = {
        axis: (dims.maximum(-before, 0), 1, x.shape[axis] + dims.minimum(before, 0) + dims.minimum(after, 0))
        for axis, (before, after) in margins.items()
    }
    before, after = ([dims.maximum(margin[side], 0) for margin in every] for side in (0, 1))
    return b.cinn.pad(sliced(b, x, kept), before, after, value)


@pd_op.define()
def pad(check: Inference, x: TensorType, *, pad_value: Scalar = 0, paddings: Dims) -> TensorType:
    return x.with_shape(_padded_shape(check, x.shape, margins_of(tuple(range(x.rank)), paddings)))


@pad.decomposition
def _(b: Builder, x: Value, *, pad_value: Scalar, paddings: Dims) -> Value:
    return _filled(b, x, margins_of(tuple(range(x.rank)), paddings), pad_value)


@pd_op.define()
def pad3d(
    check: Inference,
    x: TensorType,
    *,
    paddings: Dims,
    mode: Literal["constant", "reflect", "replicate", "circular"] = "constant",
    pad_value: float = 0.0,
    data_format: Literal["NCDHW", "NDHWC"] = "NCDHW",
) -> TensorType:
    require_rank(x, 5)
    margins = volume_margins(paddings, data_format)
    for axis, margin in margins.items() if mode != "constant" else ():
        least = dims.maximum(*margin, 0) + 1 if mode == "reflect" else 1
        check.at_most(least, x.shape[axis], f"an axis is too short to be padded in {mode} mode")
    return x.with_shape(_padded_shape(check, x.shape, margins))


@pad3d.decomposition
def _(b: Builder, x: Value, *, paddings: Dims, mode: str, pad_value: float, data_format: str) -> Value:
    margins = volume_margins(paddings, data_format)
    if mode == "constant":
        return _filled(b, x, margins, pad_value)
    for axis, (before, after) in margins.items():
        if (before, after) != (0, 0):
            position = b.cinn.iota([before + x.shape[axis] + after]) - before
            x = b.cinn.gather(x, [_folded_in(b, position, x.shape[axis], mode)], axis)
    return x


def _folded_in(b: Builder, position: Value, size: Dim, mode: str) -> Value:
    if mode == "reflect":
        return (size - 1) - b.abs(b.abs(position) - (size - 1))
    return position % size if mode == "circular" else clamped(b, position, 0, size - 1)
