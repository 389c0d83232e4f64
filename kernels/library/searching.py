"""Finding where elements are."""

from __future__ import annotations

import numpy as np

from ...ir.types import TensorType
from .registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
def argmax(xp: ArrayModule, x: Array, *, axis: int, flatten: bool, result: TensorType) -> Array:
    return x.argmax(None if flatten or not x.ndim else axis).astype(result.dtype).reshape(result.shape)


@kernel()
def argmin(xp: ArrayModule, x: Array, *, axis: int, flatten: bool, result: TensorType) -> Array:
    return x.argmin(None if flatten or not x.ndim else axis).astype(result.dtype).reshape(result.shape)


@kernel()
def nonzero(xp: ArrayModule, x: Array) -> Array:
    return xp.argwhere(x).astype(xp.int64, copy=False)


@kernel()
@keeps_halves
def masked_select(xp: ArrayModule, x: Array, mask: Array) -> Array:
    x, mask = xp.broadcast_arrays(x, mask)
    return x[mask]


@kernel()
def searchsorted(xp: ArrayModule, sequence: Array, values: Array, *, right: bool, result: TensorType) -> Array:
    places = xp.empty(values.shape, result.dtype)
    for row in np.ndindex(*sequence.shape[:-1]):
        places[row] = xp.searchsorted(sequence[row], values[row], "right" if right else "left")
    return places
