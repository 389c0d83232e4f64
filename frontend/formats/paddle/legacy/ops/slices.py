"""Slices, whose bounds under a negative step are not quite those of Python."""

from __future__ import annotations

from typing import Any

from ......ir import Builder, dims
from ......ir.core.attributes import Dims, Ints
from ......ir.core.inference import normal_axes
from ......ir.core.operations import Value
from ......ir.core.types import INT64, ArrayType
from ......ir.dims import Dim
from ......ir.errors import ShapeError
from ...spelling import spell
from ..description import PADDLE_3
from .arrays import sliced_array
from .rule import TYPED_VALUES, spelled

_OPEN = 2**31 - 1
_BOUNDS = {
    name: f"{name.title()}Tensor {name.title()}TensorList {name}" for name in ("starts", "ends", "strides", "steps")
}


@spelled("slice", "Input", "Out", "slice", **_BOUNDS)
def _(b: Builder, x: Value, *, attributes: Any) -> Value:
    return spell(b, _slice_array, [x], attributes) if isinstance(x.type, ArrayType) else b.slice(x, **attributes)


def _slice_array(b: Builder, array: Value, *, starts: Dim, ends: Dim, decrease_axis: Ints = ()) -> Value:
    return b.array_read(array, b.full([1], starts, INT64)) if decrease_axis else sliced_array(b, array, starts, ends)


def _sizes_along(x: Value, axes: Ints, *bounds: Dims) -> list[Dim]:
    if not x.rank or any(len(entries) != len(axes) for entries in bounds):
        raise ShapeError("a slice needs a start, an end and a step for each of its axes")
    return [x.shape[axis] for axis in normal_axes(axes, x.rank)]


def _backward_start(start: Dim, size: Dim) -> Dim:
    """A start before the front is the first element, where Python has none."""
    return dims.select(start, start, dims.maximum(start + size, 0))


def _backward_end(end: Dim, size: Dim, stops_short: bool) -> Dim:
    """An end of -1 is the place before the front. With `stops_short`, one further down is the first element."""
    if isinstance(end, int) and (end == -1 or end <= -_OPEN):
        return -_OPEN
    return dims.select(end, end, dims.select(end + 1, -size - 1, dims.maximum(end + size, 0) if stops_short else end))


def _as_in_python(x: Value, axes: Ints, starts: Dims, ends: Dims, steps: Ints, stops_short: bool) -> tuple[Dims, Dims]:
    bounds = [
        (start, end) if step > 0 else (_backward_start(start, size), _backward_end(end, size, stops_short))
        for size, start, end, step in zip(_sizes_along(x, axes, starts, ends, steps), starts, ends, steps, strict=True)
    ]
    return tuple(start for start, _ in bounds), tuple(end for _, end in bounds)


def _with_indices_as_ranges(axes: Ints, starts: Dims, ends: Dims, steps: Ints, dropped: Ints) -> Dims:
    """The index -1, where only a run knows it, comes as the range from -1 to 0."""
    return tuple(
        dims.select(start, end, dims.select(start + 1, _OPEN, end)) if axis in dropped and step > 0 else end
        for axis, start, end, step in zip(axes, starts, ends, steps, strict=True)
    )


@spelled("strided_slice", "Input", **_BOUNDS)
def _(
    b: Builder, x: Value, *, axes: Ints, starts: Dims, ends: Dims, strides: Ints, decrease_axis: Ints = (), version: int
) -> Value:
    starts, ends = _as_in_python(x, axes, starts, ends, strides, version < PADDLE_3)
    ends = _with_indices_as_ranges(axes, starts, ends, strides, decrease_axis)
    taken, dropped = b.strided_slice(x, starts, ends, strides, axes), normal_axes(decrease_axis, x.rank)
    kept = [size for axis, size in enumerate(taken.shape) if axis not in dropped]
    return b.cinn.reshape(taken, kept) if dropped else taken


@spelled("set_value", "Input ValueTensor", "Out", "set_value", **_BOUNDS, values=TYPED_VALUES)
def _(
    b: Builder,
    x: Value,
    value: Value | None = None,
    *,
    axes: Ints,
    starts: Dims,
    ends: Dims,
    steps: Ints = (),
    decrease_axes: Ints = (),
    attributes: Any,
) -> Value:
    steps = steps or (1,) * len(axes)
    starts, ends = _as_in_python(x, axes, starts, ends, steps, stops_short=False)
    ends = _with_indices_as_ranges(axes, starts, ends, steps, decrease_axes)
    if value:
        return b.set_value_with_tensor(x, value, starts, ends, steps, axes, decrease_axes, attributes.get("none_axes"))
    return b.set_value(x, **attributes | {"starts": starts, "ends": ends, "steps": steps})


@spelled(
    "crop crop_tensor", "X Y", "Out", "crop", shape="ShapeTensor Shape shape", offsets="OffsetsTensor Offsets offsets"
)
def _(b: Builder, x: Value, like: Value | None = None, *, attributes: Any) -> Value:
    return b.crop(x, **attributes | ({"shape": like.shape} if like else {}))
