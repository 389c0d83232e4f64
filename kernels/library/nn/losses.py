"""Losses."""

from __future__ import annotations

import math

from ....ir.dialects.pd_op.nn.losses import LEAST_BINARY_LOG, LEAST_LOG
from ..index.one_hot import checked_class
from ..reduce.reduction import sum_along
from ..registry import Array, ArrayModule, kernel
from .activation import log_softmax, softmax


@kernel()
def bce_loss(xp: ArrayModule, x: Array, label: Array) -> Array:
    yes, no = (xp.maximum(log, LEAST_BINARY_LOG) for log in (xp.log(x), xp.log1p(-x)))
    return -(label * yes + (1 - label) * no)


@kernel()
def huber_loss(xp: ArrayModule, x: Array, label: Array, *, delta: float) -> Array:
    error = xp.abs(label - x)
    capped = xp.minimum(error, delta)
    return capped * (error - capped / 2)


@kernel()
def sigmoid_cross_entropy_with_logits(
    xp: ArrayModule, x: Array, label: Array, pos_weight: Array | None, *, normalize: bool, ignore_index: int
) -> Array:
    positive = label if pos_weight is None else pos_weight - 1 + label
    is_ignored = xp.trunc(label) == ignore_index
    loss = xp.where(is_ignored, 0, (1 - label) * xp.logaddexp(0, x) + positive * xp.logaddexp(0, -x))
    return loss / xp.maximum((~is_ignored).sum(), 1).astype(x.dtype) if normalize else loss


@kernel()
def cross_entropy_with_softmax(
    xp: ArrayModule, x: Array, label: Array, *, soft_label: bool, use_softmax: bool, ignore_index: int, axis: int
) -> list[Array]:
    surprise = xp.minimum(-(log_softmax(xp, x, axis=axis) if use_softmax else xp.log(x)), -LEAST_LOG)
    if soft_label:
        loss = sum_along(xp, label * surprise, (axis % x.ndim,), keepdims=True)
    else:
        is_ignored = label == ignore_index
        classes = checked_class(xp.where(is_ignored, 0, label), x.shape[axis])
        loss = xp.where(is_ignored, 0, xp.take_along_axis(surprise, classes, axis))
    return [softmax(xp, x, axis=axis) if use_softmax else x, loss]


def _total(xp: ArrayModule, x: Array) -> Array:
    return sum_along(xp, x, tuple(range(x.ndim)))


@kernel()
def nll_loss(
    xp: ArrayModule, x: Array, label: Array, weight: Array | None, *, ignore_index: int, reduction: str
) -> Array:
    is_counted = (label := label.astype(xp.int64)) != ignore_index
    classes = checked_class(xp.where(is_counted, label, 0), x.shape[1])
    shares = xp.where(is_counted, 1 if weight is None else weight[classes], 0).astype(x.dtype)
    losses = xp.where(is_counted, -shares * xp.take_along_axis(x, classes[:, None], 1)[:, 0], 0)
    if reduction == "none":
        return losses
    loss, total = _total(xp, losses), _total(xp, shares)
    return xp.where(total != 0, loss / total, loss) if reduction == "mean" else loss


@kernel()
def kldiv_loss(xp: ArrayModule, x: Array, label: Array, *, reduction: str, log_target: bool) -> Array:
    chances, logs = (xp.exp(label), label) if log_target else (label, xp.log(label))
    losses = chances * (logs - x) if log_target else xp.where(label <= 0, 0, chances * (logs - x))
    counts = {"mean": x.size, "batchmean": math.prod(x.shape[:1]), "sum": 1}
    return losses if reduction == "none" else _total(xp, losses) / counts[reduction]
