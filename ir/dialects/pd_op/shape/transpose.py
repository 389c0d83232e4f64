"""Ops that reorder the axes of a tensor, or the elements along them."""

from __future__ import annotations

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import normal_axes, normal_axis
from ....core.operations import Operation, Value
from ....core.types import Index, TensorType
from ....errors import ShapeError
from ...primitive import View
from .slice import sliced


class Transpose(View):
    def shape_rule(self, x: TensorType, *, perm: Ints) -> TensorType:
        if len(perm) != x.rank:
            raise ShapeError(f"{list(perm)} is not a permutation of {x.rank} axes")
        return x.with_shape(x.shape[axis] for axis in normal_axes(perm, x.rank))

    def source_index(self, op: Operation, index: Index) -> Index:
        order = normal_axes(op["perm"], len(index))
        return tuple(index[order.index(axis)] for axis in range(len(index)))

    def to_pd(self, b: Builder, op: Operation) -> None:
        return None


transpose = pd_op.add(Transpose("transpose"))


@pd_op.define()
def flip(x: TensorType, *, axis: Ints) -> TensorType:
    normal_axes(axis, x.rank)
    return x


@flip.to_cinn
def _(b: Builder, x: Value, *, axis: Ints) -> Value:
    return b.cinn.reverse(x, axis)


@pd_op.define()
def roll(x: TensorType, *, shifts: Dims, axis: Ints = ()) -> TensorType:
    """With no axis, the elements roll as one row."""
    if len([normal_axis(number, x.rank) for number in axis] or [0]) != len(shifts):
        raise ShapeError("there must be a shift for each axis")
    return x


@roll.decomposition
def _(b: Builder, x: Value, *, shifts: Dims, axis: Ints) -> Value:
    rolled = x if axis and x.rank else b.cinn.reshape(x, [x.tensor.size])
    for number, shift in zip(axis or [0], shifts, strict=True):
        size = rolled.shape[number]
        moved = shift % dims.maximum(size, 1)
        parts = [(size - moved, 1, moved), (0, 1, size - moved)]
        rolled = b.cinn.concat([sliced(b, rolled, {number % rolled.rank: part}) for part in parts], number)
    return b.cinn.reshape(rolled, x.shape)
