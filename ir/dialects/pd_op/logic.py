"""Comparisons, booleans and bits."""

from __future__ import annotations

import math

from ... import dims
from ...builder import Builder
from ...core import Value
from ...definition import Trait, pd_op
from ...dims import Dim
from ...inference import Inference, common_dtype, require_kind
from ...types import BOOL, FLOAT64, TensorType
from .arithmetic import binary, fold_dims
from .maths import unary

equal, not_equal, less_than, less_equal, greater_than, greater_equal, logical_and, logical_or, logical_xor = (
    binary(name, "biuf", Trait.ELEMENTWISE, result=BOOL)
    for name in [
        *("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"),
        *("logical_and", "logical_or", "logical_xor"),
    ]
)
bitwise_and, bitwise_or, bitwise_xor = (
    binary(name, "biu", Trait.ELEMENTWISE) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
)
bitwise_not = unary("bitwise_not", "biu", Trait.ELEMENTWISE)


def _at_least(x: Dim, y: Dim) -> Dim:
    return dims.select(x - y, 1, 0)


fold_dims(greater_equal, _at_least)
fold_dims(greater_than, lambda x, y: _at_least(x, y + 1))
fold_dims(less_equal, lambda x, y: _at_least(y, x))
fold_dims(less_than, lambda x, y: _at_least(y, x + 1))
fold_dims(equal, lambda x, y: _at_least(x, y) * _at_least(y, x))
fold_dims(not_equal, lambda x, y: 1 - _at_least(x, y) * _at_least(y, x))


def _test(x: TensorType) -> TensorType:
    return x.with_dtype(BOOL)


logical_not = pd_op.define(Trait.ELEMENTWISE, name="logical_not")(_test)
isnan, isinf, isfinite = (pd_op.define(name=name)(_test) for name in ("isnan", "isinf", "isfinite"))


@isnan.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.not_equal(x, x)


@isinf.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.equal(b.abs(x), math.inf) if x.dtype.kind == "f" else b.full(x.shape, False, BOOL)


@isfinite.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.abs(x) < math.inf if x.dtype.kind == "f" else b.full(x.shape, True, BOOL)


@pd_op.define(Trait.ELEMENTWISE)
def where(check: Inference, condition: TensorType, x: TensorType, y: TensorType) -> TensorType:
    require_kind(condition, "b", "the condition")
    return TensorType(check.broadcast(condition.shape, x.shape, y.shape), common_dtype(x, y))


@pd_op.define()
def isclose(
    check: Inference, x: TensorType, y: TensorType, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> TensorType:
    common_dtype(x, y)
    return TensorType(check.broadcast(x.shape, y.shape), BOOL)


@isclose.decomposition
def _(b: Builder, x: Value, y: Value, *, rtol: float, atol: float, equal_nan: bool) -> Value:
    x, y = b.cast(x, FLOAT64), b.cast(y, FLOAT64)  # the tolerances are float64
    close = b.equal(x, y) | ((b.abs(x - y) <= atol + rtol * b.abs(y)) & b.isfinite(y))
    return close | (b.isnan(x) & b.isnan(y)) if equal_nan else close
