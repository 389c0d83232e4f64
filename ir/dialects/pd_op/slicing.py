"""Ops that take tensors apart along an axis, and put them together."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ... import dims
from ...attributes import Dims, Ints
from ...builder import Builder
from ...core import Operation, Value
from ...definition import pd_op
from ...dims import Dim
from ...errors import ShapeError
from ...inference import Inference, common_dtype, normal_axes, normal_axis, replaced
from ...types import Shape, TensorType
from .. import cinn_op

_TO_THE_END = 2**31 - 1  # how Paddle writes an open bound

Range = tuple[Dim, Dim, Dim]  # first index, step, count


def _from_front(index: Dim, size: Dim) -> Dim:
    return dims.select(index, index, index + size)


def _bound(index: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    if isinstance(index, int) and abs(index) >= _TO_THE_END:
        return high if index > 0 else low
    return dims.clamp(_from_front(index, size), low, high)


def slice_range(size: Dim, start: Dim, end: Dim, step: int = 1) -> Range:
    """What Python's `start:end:step` picks from an axis of this size."""
    if step == 0:
        raise ShapeError("a slice's step cannot be zero")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    first, last = _bound(start, size, low, high), _bound(end, size, low, high)
    distance = last - first if step > 0 else first - last
    return first, step, dims.ceil_divide(dims.maximum(distance, 0), abs(step))


def sliced(b: Builder, x: Value, ranges: Mapping[int, Range]) -> Value:
    """`x` with some of its axes cut to a range."""
    every = [ranges.get(axis, (0, 1, size)) for axis, size in enumerate(x.shape)]
    return b.cinn.slice(x, *([entry[field] for entry in every] for field in range(3)))


def slice_ranges(shape: Shape, starts: Dims, ends: Dims, axes: Ints, dropped: Ints) -> dict[int, Range]:
    if not len(starts) == len(ends) == len(axes):
        raise ShapeError("a slice needs a start and an end for each of its axes")
    dropped = normal_axes(dropped, len(shape))
    return {
        axis: (_from_front(start, shape[axis]), 1, 1) if axis in dropped else slice_range(shape[axis], start, end)
        for axis, start, end in zip(normal_axes(axes, len(shape)), starts, ends, strict=True)
    }


@pd_op.define()
def slice_(
    check: Inference, x: TensorType, *, starts: Dims, ends: Dims, axes: Ints, decrease_axis: Ints = ()
) -> TensorType:
    """An axis in `decrease_axis` is indexed by its start, and dropped."""
    ranges, shape = slice_ranges(x.shape, starts, ends, axes, decrease_axis), []
    for axis, size in enumerate(x.shape):
        first, _, count = ranges.get(axis, (0, 1, size))
        if axis in normal_axes(decrease_axis, x.rank):
            check.equal(count, 1, "a dropped axis has one element")
            check.at_most(0, first, "an index is out of range")
            check.at_most(first + 1, size, "an index is out of range")
        else:
            shape.append(count)
    return x.with_shape(shape)


@slice_.folding
def _(op: Operation, x: np.ndarray) -> np.ndarray | None:
    ranges = slice_ranges(x.shape, op["starts"], op["ends"], op["axes"], op["decrease_axis"])
    for axis, (first, _, count) in ranges.items():
        if not isinstance(first, int):
            return None
        x = x.take(range(first, first + int(count)), axis)
    return x


@slice_.to_cinn
def _(b: Builder, x: Value, *, starts: Dims, ends: Dims, axes: Ints, decrease_axis: Ints, result: TensorType) -> Value:
    return b.cinn.reshape(sliced(b, x, slice_ranges(x.shape, starts, ends, axes, decrease_axis)), result.shape)


@pd_op.define()
def concat(check: Inference, xs: tuple[TensorType, ...], *, axis: int = 0) -> TensorType:
    return cinn_op.concat.infer(check, xs, axis=axis)


@concat.folding
def _(op: Operation, xs: Any) -> np.ndarray:
    return np.concatenate(xs, op["axis"])


@concat.to_cinn
def _(b: Builder, xs: tuple[Value, ...], *, axis: int) -> Value:
    return b.cinn.concat(xs, axis)


@pd_op.define()
def stack(check: Inference, xs: tuple[TensorType, ...], *, axis: int = 0) -> TensorType:
    dtype, shape = common_dtype(*xs), xs[0].shape
    for x in xs:
        shape = check.equal_shapes(shape, x.shape, "stacked tensors have one shape")
    axis = normal_axis(axis, len(shape) + 1)
    return TensorType([*shape[:axis], len(xs), *shape[axis:]], dtype)


@stack.folding
def _(op: Operation, xs: Any) -> np.ndarray:
    return np.stack(xs, op["axis"])


@stack.decomposition
def _(b: Builder, xs: tuple[Value, ...], *, axis: int, result: TensorType) -> Value:
    axis = normal_axis(axis, result.rank)
    return b.cinn.concat([b.cinn.reshape(x, replaced(result.shape, axis, 1)) for x in xs], axis)
