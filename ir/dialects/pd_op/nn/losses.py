"""Losses."""

from __future__ import annotations

from typing import Literal

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axis, replaced, require_kind
from ....core.operations import Value
from ....core.types import INT64, TensorType, size_of
from ....errors import ShapeError
from ..index.one_hot import checked_class

LEAST_BINARY_LOG = -100  # Paddle's floor for the logarithms in `bce_loss`
LEAST_LOG = -1e20  # and what it takes for that of a probability of zero


def _per_element(check: Inference, x: TensorType, *others: TensorType | None) -> TensorType:
    for other in filter(None, others):
        check.equal_shapes(x.shape, other.shape, "there is a label for each element")
        common_dtype(x, other)
    return require_kind(x, "f")


@pd_op.define()
def bce_loss(check: Inference, x: TensorType, label: TensorType) -> TensorType:
    return _per_element(check, x, label)


@bce_loss.decomposition
def _(b: Builder, x: Value, label: Value) -> Value:
    return (label - 1) * b.maximum(b.log1p(-x), LEAST_BINARY_LOG) - label * b.maximum(b.log(x), LEAST_BINARY_LOG)


@pd_op.define()
def huber_loss(check: Inference, x: TensorType, label: TensorType, *, delta: float) -> TensorType:
    return _per_element(check, x, label)


@huber_loss.decomposition
def _(b: Builder, x: Value, label: Value, *, delta: float) -> Value:
    error = b.abs(label - x)
    return b.where(error <= delta, 0.5 * error * error, delta * (error - 0.5 * delta))


@pd_op.define()
def sigmoid_cross_entropy_with_logits(
    check: Inference,
    x: TensorType,
    label: TensorType,
    pos_weight: TensorType | None = None,
    *,
    normalize: bool = False,
    ignore_index: int = -100,
) -> TensorType:
    """`pos_weight` scales `log(sigmoid(x))` whatever the label is, as in Paddle."""
    return _per_element(check, x, label, pos_weight)


@sigmoid_cross_entropy_with_logits.decomposition
def _(b: Builder, x: Value, label: Value, pos_weight: Value | None, *, normalize: bool, ignore_index: int) -> Value:
    positive = label + (pos_weight - 1) if pos_weight else label
    is_counted = b.not_equal(b.trunc(label), ignore_index)
    loss = b.where(is_counted, (label - 1) * b.logsigmoid(-x) - positive * b.logsigmoid(x), 0)
    return loss / b.maximum(b.sum(b.cast(is_counted, x.dtype)), 1) if normalize else loss


@pd_op.define()
def cross_entropy_with_softmax(
    check: Inference,
    x: TensorType,
    label: TensorType,
    *,
    soft_label: bool = False,
    use_softmax: bool = True,
    ignore_index: int = -100,
    axis: int = -1,
) -> tuple[TensorType, TensorType]:
    """The probabilities, which are `x` itself without `use_softmax`, and the loss."""
    if not require_kind(x, "f").rank:
        raise ShapeError("the input needs an axis of classes")
    loss = x.with_shape(replaced(x.shape, normal_axis(axis, x.rank), 1))
    if soft_label:
        return _per_element(check, x, label), loss
    check.equal_shapes(loss.shape, require_kind(label, "iu", "a label").shape, "there is a label for each sample")
    return x, loss


@cross_entropy_with_softmax.decomposition
def _(
    b: Builder, x: Value, label: Value, *, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> tuple[Value, Value]:
    logs = b.maximum(b.log_softmax(x, axis) if use_softmax else b.log(x), LEAST_LOG)
    if soft_label:
        loss = -b.sum(label * logs, axis, keepdim=True)
    else:
        is_ignored = b.equal(b.cast(label, INT64), ignore_index)
        classes = b.where(is_ignored, 0, checked_class(b, label, x.shape[axis]))
        loss = b.where(is_ignored, 0, -b.take_along_axis(logs, classes, axis))
    return b.softmax(x, axis) if use_softmax else x, loss


@pd_op.define()
def nll_loss(
    check: Inference,
    x: TensorType,
    label: TensorType,
    weight: TensorType | None = None,
    *,
    ignore_index: int = -100,
    reduction: Literal["none", "mean", "sum"] = "mean",
) -> TensorType:
    """Axis 1 of `x` has the logarithm of each class's probability. A mean is over the samples' weights."""
    if require_kind(x, "f").rank < 2:
        raise ShapeError("the input needs an axis of samples and one of classes")
    samples = replaced(x.shape, 1)
    check.equal_shapes(samples, require_kind(label, "iu", "a label").shape, "there is a label for each sample")
    if weight:
        check.equal_shapes(weight.shape, x.shape[1:2], "each class has a weight")
    return TensorType(samples if reduction == "none" else (), common_dtype(x, weight or x))


@nll_loss.decomposition
def _(b: Builder, x: Value, label: Value, weight: Value | None, *, ignore_index: int, reduction: str) -> Value:
    label = b.cinn.reshape(b.cast(label, INT64), replaced(x.shape, 1, 1))
    is_ignored = b.equal(label, ignore_index)
    classes = b.where(is_ignored, 0, checked_class(b, label, x.shape[1]))
    shares = b.where(is_ignored, 0, b.cinn.gather(weight, [classes]) if weight else b.full((), 1, x.dtype))
    losses = b.where(is_ignored, 0, -b.take_along_axis(x, classes, 1) * shares)
    if reduction == "none":
        return b.cinn.reshape(losses, replaced(x.shape, 1))
    total = b.sum(shares)
    return b.sum(losses) / b.where(b.equal(total, 0), 1, total) if reduction == "mean" else b.sum(losses)


@pd_op.define()
def kldiv_loss(
    check: Inference,
    x: TensorType,
    label: TensorType,
    *,
    reduction: Literal["none", "mean", "batchmean", "sum"] = "mean",
    log_target: bool = False,
) -> TensorType:
    """`x` holds logarithms of probabilities, and with `log_target` so does `label`."""
    return _per_element(check, x, label).with_shape(x.shape if reduction == "none" else ())


@kldiv_loss.decomposition
def _(b: Builder, x: Value, label: Value, *, reduction: str, log_target: bool) -> Value:
    label = b.cinn.reshape(label, x.shape)
    losses = b.exp(label) * (label - x) if log_target else b.where(label <= 0, 0, label * (b.log(label) - x))
    if reduction == "none":
        return losses
    return b.sum(losses) / {"mean": x.tensor.size, "batchmean": size_of(x.shape[:1]), "sum": 1}[reduction]
