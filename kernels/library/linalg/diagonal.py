"""Diagonals and triangles of matrices."""

from __future__ import annotations

from ....ir.core.contents import as_element
from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
def eye(xp: ArrayModule, *, result: TensorType) -> Array:
    return xp.eye(*result.shape, dtype=result.dtype)


@kernel()
@keeps_halves
def diagonal(xp: ArrayModule, x: Array, *, offset: int, axis1: int, axis2: int) -> Array:
    return x.diagonal(offset, axis1, axis2)


@kernel()
def diag(xp: ArrayModule, x: Array, *, offset: int, padding_value: float) -> Array:
    if x.ndim == 2:
        return x.diagonal(offset)
    is_diagonal = xp.eye(x.size + abs(offset), k=offset, dtype=bool)
    return xp.where(is_diagonal, xp.diag(x.ravel(), offset), x.dtype.type(as_element(padding_value, x.dtype)))


@kernel()
def tril(xp: ArrayModule, x: Array, *, diagonal: int) -> Array:
    return xp.tril(x, diagonal)


@kernel()
def triu(xp: ArrayModule, x: Array, *, diagonal: int) -> Array:
    return xp.triu(x, diagonal)
