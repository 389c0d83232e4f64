"""Normalisations, as at inference. Paddle's further results, which training needs, are not computed."""

from __future__ import annotations

from collections.abc import Sequence

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axis, replaced, require_kind
from ....core.operations import Value
from ....core.types import FLOAT32, TensorType, is_half, size_of
from ....dims import Dim
from ....errors import ShapeError, UnsupportedError
from ..data_formats import DataFormat, channel_axis
from ..shape.reshape import along_axis


def check_per_element(check: Inference, x: TensorType, size: Dim, *vectors: TensorType | None) -> TensorType:
    """`vectors` hold one number for each of `size` channels or features. Beside halves they may be float32."""
    for vector in filter(None, vectors):
        check.equal(vector.size, size, "a normalisation has one scale and one bias for each feature")
        if not (is_half(x.dtype) and vector.dtype == FLOAT32):
            common_dtype(x, vector)
    return require_kind(x, "f")


@pd_op.define()
def batch_norm(
    check: Inference,
    x: TensorType,
    mean: TensorType,
    variance: TensorType,
    scale: TensorType | None = None,
    bias: TensorType | None = None,
    *,
    is_test: bool = True,
    epsilon: float = 1e-5,
    data_format: DataFormat = "NCHW",
    use_global_stats: bool = False,
    trainable_statistics: bool = False,
) -> TensorType:
    if not use_global_stats and (trainable_statistics or not is_test):
        raise UnsupportedError("batch_norm was saved in training mode; call eval() on the model before saving it")
    return check_per_element(check, x, x.shape[channel_axis(data_format, x.rank)], mean, variance, scale, bias)


@batch_norm.decomposition
def _(
    b: Builder,
    x: Value,
    mean: Value,
    variance: Value,
    scale: Value | None,
    bias: Value | None,
    *,
    epsilon: float,
    data_format: str,
) -> Value:
    """One multiply and one add for each element; the rest is folded when the statistics are parameters."""
    factor = (scale or 1) / b.sqrt(variance + epsilon)
    shift = (bias or 0) - mean * factor
    axis = channel_axis(data_format, x.rank)
    return x * along_axis(b, factor, axis, x.rank) + along_axis(b, shift, axis, x.rank)


def standardized(b: Builder, x: Value, axes: Sequence[int], epsilon: float) -> Value:
    centred = x - b.mean(x, axes, keepdim=True)  # centred before squaring, or a large mean would swamp the variance
    return centred * b.rsqrt(b.mean(centred * centred, axes, keepdim=True) + epsilon)


@pd_op.define()
def layer_norm(
    check: Inference,
    x: TensorType,
    scale: TensorType | None = None,
    bias: TensorType | None = None,
    *,
    epsilon: float = 1e-5,
    begin_norm_axis: int = 1,
) -> TensorType:
    return check_per_element(check, x, size_of(x.shape[normal_axis(begin_norm_axis, x.rank) :]), scale, bias)


@layer_norm.decomposition
def _(b: Builder, x: Value, scale: Value | None, bias: Value | None, *, epsilon: float, begin_norm_axis: int) -> Value:
    first = normal_axis(begin_norm_axis, x.rank)
    result = standardized(b, x, range(first, x.rank), epsilon)
    if scale:
        result = result * b.cinn.reshape(scale, x.shape[first:])
    return result + b.cinn.reshape(bias, x.shape[first:]) if bias else result


@pd_op.define()
def group_norm(
    check: Inference,
    x: TensorType,
    scale: TensorType | None = None,
    bias: TensorType | None = None,
    *,
    epsilon: float = 1e-5,
    groups: int,
    data_format: DataFormat = "NCHW",
) -> TensorType:
    if x.rank < 2 or groups < 1:
        raise ShapeError("a group norm needs a batch, channels and at least one group")
    channels = x.shape[channel_axis(data_format, x.rank)]
    check.equal(channels % groups, 0, "the groups have equally many channels")
    return check_per_element(check, x, channels, scale, bias)


@group_norm.decomposition
def _(
    b: Builder, x: Value, scale: Value | None, bias: Value | None, *, epsilon: float, groups: int, data_format: str
) -> Value:
    channel = channel_axis(data_format, x.rank)
    return _standardized_groups(b, x, scale, bias, channel, (groups, x.shape[channel] // groups), epsilon)


@pd_op.define()
def instance_norm(
    check: Inference,
    x: TensorType,
    scale: TensorType | None = None,
    bias: TensorType | None = None,
    *,
    epsilon: float = 1e-5,
) -> TensorType:
    return group_norm.infer(check, x, scale, bias, groups=1)


@instance_norm.decomposition
def _(b: Builder, x: Value, scale: Value | None, bias: Value | None, *, epsilon: float) -> Value:
    return _standardized_groups(b, x, scale, bias, 1, (x.shape[1], 1), epsilon)


def _standardized_groups(
    b: Builder, x: Value, scale: Value | None, bias: Value | None, channel: int, split: tuple[Dim, Dim], epsilon: float
) -> Value:
    """`split` is the number of groups, and the channels in each."""
    grouped = b.cinn.reshape(x, replaced(x.shape, channel, *split))
    result = standardized(b, grouped, [axis for axis in range(1, grouped.rank) if axis != channel], epsilon)
    per_channel = replaced((1,) * x.rank, channel, *split)
    if scale:
        result = result * b.cinn.reshape(scale, per_channel)
    return b.cinn.reshape(result + b.cinn.reshape(bias, per_channel) if bias else result, x.shape)
