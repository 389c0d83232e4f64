"""Ops that find where elements are."""

from __future__ import annotations

from typing import Literal

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, reduced_axes, reduced_shape, replaced, require_kind
from ....core.operations import Value
from ....core.types import INT32, INT64, TensorType, extreme_of, kind_of
from ....errors import ShapeError

IndexType = Literal["int32", "int64"]


def _extreme_index(
    check: Inference,
    x: TensorType,
    *,
    axis: int = -1,
    keepdims: bool = False,
    flatten: bool = False,
    dtype: IndexType = "int64",
) -> TensorType:
    """The first of the largest or smallest elements. A NaN beats every number."""
    axes = () if flatten else (axis,)
    for number in reduced_axes(axes, require_kind(x, "biuf").rank):
        check.at_most(1, x.shape[number], "the largest or smallest of no elements is undefined")
    return TensorType(reduced_shape(x.shape, axes, keepdims), dtype)


def _define_search(name: str, reduction: str) -> None:
    @pd_op.define(name=name)(_extreme_index).decomposition
    def _(b: Builder, x: Value, *, axis: int, flatten: bool, result: TensorType) -> Value:
        if flatten or not x.rank:
            x, axis = b.cinn.reshape(x, [x.tensor.size]), 0
        axis, size = axis % x.rank, x.shape[axis]
        is_extreme = b.equal(x, b.create(reduction, x, axis, keepdim=True))
        if kind_of(x.dtype) == "f":
            is_extreme = is_extreme | b.isnan(x)
        lanes = INT32 if isinstance(size, int) and size < 2**31 else INT64  # narrow indices fill a vector better
        index = b.cinn.iota(replaced((1,) * x.rank, axis, size), axis, lanes)
        first = b.cinn.reduce_min(b.where(is_extreme, index, extreme_of(lanes, highest=True)), axis)
        return b.cinn.reshape(b.cast(first, result.dtype), result.shape)


_define_search("argmax", "cinn_op.reduce_max")
_define_search("argmin", "cinn_op.reduce_min")


@pd_op.define()
def nonzero(check: Inference, x: TensorType) -> TensorType:
    return TensorType([check.unknown(), x.rank], INT64)


@pd_op.define()
def masked_select(check: Inference, x: TensorType, mask: TensorType) -> TensorType:
    check.broadcast(x.shape, require_kind(mask, "b", "the mask").shape)
    return x.with_shape([check.unknown()])


@pd_op.define()
def searchsorted(
    check: Inference, sequence: TensorType, values: TensorType, *, out_int32: bool = False, right: bool = False
) -> TensorType:
    """`sequence` is one sorted row, or has one for each row of `values`."""
    if not sequence.rank or sequence.rank not in (1, values.rank):
        raise ShapeError("the sequence must be a vector, or have the rank of the values")
    if sequence.rank > 1:
        check.equal_shapes(sequence.shape[:-1], values.shape[:-1], "each row of values has a sequence")
    return values.with_dtype(INT32 if out_int32 else INT64)
