"""Copies with changes at indices held in a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ir.core.types import UINT64, extreme_of, is_inexact, kind_of
from ..registry import Array, ArrayModule, is_cupy, kernel
from .gather import checked, coordinates_along, coordinates_in_rows


def _filled(x: Array, places: Any, number: float) -> Array:
    result = x.copy()
    result[places] = number
    return result


def scattered(xp: ArrayModule, x: Array, places: Any, values: Any, combine: np.ufunc | None = None) -> Array:
    """A copy of `x` with `values` combined into `x[places]`. With nothing to combine them, the last value stays."""
    if is_cupy(xp):
        return _scattered_by_sorting(xp, x, places, values, combine)
    result = x.copy()
    if combine is None:
        result[places] = values
    else:
        combine.at(result, places, values)
    return result


def _scattered_by_sorting(xp: ArrayModule, x: Array, places: Any, values: Any, combine: np.ufunc | None) -> Array:
    """CuPy's scatters run in no order, and its atomics lack products, narrow integers and NumPy's rule for NaN.

    So we sort the values by where they go, scan each run of them, and let the last of the run alone write.
    """
    targets = xp.arange(x.size).reshape(x.shape)[places]
    if not targets.size:
        return x
    order = xp.argsort(targets.ravel(), kind="stable")
    targets, values = targets.ravel()[order], xp.broadcast_to(xp.asarray(values, x.dtype), targets.shape).ravel()[order]
    result = xp.concatenate([x.ravel(), values[:1]])  # the others write to a spare element
    if combine is not None:
        for distance in (1 << bit for bit in range((len(targets) - 1).bit_length())):
            earlier, later = values[:-distance], values[distance:]
            later[...] = xp.where(targets[:-distance] == targets[distance:], combine(earlier, later), later)
        values = combine(result[targets], values)
    targets[:-1] = xp.where(targets[:-1] == targets[1:], x.size, targets[:-1])
    result[targets] = values
    return result[:-1].reshape(x.shape)


@kernel("cinn_op.scatter")
def scatter_on_axes(
    xp: ArrayModule, x: Array, indices: Sequence[Array], updates: Array, *, axis: int, reduce: str
) -> Array:
    places = (*[slice(None)] * (axis % x.ndim), *map(checked, indices, x.shape[axis:]), ...)
    return scattered(xp, x, places, updates, {"add": xp.add, "amin": xp.minimum, "amax": xp.maximum}.get(reduce))


@kernel()
def scatter(xp: ArrayModule, x: Array, index: Array, updates: Array, *, overwrite: bool) -> Array:
    rows = checked(index, len(x)).ravel()
    updates = updates[: len(rows)] if index.ndim else updates[None]
    if overwrite:
        return scattered(xp, x, rows, updates)
    return scattered(xp, _filled(x, rows, 0), rows, updates, xp.add)


@kernel()
def scatter_nd_add(xp: ArrayModule, x: Array, index: Array, updates: Array) -> Array:
    return scattered(xp, x[None], coordinates_in_rows(xp, x, index), updates, xp.add)[0]


@kernel()
def index_add(xp: ArrayModule, x: Array, index: Array, updates: Array, *, axis: int) -> Array:
    return scattered(xp, x, (*[slice(None)] * (axis % x.ndim), checked(index, x.shape[axis])), updates, xp.add)


@kernel()
def index_put(xp: ArrayModule, x: Array, indices: Sequence[Array], value: Array, *, accumulate: bool) -> Array:
    numbers = [part for index in indices for part in (xp.nonzero(index) if kind_of(index.dtype) == "b" else [index])]
    places = tuple(map(checked, numbers, x.shape))
    return scattered(xp, x, places, value.reshape(()) if value.size == 1 else value, xp.add if accumulate else None)


@kernel()
def put_along_axis(
    xp: ArrayModule, x: Array, indices: Array, values: Array, *, axis: int, reduce: str, include_self: bool
) -> Array:
    places, values = coordinates_along(xp, x, indices, axis), values[tuple(map(slice, indices.shape))]
    if reduce == "assign":
        return scattered(xp, x, places, values)
    combine, identity = {
        "mul": (xp.multiply, 1),
        "multiply": (xp.multiply, 1),
        "amin": (xp.minimum, extreme_of(x.dtype, highest=True)),
        "amax": (xp.maximum, extreme_of(x.dtype, highest=False)),
    }.get(reduce, (xp.add, 0))
    result = scattered(xp, x if include_self else _filled(x, places, identity), places, values, combine)
    if reduce != "mean":
        return result
    counting = UINT64 if x.dtype == UINT64 else xp.int64  # with an int64, NumPy would divide a uint64 as a float
    counts = xp.maximum(scattered(xp, xp.full(x.shape, include_self, counting), places, 1, xp.add), 1)
    return (result / counts if is_inexact(x.dtype) else result // counts).astype(x.dtype)
