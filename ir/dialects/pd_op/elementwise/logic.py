"""Comparisons, booleans and bits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from .... import dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Operation, Value
from ....core.types import BOOL, TensorType, extreme_of, kind_of
from ....dims import Dim
from ... import cinn_op
from ...error_bounds import (
    Bounds,
    Summation,
    at_ends,
    hull,
    inexact,
    jumps_at_zero,
    jumps_where_equal,
    monotonic,
    value_of,
)
from .definitions import Binary, ScalarOp, Unary, fold_dims


class BinaryTest(Binary):
    def shape_rule(self, check: Inference, x: TensorType, y: TensorType) -> TensorType:
        return super().shape_rule(check, x, y).with_dtype(BOOL)


class UnaryTest(Unary):
    def shape_rule(self, x: TensorType) -> TensorType:
        return x.with_dtype(BOOL)


class Where(ScalarOp):
    def shape_rule(self, check: Inference, condition: TensorType, x: TensorType, y: TensorType) -> TensorType:
        require_kind(condition, "b", "the condition")
        return TensorType(
            check.broadcast(condition.shape, x.shape, y.shape), common_dtype(require_kind(x, self.kinds), y)
        )

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        """Integers are only chosen here, so their intervals hold as those of floats do."""
        return self.interval(b, op, operands)


def _where_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    """An operand that is certainly not chosen does not count, even if it is unbounded."""
    value = value_of(b, op, operands)
    return hull(b, value, at_ends(b, op, operands), ()) if inexact(operands) else Bounds.exactly(value)


equal, not_equal = (pd_op.add(BinaryTest(name, jumps_where_equal, "biufc")) for name in ("equal", "not_equal"))
less_than, less_equal, greater_than, greater_equal = (
    pd_op.add(BinaryTest(name, monotonic, "biuf"))
    for name in ("less_than", "less_equal", "greater_than", "greater_equal")
)
logical_and, logical_or, logical_xor = (
    pd_op.add(BinaryTest(name, jumps_at_zero, "biufc")) for name in ("logical_and", "logical_or", "logical_xor")
)
logical_not = pd_op.add(UnaryTest("logical_not", jumps_at_zero, "biufc"))
bitwise_and, bitwise_or, bitwise_xor = (
    pd_op.add(Binary(name, monotonic, "biu")) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")
)
bitwise_not = pd_op.add(Unary("bitwise_not", monotonic, "biu"))
where = pd_op.add(Where("where", _where_interval, "biufc"))


def _at_least(x: Dim, y: Dim) -> Dim:
    return dims.select(x - y, 1, 0)


fold_dims(greater_equal, _at_least)
fold_dims(greater_than, lambda x, y: _at_least(x, y + 1))
fold_dims(less_equal, lambda x, y: _at_least(y, x))
fold_dims(less_than, lambda x, y: _at_least(y, x + 1))
fold_dims(equal, lambda x, y: _at_least(x, y) * _at_least(y, x))
fold_dims(not_equal, lambda x, y: 1 - _at_least(x, y) * _at_least(y, x))


isnan, isinf, isfinite = (pd_op.define(name=name)(logical_not.infer) for name in ("isnan", "isinf", "isfinite"))


@isnan.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.not_equal(x, x)


@isinf.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.equal(b.abs(x), math.inf) if kind_of(x.dtype) == "f" else b.full(x.shape, False, BOOL)


@isfinite.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.abs(x) < math.inf if kind_of(x.dtype) == "f" else b.full(x.shape, True, BOOL)


isclose = pd_op.define(name="isclose")(cinn_op.isclose.infer)


@isclose.to_cinn
def _(b: Builder, x: Value, y: Value, *, attributes: dict[str, Any]) -> Value:
    return b.cinn.isclose(x, y, **attributes)


@pd_op.define()
def allclose(
    check: Inference, x: TensorType, y: TensorType, *, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> TensorType:
    return isclose.infer(check, x, y).with_shape(())


@allclose.decomposition
def _(b: Builder, x: Value, y: Value, *, attributes: dict[str, Any]) -> Value:
    return b.all(b.isclose(x, y, **attributes))


@pd_op.define()
def equal_all(x: TensorType, y: TensorType) -> TensorType:
    """Tensors of different shapes are unequal."""
    common_dtype(x, y)
    return TensorType((), BOOL)


@equal_all.decomposition
def _(b: Builder, x: Value, y: Value) -> Value | None:
    return b.all(b.equal(x, y)) if x.shape == y.shape else None


@pd_op.define()
def masked_fill(check: Inference, x: TensorType, mask: TensorType, value: TensorType) -> TensorType:
    return where.infer(check, mask, value.with_dtype(x.dtype), x)


@masked_fill.decomposition
def _(b: Builder, x: Value, mask: Value, value: Value) -> Value:
    return b.where(mask, b.cast(value, x.dtype), x)


def _shift(check: Inference, x: TensorType, y: TensorType, *, is_arithmetic: bool = True) -> TensorType:
    """A count that is negative, or at least the type's width, shifts every bit out."""
    return TensorType(check.broadcast(x.shape, y.shape), common_dtype(require_kind(x, "iu"), y))


left_shift, right_shift = (pd_op.define(name=f"bitwise_{side}_shift")(_shift) for side in ("left", "right"))


def _is_within_width(count: Value) -> Value:
    return (count >= 0) & (count < 8 * count.dtype.itemsize)


@left_shift.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.where(_is_within_width(y), x * b.elementwise_pow(2, y), 0)


@right_shift.decomposition
def _(b: Builder, x: Value, y: Value, *, is_arithmetic: bool) -> Value:
    """The first bit goes by itself: that makes room for the sign, and keeps the divisor within the type."""
    keeps_sign = is_arithmetic and kind_of(x.dtype) == "i"
    half = x // 2 if keeps_sign else b.bitwise_and(x // 2, extreme_of(x.dtype, highest=True))
    count = b.where(_is_within_width(y), b.maximum(y, 1), 8 * x.dtype.itemsize - 1)
    shifted = b.where(b.equal(y, 0), x, half // b.elementwise_pow(2, count - 1))
    return shifted if keeps_sign else b.where(_is_within_width(y), shifted, 0)
