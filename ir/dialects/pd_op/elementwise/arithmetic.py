"""Arithmetic on two operands. They broadcast, and have one element type: casts are always explicit."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from .... import dims
from ....core.attributes import Scalar
from ....core.builder import Builder
from ....core.contents import as_element, uniform_value
from ....core.definition import Trait, pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Operation, Value
from ....core.types import TensorType, kind_of
from ....dims import Expr
from .definitions import binary, fold_dims


def _unless_by_zero(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A division that may be by zero is left to a kernel, which reports it."""
    return lambda x, y: divide(x, y) if isinstance(y, Expr) or y else None


add, multiply, maximum, minimum = (
    binary(name, "biuf", Trait.ELEMENTWISE) for name in ("add", "multiply", "maximum", "minimum")
)
subtract, divide, floor_divide, remainder, elementwise_pow = (
    binary(name, "iuf", Trait.ELEMENTWISE)
    for name in ("subtract", "divide", "floor_divide", "remainder", "elementwise_pow")
)
atan2 = binary("atan2", "f", Trait.ELEMENTWISE)

fold_dims(add, operator.add)
fold_dims(subtract, operator.sub)
fold_dims(multiply, operator.mul)
fold_dims(maximum, dims.maximum)
fold_dims(minimum, dims.minimum)
fold_dims(floor_divide, _unless_by_zero(operator.floordiv))
fold_dims(remainder, _unless_by_zero(operator.mod))


@elementwise_pow.decomposition
def _(b: Builder, x: Value, y: Value, *, result: TensorType) -> Value | None:
    """A small whole power is a few multiplications, and agrees with `pow` on every special value."""
    exponent = uniform_value(y)
    if exponent not in (1, 2, 3):
        return None
    return b.cinn.broadcast(x if exponent == 1 else x * x if exponent == 2 else x * x * x, result.shape)


@pd_op.define()
def pow_(x: TensorType, *, y: float) -> TensorType:
    return require_kind(x, "iuf")


@pow_.decomposition
def _(b: Builder, x: Value, *, y: float) -> Value:
    return b.sqrt(x) if y == 0.5 and kind_of(x.dtype) == "f" else b.elementwise_pow(x, y)


@pd_op.define()
def scale(
    check: Inference, x: TensorType, factor: TensorType, *, bias: float = 0.0, bias_after_scale: bool = True
) -> TensorType:
    """For an integer `x`, the factor and the bias are truncated to integers first."""
    check.equal(factor.size, 1, "the factor is one number")
    return require_kind(x, "iuf")


@scale.folding
def _(op: Operation, x: np.ndarray, factor: np.ndarray) -> np.ndarray | None:
    if kind_of(op.input.dtype) == "f":
        return None
    times, bias = (as_element(number, op.input.dtype) for number in (factor.flat[0], op["bias"]))
    return None if times is None else x * times + bias if op["bias_after_scale"] else (x + bias) * times


def scalar_like(b: Builder, number: Value, x: Value) -> Value:
    """A tensor of one element as a 0-d tensor of the type of `x`."""
    return b.cast(b.cinn.reshape(number, ()), x.dtype)


@scale.to_cinn
def _(b: Builder, x: Value, factor: Value, *, bias: float, bias_after_scale: bool) -> Value:
    if isinstance(known := uniform_value(factor), float):
        return b.cinn.scale(x, known, bias, bias_after_scale)
    times = scalar_like(b, factor, x)
    return x * times + bias if bias_after_scale else (x + bias) * times


@pd_op.define()
def clip(check: Inference, x: TensorType, low: TensorType, high: TensorType) -> TensorType:
    check.equal(low.size * high.size, 1, "each bound is one number")
    return require_kind(x, "iuf")


@clip.decomposition
def _(b: Builder, x: Value, low: Value, high: Value) -> Value:
    return b.minimum(b.maximum(x, scalar_like(b, low, x)), scalar_like(b, high, x))


fmax, fmin = (binary(name, "iuf") for name in ("fmax", "fmin"))


@fmax.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.where((x >= y) | b.isnan(y), x, y)


@fmin.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.where((x <= y) | b.isnan(y), x, y)


@pd_op.define()
def add_n(check: Inference, xs: tuple[TensorType, ...]) -> TensorType:
    dtype, shape = common_dtype(*xs), xs[0].shape
    for x in xs:
        shape = check.equal_shapes(shape, require_kind(x, "iuf").shape, "summed tensors have one shape")
    return TensorType(shape, dtype)


@add_n.decomposition
def _(b: Builder, xs: tuple[Value, ...]) -> Value:
    return sum(xs[1:], xs[0])


@pd_op.define()
def increment(x: TensorType, *, value: float = 1.0) -> TensorType:
    return require_kind(x, "iuf")


@increment.decomposition
def _(b: Builder, x: Value, *, value: float) -> Value:
    return x + value


@pd_op.define()
def lerp(check: Inference, x: TensorType, y: TensorType, weight: TensorType) -> TensorType:
    return TensorType(check.broadcast(x.shape, y.shape, weight.shape), common_dtype(require_kind(x, "f"), y, weight))


@lerp.decomposition
def _(b: Builder, x: Value, y: Value, weight: Value) -> Value:
    return x + weight * (y - x)


def clamped(b: Builder, x: Value, low: Scalar, high: Scalar) -> Value:
    return b.minimum(b.maximum(x, low), high)
