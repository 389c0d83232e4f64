"""Tensors whose elements follow from comparing or scaling their indices."""

from __future__ import annotations

from ... import dims
from ...builder import Builder
from ...core import Value
from ...definition import pd_op
from ...dims import Dim
from ...errors import ShapeError
from ...inference import Inference, normal_axes, require_kind
from ...types import FLOAT32, FLOAT64, INT64, TensorType, kind_of
from .slicing import sliced


@pd_op.define()
def eye(check: Inference, *, num_rows: Dim, num_columns: Dim = -1, dtype: str = "float32") -> TensorType:
    return TensorType(check.sizes([num_rows, num_rows if num_columns == -1 else num_columns]), dtype)


@eye.decomposition
def _(b: Builder, *, result: TensorType) -> Value:
    return b.cast(b.equal(b.cinn.iota(result.shape, 0), b.cinn.iota(result.shape, 1)), result.dtype)


@pd_op.define()
def linspace(
    check: Inference, start: TensorType, stop: TensorType, *, number: Dim, dtype: str = "float32"
) -> TensorType:
    """The ends are cast to `dtype` first."""
    check.equal(start.size * stop.size, 1, "each end is one number")
    return require_kind(TensorType(check.sizes([number]), dtype), "iuf", "the result")


@linspace.decomposition
def _(b: Builder, start: Value, stop: Value, *, number: Dim, dtype: str) -> Value:
    start, stop = (b.cast(b.cast(b.cinn.reshape(end, ()), dtype), FLOAT64) for end in (start, stop))
    index, step = b.cinn.iota([number], 0, FLOAT64), (stop - start) / dims.maximum(number - 1, 1)
    # Each half counts from its own end, so that both ends are exact.
    is_early = index < dims.maximum(number // 2, 1)
    return b.cast(b.where(is_early, start + step * index, stop - step * (number - 1 - index)), dtype)


@pd_op.define()
def one_hot(check: Inference, x: TensorType, *, num_classes: Dim) -> TensorType:
    return TensorType(check.sizes([*require_kind(x, "iu").shape, num_classes]), FLOAT32)


def checked_class(b: Builder, label: Value, count: Dim) -> Value:
    """An index that a gather refuses unless `label` is a class: a negative class does not count from the end."""
    label = b.cast(label, INT64)
    return b.where(label < 0, count, label)


@one_hot.decomposition
def _(b: Builder, x: Value, *, num_classes: Dim) -> Value:
    classes = b.cinn.iota([num_classes])
    chosen = b.cinn.gather(classes, [checked_class(b, x, num_classes)])
    return b.cast(b.equal(b.unsqueeze(chosen, -1), classes), FLOAT32)


@pd_op.define()
def sequence_mask(check: Inference, x: TensorType, *, max_len: Dim = -1, out_dtype: str = "int64") -> TensorType:
    """A negative `max_len` is the longest of the lengths `x`."""
    length = check.unknown() if isinstance(max_len, int) and max_len < 0 else max_len
    return TensorType(check.sizes([*require_kind(x, "iuf").shape, length]), out_dtype)


@sequence_mask.decomposition
def _(b: Builder, x: Value, *, max_len: Dim, out_dtype: str) -> Value:
    lengths = x if kind_of(x.dtype) == "f" else b.cast(x, INT64)
    return b.cast(b.cinn.iota([max_len], 0, lengths.dtype) < b.unsqueeze(lengths, -1), out_dtype)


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
