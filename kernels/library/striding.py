"""Reading and writing Python's `x[start:end:step]`."""

from __future__ import annotations

from typing import Any

from ...ir.attributes import Ints
from ...ir.dialects.pd_op.striding import aligned_shape
from ...ir.types import TensorType
from .creation import assign_value
from .registry import Array, ArrayModule, keeps_halves, kernel


def _index(rank: int, starts: Ints, ends: Ints, steps: Ints, axes: Ints) -> tuple[Any, ...]:
    index = [slice(None)] * rank
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(*bounds)
    return (*index, ...)


@kernel()
@keeps_halves
def strided_slice(xp: ArrayModule, x: Array, *, starts: Ints, ends: Ints, strides: Ints, axes: Ints) -> Array:
    return x[_index(x.ndim, starts, ends, strides, axes)]


@kernel()
@keeps_halves
def set_value_with_tensor(xp: ArrayModule, x: Array, value: Array, *, attributes: dict[str, Any]) -> Array:
    index = _index(x.ndim, *(attributes[name] for name in ("starts", "ends", "steps", "axes")))
    result = x.copy()
    result[index] = value.reshape(
        aligned_shape(value.shape, x.ndim, attributes["decrease_axes"], attributes["none_axes"])
    )
    return result


@kernel()
def set_value(xp: ArrayModule, x: Array, *, shape: Ints, values: tuple[Any, ...], attributes: dict[str, Any]) -> Array:
    value = assign_value(xp, values=values, result=TensorType(shape, x.dtype))
    return set_value_with_tensor(xp, x, value, attributes=attributes)
