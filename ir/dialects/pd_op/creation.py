"""Ops that make a tensor from attributes, or from the shape of another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import dims
from ...core.attributes import Dims, Scalar
from ...core.builder import Builder
from ...core.contents import as_element, uniform_value
from ...core.definition import Trait, pd_op
from ...core.inference import Inference, normal_axis, replaced, require_kind
from ...core.operations import Operation, Value
from ...core.types import FLOAT32, FLOAT64, INT64, Index, TensorType, is_half, kind_of, size_of
from ...dims import Dim, Expr
from ...errors import ShapeError
from ..primitive import Generator
from ..scalars import Arithmetic, Element


class Full(Generator):
    def shape_rule(
        self, check: Inference, *, shape: Dims, value: Scalar, dtype: str = "float32", place: str | None = None
    ) -> TensorType:
        return TensorType(check.sizes(shape), dtype)

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        return math.number(op["value"], op.result.dtype)

    def to_pd(self, b: Builder, op: Operation) -> None:
        return None


full = pd_op.add(Full("full", Trait.FILL))


@full.contents
def _(op: Operation) -> Any:
    return [op["value"]] * int(op.result.tensor.size)


@pd_op.define()
def full_int_array(*, value: Dims, dtype: str = "int64") -> TensorType:
    return TensorType([len(value)], dtype)


@full_int_array.contents
def _(op: Operation) -> Any:
    return op["value"]


@pd_op.define()
def assign_value(check: Inference, *, shape: Dims, dtype: str, values: tuple[Scalar, ...]) -> TensorType:
    check.equal(size_of(shape), len(values), "there is a value for each element")
    return TensorType(check.sizes(shape), dtype)


@assign_value.contents
def _(op: Operation) -> Any:
    return op["values"]


@pd_op.define()
def full_with_tensor(check: Inference, value: TensorType, *, shape: Dims, dtype: str) -> TensorType:
    check.equal(value.size, 1, "the value is one number")
    return TensorType(check.sizes(shape), dtype)


@pd_op.define()
def full_like(check: Inference, x: TensorType, value: TensorType, *, dtype: str | None = None) -> TensorType:
    check.equal(value.size, 1, "the value is one number")
    return x.with_dtype(dtype or x.dtype)


@full_with_tensor.decomposition
@full_like.decomposition
def _(b: Builder, *operands: Value, result: TensorType) -> Value:
    return b.cinn.broadcast(b.cast(b.cinn.reshape(operands[-1], ()), result.dtype), result.shape)


@full_with_tensor.contents
@full_like.contents
def _(op: Operation) -> Any:
    value = uniform_value(op.operands[-1])
    return None if value is None else [value] * int(op.result.tensor.size)


@pd_op.define()
def full_batch_size_like(
    check: Inference,
    x: TensorType,
    *,
    shape: Dims,
    dtype: str,
    value: Scalar,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
) -> TensorType:
    batch = (x.shape or (1,))[normal_axis(input_dim_idx, x.rank)]
    return TensorType(check.sizes(replaced(shape, normal_axis(output_dim_idx, len(shape)), batch)), dtype)


@full_batch_size_like.decomposition
def _(b: Builder, x: Value, *, value: Scalar, result: TensorType) -> Value:
    return b.full(result.shape, value, result.dtype)


def range_length(start: Any, end: Any, step: Any) -> Dim:
    if step == 0:
        raise ShapeError("a range's step cannot be zero")
    if not any(isinstance(bound, Expr) for bound in (start, end, step)):
        return max(math.ceil((end - start) / step), 0)
    if any(isinstance(bound, float) and not bound.is_integer() for bound in (start, end, step)):
        raise ShapeError("a range with a bound that is known only at run time needs whole numbers")
    start, end, step = (int(bound) if isinstance(bound, float) else bound for bound in (start, end, step))
    is_forward = isinstance(step, int) and step > 0
    return dims.maximum(dims.ceil_divide(end - start, step) if is_forward else -((start - end) // step), 0)


@pd_op.define()
def arange(*, start: Scalar, end: Scalar, step: Scalar = 1, dtype: str = "int64") -> TensorType:
    return TensorType([range_length(start, end, step)], dtype)


@arange.decomposition
def _(b: Builder, *, start: Scalar, step: Scalar, result: TensorType) -> Value:
    return b.cinn.iota(result.shape, 0, result.dtype) * step + start


def build_range(b: Builder, start: Value, end: Value, step: Value, dtype: str) -> Value:
    """Paddle's form, whose bounds are tensors. It counts a range of floats in their own precision."""
    known = [uniform_value(bound) for bound in (start, end, step)]
    are_whole = all(isinstance(n, int | Expr) or (isinstance(n, float) and n.is_integer()) for n in known)
    if are_whole or known[2] == 0 or kind_of(start.dtype) != "f":
        return b.arange(start, end, step, dtype)
    start, end, step = (b.cast(b.cinn.reshape(bound, ()), start.dtype) for bound in (start, end, step))
    if all(isinstance(number, int | float) and math.isfinite(number) for number in known):
        first, last, stride = map(start.dtype.type, known)
        count = max(math.ceil((last - first) / stride), 0)
    else:
        count = b.cast(b.maximum(b.ceil((end - start) / step), 0), INT64)
    working = FLOAT32 if is_half(start.dtype) else start.dtype
    return b.cast(b.cinn.iota([count], 0, working) * b.cast(step, working) + b.cast(start, working), dtype)


@pd_op.define()
def assign(x: TensorType) -> TensorType:
    return x


@assign.folding
def _(op: Operation, x: np.ndarray) -> np.ndarray:
    return x


@assign.decomposition
def _(b: Builder, x: Value) -> Value:
    return x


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
def logspace(
    check: Inference, start: TensorType, stop: TensorType, *, number: Dim, base: float = 10.0, dtype: str = "float32"
) -> TensorType:
    """The ends and the base are cast to `dtype` first."""
    return linspace.infer(check, start, stop, number=number, dtype=dtype)


@logspace.decomposition
def _(b: Builder, start: Value, stop: Value, *, number: Dim, base: float, result: TensorType) -> Value | None:
    """Integers are left to the library: a compiled power may fall an ULP short of a whole number."""
    if kind_of(result.dtype) != "f":
        return None
    exponents = b.linspace(b.cast(start, result.dtype), b.cast(stop, result.dtype), number, FLOAT64)
    return b.cast(b.elementwise_pow(as_element(base, result.dtype), exponents), result.dtype)


@pd_op.define()
def empty(check: Inference, *, shape: Dims, dtype: str = "float32") -> TensorType:
    """It holds zeros, so that no run shows what was in memory before."""
    return TensorType(check.sizes(shape), dtype)


@pd_op.define()
def empty_like(x: TensorType, *, dtype: str | None = None) -> TensorType:
    return x.with_dtype(dtype or x.dtype)


@empty.decomposition
@empty_like.decomposition
def _(b: Builder, *shape_donors: Value, result: TensorType) -> Value:
    return b.full(result.shape, 0, result.dtype)
