"""Reductions of a function of the elements."""

from __future__ import annotations

import math

from ....core.attributes import Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, reduced_shape, require_kind
from ....core.operations import Value
from ....core.types import TensorType


@pd_op.define()
def p_norm(
    x: TensorType, *, porder: float = 2.0, axis: int = -1, keepdim: bool = False, asvector: bool = False
) -> TensorType:
    """Paddle's `epsilon` serves only the gradient."""
    return require_kind(x, "f").with_shape(reduced_shape(x.shape, () if asvector else (axis,), keepdim))


@p_norm.decomposition
def _(b: Builder, x: Value, *, porder: float, axis: int, keepdim: bool, asvector: bool) -> Value:
    axes = () if asvector else (axis,)
    if porder == math.inf:
        return b.maximum(b.cinn.reduce_max(b.abs(x), axes, keepdim), 0)  # of no elements, it is 0
    if porder == -math.inf:
        return b.cinn.reduce_min(b.abs(x), axes, keepdim)
    if porder == 0:
        return b.sum(b.cast(b.not_equal(x, 0), x.dtype), axes, keepdim=keepdim)
    return b.pow(b.sum(b.pow(x if porder == 2 else b.abs(x), porder), axes, keepdim=keepdim), 1 / porder)


def _reduction(x: TensorType, *, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False) -> TensorType:
    return require_kind(x, "f").with_shape(reduced_shape(x.shape, () if reduce_all else axis, keepdim))


logsumexp = pd_op.define(name="logsumexp")(_reduction)


@logsumexp.decomposition
def _(b: Builder, x: Value, *, axis: Ints, reduce_all: bool, result: TensorType) -> Value:
    axes = () if reduce_all else axis
    peak = b.cinn.reduce_max(x, axes, keepdim=True)
    shift = b.where(b.isfinite(peak), peak, 0)  # an infinite shift would make NaN of itself
    return b.cinn.reshape(b.log(b.sum(b.exp(x - shift), axes, keepdim=True)) + shift, result.shape)


@pd_op.define()
def frobenius_norm(x: TensorType, *, axis: Ints = (), keep_dim: bool = False, reduce_all: bool = False) -> TensorType:
    return _reduction(x, axis=axis, keepdim=keep_dim, reduce_all=reduce_all)


@frobenius_norm.decomposition
def _(b: Builder, x: Value, *, axis: Ints, keep_dim: bool, reduce_all: bool) -> Value:
    return b.sqrt(b.sum(x * x, () if reduce_all else axis, keepdim=keep_dim))


@pd_op.define()
def dist(check: Inference, x: TensorType, y: TensorType, *, p: float = 2.0) -> TensorType:
    check.broadcast(x.shape, y.shape)
    return TensorType((), common_dtype(require_kind(x, "f"), y))


@dist.decomposition
def _(b: Builder, x: Value, y: Value, *, p: float) -> Value:
    return b.p_norm(x - y, p, asvector=True)
