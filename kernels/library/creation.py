"""Tensors made from attributes, or from the shape of another."""

from __future__ import annotations

from typing import Any

from ...ir.attributes import Ints
from ...ir.contents import as_element
from ...ir.inference import replaced
from ...ir.types import TensorType
from .arithmetic import scalar_of
from .registry import Array, ArrayModule, keeps_halves, kernel


@kernel("full", "full_batch_size_like")
@keeps_halves
def full(xp: ArrayModule, *shape_donors: Array, value: float, result: TensorType) -> Array:
    return xp.full(result.shape, as_element(value, result.dtype), result.dtype)


@kernel()
def full_int_array(xp: ArrayModule, *, value: Ints, dtype: str) -> Array:
    return xp.asarray(value, xp.int64).astype(dtype)


@kernel()
@keeps_halves
def assign_value(xp: ArrayModule, *, values: tuple[Any, ...], result: TensorType) -> Array:
    return xp.asarray([as_element(value, result.dtype) for value in values], result.dtype).reshape(result.shape)


@kernel("full_with_tensor", "full_like")
def full_from_tensor(xp: ArrayModule, *operands: Array, result: TensorType) -> Array:
    return xp.broadcast_to(scalar_of(xp, operands[-1], result.dtype), result.shape)


@kernel()
def arange(xp: ArrayModule, *, start: float, step: float, result: TensorType) -> Array:
    first, stride = (result.dtype.type(as_element(number, result.dtype)) for number in (start, step))
    return xp.arange(result.size).astype(result.dtype) * stride + first


@kernel("cinn_op.iota")
def iota(xp: ArrayModule, *, shape: Ints, axis: int, dtype: str) -> Array:
    return xp.broadcast_to(
        xp.arange(shape[axis]).astype(dtype).reshape(replaced((1,) * len(shape), axis, shape[axis])), shape
    )


@kernel("shape", "shape64")
@keeps_halves
def shape(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return xp.asarray(x.shape, result.dtype)


@kernel()
@keeps_halves
def numel(xp: ArrayModule, x: Array) -> Array:
    return xp.asarray(x.size, xp.int64)


@kernel()
@keeps_halves
def assign(xp: ArrayModule, x: Array) -> Array:
    return x


@kernel()
def tril(xp: ArrayModule, x: Array, *, diagonal: int) -> Array:
    return xp.tril(x, diagonal)


@kernel()
def triu(xp: ArrayModule, x: Array, *, diagonal: int) -> Array:
    return xp.triu(x, diagonal)
