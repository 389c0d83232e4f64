"""Activations that are pieced together at a threshold. All keep a NaN."""

from __future__ import annotations

from typing import Literal

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axis, replaced, require_kind
from ....core.operations import Value
from ....core.types import Shape, TensorType, size_of
from ....errors import ShapeError
from ..data_formats import DataFormat, channel_axis
from ..elementwise.arithmetic import clamped


def slope_shape(shape: Shape, data_format: str, mode: str) -> Shape:
    if mode == "channel":
        axis = channel_axis(data_format, len(shape))
        return replaced((1,) * len(shape), axis, *shape[axis:][:1])[: len(shape)]
    return shape[1:] if mode == "element" else ()


@pd_op.define()
def prelu(
    check: Inference,
    x: TensorType,
    alpha: TensorType,
    *,
    data_format: DataFormat = "NCHW",
    mode: Literal["all", "channel", "element"] = "all",
) -> TensorType:
    check.equal(alpha.size, size_of(slope_shape(x.shape, data_format, mode)), f"the slopes must fit mode {mode!r}")
    common_dtype(x, alpha)
    return require_kind(x, "f")


@prelu.decomposition
def _(b: Builder, x: Value, alpha: Value, *, data_format: str, mode: str) -> Value:
    return b.where(x > 0, x, x * b.cinn.reshape(alpha, slope_shape(x.shape, data_format, mode)))


@pd_op.define()
def leaky_relu(x: TensorType, *, negative_slope: float = 0.01) -> TensorType:
    return require_kind(x, "f")


@leaky_relu.decomposition
def _(b: Builder, x: Value, *, negative_slope: float) -> Value:
    return b.where(x > 0, x, x * negative_slope)


def _exponential_unit(x: TensorType, *, alpha: float = 1.0) -> TensorType:
    return require_kind(x, "f")


elu, celu = (pd_op.define(name=name)(_exponential_unit) for name in ("elu", "celu"))


@elu.decomposition
def _(b: Builder, x: Value, *, alpha: float) -> Value:
    return b.where(x > 0, x, alpha * b.expm1(x))


@celu.decomposition
def _(b: Builder, x: Value, *, alpha: float) -> Value:
    return b.where(x > 0, x, alpha * b.expm1(x / alpha))


@pd_op.define()
def selu(x: TensorType, *, scale: float = 1.0507009873554805, alpha: float = 1.6732632423543772) -> TensorType:
    return require_kind(x, "f")


@selu.decomposition
def _(b: Builder, x: Value, *, scale: float, alpha: float) -> Value:
    return scale * b.elu(x, alpha)


@pd_op.define()
def hardtanh(x: TensorType, *, t_min: float = -1.0, t_max: float = 1.0) -> TensorType:
    return require_kind(x, "f")


@hardtanh.decomposition
def _(b: Builder, x: Value, *, t_min: float, t_max: float) -> Value:
    return clamped(b, x, t_min, t_max)


def _shrink(x: TensorType, *, threshold: float = 0.5) -> TensorType:
    return require_kind(x, "f")


hardshrink, softshrink = (pd_op.define(name=name)(_shrink) for name in ("hardshrink", "softshrink"))


@hardshrink.decomposition
def _(b: Builder, x: Value, *, threshold: float) -> Value:
    return b.where(b.abs(x) < threshold, 0, x)


@softshrink.decomposition
def _(b: Builder, x: Value, *, threshold: float) -> Value:
    return x - clamped(b, x, -threshold, threshold)


@pd_op.define()
def thresholded_relu(x: TensorType, *, threshold: float = 1.0, value: float = 0.0) -> TensorType:
    return require_kind(x, "f")


@thresholded_relu.decomposition
def _(b: Builder, x: Value, *, threshold: float, value: float) -> Value:
    return b.where(x <= threshold, value, x)


@pd_op.define()
def rrelu(x: TensorType, *, lower: float = 0.125, upper: float = 1 / 3, is_test: Literal[True] = True) -> TensorType:
    """Outside training, the slope below zero is the mean of those that training draws."""
    return require_kind(x, "f")


@rrelu.decomposition
def _(b: Builder, x: Value, *, lower: float, upper: float) -> Value:
    return b.where(x < 0, x * ((lower + upper) / 2), x)


@pd_op.define()
def maxout(check: Inference, x: TensorType, *, groups: int, axis: int = 1) -> TensorType:
    """The largest of each run of `groups` channels."""
    if groups < 1 or not require_kind(x, "f").rank:
        raise ShapeError("maxout needs an axis of channels, and a positive number of them in a group")
    axis = normal_axis(axis, x.rank)
    check.equal(x.shape[axis] % groups, 0, "the channels divide into groups")
    return x.with_shape(replaced(x.shape, axis, x.shape[axis] // groups))


@maxout.decomposition
def _(b: Builder, x: Value, *, groups: int, axis: int, result: TensorType) -> Value:
    axis %= x.rank
    return b.cinn.reduce_max(b.cinn.reshape(x, replaced(x.shape, axis, result.shape[axis], groups)), axis + 1)
