"""Ops that read, write or find elements at indices held in a tensor."""

from __future__ import annotations

from typing import Literal

from .....ir import dims
from .....ir.core.inference import fixed_sizes
from .....ir.core.operations import Value
from .....ir.core.types import INT64, size_of
from .....ir.dims import Dim
from .....ir.errors import ShapeError
from ..folding import FoldingBuilder
from ..operands import axis_of, converted, cut, expanded, on_axis, picked, positions, reshaped, size_in
from ..rules import rule

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]
_COMBINERS = {"none": "assign", "add": "add", "mul": "mul", "max": "amax", "min": "amin", "mean": "mean"}


@rule("Gather")
def gather(b: FoldingBuilder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    axis = axis_of(axis, x)
    if indices.rank == 0 and indices.contents is not None:
        return picked(b, x, axis, size_in(b, indices))
    return b.gather(x, indices, axis) if indices.rank < 2 else b.cinn.gather(x, [indices], axis)


@rule("GatherElements")
def gather_elements(b: FoldingBuilder, x: Value, indices: Value, *, axis: int = 0) -> Value:
    return b.take_along_axis(x, indices, axis)


@rule("GatherND")
def gather_nd(b: FoldingBuilder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value:
    if not batch_dims:
        return b.gather_nd(x, indices)
    if not 0 < batch_dims < min(x.rank, indices.rank):
        raise ShapeError(f"batch_dims cannot be {batch_dims} for these ranks")
    shape = indices.shape[:-1]
    batches = [expanded(b, positions(b, shape[axis], axis, len(shape)), shape) for axis in range(batch_dims)]
    return b.cinn.gather(x, [*batches, *b.unbind(indices, -1)])


@rule("Scatter", "ScatterElements")
def scatter_elements(
    b: FoldingBuilder, x: Value, indices: Value, updates: Value, *, axis: int = 0, reduction: Reduction = "none"
) -> Value:
    return b.put_along_axis(x, indices, updates, axis, _COMBINERS[reduction])


@rule("ScatterND")
def scatter_nd(b: FoldingBuilder, x: Value, indices: Value, updates: Value, *, reduction: Reduction = "none") -> Value:
    """The indexed axes become one, so that each update is a row."""
    (count,) = fixed_sizes(indices.shape[-1:], "a row of coordinates")
    if reduction == "none" and count:
        return b.index_put(x, b.unbind(indices, -1), reshaped(b, updates, [*indices.shape[:-1], *x.shape[count:]]))
    rows, width, changes = size_of(x.shape[:count]), size_of(x.shape[count:]), size_of(indices.shape[:-1])
    numbers = b.gather_nd(reshaped(b, positions(b, rows), x.shape[:count]), indices)
    places = expanded(b, reshaped(b, numbers, [changes, 1]), [changes, width])
    table, updates = reshaped(b, x, [rows, width]), reshaped(b, updates, [changes, width])
    return reshaped(b, b.put_along_axis(table, places, updates, 0, _COMBINERS[reduction]), x.shape)


@rule("TensorScatter")
def tensor_scatter(
    b: FoldingBuilder,
    cache: Value,
    update: Value,
    starts: Value | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Value:
    axis = axis_of(axis, cache)
    places = positions(b, update.shape[axis], axis, update.rank)
    places = places + on_axis(b, starts, 0, update.rank) if starts else places
    places = places % cache.shape[axis] if mode == "circular" else places
    return b.put_along_axis(cache, expanded(b, places, update.shape), update, axis)


@rule("ReverseSequence")
def reverse_sequence(b: FoldingBuilder, x: Value, lengths: Value, *, batch_axis: int = 1, time_axis: int = 0) -> Value:
    time = positions(b, x.shape[time_axis], axis_of(time_axis, x), x.rank)
    ends = on_axis(b, converted(b, lengths, INT64), axis_of(batch_axis, x), x.rank)
    return b.take_along_axis(x, expanded(b, b.where(time < ends, ends - 1 - time, time), x.shape), time_axis)


@rule("NonZero")
def nonzero(b: FoldingBuilder, x: Value) -> Value:
    return b.transpose(b.nonzero(x), [1, 0])


@rule("Compress")
def compress(b: FoldingBuilder, x: Value, condition: Value, *, axis: int | None = None) -> Value:
    """A condition that is too short drops the rest."""
    x, axis = (reshaped(b, x, [x.tensor.size]), 0) if axis is None else (x, axis_of(axis, x))
    kept = cut(b, condition, 0, 0, dims.minimum(x.shape[axis], condition.tensor.size))
    return b.gather(x, picked(b, b.nonzero(kept), 1, 0), axis)


@rule("TopK")
def top_k(
    b: FoldingBuilder, x: Value, k: Value | int, *, axis: int = -1, largest: bool = True, sorted: bool = True
) -> list[Value]:
    count: Dim = size_in(b, k) if isinstance(k, Value) else k
    return list(b.topk(x, count, axis, largest))


@rule("Unique")
def unique(b: FoldingBuilder, x: Value, *, axis: int | None = None, sorted: bool = True) -> list[Value]:
    """Unless sorted, the distinct elements are in the order in which they first occur."""
    distinct, firsts, inverse, counts = b.unique(x, True, True, True, () if axis is None else [axis])
    if sorted:
        return [distinct, firsts, inverse, counts]
    firsts, order = b.argsort(firsts)
    places = b.argsort(order)[1]
    return [b.gather(distinct, order, axis or 0), firsts, b.gather(places, inverse), b.gather(counts, order)]


def _declare_search(op: str, ours: str) -> None:
    @rule(op)
    def _(
        b: FoldingBuilder, x: Value, *, axis: int = 0, keepdims: bool = True, select_last_index: bool = False
    ) -> Value:
        if not select_last_index:
            return b.create(ours, x, axis, keepdims)
        return (x.shape[axis] - 1) - b.create(ours, b.flip(x, axis), axis, keepdims)


_declare_search("ArgMax", "argmax")
_declare_search("ArgMin", "argmin")
