"""Ordering elements."""

from __future__ import annotations

import math

import numpy as np

from ....ir.core.attributes import Ints
from ....ir.core.types import TensorType, kind_of
from ..registry import Array, ArrayModule, host_only, is_cupy, kernel

_INDEX_BITS = 32
_WORTH_PACKING = 64  # elements
_LONG_ROW = 1 << 14


def stable_order(xp: ArrayModule, rows: Array, *, descending: bool) -> Array:
    """The indices that sort the last axis. Negating would misplace NaN and the lowest integer, so we mirror instead."""
    if not rows.size:
        return xp.zeros(rows.shape, xp.int64)
    if not is_cupy(xp) and rows.size >= _WORTH_PACKING:
        return _first_on_host(rows, rows.shape[-1], descending)
    if kind_of(rows.dtype) == "f":
        rows = xp.where(xp.isnan(rows), math.nan, rows)  # a radix sort puts first a NaN whose sign is set
    return _by_stable_sort(xp, rows, descending)


def _by_stable_sort(xp: ArrayModule, rows: Array, descending: bool) -> Array:
    if not descending:
        return xp.argsort(rows, -1, kind="stable")
    return rows.shape[-1] - 1 - xp.argsort(rows[..., ::-1], -1, kind="stable")[..., ::-1]


def _first_on_host(rows: np.ndarray, count: int, descending: bool) -> np.ndarray:
    """NumPy's vectorised sort is ten times as fast as its stable one, and as good where no two keys are equal."""
    if rows.dtype.itemsize <= 4 and rows.shape[-1] <= 1 << _INDEX_BITS:
        keys = _distinct_keys(rows, descending)
        if 2 * count < rows.shape[-1]:
            keys.partition(count - 1)
        (first := keys[..., : count if 2 * count < rows.shape[-1] else None]).sort()
        return first[..., :count] & ((1 << _INDEX_BITS) - 1)
    order = np.argsort(rows)
    ordered = np.take_along_axis(rows, order, -1)
    if (ordered[..., :-1] < ordered[..., 1:]).all():
        return (order[..., ::-1] if descending else order)[..., :count]
    return _by_stable_sort(np, rows, descending)[..., :count]


def _distinct_keys(rows: np.ndarray, descending: bool) -> np.ndarray:
    """Integers in the order that the elements are to have: 32 bits that rank the element, and then its index."""
    if kind_of(rows.dtype) == "f":
        bits = np.where(np.isnan(rows), np.float32(np.nan), rows + np.float32(0)).view(np.int32)  # one NaN, one zero
        ranks = bits ^ ((bits >> 31) & 0x7FFFFFFF)
    else:
        ranks = (rows ^ 1 << 31).view(np.int32) if rows.dtype == np.uint32 else rows.astype(np.int32)
    keys = np.left_shift(~ranks if descending else ranks, _INDEX_BITS, dtype=np.int64, order="C")
    keys |= np.arange(rows.shape[-1])
    return keys


def _first_of_long_row(row: np.ndarray, count: int, descending: bool) -> np.ndarray:
    """A detector wants a few of very many. The best of each of some sets give a bound that few others reach."""
    sets = row[: len(row) // (8 * count) * (8 * count)].reshape(-1, 8 * count)
    bests = sets.max(0) if descending else np.fmin.reduce(sets)
    bound = bests[_first_on_host(bests, count, descending)[-1]]
    (contenders,) = np.nonzero(~(row < bound if descending else row > bound))
    return contenders[_first_on_host(row[contenders], count, descending)]


def _first_in_order(xp: ArrayModule, rows: Array, count: int, descending: bool) -> Array:
    """A GPU sorts all the elements, so that the host need not wait for it."""
    size = rows.shape[-1]
    if is_cupy(xp) or not count or rows.size < _WORTH_PACKING:
        return stable_order(xp, rows, descending=descending)[..., :count]
    if size < max(_LONG_ROW, 32 * count):
        return _first_on_host(rows, min(count, size), descending)
    firsts = [_first_of_long_row(row, count, descending) for row in rows.reshape(-1, size)]
    return np.reshape(firsts, (*rows.shape[:-1], count))


def _ranked(xp: ArrayModule, x: Array, axis: int, ranks: slice, descending: bool, result: TensorType) -> list[Array]:
    rows = xp.moveaxis(xp.atleast_1d(x), axis, -1)
    indices = _first_in_order(xp, rows, ranks.stop, descending)[..., ranks].astype(xp.int64, copy=False)
    return [
        xp.moveaxis(part, -1, axis).reshape(result.shape) for part in (xp.take_along_axis(rows, indices, -1), indices)
    ]


@kernel()
def argsort(xp: ArrayModule, x: Array, *, axis: int, descending: bool, result: TensorType) -> list[Array]:
    return _ranked(xp, x, axis, slice(x.size), descending, result)


@kernel()
def topk(xp: ArrayModule, x: Array, *, k: int, axis: int, largest: bool, result: TensorType) -> list[Array]:
    return _ranked(xp, x, axis, slice(k), largest, result)


@kernel()
def kthvalue(xp: ArrayModule, x: Array, *, k: int, axis: int, result: TensorType) -> list[Array]:
    return _ranked(xp, x, axis, slice(k - 1, k), False, result)


@kernel()
@host_only
def unique(
    xp: ArrayModule, x: Array, *, return_index: bool, return_inverse: bool, return_counts: bool, axis: Ints, dtype: str
) -> list[Array]:
    distinct, *extras = xp.unique(x, True, True, True, axis[0] if axis else None)
    wanted = zip((return_index, return_inverse, return_counts), extras, strict=True)
    return [distinct, *(extra.ravel().astype(dtype) for is_wanted, extra in wanted if is_wanted)]
