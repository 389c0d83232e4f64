"""Matrix products."""

from __future__ import annotations

from .registry import Array, ArrayModule, kernel


@kernel()
def matmul(xp: ArrayModule, x: Array, y: Array, *, transpose_x: bool, transpose_y: bool) -> Array:
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    return x @ y


@kernel("cinn_op.contract")
def contract(xp: ArrayModule, x: Array, y: Array, *, equation: str) -> Array:
    return xp.einsum(equation, x, y, optimize=True)
