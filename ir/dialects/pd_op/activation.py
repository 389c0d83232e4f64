"""Activation functions. All keep a NaN, and saturate without overflow."""

from __future__ import annotations

import math

from ...attributes import Scalar
from ...builder import Builder
from ...core import Value
from ...definition import pd_op
from ...inference import normal_axis, require_kind
from ...types import TensorType
from .maths import unary

relu = unary("relu", "iuf")
relu6, hardswish, sigmoid, silu, swish = (
    unary(name, "f") for name in ("relu6", "hardswish", "sigmoid", "silu", "swish")
)


def clamped(b: Builder, x: Value, low: Scalar, high: Scalar) -> Value:
    return b.minimum(b.maximum(x, low), high)


@relu.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.maximum(x, 0)


@relu6.decomposition
def _(b: Builder, x: Value) -> Value:
    return clamped(b, x, 0, 6)


@hardswish.decomposition
def _(b: Builder, x: Value) -> Value:
    return x * (clamped(b, x + 3, 0, 6) * (1 / 6))


@sigmoid.decomposition
def _(b: Builder, x: Value) -> Value:
    return 1 / (1 + b.exp(-x))


@silu.decomposition
@swish.decomposition
def _(b: Builder, x: Value) -> Value:
    return x / (1 + b.exp(-x))


@pd_op.define()
def hardsigmoid(x: TensorType, *, slope: float = 1 / 6, offset: float = 0.5) -> TensorType:
    return require_kind(x, "f")


@hardsigmoid.decomposition
def _(b: Builder, x: Value, *, slope: float, offset: float) -> Value:
    return clamped(b, x * slope + offset, 0, 1)


@pd_op.define()
def gelu(x: TensorType, *, approximate: bool = False) -> TensorType:
    return require_kind(x, "f")


@gelu.decomposition
def _(b: Builder, x: Value, *, approximate: bool) -> Value:
    if approximate:
        return 0.5 * x * (1 + b.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    return 0.5 * x * (1 + b.erf(x * math.sqrt(0.5)))


@pd_op.define()
def softmax(x: TensorType, *, axis: int = -1) -> TensorType:
    normal_axis(axis, x.rank)
    return require_kind(x, "f")


@softmax.decomposition
def _(b: Builder, x: Value, *, axis: int) -> Value:
    weights = b.exp(x - b.cinn.reduce_max(x, axis, keepdim=True))  # shifted so that exp cannot overflow
    return weights / b.sum(weights, axis, keepdim=True)
