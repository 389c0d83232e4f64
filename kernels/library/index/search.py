"""Finding where elements are."""

from __future__ import annotations

import numpy as np

from ....ir.core.types import TensorType, kind_of
from ..registry import Array, ArrayModule, is_cupy, keeps_halves, kernel


def first_extreme(xp: ArrayModule, x: Array, axis: int | None, *, highest: bool) -> Array:
    """NaN is both the highest and the lowest. Of several, CuPy may find any."""
    position = x.argmax(axis) if highest else x.argmin(axis)
    if not is_cupy(xp) or kind_of(x.dtype) != "f":
        return position
    is_nan = xp.isnan(x)
    return xp.where(is_nan.any(axis), is_nan.argmax(axis), position)


def _position(xp: ArrayModule, x: Array, axis: int, flatten: bool, result: TensorType, highest: bool) -> Array:
    position = first_extreme(xp, x, None if flatten or not x.ndim else axis, highest=highest)
    return position.astype(result.dtype).reshape(result.shape)


@kernel()
def argmax(xp: ArrayModule, x: Array, *, axis: int, flatten: bool, result: TensorType) -> Array:
    return _position(xp, x, axis, flatten, result, highest=True)


@kernel()
def argmin(xp: ArrayModule, x: Array, *, axis: int, flatten: bool, result: TensorType) -> Array:
    return _position(xp, x, axis, flatten, result, highest=False)


@kernel()
def nonzero(xp: ArrayModule, x: Array) -> Array:
    return xp.argwhere(x).astype(xp.int64, copy=False)


@kernel()
@keeps_halves
def masked_select(xp: ArrayModule, x: Array, mask: Array) -> Array:
    x, mask = xp.broadcast_arrays(xp.atleast_1d(x), mask)
    return x[mask]


def _precedes(x: Array, y: Array) -> Array:
    """Whether one element comes before another in sorted order, where NaN is last."""
    return (x < y) | ((y != y) & (x == x))


def _bisect_rows(xp: ArrayModule, rows: Array, values: Array, right: bool) -> Array:
    """Searches all rows at once, for one bit of each place at a time."""
    size, places = rows.shape[-1], xp.zeros(values.shape, xp.int64)
    for bit in reversed(range(size.bit_length())):
        further = xp.minimum(places + (1 << bit), size)
        passed = xp.take_along_axis(rows, further - 1, -1)
        places = xp.where(~_precedes(values, passed) if right else _precedes(passed, values), further, places)
    return places


@kernel()
def searchsorted(xp: ArrayModule, sequence: Array, values: Array, *, right: bool, result: TensorType) -> Array:
    if is_cupy(xp) and sequence.ndim > 1:
        return _bisect_rows(xp, sequence, values, right).astype(result.dtype, copy=False)
    places = xp.empty(values.shape, result.dtype)
    for row in np.ndindex(*sequence.shape[:-1]):
        places[row] = xp.searchsorted(sequence[row], values[row], "right" if right else "left")
    return places
