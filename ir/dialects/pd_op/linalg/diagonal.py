"""Diagonals and triangles of matrices."""

from __future__ import annotations

from typing import Any

from .... import dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axes, require_kind
from ....core.operations import Value
from ....core.types import TensorType
from ....dims import Dim
from ....errors import ShapeError
from ..index.search import IndexType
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


@pd_op.define()
def trace(x: TensorType, *, offset: int = 0, axis1: int = 0, axis2: int = 1) -> TensorType:
    return require_kind(x, "iufc").with_shape(diagonal.infer(x, offset=offset, axis1=axis1, axis2=axis2).shape[:-1])


@trace.decomposition
def _(b: Builder, x: Value, *, attributes: dict[str, Any]) -> Value:
    return b.cinn.reduce_sum(b.diagonal(x, **attributes), -1)


def _embedding_order(rank: int, dim1: int, dim2: int) -> list[int]:
    """The permutation that takes the last two of `rank` axes to `dim1` and `dim2`."""
    moved, others = dict(zip(normal_axes((dim1, dim2), rank), (rank - 2, rank - 1), strict=True)), iter(range(rank))
    return [moved[axis] if axis in moved else next(others) for axis in range(rank)]


@pd_op.define()
def diag_embed(x: TensorType, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> TensorType:
    """Each row of `x` becomes a diagonal of a square matrix, whose axes are `dim1` and `dim2`."""
    if not x.rank:
        raise ShapeError("a diagonal needs at least one axis")
    shape = [*x.shape[:-1], *[x.shape[-1] + abs(offset)] * 2]
    return x.with_shape(shape[axis] for axis in _embedding_order(x.rank + 1, dim1, dim2))


@diag_embed.decomposition
def _(b: Builder, x: Value, *, offset: int, dim1: int, dim2: int) -> Value:
    rows = b.cinn.reshape(x, [*x.shape[:-1], 1, x.shape[-1]])
    rows = b.cinn.pad(rows, [*[0] * x.rank, max(offset, 0)], [*[0] * x.rank, max(-offset, 0)])
    square = [rows.shape[-1]] * 2
    is_diagonal = b.equal(b.cinn.iota(square, 1) - b.cinn.iota(square, 0), offset)
    return b.transpose(b.where(is_diagonal, rows, b.full((), 0, x.dtype)), _embedding_order(rows.rank, dim1, dim2))


def _count_below(check: Inference, rows: int, columns: int, offset: int) -> int:
    """How many elements lie on or below the diagonal `offset`."""

    def in_first_rows(count: int) -> int:
        """Of a triangle that starts in its corner, and is cut off at the last column."""
        short = min(max(count, 0), columns)
        return short * (short + 1) // 2 + max(count - columns, 0) * columns

    check.sizes([rows, columns])
    return in_first_rows(rows + offset) - in_first_rows(offset)


@pd_op.define()
def tril_indices(check: Inference, *, rows: int, cols: int, offset: int = 0, dtype: IndexType = "int64") -> TensorType:
    return TensorType([2, _count_below(check, rows, cols, offset)], dtype)


@pd_op.define()
def triu_indices(check: Inference, *, row: int, col: int, offset: int = 0, dtype: IndexType = "int64") -> TensorType:
    return TensorType([2, row * col - _count_below(check, row, col, offset - 1)], dtype)
