"""Reductions. An empty `axis` means every axis."""

from __future__ import annotations

import numpy as np

from ....core.attributes import Ints
from ....core.builder import Builder
from ....core.definition import OpDefinition, pd_op
from ....core.inference import Inference, reduced_axes, reduced_shape, require_kind
from ....core.operations import Operation, Value
from ....core.types import BOOL, INT64, TensorType, kind_of, size_of
from ....dims import Dim


@pd_op.define()
def sum_(x: TensorType, *, axis: Ints = (), dtype: str | None = None, keepdim: bool = False) -> TensorType:
    widened = INT64 if x.dtype.name in ("bool", "int32") else x.dtype
    return require_kind(TensorType(reduced_shape(x.shape, axis, keepdim), dtype or widened), "iufc", "a sum")


@sum_.to_cinn
def _(b: Builder, x: Value, *, axis: Ints, keepdim: bool, result: TensorType) -> Value:
    return b.cinn.reduce_sum(b.cast(x, result.dtype), axis, keepdim)


@pd_op.define()
def prod(x: TensorType, *, axis: Ints = (), keepdim: bool = False, reduce_all: bool = False) -> TensorType:
    return require_kind(x, "iufc").with_shape(reduced_shape(x.shape, () if reduce_all else axis, keepdim))


@prod.to_cinn
def _(b: Builder, x: Value, *, axis: Ints, keepdim: bool, reduce_all: bool) -> Value:
    return b.cinn.reduce_prod(x, () if reduce_all else axis, keepdim)


@prod.folding
def _(op: Operation, x: np.ndarray) -> Dim | None:
    return size_of(x.flat) if kind_of(op.input.dtype) == "i" and op.result.tensor.size == 1 else None


def _extreme(check: Inference, x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
    for number in reduced_axes(axis, x.rank):
        check.at_most(1, x.shape[number], "the largest or smallest of no elements is undefined")
    return require_kind(x, "biuf").with_shape(reduced_shape(x.shape, axis, keepdim))


def _quantifier(x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
    return TensorType(reduced_shape(x.shape, axis, keepdim), BOOL)


def _runs_as(definition: OpDefinition, primitive: str) -> OpDefinition:
    @definition.to_cinn
    def _(b: Builder, x: Value, *, axis: Ints, keepdim: bool, result: TensorType) -> Value:
        return b.create(primitive, b.cast(x, result.dtype), axis, keepdim)

    return definition


max_, amax = (_runs_as(pd_op.define(name=name)(_extreme), "cinn_op.reduce_max") for name in ("max", "amax"))
min_, amin = (_runs_as(pd_op.define(name=name)(_extreme), "cinn_op.reduce_min") for name in ("min", "amin"))
any_ = _runs_as(pd_op.define(name="any")(_quantifier), "cinn_op.reduce_max")
all_ = _runs_as(pd_op.define(name="all")(_quantifier), "cinn_op.reduce_min")


@pd_op.define()
def mean(x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
    return require_kind(x, "fc").with_shape(reduced_shape(x.shape, axis, keepdim))


@mean.decomposition
def _(b: Builder, x: Value, *, axis: Ints, keepdim: bool) -> Value:
    return b.sum(x, axis, keepdim=keepdim) / size_of(x.shape[number] for number in reduced_axes(axis, x.rank))


@pd_op.define()
def mean_all(x: TensorType) -> TensorType:
    return mean.infer(x)


@mean_all.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.mean(x)
