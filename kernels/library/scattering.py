"""Copies with changes at indices held in a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.types import extreme_of, kind_of
from .indexing import checked, coordinates_along, coordinates_in_rows
from .registry import Array, ArrayModule, kernel


@kernel()
def scatter(xp: ArrayModule, x: Array, index: Array, updates: Array, *, overwrite: bool) -> Array:
    result, rows = x.copy(), checked(index, len(x)).ravel()
    updates = updates[: len(rows)] if index.ndim else updates[None]
    result[rows] = updates if overwrite else 0
    if not overwrite:
        xp.add.at(result, rows, updates)
    return result


@kernel()
def scatter_nd_add(xp: ArrayModule, x: Array, index: Array, updates: Array) -> Array:
    result = x[None].copy()
    xp.add.at(result, coordinates_in_rows(xp, x, index), updates)
    return result[0]


@kernel()
def index_add(xp: ArrayModule, x: Array, index: Array, updates: Array, *, axis: int) -> Array:
    result = x.copy()
    xp.add.at(xp.moveaxis(result, axis, 0), checked(index, x.shape[axis]), xp.moveaxis(updates, axis, 0))
    return result


@kernel()
def index_put(xp: ArrayModule, x: Array, indices: Sequence[Array], value: Array, *, accumulate: bool) -> Array:
    numbers = [part for index in indices for part in (xp.nonzero(index) if kind_of(index.dtype) == "b" else [index])]
    result, places = x.copy(), tuple(map(checked, numbers, x.shape))
    if accumulate:
        xp.add.at(result, places, value.reshape(()) if value.size == 1 else value)
    else:
        result[places] = value.reshape(()) if value.size == 1 else value
    return result


@kernel()
def put_along_axis(
    xp: ArrayModule, x: Array, indices: Array, values: Array, *, axis: int, reduce: str, include_self: bool
) -> Array:
    result, places = x.copy(), coordinates_along(xp, x, indices, axis)
    values = values[tuple(map(slice, indices.shape))]
    if reduce == "assign":
        result[places] = values
        return result
    combine, identity = {
        "mul": (xp.multiply, 1),
        "multiply": (xp.multiply, 1),
        "amin": (xp.minimum, extreme_of(x.dtype, highest=True)),
        "amax": (xp.maximum, extreme_of(x.dtype, highest=False)),
    }.get(reduce, (xp.add, 0))
    if not include_self:
        result[places] = identity
    combine.at(result, places, values)
    if reduce != "mean":
        return result
    counts = xp.full(x.shape, include_self, xp.int64)
    xp.add.at(counts, places, 1)
    counts = xp.maximum(counts, 1)
    return (result / counts if kind_of(x.dtype) == "f" else result // counts).astype(x.dtype)
