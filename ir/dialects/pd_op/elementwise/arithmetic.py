"""Arithmetic on two operands. They broadcast, and have one element type: casts are always explicit."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .... import dims
from ....core.attributes import Scalar
from ....core.builder import Builder
from ....core.contents import as_element, uniform_value
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Operation, Value
from ....core.types import TensorType, kind_of
from ....dims import Expr
from ...error_bounds import Bounds, approximated, inexact, is_in_doubt, may_be_zero, monotonic, with_either_zero
from .definitions import Binary, fold_dims


def _unless_by_zero(divide: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A division that may be by zero is left to a kernel, which reports it."""
    return lambda x, y: divide(x, y) if isinstance(y, Expr) or y else None


def _extreme_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    return with_either_zero(b, monotonic(b, op, operands))


def _quotient_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    return monotonic(b, op, operands, [may_be_zero(divisor) for divisor in inexact(operands[1:])])


def _remainder_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    if not inexact(operands):
        return monotonic(b, op, operands)
    division = b.floor_divide(*(operand.value for operand in operands)).producer
    quotient = _quotient_interval(b, division, operands)
    is_small = b.abs(quotient.value) < 1 / np.finfo(op.result.dtype).eps  # larger ones may differ, and round alike
    return monotonic(b, op, operands, [is_in_doubt(quotient), b.logical_not(is_small)])


def _angle_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    y, x = operands
    cuts = [may_be_zero(y) & (x.low <= 0)] if inexact(operands) else []
    return approximated(b, monotonic(b, op, operands, cuts))


def _power_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    """A power turns or jumps at a base of zero, and of a negative base only the whole powers are numbers."""
    base, exponent = operands
    jumps = [may_be_zero(x) & (is_in_doubt(x) | (exponent.low < 0)) for x in inexact([base])]
    jumps += [(base.low <= 0) & is_in_doubt(y) for y in inexact([exponent])]
    return approximated(b, monotonic(b, op, operands, jumps))


add = pd_op.add(Binary("add", monotonic, "biufc"))
subtract = pd_op.add(Binary("subtract", monotonic, "iufc"))
multiply = pd_op.add(Binary("multiply", monotonic, "biufc"))
divide = pd_op.add(Binary("divide", _quotient_interval, "iufc"))
floor_divide = pd_op.add(Binary("floor_divide", _quotient_interval, "iuf"))
remainder = pd_op.add(Binary("remainder", _remainder_interval, "iuf"))
maximum = pd_op.add(Binary("maximum", _extreme_interval, "biuf"))
minimum = pd_op.add(Binary("minimum", _extreme_interval, "biuf"))
elementwise_pow = pd_op.add(Binary("elementwise_pow", _power_interval, "iufc"))
atan2 = pd_op.add(Binary("atan2", _angle_interval, "f"))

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
    return require_kind(x, "iufc")


@pow_.decomposition
def _(b: Builder, x: Value, *, y: float) -> Value:
    return b.sqrt(x) if y == 0.5 and kind_of(x.dtype) == "f" else b.elementwise_pow(x, y)


@pd_op.define()
def scale(
    check: Inference, x: TensorType, factor: TensorType, *, bias: float = 0.0, bias_after_scale: bool = True
) -> TensorType:
    """For an integer `x`, the factor and the bias are truncated to integers first."""
    check.equal(factor.size, 1, "the factor is one number")
    return require_kind(x, "iufc")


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


fmax, fmin = (pd_op.define(name=name)(remainder.infer) for name in ("fmax", "fmin"))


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
        shape = check.equal_shapes(shape, require_kind(x, "iufc").shape, "summed tensors have one shape")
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


# `copysign` has no decomposition, since no primitive can read the sign of a NaN.
copysign, heaviside, trunc_divide = (
    pd_op.define(name=name)(remainder.infer) for name in ("copysign", "heaviside", "trunc_divide")
)


@heaviside.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.where(b.equal(x, 0), y, b.where(x < 0, 0, b.sign(x)))


@trunc_divide.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.trunc(x / y)
