"""Factors of matrices. Each op takes a batch of them, in its last two axes."""

from __future__ import annotations

from typing import Literal

from .... import dims
from ....core.definition import pd_op
from ....core.inference import Inference
from ....core.types import TensorType, real_type
from ....dims import Dim
from .inversion import matrix_sizes, square_matrices

Triangle = Literal["L", "U"]


def _batch_of(x: TensorType, *sizes: Dim) -> TensorType:
    return x.with_shape([*x.shape[:-2], *sizes])


def _real_numbers(x: TensorType, count: Dim) -> TensorType:
    return _batch_of(x, count).with_dtype(real_type(x.dtype))


@pd_op.define()
def cholesky(check: Inference, x: TensorType, *, upper: bool = False) -> TensorType:
    return square_matrices(check, x)


@pd_op.define()
def qr(x: TensorType, *, mode: Literal["reduced", "complete", "r"] = "reduced") -> tuple[TensorType, TensorType]:
    """In mode "r" the first result is an empty vector."""
    rows, columns = matrix_sizes(x)
    inner = rows if mode == "complete" else dims.minimum(rows, columns)
    return x.with_shape([0]) if mode == "r" else _batch_of(x, rows, inner), _batch_of(x, inner, columns)


@pd_op.define()
def svd(x: TensorType, *, full_matrices: bool = False) -> tuple[TensorType, TensorType, TensorType]:
    """`u`, `s` and `vh`, such that `x` is `u @ diag(s) @ vh`."""
    rows, columns = matrix_sizes(x)
    count = dims.minimum(rows, columns)
    left, right = (rows, columns) if full_matrices else (count, count)
    return _batch_of(x, rows, left), _real_numbers(x, count), _batch_of(x, right, columns)


@pd_op.define()
def eigh(check: Inference, x: TensorType, *, UPLO: Triangle = "L") -> tuple[TensorType, TensorType]:
    """The rising eigenvalues and the eigenvectors of a Hermitian matrix, of which one triangle is read."""
    x = square_matrices(check, x)
    return _real_numbers(x, x.shape[-1]), x


@pd_op.define()
def eigvalsh(check: Inference, x: TensorType, *, uplo: Triangle = "L") -> TensorType:
    return eigh.infer(check, x)[0]
