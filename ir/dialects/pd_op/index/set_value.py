"""Python's `x[start:end:step] = value`, which gives a changed copy."""

from __future__ import annotations

import functools
import operator
from typing import Any

from .... import dims
from ....core.attributes import Dims, Ints, Scalar
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axes, replaced
from ....core.operations import Value
from ....core.types import Shape, TensorType, size_of
from ....dims import Dim
from ..shape.expand import repeated
from ..shape.slice import sliced, sliced_shape, strided_ranges


def aligned_shape(shape: Shape, rank: int, decrease_axes: Ints, none_axes: Ints) -> Shape:
    """The shape of an assigned value, with an axis for each of the target's `rank`.

    The value broadcasts against the target as it was indexed: less `decrease_axes`, and with a new axis before each
    of `none_axes`.
    """
    dropped, indexed = normal_axes(decrease_axes, rank), []
    for axis in range(rank):
        indexed += [None] * none_axes.count(axis) + [axis] * (axis not in dropped)
    indexed += [None] * sum(axis >= rank for axis in none_axes)
    sizes = dict(zip(reversed(indexed), reversed(shape), strict=False))
    return tuple(sizes.get(axis, 1) for axis in range(rank))


@pd_op.define()
def set_value_with_tensor(
    check: Inference,
    x: TensorType,
    value: TensorType,
    *,
    starts: Dims,
    ends: Dims,
    steps: Ints,
    axes: Ints,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
) -> TensorType:
    common_dtype(x, value)
    target = sliced_shape(x.shape, strided_ranges(x.shape, starts, ends, steps, axes))
    aligned = aligned_shape(value.shape, x.rank, decrease_axes, none_axes)
    check.equal(size_of(aligned), value.size, "an assigned value has no more axes than its target")
    for size, count in zip(aligned, target, strict=True):
        check.stretches(size, count)
    return x


@set_value_with_tensor.decomposition
def _(
    b: Builder, x: Value, value: Value, *, starts: Dims, ends: Dims, steps: Ints, axes: Ints, attributes: dict[str, Any]
) -> Value:
    value = b.cinn.reshape(
        value, aligned_shape(value.shape, x.rank, attributes["decrease_axes"], attributes["none_axes"])
    )
    tests = []
    for axis, (first, step, count) in strided_ranges(x.shape, starts, ends, steps, axes).items():
        size, stride = x.shape[axis], abs(int(step))
        low = first if int(step) > 0 else dims.clamp(first + (count - 1) * step, 0, size)
        reach = dims.maximum((count - 1) * stride + 1, 0)
        offset = b.cinn.iota(replaced((1,) * x.rank, axis, size), axis) - low
        tests += [offset >= 0, offset < reach, *([b.equal(offset % stride, 0)] if stride > 1 else [])]
        if value.shape[axis] != 1:
            spread = sliced(b, _spread(b, value, axis, int(step), count), {axis: (0, 1, reach)})
            value = b.cinn.pad(spread, *(replaced((0,) * x.rank, axis, gap) for gap in (low, size - low - reach)))
    value = b.cinn.broadcast(value, x.shape)
    return b.where(functools.reduce(operator.and_, tests), value, x) if tests else value


def _spread(b: Builder, value: Value, axis: int, step: int, count: Dim) -> Value:
    """`value` in the target's order, with an element for each that a step passes over."""
    value = b.cinn.broadcast(value, replaced(value.shape, axis, count))
    return repeated(b, value if step > 0 else b.cinn.reverse(value, axis), axis, abs(step))


@pd_op.define()
def set_value(
    check: Inference,
    x: TensorType,
    *,
    starts: Dims,
    ends: Dims,
    steps: Ints,
    axes: Ints,
    decrease_axes: Ints = (),
    none_axes: Ints = (),
    shape: Ints = (),
    values: tuple[Scalar, ...],
) -> TensorType:
    check.equal(size_of(shape), len(values), "there is a value for each element")
    bounds = {"starts": starts, "ends": ends, "steps": steps, "axes": axes}
    return set_value_with_tensor.infer(
        check, x, x.with_shape(shape), **bounds, decrease_axes=decrease_axes, none_axes=none_axes
    )


@set_value.decomposition
def _(b: Builder, x: Value, *, shape: Ints, values: tuple[Scalar, ...], attributes: dict[str, Any]) -> Value:
    value = b.full(shape, values[0], x.dtype) if len(values) == 1 else b.assign_value(shape, x.dtype, values)
    return b.set_value_with_tensor(x, value, **{name: attributes[name] for name in set_value_with_tensor.attributes})
