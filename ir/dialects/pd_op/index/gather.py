"""Ops that read elements at indices held in a tensor. A negative index counts from the end; one out of range raises."""

from __future__ import annotations

import numpy as np

from ....core import limits
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, fixed_sizes, normal_axis, require_kind, require_rank
from ....core.operations import Operation, Value
from ....core.types import TensorType
from ....errors import ShapeError
from ... import cinn_op


def _index_list(index: TensorType) -> TensorType:
    """Paddle takes a column of indices as a list of them."""
    is_column = index.rank == 2 and (index.shape[1] == 1 or not isinstance(index.shape[1], int))
    return index.with_shape(index.shape[:1]) if is_column else index


@pd_op.define()
def gather(check: Inference, x: TensorType, index: TensorType, *, axis: int = 0) -> TensorType:
    check.equal(index.size, _index_list(index).size, "an index of two axes is a column")
    return cinn_op.gather.infer(check, x, (_index_list(index),), axis=axis)


index_select = pd_op.define(name="index_select")(gather.infer)


@index_select.folding
@gather.folding
def _(op: Operation, x: np.ndarray, index: np.ndarray) -> np.ndarray | None:
    size = x.shape[op["axis"]]
    is_fixed = all(isinstance(entry, int) and -size <= entry < size for entry in index.flat)
    return x.take(index.astype(np.int64), op["axis"]) if is_fixed else None


@index_select.to_cinn
@gather.to_cinn
def _(b: Builder, x: Value, index: Value, *, axis: int) -> Value:
    return b.cinn.gather(x, [b.cinn.reshape(index, _index_list(index.tensor).shape)], axis)


@pd_op.define()
def embedding(check: Inference, ids: TensorType, weight: TensorType, *, padding_idx: int = -1) -> TensorType:
    """The row of `padding_idx` reads as zeros."""
    require_rank(weight, 2, "the table")
    return cinn_op.gather.infer(check, weight, (ids,), axis=0)


@embedding.decomposition
def _(b: Builder, ids: Value, weight: Value, *, padding_idx: int) -> Value:
    is_padding = b.unsqueeze(b.equal(ids, padding_idx), -1)
    return b.where(is_padding, 0, b.cinn.gather(weight, [ids], 0))


@pd_op.define()
def gather_nd(check: Inference, x: TensorType, index: TensorType) -> TensorType:
    """Each row of `index` holds coordinates along the first axes of `x`."""
    if not require_kind(index, "iu", "an index").rank:
        raise ShapeError("the index needs an axis for its coordinates")
    (count,) = fixed_sizes(index.shape[-1:], "a row of coordinates")
    limits.RANK.check(count)
    if not count:
        return x.with_shape([*index.shape[:-1], *x.shape])
    return cinn_op.gather.infer(check, x, (index.with_shape(index.shape[:-1]),) * count)


@gather_nd.decomposition
def _(b: Builder, x: Value, index: Value, *, result: TensorType) -> Value:
    return b.cinn.gather(x, b.unbind(index, -1)) if index.shape[-1] else b.cinn.broadcast(x, result.shape)


@pd_op.define()
def take_along_axis(check: Inference, x: TensorType, indices: TensorType, *, axis: int) -> TensorType:
    """Along the other axes, `indices` may stop short of the end of `x`."""
    if not x.rank:
        raise ShapeError("a 0-d tensor has no axis to be indexed")
    require_rank(require_kind(indices, "iu", "an index"), x.rank, "the index")
    for number, (count, size) in enumerate(zip(indices.shape, x.shape, strict=True)):
        if number != normal_axis(axis, x.rank):
            check.at_most(count, size, "the index reaches beyond the tensor")
    return x.with_shape(indices.shape)


@pd_op.define()
def index_sample(check: Inference, x: TensorType, indices: TensorType) -> TensorType:
    require_rank(x, 2)
    return take_along_axis.infer(check, x, indices, axis=1)


@take_along_axis.decomposition
@index_sample.decomposition
def _(b: Builder, x: Value, indices: Value, *, axis: int = 1) -> Value:
    return b.cinn.gather(x, coordinates_along(b, indices, axis))


def coordinates_along(b: Builder, indices: Value, axis: int) -> list[Value]:
    """`indices` on one axis, and each element's own position on the others."""
    return [
        indices if number == axis % indices.rank else b.cinn.iota(indices.shape, number)
        for number in range(indices.rank)
    ]
