"""Normalizations, softmax among them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

from .....ir.core.operations import Value
from .....ir.core.types import FLOAT32, FLOAT64, is_half, size_of
from .....ir.errors import UnsupportedError
from ..folding import FoldingBuilder
from ..operands import axis_of, converted, expanded, padded, positions, reshaped, widened
from ..rules import rule
from .reductions import log_of_summed_exponentials

_FLOAT = 1  # ONNX's code of float32. Statistics are computed in that, or in float64 for an input of that type.


def _hardmax(b: FoldingBuilder, x: Value, axis: int) -> Value:
    return b.cast(b.equal(b.argmax(x, axis, True), positions(b, x.shape[axis], axis, x.rank)), x.dtype)


def _softmax(b: FoldingBuilder, x: Value, axis: int) -> Value:
    """ONNX defines it by steps, each of which rounds to the tensor's type. Only a sum that overflows is kept wider."""
    if not is_half(x.dtype):
        return b.softmax(x, axis)
    weights = widened(b, b.exp(x - b.cinn.reduce_max(x, axis, True)))
    total = b.sum(weights, axis, keepdim=True)
    rounded = widened(b, b.cast(total, x.dtype))
    return b.cast(weights / b.where(b.isinf(rounded), total, rounded), x.dtype)


def _log_softmax(b: FoldingBuilder, x: Value, axis: int) -> Value:
    wide = widened(b, x)
    shifted = wide - b.cinn.reduce_max(wide, axis, True)
    return converted(b, shifted - log_of_summed_exponentials(b, shifted, (axis,), True), x.dtype)


def _declare_softmax(op: str, build: Callable[[FoldingBuilder, Value, int], Value]) -> None:
    @rule(op, since=13)
    def along_axis(b: FoldingBuilder, x: Value, *, axis: int = -1) -> Value:
        return build(b, x, axis_of(axis, x))

    @rule(op)
    def over_last_axes(b: FoldingBuilder, x: Value, *, axis: int = 1) -> Value:
        axis = axis_of(axis, x)
        return reshaped(b, along_axis(b, reshaped(b, x, [*x.shape[:axis], size_of(x.shape[axis:])])), x.shape)


_declare_softmax("Softmax", _softmax)
_declare_softmax("LogSoftmax", _log_softmax)
_declare_softmax("Hardmax", _hardmax)


def _beside(b: FoldingBuilder, x: Value, *vectors: Value) -> list[Value]:
    """In the type that `x` is computed in."""
    return [converted(b, vector, FLOAT64 if x.dtype == FLOAT64 else FLOAT32) for vector in vectors]


@rule("BatchNormalization")
def batch_norm(
    b: FoldingBuilder,
    x: Value,
    scale: Value,
    bias: Value,
    mean: Value,
    variance: Value,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: bool = True,
    training_mode: bool = False,
    outputs: int,
) -> Value:
    if training_mode or outputs > 1:
        raise UnsupportedError("BatchNormalization was saved in training mode; export the model for inference")
    vectors = [reshaped(b, each, [each.tensor.size]) for each in _beside(b, x, mean, variance, scale, bias)]
    image = x if spatial and x.rank > 1 else reshaped(b, x, [x.shape[0], size_of(x.shape[1:])])
    return reshaped(b, b.batch_norm(image, *vectors, epsilon=epsilon), x.shape)


@rule("InstanceNormalization")
def instance_norm(b: FoldingBuilder, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    return b.instance_norm(x, scale, bias, epsilon)


@rule("GroupNormalization")
def group_norm(
    b: FoldingBuilder,
    x: Value,
    scale: Value,
    bias: Value,
    *,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = _FLOAT,
    opset: int,
) -> Value:
    """Before opset 21 there is a scale and a bias for each group, and not for each channel."""
    if opset < 21:
        groups = positions(b, x.shape[1]) // (x.shape[1] // num_groups)
        scale, bias = b.gather(scale, groups), b.gather(bias, groups)
    return b.group_norm(x, scale, bias, epsilon, num_groups)


@rule("LayerNormalization")
def layer_norm(
    b: FoldingBuilder,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = _FLOAT,
    outputs: int,
) -> list[Value]:
    axis, wide = axis_of(axis, x), widened(b, x)
    if all(each.shape == x.shape[axis:] for each in filter(None, [scale, bias])):
        result = b.layer_norm(x, scale, bias, epsilon, axis)
    else:
        result = b.layer_norm(wide, None, None, epsilon, axis) * expanded(b, widened(b, scale), x.shape)
        result = converted(b, result + expanded(b, widened(b, bias), x.shape) if bias else result, x.dtype)
    if outputs == 1:
        return [result]
    mean = b.mean(wide, range(axis, x.rank), True)
    inverse_deviation = b.rsqrt(b.mean(b.square(wide - mean), range(axis, x.rank), True) + epsilon)
    return [result, converted(b, mean, FLOAT32), converted(b, inverse_deviation, FLOAT32)]


@rule("RMSNormalization")
def rms_norm(
    b: FoldingBuilder, x: Value, scale: Value, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = _FLOAT
) -> Value:
    wide = widened(b, x)
    normal = wide * b.rsqrt(b.mean(b.square(wide), range(axis_of(axis, x), x.rank), True) + epsilon)
    return converted(b, normal * expanded(b, converted(b, scale, normal.dtype), x.shape), scale.dtype)


@rule("LpNormalization")
def lp_norm(b: FoldingBuilder, x: Value, *, axis: int = -1, p: Literal[1, 2] = 2) -> Value:
    """Where the norm is zero, so is the result."""
    wide = widened(b, x)
    norm = b.p_norm(wide, p, axis_of(axis, x), True)
    return converted(b, b.where(b.equal(norm, 0), 0, wide / norm), x.dtype)


@rule("LRN")
def local_response_norm(
    b: FoldingBuilder, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> Value:
    wide = widened(b, x)
    squares = b.cinn.windows(padded(b, b.square(wide), {1: ((size - 1) // 2, size // 2)}), [1], [size], [1], [1])
    return converted(b, wide / b.pow(b.sum(squares, -1) * (alpha / size) + bias, beta), x.dtype)
