"""Copies of a tensor with changes at indices held in another. Of several assignments to one place, the last counts."""

from __future__ import annotations

from typing import Literal, get_args

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.operations import Value
from ....core.types import INT64, TensorType, kind_of, size_of
from ....errors import ShapeError
from ...cinn_op.scatter import Combination
from ..shape.slice import sliced
from .gather import coordinates_along, gather, gather_nd, take_along_axis


def _updated(check: Inference, x: TensorType, places: TensorType, updates: TensorType) -> TensorType:
    """`places` is what reading at the same indices would give."""
    check.equal_shapes(places.shape, updates.shape, "there is an update for each indexed element")
    common_dtype(x, updates)
    return x


@pd_op.define()
def scatter(
    check: Inference, x: TensorType, index: TensorType, updates: TensorType, *, overwrite: bool = True
) -> TensorType:
    """Without `overwrite`, an indexed row becomes the sum of its updates. Updates beyond the last index are ignored."""
    places = gather.infer(check, x, index)
    if places.rank > x.rank:
        raise ShapeError("the index must be a number, a list or a column")
    if index.rank and updates.rank:
        check.at_most(index.size, updates.shape[0], "there is an update for each index")
        places = places.with_shape([updates.shape[0], *places.shape[1:]])
    return _updated(check, x, places, updates)


@scatter.decomposition
def _(b: Builder, x: Value, index: Value, updates: Value, *, overwrite: bool) -> Value | None:
    """One that overwrites stays whole, since a loop can then do it in place."""
    if overwrite:
        return None
    rows = b.cinn.reshape(index, [index.tensor.size])
    updates = sliced(b, updates, {0: (0, 1, rows.shape[0])}) if index.rank else b.unsqueeze(updates, 0)
    return b.index_add(b.scatter(x, rows, b.full(updates.shape, 0, x.dtype)), rows, updates)


@pd_op.define()
def scatter_nd_add(check: Inference, x: TensorType, index: TensorType, updates: TensorType) -> TensorType:
    return _updated(check, x, gather_nd.infer(check, x, index), updates)


@scatter_nd_add.decomposition
def _(b: Builder, x: Value, index: Value, updates: Value) -> Value | None:
    return b.cinn.scatter(x, b.unbind(index, -1), updates, reduce="add") if index.shape[-1] else None


@pd_op.define()
def index_add(check: Inference, x: TensorType, index: TensorType, updates: TensorType, *, axis: int = 0) -> TensorType:
    require_rank(index, 1, "the index")
    return _updated(check, x, gather.infer(check, x, index, axis=axis), updates)


@index_add.to_cinn
def _(b: Builder, x: Value, index: Value, updates: Value, *, axis: int) -> Value:
    return b.cinn.scatter(x, [index], updates, axis, "add")


@pd_op.define()
def index_put(
    check: Inference, x: TensorType, indices: tuple[TensorType, ...], value: TensorType, *, accumulate: bool = False
) -> TensorType:
    """NumPy's `x[indices] = value`. A mask indexes as many axes as it has."""
    axis = 0
    for index in indices:
        count = index.rank if kind_of(require_kind(index, "biu", "an index").dtype) == "b" else 1
        if not count or axis + count > x.rank:
            raise ShapeError("the indices do not fit the tensor's axes")
        if kind_of(index.dtype) == "b":
            check.equal_shapes(index.shape, x.shape[axis : axis + count], "a mask has the shape of what it indexes")
        axis += count
    common_dtype(x, value)
    return x


@index_put.decomposition
def _(b: Builder, x: Value, indices: tuple[Value, ...], value: Value, *, accumulate: bool) -> Value | None:
    if all(kind_of(index.dtype) != "b" for index in indices):
        return _as_rows(b, x, indices, value, accumulate)
    return _under_mask(b, x, indices, value, accumulate) if len(indices) == 1 and value.tensor.size == 1 else None


def _as_rows(b: Builder, x: Value, indices: tuple[Value, ...], value: Value, accumulate: bool) -> Value | None:
    """A `scatter` of rows, which a compiled loop does in place. Sums at an index that may repeat are an `index_add`."""
    if not indices:
        return None
    rows = b.full((), 0, INT64)
    for index, size in zip(indices, x.shape, strict=False):
        rows = rows * size + b.cinn.gather(b.cinn.iota([size]), [index])  # which checks it, and counts from the front
    rest, count = x.shape[len(indices) :], rows.tensor.size
    if value.rank > rows.rank + len(rest):
        return None
    table = b.cinn.reshape(x, [size_of(x.shape[: len(indices)]), *rest])
    updates = b.cinn.reshape(b.cinn.broadcast(value, [*rows.shape, *rest]), [count, *rest])
    rows = b.cinn.reshape(rows, [count])
    if accumulate and count != 1:
        return b.cinn.reshape(b.index_add(table, rows, updates), x.shape)
    return b.cinn.reshape(
        b.scatter(table, rows, b.cinn.gather(table, [rows]) + updates if accumulate else updates), x.shape
    )


def _under_mask(b: Builder, x: Value, indices: tuple[Value, ...], value: Value, accumulate: bool) -> Value:
    """One number put where a mask says is elementwise."""
    mask = b.cinn.reshape(indices[0], indices[0].shape + (1,) * (x.rank - indices[0].rank))
    value = b.cinn.reshape(value, ())
    return b.where(mask, x + value if accumulate else value, x)


@pd_op.define()
def put_along_axis(
    check: Inference,
    x: TensorType,
    indices: TensorType,
    values: TensorType,
    *,
    axis: int,
    reduce: Literal["assign", "add", "mul", "multiply", "mean", "amin", "amax"] = "assign",
    include_self: bool = True,
) -> TensorType:
    """Values beyond the extent of `indices` are ignored."""
    take_along_axis.infer(check, x, indices, axis=axis)
    require_rank(values, x.rank, "the values")
    for count, size in zip(indices.shape, values.shape, strict=True):
        check.at_most(count, size, "there is a value for each index")
    common_dtype(x, values)
    return x


@put_along_axis.to_cinn
def _(
    b: Builder, x: Value, indices: Value, values: Value, *, axis: int, reduce: str, include_self: bool
) -> Value | None:
    if reduce != "assign" and not (include_self and reduce in get_args(Combination)):
        return None
    values = b.cinn.slice(values, [0] * x.rank, [1] * x.rank, indices.shape)
    return b.cinn.scatter(x, coordinates_along(b, indices, axis), values, reduce=reduce)
