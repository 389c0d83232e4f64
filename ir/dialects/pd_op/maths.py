"""Functions of one number. The manual names this module, so it stands here and not in `elementwise/`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ...core.builder import Builder
from ...core.definition import pd_op
from ...core.inference import require_kind
from ...core.operations import Operation, Value
from ...core.types import FLOAT64, TensorType, kind_of, real_type
from ...errors import UnsupportedError
from ..error_bounds import (
    Bounds,
    approximated,
    at_ends,
    hull,
    inexact,
    may_be_zero,
    monotonic,
    unbounded_floats,
    value_of,
    width_of,
)
from .elementwise.definitions import RealFunction, Unary, real_composite, unary_composite

_MOST_DECIMALS = 38  # the largest power of ten that float32 holds


def _abs_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    (x,) = operands
    if x.is_exact:
        return monotonic(b, op, operands)
    ends = [*at_ends(b, op, operands), b.where(may_be_zero(x), 0, b.abs(x.low))]
    return hull(b, b.abs(x.value), ends, unbounded_floats(b, operands))


def _rising_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    return approximated(b, monotonic(b, op, operands))


def _wave_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    """The slope of a sine or a cosine is at most 1."""
    result = approximated(b, Bounds.exactly(value_of(b, op, operands)))
    if not inexact(operands):
        return result
    width = width_of(b, operands[0])
    return hull(b, result.value, [result.low - width, result.high + width], [b.isinf(width)])


def _tangent_interval(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    poles = [(width_of(b, x) > 1) | (b.tan(x.low) > b.tan(x.high)) for x in inexact(operands)]
    return approximated(b, monotonic(b, op, operands, poles))


class Magnitude(Unary):
    def shape_rule(self, x: TensorType) -> TensorType:
        return super().shape_rule(x).with_dtype(real_type(x.dtype))


exp, expm1, log, log1p, tanh, atan = (
    pd_op.add(RealFunction(name, _rising_interval)) for name in ("exp", "expm1", "log", "log1p", "tanh", "atan")
)
erf = pd_op.add(RealFunction("erf", _rising_interval, "iuf"))
sin, cos = (pd_op.add(RealFunction(name, _wave_interval)) for name in ("sin", "cos"))
tan = pd_op.add(RealFunction("tan", _tangent_interval))
sqrt = pd_op.add(RealFunction("sqrt", monotonic))
abs_ = pd_op.add(Magnitude("abs", _abs_interval, "iufc"))
floor, ceil, trunc, rint = (pd_op.add(Unary(name, monotonic, "iuf")) for name in ("floor", "ceil", "trunc", "rint"))
square, sign = (unary_composite(name, "iufc") for name in ("square", "sign"))


@real_composite
def reciprocal(b: Builder, x: Value) -> Value:
    return 1 / x


@real_composite
def rsqrt(b: Builder, x: Value) -> Value:
    return 1 / b.sqrt(x)


@real_composite
def asin(b: Builder, x: Value) -> Value:
    return b.atan2(x, b.sqrt((1 - x) * (1 + x)))


@real_composite
def acos(b: Builder, x: Value) -> Value:
    return b.atan2(b.sqrt((1 - x) * (1 + x)), x)


def _logarithm(b: Builder, x: Value, base: int) -> Value | None:
    """Programs floor these, so a power of the base must be exact. That takes a wider type, which float64 lacks."""
    return None if x.dtype == FLOAT64 else b.cast(b.log(b.cast(x, FLOAT64)) * (1 / math.log(base)), x.dtype)


@real_composite
def log2(b: Builder, x: Value) -> Value | None:
    return _logarithm(b, x, 2)


@real_composite
def log10(b: Builder, x: Value) -> Value | None:
    return _logarithm(b, x, 10)


@square.decomposition
def _(b: Builder, x: Value) -> Value:
    return x * x


@sign.decomposition
def _(b: Builder, x: Value) -> Value:
    return b.where(x > 0, 1, b.where(x < 0, -1, b.abs(x)))


@pd_op.define()
def round_(x: TensorType, *, decimals: int = 0) -> TensorType:
    """Halves go to the even neighbour. Integers stay as they are, whatever `decimals` is."""
    if abs(decimals) > _MOST_DECIMALS:
        raise UnsupportedError(f"attribute decimals cannot be {decimals}; it must be within {_MOST_DECIMALS} of zero")
    return require_kind(x, "iuf")


@round_.decomposition
def _(b: Builder, x: Value, *, decimals: int) -> Value:
    if kind_of(x.dtype) != "f" or not decimals:
        return b.rint(x)
    unit = 10.0 ** abs(decimals)
    if decimals < 0:
        return b.rint(x / unit) * unit
    return b.where(b.isfinite(x * unit), b.rint(x * unit) / unit, x)


@pd_op.define()
def logit(x: TensorType, *, eps: float = 0.0) -> TensorType:
    """An `eps` other than zero keeps `x` that far from 0 and 1."""
    return require_kind(x, "f")


@logit.decomposition
def _(b: Builder, x: Value, *, eps: float) -> Value:
    x = b.maximum(b.minimum(x, 1 - eps), eps) if eps else x
    return b.log(x / (1 - x))
