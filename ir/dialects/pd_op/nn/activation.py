"""Activation functions. All keep a NaN, and saturate without overflow."""

from __future__ import annotations

import math

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axis, require_kind
from ....core.operations import Value
from ....core.types import TensorType
from ..elementwise.arithmetic import clamped
from ..elementwise.definitions import real_composite, unary_composite

relu = unary_composite("relu", "iuf")
relu6, hardswish, silu, swish, softsign, logsigmoid, tanh_shrink = (
    unary_composite(name, "f")
    for name in ("relu6", "hardswish", "silu", "swish", "softsign", "logsigmoid", "tanh_shrink")
)


@relu.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.maximum(x, 0)


@relu6.decomposition
def _(b: Builder, x: Value) -> Value:
    return clamped(b, x, 0, 6)


@hardswish.decomposition
def _(b: Builder, x: Value) -> Value:
    return x * (clamped(b, x + 3, 0, 6) * (1 / 6))


@real_composite
def sigmoid(b: Builder, x: Value) -> Value:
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


log_softmax = pd_op.define(name="log_softmax")(softmax.infer)


@log_softmax.decomposition
def _(b: Builder, x: Value, *, axis: int) -> Value:
    shifted = x - b.cinn.reduce_max(x, axis, keepdim=True)
    return shifted - b.log(b.sum(b.exp(shifted), axis, keepdim=True))


@softsign.decomposition
def _(b: Builder, x: Value) -> Value:
    return x / (1 + b.abs(x))


@tanh_shrink.decomposition
def _(b: Builder, x: Value) -> Value:
    return x - b.tanh(x)


@logsigmoid.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.minimum(x, 0) - b.log1p(b.exp(-b.abs(x)))


@pd_op.define()
def softplus(x: TensorType, *, beta: float = 1.0, threshold: float = 20.0) -> TensorType:
    return require_kind(x, "f")


@softplus.decomposition
def _(b: Builder, x: Value, *, beta: float, threshold: float) -> Value:
    return b.where(x * beta > threshold, x, b.logsigmoid(x * -beta) / -beta)


@pd_op.define()
def mish(x: TensorType, *, threshold: float = 20.0) -> TensorType:
    return require_kind(x, "f")


@mish.decomposition
def _(b: Builder, x: Value, *, threshold: float) -> Value:
    return x * b.tanh(b.softplus(x, threshold=threshold))


@pd_op.define()
def stanh(x: TensorType, *, scale_a: float = 0.67, scale_b: float = 1.7159) -> TensorType:
    return require_kind(x, "f")


@stanh.decomposition
def _(b: Builder, x: Value, *, scale_a: float, scale_b: float) -> Value:
    return scale_b * b.tanh(scale_a * x)


@pd_op.define()
def swiglu(check: Inference, x: TensorType, y: TensorType | None = None) -> TensorType:
    """Without `y`, the two halves of the last axis gate each other."""
    if y is not None:
        shape = check.equal_shapes(x.shape, y.shape, "a gate has the shape of what it gates")
        return TensorType(shape, common_dtype(require_kind(x, "f"), y))
    check.equal((x.shape or (1,))[-1] % 2, 0, "the last axis has two halves")
    return require_kind(x, "f").with_shape([*x.shape[:-1], x.shape[-1] // 2])


@swiglu.decomposition
def _(b: Builder, x: Value, y: Value | None) -> Value:
    gate, gated = (x, y) if y else b.split_with_num(x, -1, 2)
    return b.silu(gate) * gated
