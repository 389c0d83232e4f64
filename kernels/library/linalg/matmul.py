"""Matrix products."""

from __future__ import annotations

import math

import numpy as np

from ....ir.core.types import FLOAT32, TensorType, is_half
from ..reduce.reduction import sum_along
from ..registry import Array, ArrayModule, by_array_function, is_cupy, keeps_halves, kernel

by_array_function(bmm="matmul", mv="matmul")


@kernel()
@keeps_halves
def matmul(xp: ArrayModule, x: Array, y: Array, *, transpose_x: bool, transpose_y: bool) -> Array:
    """CuPy gives cuBLAS a product of two float16 matrices as it is, to be summed in float32 on tensor cores."""
    if is_half(x.dtype) and not (is_cupy(xp) and x.dtype == np.float16 and x.ndim >= y.ndim == 2):
        wide = matmul(xp, x.astype(FLOAT32), y.astype(FLOAT32), transpose_x=transpose_x, transpose_y=transpose_y)
        return wide.astype(x.dtype)
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    if is_cupy(xp) and x.ndim > 2 and y.ndim == 2:  # one large product, where CuPy would make a batch of small ones
        return (x.reshape(math.prod(x.shape[:-1]), len(y)) @ y).reshape(*x.shape[:-1], y.shape[1])
    return x @ y


@kernel("cinn_op.contract")
def contract(xp: ArrayModule, x: Array, y: Array, *, equation: str, result: TensorType) -> Array:
    return xp.einsum(equation, x.astype(result.dtype, copy=False), y.astype(result.dtype, copy=False), optimize=True)


@kernel()
def dot(xp: ArrayModule, x: Array, y: Array) -> Array:
    return sum_along(xp, x * y, (x.ndim - 1,))


@kernel("addmm", "baddbmm")
def addmm(xp: ArrayModule, addend: Array, x: Array, y: Array, *, beta: float, alpha: float) -> Array:
    return alpha * (x @ y) + (beta * addend if beta else 0)
