"""Cross, Kronecker and bilinear products."""

from __future__ import annotations

from ....ir.dialects.pd_op.linalg.products import cross_axis
from ..reduce.reduction import sum_along
from ..registry import Array, ArrayModule, kernel


@kernel()
def cross(xp: ArrayModule, x: Array, y: Array, *, axis: int) -> Array:
    axis = cross_axis(x.shape, axis)
    x, y = xp.moveaxis(x, axis, 0), xp.moveaxis(y, axis, 0)
    return xp.stack([x[first] * y[second] - x[second] * y[first] for first, second in ((1, 2), (2, 0), (0, 1))], axis)


@kernel()
def kron(xp: ArrayModule, x: Array, y: Array) -> Array:
    return xp.kron(x, y)


@kernel()
def bilinear(xp: ArrayModule, x: Array, y: Array, weight: Array, bias: Array | None) -> Array:
    total = sum_along(xp, (x @ weight) * y, (2,)).T
    return total if bias is None else total + bias.ravel()
