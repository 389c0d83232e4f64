"""Factors of matrices, by LAPACK. On the host, since CuPy does not report a matrix that has none."""

from __future__ import annotations

import numpy as np

from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, host_only, kernel


def _finite(x: Array) -> Array:
    """LAPACK's iterations may never end on NaN or an infinity, or may end on numbers that look right."""
    if not np.isfinite(x).all():
        raise KernelError("the matrix holds NaN or an infinity")
    return x


def _triangle(x: Array, side: str) -> Array:
    return _finite(np.tril(x) if side == "L" else np.triu(x))


@kernel()
@host_only
def cholesky(xp: ArrayModule, x: Array, *, upper: bool) -> Array:
    return xp.linalg.cholesky(x, upper=upper)


@kernel()
@host_only
def qr(xp: ArrayModule, x: Array, *, mode: str) -> list[Array]:
    return [xp.zeros(0, x.dtype), xp.linalg.qr(x, mode)] if mode == "r" else list(xp.linalg.qr(x, mode))


@kernel()
@host_only
def svd(xp: ArrayModule, x: Array, *, full_matrices: bool) -> list[Array]:
    return list(xp.linalg.svd(_finite(x), full_matrices))


@kernel()
@host_only
def eigh(xp: ArrayModule, x: Array, *, UPLO: str) -> list[Array]:
    return list(xp.linalg.eigh(_triangle(x, UPLO), UPLO))


@kernel()
@host_only
def eigvalsh(xp: ArrayModule, x: Array, *, uplo: str) -> Array:
    return xp.linalg.eigvalsh(_triangle(x, uplo), uplo)
