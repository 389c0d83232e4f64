"""Python's `x[start:end:step]`."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axes
from ....core.operations import Operation, Value
from ....core.types import Shape, TensorType
from ....dims import Dim
from ....errors import ShapeError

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


def strided_ranges(shape: Shape, starts: Dims, ends: Dims, steps: Ints, axes: Ints) -> dict[int, Range]:
    if not len(starts) == len(ends) == len(steps) == len(axes):
        raise ShapeError("a slice needs a start, an end and a step for each of its axes")
    bounds = zip(normal_axes(axes, len(shape)), starts, ends, steps, strict=True)
    return {axis: slice_range(shape[axis], start, end, step) for axis, start, end, step in bounds}


def sliced_shape(shape: Shape, ranges: Mapping[int, Range]) -> Shape:
    return tuple(ranges[axis][2] if axis in ranges else size for axis, size in enumerate(shape))


@pd_op.define()
def strided_slice(x: TensorType, *, starts: Dims, ends: Dims, strides: Ints, axes: Ints) -> TensorType:
    return x.with_shape(sliced_shape(x.shape, strided_ranges(x.shape, starts, ends, strides, axes)))


@strided_slice.folding
def _(op: Operation, x: np.ndarray) -> np.ndarray | None:
    for axis, (first, step, count) in strided_ranges(
        x.shape, op["starts"], op["ends"], op["strides"], op["axes"]
    ).items():
        if not isinstance(first, int):
            return None
        x = x.take(first + int(step) * np.arange(int(count)), axis)
    return x


@strided_slice.to_cinn
def _(b: Builder, x: Value, *, starts: Dims, ends: Dims, strides: Ints, axes: Ints) -> Value:
    return sliced(b, x, strided_ranges(x.shape, starts, ends, strides, axes))


@pd_op.define()
def crop(check: Inference, x: TensorType, *, shape: Dims, offsets: Dims = ()) -> TensorType:
    """A size of -1 takes all from the offset on."""
    offsets = offsets or (0,) * x.rank
    if not len(shape) == len(offsets) == x.rank:
        raise ShapeError("a crop needs a size and an offset for each axis")
    counts = []
    for extent, size, offset in zip(x.shape, shape, offsets, strict=True):
        counts.append(dims.select(size, size, extent - offset))
        check.at_most(-1, size, "a crop's size is -1 at the least")
        check.at_most(0, offset, "a crop starts inside its tensor")
        check.at_most(offset + counts[-1], extent, "a crop ends inside its tensor")
    return x.with_shape(check.sizes(counts))


@crop.to_cinn
def _(b: Builder, x: Value, *, offsets: Dims, result: TensorType) -> Value:
    return b.cinn.slice(x, offsets or (0,) * x.rank, (1,) * x.rank, result.shape)
