"""Products of matrices, their factorizations, and Fourier transforms."""

from __future__ import annotations

import functools
from typing import Any, Literal

from ......ir import Builder
from ......ir.core.operations import Value
from ......ir.errors import ShapeError
from .rule import keep, rename, spelled
from .shape import as_matrix

keep("bmm dot kron solve", "X Y")
keep("cross", "X Y", axis="dim")
keep("mv", "X Vec")
keep("addmm", "Input X Y", alpha="Alpha", beta="Beta")
keep("einsum", "Operands*")
keep("diagonal diag_embed trace", "Input")
keep("inverse", "Input", "Output")
keep("cholesky fft_c2c fft_c2r fft_r2c")
keep("qr", "X", "Q R")
keep("svd", "X", "U S VH")
rename("determinant", "det", "Input")
keep("eigh", "X", "Eigenvalues Eigenvectors")
keep("eigvalsh", "X", "Eigenvalues", uplo="UPLO")
rename("slogdeterminant", "slogdet", "Input")
rename("diag_v2", "diag")
rename("diag", "diag", "Diagonal")
rename("matmul_v2", "matmul", "X Y", transpose_x="trans_x", transpose_y="trans_y")
rename("bilinear_tensor_product", "bilinear", "X Y Weight Bias")


@spelled("matmul", "X Y", "Out", "matmul", transpose_x="transpose_X", transpose_y="transpose_Y")
def _(b: Builder, x: Value, y: Value, *, alpha: float = 1.0, head_number: Literal[1] = 1, attributes: Any) -> Value:
    product = b.matmul(x, y, **attributes)
    return product if alpha == 1 else product * alpha


@spelled("mul", "X Y")
def _product_of_rows(b: Builder, x: Value, y: Value, *, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Value:
    """Each operand is taken as a matrix, whose rows are counted by that many of its axes."""
    product = b.matmul(as_matrix(b, x, x_num_col_dims), as_matrix(b, y, y_num_col_dims))
    return b.cinn.reshape(product, (*x.shape[:x_num_col_dims], *y.shape[y_num_col_dims:]))


@spelled("fc", "Input W Bias")
def _(
    b: Builder,
    x: Value,
    weight: Value,
    bias: Value | None = None,
    *,
    in_num_col_dims: int = 1,
    activation_type: Literal["", "relu"] = "",
    padding_weights: Literal[False] = False,
) -> Value:
    product = _product_of_rows(b, x, weight, x_num_col_dims=in_num_col_dims)
    total = product + b.flatten(bias) if bias else product
    return b.relu(total) if activation_type else total


@spelled("multi_dot", "X*")
def _(b: Builder, xs: tuple[Value, ...]) -> Value:
    return functools.reduce(b.matmul, xs)


@spelled("matrix_power")
def _(b: Builder, x: Value, *, n: int) -> Value:
    """By repeated squaring."""
    if x.rank < 2:
        raise ShapeError("a power is taken of matrices")
    square, factors = b.inverse(x) if n < 0 else x, []
    for bit in reversed(f"{abs(n):b}"):
        factors, square = factors + [square] * int(bit), b.matmul(square, square)
    return functools.reduce(b.matmul, factors) if n else b.cinn.broadcast(b.eye(x.shape[-1], dtype=x.dtype), x.shape)


@spelled("stft", "X Window")
def _(b: Builder, x: Value, window: Value, *, n_fft: int, hop_length: int, normalized: bool, onesided: bool) -> Value:
    frames = b.frame(x, n_fft, hop_length) * b.unsqueeze(window, -1)
    return b.fft_r2c(frames, [1], "ortho" if normalized else "backward", True, onesided)


def _transposed(b: Builder, x: Value) -> Value:
    return b.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])


@spelled("triangular_solve", "X Y")
def _(
    b: Builder, x: Value, y: Value, *, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Value:
    triangle = b.triu(x, int(unitriangular)) if upper else b.tril(x, -unitriangular)
    triangle = triangle + b.eye(x.shape[-1], dtype=x.dtype) if unitriangular else triangle
    return b.solve(_transposed(b, triangle) if transpose else triangle, y)


@spelled("cholesky_solve", "X Y")
def _(b: Builder, x: Value, factor: Value, *, upper: bool = False) -> Value:
    lower = _transposed(b, b.triu(factor)) if upper else b.tril(factor)
    return b.solve(_transposed(b, lower), b.solve(lower, x))
