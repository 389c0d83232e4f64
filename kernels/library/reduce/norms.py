"""Reductions of a function of the elements."""

from __future__ import annotations

import math

from ....ir.core.attributes import Ints
from ....ir.core.inference import reduced_axes
from ..registry import Array, ArrayModule, kernel
from .reduction import largest_along, sum_along


def _norm(xp: ArrayModule, x: Array, order: float, axes: Ints, keepdims: bool) -> Array:
    sizes = xp.abs(x)
    if order == math.inf:
        return largest_along(sizes, axes, keepdims, 0)
    if order == -math.inf:
        return -largest_along(-sizes, axes, keepdims, -math.inf)
    if order == 0:
        return (sizes != 0).sum(axes, keepdims=keepdims)
    return sum_along(xp, sizes**order, axes, keepdims) ** (1 / order)


@kernel()
def p_norm(xp: ArrayModule, x: Array, *, porder: float, axis: int, keepdim: bool, asvector: bool) -> Array:
    return _norm(xp, x, porder, reduced_axes(() if asvector else (axis,), x.ndim), keepdim).astype(x.dtype)


@kernel()
def frobenius_norm(xp: ArrayModule, x: Array, *, axis: Ints, keep_dim: bool, reduce_all: bool) -> Array:
    return _norm(xp, x, 2, reduced_axes(() if reduce_all else axis, x.ndim), keep_dim).astype(x.dtype)


@kernel()
def logsumexp(xp: ArrayModule, x: Array, *, axis: Ints, keepdim: bool, reduce_all: bool) -> Array:
    axes = reduced_axes(() if reduce_all else axis, x.ndim)
    shift = xp.nan_to_num(largest_along(x, axes, True, 0), posinf=0, neginf=0)
    total = xp.log(sum_along(xp, xp.exp(x - shift), axes, keepdims=True)) + shift
    return total if keepdim else total.squeeze(axes)


@kernel()
def dist(xp: ArrayModule, x: Array, y: Array, *, p: float) -> Array:
    return p_norm(xp, x - y, porder=p, axis=0, keepdim=False, asvector=True)
