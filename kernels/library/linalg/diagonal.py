"""Diagonals and triangles of matrices."""

from __future__ import annotations

from ....ir.core.contents import as_element
from ....ir.core.types import TensorType
from ..reduce.reduction import sum_along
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


@kernel()
def trace(xp: ArrayModule, x: Array, *, offset: int, axis1: int, axis2: int) -> Array:
    return sum_along(xp, x.diagonal(offset, axis1, axis2), (x.ndim - 2,))


@kernel()
@keeps_halves
def diag_embed(xp: ArrayModule, x: Array, *, offset: int, dim1: int, dim2: int) -> Array:
    matrices, places = xp.zeros((*x.shape[:-1], *[x.shape[-1] + abs(offset)] * 2), x.dtype), xp.arange(x.shape[-1])
    matrices[..., places + max(-offset, 0), places + max(offset, 0)] = x
    return xp.moveaxis(matrices, (-2, -1), (dim1, dim2))


@kernel()
def tril_indices(xp: ArrayModule, *, rows: int, cols: int, offset: int, dtype: str) -> Array:
    return xp.argwhere(xp.tril(xp.ones((rows, cols), bool), offset)).T.astype(dtype)


@kernel()
def triu_indices(xp: ArrayModule, *, row: int, col: int, offset: int, dtype: str) -> Array:
    return xp.argwhere(xp.triu(xp.ones((row, col), bool), offset)).T.astype(dtype)
