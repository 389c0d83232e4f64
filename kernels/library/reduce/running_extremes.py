"""The largest or smallest element so far, and its smooth form."""

from __future__ import annotations

import math

import numpy as np

from ..registry import Array, ArrayModule, is_cupy, kernel


def _accumulated(xp: ArrayModule, combine: np.ufunc, rows: Array) -> Array:
    """Along the last axis. CuPy accumulates only sums and products, so there each step doubles an element's reach."""
    if not is_cupy(xp):
        return combine.accumulate(rows, -1)
    for distance in (1 << bit for bit in range((rows.shape[-1] - 1).bit_length())):
        rows = xp.concatenate([rows[..., :distance], combine(rows[..., :-distance], rows[..., distance:])], -1)
    return rows


def _running_extreme(xp: ArrayModule, combine: np.ufunc, x: Array, axis: int, dtype: str) -> list[Array]:
    rows = xp.moveaxis(xp.atleast_1d(x), axis, -1)
    best = _accumulated(xp, combine, rows)
    records = xp.where((rows == best) | (rows != rows), xp.arange(rows.shape[-1], dtype=dtype), 0)
    return [xp.moveaxis(part, -1, axis).reshape(x.shape) for part in (best, _accumulated(xp, xp.maximum, records))]


@kernel()
def cummax(xp: ArrayModule, x: Array, *, axis: int, dtype: str) -> list[Array]:
    return _running_extreme(xp, xp.maximum, x, axis, dtype)


@kernel()
def cummin(xp: ArrayModule, x: Array, *, axis: int, dtype: str) -> list[Array]:
    return _running_extreme(xp, xp.minimum, x, axis, dtype)


@kernel()
def logcumsumexp(xp: ArrayModule, x: Array, *, axis: int, flatten: bool, exclusive: bool, reverse: bool) -> Array:
    x, order = x.ravel() if flatten else x, slice(None, None, -1 if reverse else 1)
    rows = xp.moveaxis(xp.atleast_1d(x), axis, -1)[..., order].astype(xp.float64)
    if exclusive:
        rows = xp.concatenate([xp.full_like(rows[..., :1], -math.inf), rows[..., :-1]], -1)
    return xp.moveaxis(_accumulated(xp, xp.logaddexp, rows)[..., order], -1, axis).astype(x.dtype).reshape(x.shape)
