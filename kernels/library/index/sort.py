"""Ordering elements."""

from __future__ import annotations

import math

from ....ir.core.attributes import Ints
from ....ir.core.types import TensorType, kind_of
from ..registry import Array, ArrayModule, host_only, is_cupy, kernel


def stable_order(xp: ArrayModule, rows: Array, *, descending: bool) -> Array:
    """The indices that sort the last axis. Negating would misplace NaN and the lowest integer, so we mirror instead."""
    if not rows.size:
        return xp.zeros(rows.shape, xp.int64)
    if is_cupy(xp) and kind_of(rows.dtype) == "f":
        rows = xp.where(xp.isnan(rows), math.nan, rows)  # a radix sort puts first a NaN whose sign is set
    if not descending:
        return xp.argsort(rows, -1, kind="stable")
    return rows.shape[-1] - 1 - xp.argsort(rows[..., ::-1], -1, kind="stable")[..., ::-1]


def _first_in_order(xp: ArrayModule, rows: Array, count: int, descending: bool) -> Array:
    """A detector wants a few of very many: a partition finds them, so that only they are sorted.

    A GPU sorts them all, and the host need not wait for it.
    """
    size = rows.shape[-1]
    if is_cupy(xp) or not 0 < 4 * count < size or (rows != rows).any():
        return stable_order(xp, rows, descending=descending)[..., :count]
    place = size - count if descending else count - 1
    edge = xp.partition(rows, place, -1)[..., place, None]
    beyond, level = rows > edge if descending else rows < edge, rows == edge
    chosen = beyond | (level & (level.cumsum(-1) <= count - beyond.sum(-1, keepdims=True)))
    indices = xp.nonzero(chosen)[-1].reshape(*rows.shape[:-1], count)
    return xp.take_along_axis(
        indices, stable_order(xp, xp.take_along_axis(rows, indices, -1), descending=descending), -1
    )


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
