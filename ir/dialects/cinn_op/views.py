"""Primitives that only change the index at which their operand is read."""

from __future__ import annotations

from ... import dims
from ...core.attributes import Dims, Ints
from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import Inference, normal_axes, replaced, require_one_for_each_axis
from ...core.operations import Operation, Value
from ...core.types import Index, Shape, TensorType, index_at, offset_of, size_of
from ...dims import Dim
from ...errors import ShapeError
from ..primitive import View
from .pd_spelling import picked, progression, reshaped_exactly


class Reshape(View):
    def shape_rule(self, check: Inference, x: TensorType, *, shape: Dims) -> TensorType:
        check.equal(x.size, size_of(shape), "a reshape keeps the number of elements")
        return x.with_shape(check.sizes(shape))

    def source_index(self, op: Operation, index: Index) -> Index:
        source, target = op.input.shape, op.result.shape
        if 0 in source or 0 in target:
            return (0,) * len(source)
        result: list[Dim] = []
        while source:
            taken, given = _shortest_match(source, target)
            result += index_at(offset_of(target[:given], index[:given]), source[:taken])
            source, target, index = source[taken:], target[given:], index[given:]
        return tuple(result)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.reshape(op.input, op["shape"], exact=True)


def _shortest_match(source: Shape, target: Shape) -> tuple[int, int]:
    """How many leading axes of each hold the same elements. Axes that a reshape does not mix need no division."""
    sizes = [size_of(target[:count]) for count in range(len(target) + 1)]
    for taken in range(1, len(source)):
        if (size := size_of(source[:taken])) in sizes:
            return taken, sizes.index(size)
    return len(source), len(target)


class BroadcastTo(View):
    def shape_rule(self, check: Inference, x: TensorType, *, shape: Dims) -> TensorType:
        if x.rank > len(shape):
            raise ShapeError(f"cannot broadcast to the lower rank of {list(shape)}")
        for size, target in zip(reversed(x.shape), reversed(shape), strict=False):
            check.stretches(size, target)
        return x.with_shape(check.sizes(shape))

    def source_index(self, op: Operation, index: Index) -> Index:
        """A size that is not known to be 1 is taken not to stretch; the JIT makes another variant for when it does."""
        trailing = index[len(index) - op.input.rank :]
        return tuple(0 if size == 1 else position for size, position in zip(op.input.shape, trailing, strict=True))

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.expand(op.input, op["shape"], exact=True)


class Slice(View):
    def shape_rule(self, check: Inference, x: TensorType, *, starts: Dims, steps: Dims, shape: Dims) -> TensorType:
        """Element `i` of each axis is element `start + i * step` of `x`."""
        require_one_for_each_axis(x.rank, starts, steps, shape)
        for size, start, step, count in zip(x.shape, starts, steps, shape, strict=True):
            for end in (start, start + (count - 1) * step):
                check.at_most(0, dims.select(count - 1, end, 0), "a slice starts inside its tensor")
                check.at_most(dims.select(count - 1, end + 1, 0), size, "a slice ends inside its tensor")
        return x.with_shape(check.sizes(shape))

    def source_index(self, op: Operation, index: Index) -> Index:
        return tuple(start + step * at for start, step, at in zip(op["starts"], op["steps"], index, strict=True))

    def to_pd(self, b: Builder, op: Operation) -> Value:
        x = op.input
        for axis, (start, step, count) in enumerate(zip(op["starts"], op["steps"], op["shape"], strict=True)):
            if (start, step, count) != (0, 1, x.shape[axis]):
                x = reshaped_exactly(b, _stepped(b, x, axis, start, step, count), replaced(x.shape, axis, count))
        return x


def _stepped(b: Builder, x: Value, axis: int, start: Dim, step: Dim, count: Dim) -> Value:
    if not isinstance(step, int) or not step:
        return picked(b, x, progression(b, start, step, count), axis)
    if step < 0:  # an end before the first element would count from the back
        x, start, step = b.flip(x, axis), x.shape[axis] - 1 - start, -step
    return b.strided_slice(x, [start], [start + count * step], [step], [axis])


class Reverse(View):
    def shape_rule(self, x: TensorType, *, axis: Ints) -> TensorType:
        normal_axes(axis, x.rank)
        return x

    def source_index(self, op: Operation, index: Index) -> Index:
        axes, shape = normal_axes(op["axis"], len(index)), op.input.shape
        return tuple(shape[axis] - 1 - position if axis in axes else position for axis, position in enumerate(index))

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.flip(op.input, op["axis"])


class Windows(View):
    def shape_rule(
        self, check: Inference, x: TensorType, *, axes: Ints, sizes: Ints, steps: Ints, dilations: Ints
    ) -> TensorType:
        """Each of `axes` comes to count windows, and for each a new last axis runs along the window."""
        require_one_for_each_axis(len(axes), sizes, steps, dilations)
        if min(*sizes, *steps, *dilations, 1) < 1:
            raise ShapeError("a window's sizes, steps and dilations must be positive")
        shape = list(x.shape)
        for axis, size, step, dilation in zip(normal_axes(axes, x.rank), sizes, steps, dilations, strict=True):
            reach = (size - 1) * dilation + 1
            check.at_most(reach, shape[axis], "a window must fit in its padded input")
            shape[axis] = (shape[axis] - reach) // step + 1
        return x.with_shape([*shape, *sizes])

    def source_index(self, op: Operation, index: Index) -> Index:
        result, taps = list(index[: op.input.rank]), index[op.input.rank :]
        for axis, step, dilation, tap in zip(op["axes"], op["steps"], op["dilations"], taps, strict=True):
            result[axis] = result[axis] * step + tap * dilation
        return tuple(result)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        x, axes = op.input, normal_axes(op["axes"], op.input.rank)
        for axis, size, step, dilation in zip(axes, op["sizes"], op["steps"], op["dilations"], strict=True):
            count = op.result.shape[axis]
            starts = reshaped_exactly(b, progression(b, 0, step, count), [count, 1])
            x = picked(b, x, starts + progression(b, 0, dilation, size), axis)
            x = b.transpose(x, [*replaced(range(x.rank), axis + 1), axis + 1])
        return x


reshape = cinn_op.add(Reshape("reshape"))
broadcast = cinn_op.add(BroadcastTo("broadcast"))
slice_ = cinn_op.add(Slice("slice"))
reverse = cinn_op.add(Reverse("reverse"))
windows = cinn_op.add(Windows("windows"))
