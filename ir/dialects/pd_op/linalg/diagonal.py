"""Diagonals and triangles of matrices."""

from __future__ import annotations

from .... import dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axes
from ....core.operations import Value
from ....core.types import TensorType
from ....dims import Dim
from ....errors import ShapeError
from ..shape.slice import sliced


@pd_op.define()
def eye(check: Inference, *, num_rows: Dim, num_columns: Dim = -1, dtype: str = "float32") -> TensorType:
    return TensorType(check.sizes([num_rows, num_rows if num_columns == -1 else num_columns]), dtype)


@eye.decomposition
def _(b: Builder, *, result: TensorType) -> Value:
    return b.cast(b.equal(b.cinn.iota(result.shape, 0), b.cinn.iota(result.shape, 1)), result.dtype)


@pd_op.define()
def diagonal(x: TensorType, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> TensorType:
    if x.rank < 2:
        raise ShapeError("a diagonal needs at least two axes")
    axes = normal_axes((axis1, axis2), x.rank)
    length = dims.minimum(x.shape[axis1] + min(offset, 0), x.shape[axis2] - max(offset, 0))
    return x.with_shape([*(size for axis, size in enumerate(x.shape) if axis not in axes), dims.maximum(length, 0)])


@diagonal.decomposition
def _(b: Builder, x: Value, *, offset: int, axis1: int, axis2: int, result: TensorType) -> Value:
    """In a matrix laid out as one row, a diagonal is a strided slice."""
    axes, (rows, columns) = normal_axes((axis1, axis2), x.rank), (x.shape[axis1], x.shape[axis2])
    matrices = b.transpose(x, [*(axis for axis in range(x.rank) if axis not in axes), *axes])
    flat = b.cinn.reshape(matrices, [*result.shape[:-1], rows * columns])
    first = offset if offset >= 0 else -offset * columns
    return sliced(b, flat, {flat.rank - 1: (first, columns + 1, result.shape[-1])})


@pd_op.define()
def diag(x: TensorType, *, offset: int = 0, padding_value: float = 0.0) -> TensorType:
    """The diagonal of a matrix, or the matrix that has a vector for its diagonal."""
    if x.rank > 2:
        raise ShapeError("diag takes a vector or a matrix")
    return diagonal.infer(x, offset=offset) if x.rank == 2 else x.with_shape([x.size + abs(offset)] * 2)


@diag.decomposition
def _(b: Builder, x: Value, *, offset: int, padding_value: float, result: TensorType) -> Value:
    if x.rank == 2:
        return b.diagonal(x, offset)
    row = b.cinn.pad(b.cinn.reshape(x, [x.tensor.size]), [max(offset, 0)], [max(-offset, 0)])
    is_diagonal = b.equal(b.cinn.iota(result.shape, 1) - b.cinn.iota(result.shape, 0), offset)
    return b.where(is_diagonal, row, b.full((), padding_value, x.dtype))


def _triangle(x: TensorType, *, diagonal: int = 0) -> TensorType:
    if x.rank < 2:
        raise ShapeError("a triangle needs at least two axes")
    return x


tril, triu = (pd_op.define(name=name)(_triangle) for name in ("tril", "triu"))


def _diagonal_numbers(b: Builder, x: Value) -> Value:
    return b.cinn.iota(x.shape, x.rank - 1) - b.cinn.iota(x.shape, x.rank - 2)


@tril.decomposition
def _(b: Builder, x: Value, *, diagonal: int) -> Value:
    return b.where(_diagonal_numbers(b, x) <= diagonal, x, b.full((), 0, x.dtype))


@triu.decomposition
def _(b: Builder, x: Value, *, diagonal: int) -> Value:
    return b.where(_diagonal_numbers(b, x) >= diagonal, x, b.full((), 0, x.dtype))
