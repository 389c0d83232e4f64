"""Losses."""

from __future__ import annotations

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
