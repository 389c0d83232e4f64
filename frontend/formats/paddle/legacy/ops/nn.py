"""Convolutions, pools, normalisations, recurrent layers and losses."""

from __future__ import annotations

from typing import Any, Literal

from ......ir import Builder
from ......ir.core import limits
from ......ir.core.attributes import Dims, Ints
from ......ir.core.inference import fixed_sizes, replaced, require_rank
from ......ir.core.operations import Value
from ......ir.dialects.pd_op.data_formats import DataFormat, channel_axis
from ......ir.dialects.pd_op.shape.reshape import along_axis
from ...spelling import Spelling
from ..description import PADDLE_3
from .rule import Given, keep, rename, spelled

_LAYOUT = "data_layout data_format"

keep("conv2d depthwise_conv2d conv3d", "Input Filter", "Output")
keep("conv2d_transpose depthwise_conv2d_transpose conv3d_transpose", "Input Filter", "Output")
keep("pool2d pool3d", kernel_size="ksize")
keep("max_pool2d_with_index max_pool3d_with_index", "X", "Out Mask", kernel_size="ksize")
keep("softmax log_softmax maxout rrelu")
keep("prelu", "X Alpha")
keep("batch_norm", "X Mean Variance Scale Bias", "Y", data_format=_LAYOUT, is_test=("is_test", Given(False)))
rename("sync_batch_norm", "batch_norm", "X Mean Variance Scale Bias", "Y", data_format=_LAYOUT)
keep("layer_norm instance_norm group_norm", "X Scale Bias", "Y", data_format=_LAYOUT)
keep("dropout", "X Seed", p="dropout_prob", mode=("dropout_implementation", Given("downgrade_in_infer")))
keep("rnn", "Input PreState* WeightList* SequenceLength", "Out - State*")
keep("viterbi_decode", "Input Transition Length", "Scores Path")
keep("bce_loss", "X Label")
keep("huber_loss", "X Y")
keep("kldiv_loss", "X Target", "Loss")
keep("nll_loss", "X Label Weight", "Out Total_weight")
rename("softmax_with_cross_entropy", "cross_entropy_with_softmax", "Logits Label", "Softmax Loss")


def _unpool(target: str) -> Spelling:
    def spelling(
        b: Builder,
        x: Value,
        indices: Value,
        *,
        ksize: Ints,
        strides: Ints,
        paddings: Ints,
        output_size: Dims = (),
        attributes: Any,
    ) -> Value:
        """With no size given, the result is the smallest that pools to the size of `x`."""
        windows = zip(x.shape[2:], ksize, strides, paddings, strict=False)
        least = [(size - 1) * stride + window - 2 * padding for size, window, stride, padding in windows]
        return b.create(target, x, indices, **attributes | {"output_size": output_size if any(output_size) else least})

    return spelling


for _target in ("unpool", "unpool3d"):
    spelled(_target, "X Indices", "Out", _target)(_unpool(_target))


@spelled("affine_channel", "X Scale Bias")
def _(b: Builder, x: Value, scale: Value, bias: Value, *, data_layout: DataFormat = "NCHW") -> Value:
    axis = channel_axis(data_layout, x.rank)
    return x * along_axis(b, scale, axis, x.rank) + along_axis(b, bias, axis, x.rank)


@spelled("lrn")
def _(
    b: Builder,
    x: Value,
    *,
    n: int = 5,
    k: float = 2.0,
    alpha: float = 1e-4,
    beta: float = 0.75,
    data_format: DataFormat = "NCHW",
) -> Value:
    """Each channel is divided by a power of the sum of squares of the `n` around it."""
    require_rank(x.tensor, 4)
    axis, zeros = channel_axis(data_format, x.rank), (0,) * x.rank
    squares = b.cinn.pad(x * x, replaced(zeros, axis, (n - 1) // 2), replaced(zeros, axis, n // 2))
    sums = b.sum(b.cinn.windows(squares, [axis], [n], [1], [1]), -1)
    return x * b.pow(sums * alpha + k, -beta)


@spelled("spectral_norm", "Weight U V")
def _(
    b: Builder, weight: Value, u: Value, v: Value, *, dim: Literal[0, 1] = 0, power_iters: int = 1, eps: float = 1e-12
) -> Value:
    limits.LOOP_READINGS.check(power_iters)
    matrix = b.flatten(b.transpose(weight, [dim, 1 - dim, *range(2, weight.rank)]), 1)
    u, v = b.flatten(u), b.flatten(v)
    for _ in range(power_iters):
        v = b.matmul(u, matrix)
        v = v / (b.sqrt(b.sum(v * v)) + eps)
        u = b.matmul(matrix, v)
        u = u / (b.sqrt(b.sum(u * u)) + eps)
    return weight / b.sum(u * b.matmul(matrix, v))


@spelled("cross_entropy cross_entropy2", "X Label", "Y")
def _(b: Builder, chances: Value, label: Value, *, soft_label: bool = False, ignore_index: int = -100) -> Value:
    if not soft_label:
        label = b.cinn.reshape(label, (*chances.shape[:-1], 1))
    return b.cross_entropy_with_softmax(chances, label, soft_label, False, ignore_index)[1]


@spelled("log_loss", "Predicted Labels", "Loss")
def _(b: Builder, chance: Value, label: Value, *, epsilon: float) -> Value:
    return -(label * b.log(chance + epsilon)) - (1 - label) * b.log(1 - chance + epsilon)


@spelled("sigmoid_cross_entropy_with_logits", "X Label pos_weight", "Out", "sigmoid_cross_entropy_with_logits")
def _(
    b: Builder,
    x: Value,
    label: Value,
    weight: Value | None = None,
    *,
    normalize: bool = False,
    ignore_index: int = -100,
    version: int,
    attributes: Any,
) -> Value:
    """Paddle 2 weighs only the logarithm in the loss."""
    if not weight or version >= PADDLE_3:
        return b.sigmoid_cross_entropy_with_logits(x, label, weight, **attributes)
    counts = b.not_equal(b.trunc(label), ignore_index)
    loss = b.where(counts, b.relu(x) - x * label + b.log1p(b.exp(-b.abs(x))) * weight, 0)
    return loss / b.maximum(b.sum(b.cast(counts, x.dtype)), 1e-5) if normalize else loss


@spelled("row_conv", "X Filter")
def _(b: Builder, x: Value, weight: Value) -> Value:
    """Each step of `[batch, time, features]` looks ahead, with a weight for each distance and feature."""
    require_rank(x.tensor, 3)
    require_rank(weight.tensor, 2, "the filter")
    (reach,) = fixed_sizes(weight.shape[:1], "the filter")
    windows = b.cinn.windows(b.cinn.pad(x, [0, 0, 0], [0, reach - 1, 0]), [1], [reach], [1], [1])
    return b.sum(windows * b.transpose(weight, [1, 0]), -1)
