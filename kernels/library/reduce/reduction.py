"""Reductions."""

from __future__ import annotations

import math

from ....ir.core.attributes import Ints
from ....ir.core.inference import reduced_axes
from ....ir.core.types import TensorType, extreme_of, is_inexact, widest_type
from ..elementwise.cast import cast
from ..registry import Array, ArrayModule, kernel


def _wide_sum(xp: ArrayModule, x: Array, axes: Ints, keepdims: bool) -> Array:
    """NumPy sums pairwise only along contiguous memory; elsewhere it needs a wider accumulator."""
    is_pairwise = x.flags.c_contiguous and axes == tuple(range(x.ndim - len(axes), x.ndim))
    return x.sum(axes, x.dtype if not is_inexact(x.dtype) or is_pairwise else widest_type(x.dtype), keepdims=keepdims)


def sum_along(xp: ArrayModule, x: Array, axes: Ints, keepdims: bool = False) -> Array:
    return _wide_sum(xp, x, axes, keepdims).astype(x.dtype, copy=False)


def mean_along(xp: ArrayModule, x: Array, axes: Ints, keepdims: bool = False) -> Array:
    return (_wide_sum(xp, x, axes, keepdims) / math.prod(x.shape[axis] for axis in axes)).astype(x.dtype, copy=False)


def largest_along(x: Array, axes: Ints, keepdims: bool, of_nothing: float) -> Array:
    """CuPy's `max` has no `initial`."""
    return x.max(axes, keepdims=keepdims) if x.size else x.sum(axes, keepdims=keepdims) + of_nothing


@kernel("sum", "cinn_op.reduce_sum")
def sum_(xp: ArrayModule, x: Array, *, axis: Ints, keepdim: bool, result: TensorType) -> Array:
    x = cast(xp, x, dtype=result.dtype.name)
    return sum_along(xp, x, reduced_axes(axis, x.ndim), keepdim)


@kernel("mean", "mean_all")
def mean(xp: ArrayModule, x: Array, *, axis: Ints = (), keepdim: bool = False) -> Array:
    return mean_along(xp, x, reduced_axes(axis, x.ndim), keepdim)


@kernel("prod", "cinn_op.reduce_prod")
def prod(xp: ArrayModule, x: Array, *, axis: Ints, keepdim: bool, reduce_all: bool = False) -> Array:
    return x.prod(reduced_axes(() if reduce_all else axis, x.ndim), x.dtype, keepdims=keepdim)


@kernel("max", "amax", "any", "cinn_op.reduce_max")
def max_(xp: ArrayModule, x: Array, *, axis: Ints, keepdim: bool, result: TensorType) -> Array:
    if not x.size:
        return xp.full(result.shape, extreme_of(result.dtype, highest=False), result.dtype)
    return x.astype(result.dtype, copy=False).max(reduced_axes(axis, x.ndim), keepdims=keepdim)


@kernel("min", "amin", "all", "cinn_op.reduce_min")
def min_(xp: ArrayModule, x: Array, *, axis: Ints, keepdim: bool, result: TensorType) -> Array:
    if not x.size:
        return xp.full(result.shape, extreme_of(result.dtype, highest=True), result.dtype)
    return x.astype(result.dtype, copy=False).min(reduced_axes(axis, x.ndim), keepdims=keepdim)
