"""Tensors made from attributes, or from the shape of another."""

from __future__ import annotations

from typing import Any

from ...ir.core.attributes import Ints
from ...ir.core.contents import as_element
from ...ir.core.inference import replaced
from ...ir.core.types import TensorType
from .elementwise.cast import cast, scalar_of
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


@kernel()
@keeps_halves
def assign(xp: ArrayModule, x: Array) -> Array:
    return x


@kernel()
def linspace(xp: ArrayModule, start: Array, stop: Array, *, number: int, dtype: str) -> Array:
    first, last = (cast(xp, end, dtype=dtype).astype(xp.float64).reshape(()) for end in (start, stop))
    step, half = (last - first) / max(number - 1, 1), min(max(number // 2, 1), number)
    return xp.concatenate([first + step * xp.arange(half), last - step * xp.arange(number - half)[::-1]]).astype(dtype)


@kernel()
def logspace(xp: ArrayModule, start: Array, stop: Array, *, number: int, base: float, result: TensorType) -> Array:
    ends = (cast(xp, end, dtype=result.dtype.name) for end in (start, stop))
    powers = float(as_element(base, result.dtype)) ** linspace(xp, *ends, number=number, dtype="float64")
    return cast(xp, powers, dtype=result.dtype.name)


@kernel("empty", "empty_like")
@keeps_halves
def empty(xp: ArrayModule, *shape_donors: Array, result: TensorType) -> Array:
    return xp.zeros(result.shape, result.dtype)
