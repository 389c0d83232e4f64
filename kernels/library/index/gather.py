"""Reads at indices held in a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.core.types import UINT64, TensorType, kind_of
from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, keeps_halves, kernel


def lies_in(index: Array, start: int, stop: int) -> bool:
    """One answer for both ends, so that the host waits for a GPU once."""
    start = max(start, 0) if kind_of(index.dtype) == "u" else start  # the largest uint64 is no -1
    signed = index.astype("int64", copy=False)
    return not index.size or bool((signed.min() >= start) & (signed.max() < stop))


def checked(index: Array, size: int) -> Array:
    """NumPy would raise by itself, but CuPy wraps around."""
    if not lies_in(index, -size, size):
        raise KernelError(f"an index is out of range for an axis of size {size}")
    return index.astype("int64") if index.dtype == UINT64 else index


@kernel("cinn_op.gather")
@keeps_halves
def gather_on_axes(xp: ArrayModule, x: Array, indices: Sequence[Array], *, axis: int) -> Array:
    axis %= x.ndim
    return x[(*[slice(None)] * axis, *map(checked, indices, x.shape[axis:]), ...)]


@kernel("gather", "index_select")
@keeps_halves
def gather(xp: ArrayModule, x: Array, index: Array, *, axis: int, result: TensorType) -> Array:
    return x.take(checked(index, x.shape[axis]), axis).reshape(result.shape)


@kernel()
@keeps_halves
def embedding(xp: ArrayModule, ids: Array, weight: Array, *, padding_idx: int) -> Array:
    rows = xp.where((ids == padding_idx)[..., None], weight.dtype.type(0), weight[checked(ids, len(weight))])
    return rows.astype(weight.dtype, copy=False)  # CuPy's `where` widens bfloat16


def coordinates_in_rows(xp: ArrayModule, x: Array, index: Array) -> tuple[Array, ...]:
    """Indices into `x[None]`: the new axis gives rows of no coordinates something to index."""
    return xp.zeros(index.shape[:-1], xp.int64), *map(checked, xp.moveaxis(index, -1, 0), x.shape)


def coordinates_along(xp: ArrayModule, x: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    coordinates = list(xp.ix_(*map(xp.arange, indices.shape)))
    coordinates[axis] = checked(indices, x.shape[axis])
    return tuple(coordinates)


@kernel()
@keeps_halves
def gather_nd(xp: ArrayModule, x: Array, index: Array) -> Array:
    return x[None][coordinates_in_rows(xp, x, index)]


@kernel("take_along_axis", "index_sample")
@keeps_halves
def take_along_axis(xp: ArrayModule, x: Array, indices: Array, *, axis: int = 1) -> Array:
    return x[coordinates_along(xp, x, indices, axis)]
