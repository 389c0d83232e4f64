"""Primitives that choose where each element comes from, by testing its index or by looking it up."""

from __future__ import annotations

from collections.abc import Sequence

from ... import dims
from ...core.attributes import Dims, Scalar
from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import Inference, common_dtype, normal_axis, replaced, require_kind, require_one_for_each_axis
from ...core.operations import Operation, Value
from ...core.types import INT64, Index, Shape, TensorType
from ...errors import ShapeError
from ..error_bounds import Bounds, Summation, inexact, is_in_doubt, selected, unbounded_where
from ..primitive import Assembly, Lookup
from .pd_spelling import padded_by_pd, picked


class Concat(Assembly):
    def shape_rule(self, check: Inference, xs: tuple[TensorType, ...], *, axis: int) -> TensorType:
        dtype, axis = common_dtype(*xs), normal_axis(axis, xs[0].rank)
        others = replaced(xs[0].shape, axis, 0)
        for x in xs:
            others = check.equal_shapes(others, replaced(x.shape, axis, 0), "joined tensors agree on the other axes")
            if x.rank <= axis:
                raise ShapeError(f"a tensor of rank {x.rank} has no axis {axis} to be joined on")
        return TensorType(replaced(others, axis, sum(x.shape[axis] for x in xs)), dtype)

    def corners(self, op: Operation) -> list[Index]:
        axis, sizes = normal_axis(op["axis"], op.result.rank), [operand.shape[op["axis"]] for operand in op.operands]
        return [replaced((0,) * op.result.rank, axis, sum(sizes[:number])) for number in range(len(sizes))]

    def filler(self, op: Operation) -> None:
        return None

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.concat(op.operands, op["axis"])


class Pad(Assembly):
    def shape_rule(
        self, check: Inference, x: TensorType, *, before: Dims, after: Dims, value: Scalar = 0
    ) -> TensorType:
        require_one_for_each_axis(x.rank, check.sizes(before), check.sizes(after))
        return x.with_shape(map(sum, zip(before, x.shape, after, strict=True)))

    def corners(self, op: Operation) -> list[Index]:
        return [op["before"]]

    def filler(self, op: Operation) -> Scalar:
        return op["value"]

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return padded_by_pd(b, op.input, op["before"], op["after"], op["value"])


class Gather(Lookup):
    def shape_rule(
        self, check: Inference, x: TensorType, indices: tuple[TensorType, ...], *, axis: int = 0
    ) -> TensorType:
        """NumPy's `x[:, ..., i, j]`: indices of one shape, for as many axes from `axis` on. They may be negative."""
        axis = normal_axis(axis, x.rank)
        if not indices or axis + len(indices) > x.rank:
            raise ShapeError(f"{len(indices)} indices do not fit from axis {axis} on")
        shape = indices[0].shape
        for size, index in zip(x.shape[axis:], indices, strict=False):
            check.equal_shapes(shape, require_kind(index, "iu", "an index").shape, "the indices have one shape")
            check.at_most(dims.minimum(index.size, 1), size, "an empty axis cannot be indexed")
        return x.with_shape([*x.shape[:axis], *shape, *x.shape[axis + len(indices) :]])

    def inner_extents(self, op: Operation) -> Shape:
        return looked_up_sizes(op)

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return looked_up_indices(op, index, inner)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        x, indices = op.arguments
        axis = normal_axis(op["axis"], x.rank)
        if len(indices) == 1:
            return picked(b, x, indices[0], axis)
        coordinates = b.stack([b.cast(index, INT64) for index in indices], -1)
        picks = b.gather_nd(_runs_swapped(b, x, axis, len(indices)), coordinates)
        return _runs_swapped(b, picks, indices[0].rank, axis)

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        """An element that is read at an index which rounding leaves in doubt may be anything."""
        x, *indices = operands
        result = selected(b, op, [x, *(Bounds.exactly(index.value) for index in indices)])
        later_axes = op.result.rank - normal_axis(op["axis"], op.input.rank) - op.operands[1].rank
        doubts = map(is_in_doubt, inexact(indices))
        return unbounded_where(
            b, result, [b.cinn.reshape(marks, [*marks.shape, *[1] * later_axes]) for marks in doubts]
        )


def looked_up_sizes(op: Operation) -> Shape:
    return op.input.shape[normal_axis(op["axis"], op.input.rank) :][: len(op.arguments[1])]


def looked_up_indices(op: Operation, index: Index, positions: Index) -> list[Index]:
    """For the element at `index` of what is gathered or scattered: its place in `x`, and those of its indices."""
    start = normal_axis(op["axis"], op.input.rank)
    stop = start + op.operands[1].rank
    return [(*index[:start], *positions, *index[stop:]), *[index[start:stop]] * len(op.arguments[1])]


def _runs_swapped(b: Builder, x: Value, first: int, second: int) -> Value:
    """`x` with its `first` leading axes behind the `second` that follow them."""
    return b.transpose(x, [*range(first, first + second), *range(first), *range(first + second, x.rank)])


concat = cinn_op.add(Concat("concat"))
pad = cinn_op.add(Pad("pad"))
gather = cinn_op.add(Gather("gather"))
