"""Counts of elements."""

from __future__ import annotations

import math
from typing import Any

from ....ir.core.attributes import Ints
from ....ir.core.contents import as_element
from ....ir.core.types import FLOAT32, TensorType, is_half, kind_of
from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, host_only, keeps_halves, kernel


@kernel()
@host_only
@keeps_halves
def bincount(xp: ArrayModule, x: Array, weights: Array | None, *, minlength: int) -> Array:
    if ((places := x.astype(xp.int64)) < 0).any():
        raise KernelError("only numbers that are not negative can be counted")
    if weights is None:
        return xp.bincount(places, None, minlength).astype(xp.int64, copy=False)
    totals = xp.bincount(places, weights.astype(xp.float64), minlength)
    return totals.astype(FLOAT32 if weights.dtype == FLOAT32 else xp.float64)


def _range_of(x: Array, low: float, high: float) -> tuple[Any, Any]:
    low, high = as_element(low, x.dtype), as_element(high, x.dtype)
    if low == high and x.size:
        low, high = x.min().item(), x.max().item()
    low, high = (low - 1, high + 1) if low == high else (low, high)
    if not 0 < as_element(high - low, x.dtype) < math.inf:
        raise KernelError(f"the range from {low} to {high} cannot be divided into bins in {x.dtype}")
    return low, high


@kernel()
@host_only
@keeps_halves
def histogram(
    xp: ArrayModule,
    x: Array,
    weights: Array | None,
    *,
    bins: int,
    min: float,
    max: float,
    density: bool,
    result: TensorType,
) -> Array:
    """A float's bin is worked out in its own type, as in Paddle. Python's integers cannot overflow."""
    x = x.astype(FLOAT32) if is_half(x.dtype) else x
    low, high = _range_of(x, min, max)
    is_inside = (x >= low) & (x <= high)
    if kind_of(x.dtype) == "f":
        places = (x[is_inside] - low) * bins / (high - low)
    else:
        exact = xp.int64 if (abs(low) + abs(high)) * bins < 2**63 else object
        places = (x[is_inside].astype(exact) - low) * bins // (high - low)
    shares = None if weights is None else weights[is_inside].astype(xp.float64)
    totals = xp.bincount(xp.minimum(places, bins - 1).astype(xp.int64), shares, bins)
    return (totals / totals.sum() * bins / (high - low) if density else totals).astype(result.dtype)


@kernel()
@host_only
def unique_consecutive(
    xp: ArrayModule, x: Array, *, return_inverse: bool, return_counts: bool, axis: Ints, dtype: str
) -> list[Array]:
    x, number = (x, axis[0]) if axis else (x.ravel(), 0)
    slices = xp.moveaxis(x, number, 0)
    is_first = xp.ones(len(slices), bool)
    is_first[1:] = (slices[1:] != slices[:-1]).any(tuple(range(1, x.ndim)))
    starts = xp.flatnonzero(is_first)
    extras = [(return_inverse, is_first.cumsum() - 1), (return_counts, xp.diff(starts, append=len(slices)))]
    return [x.take(starts, number), *(extra.astype(dtype) for is_wanted, extra in extras if is_wanted)]
