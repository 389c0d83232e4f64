"""Python's `x[start:end:step] = value`, on a copy."""

from __future__ import annotations

from typing import Any

from ....ir.core.attributes import Ints
from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.index.set_value import aligned_shape
from ..creation import assign_value
from ..registry import Array, ArrayModule, keeps_halves, kernel
from ..shape.slice import strided_index


@kernel()
@keeps_halves
def set_value_with_tensor(xp: ArrayModule, x: Array, value: Array, *, attributes: dict[str, Any]) -> Array:
    index = strided_index(x.ndim, *(attributes[name] for name in ("starts", "ends", "steps", "axes")))
    result = x.copy()
    result[index] = value.reshape(
        aligned_shape(value.shape, x.ndim, attributes["decrease_axes"], attributes["none_axes"])
    )
    return result


@kernel()
def set_value(xp: ArrayModule, x: Array, *, shape: Ints, values: tuple[Any, ...], attributes: dict[str, Any]) -> Array:
    value = assign_value(xp, values=values, result=TensorType(shape, x.dtype))
    return set_value_with_tensor(xp, x, value, attributes=attributes)
