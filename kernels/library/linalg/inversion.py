"""Inverses, determinants and linear systems, by LAPACK. On the host, since CuPy does not report a singular matrix."""

from __future__ import annotations

from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, host_only, kernel


@kernel()
@host_only
def inverse(xp: ArrayModule, x: Array) -> Array:
    return xp.linalg.inv(x)


@kernel()
@host_only
def det(xp: ArrayModule, x: Array) -> Array:
    return xp.linalg.det(x)


@kernel()
@host_only
def slogdet(xp: ArrayModule, x: Array) -> Array:
    return xp.stack(xp.linalg.slogdet(x))


@kernel()
@host_only
def slogdet_v2(xp: ArrayModule, x: Array) -> list[Array]:
    return list(xp.linalg.slogdet(x))


@kernel()
@host_only
def solve(xp: ArrayModule, x: Array, y: Array, *, result: TensorType) -> Array:
    return xp.linalg.solve(x, y[..., None])[..., 0] if result.rank < x.ndim else xp.linalg.solve(x, y)
