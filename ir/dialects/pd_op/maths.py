"""Functions of one number. The manual names this module, so it stands here and not in `elementwise/`."""

from __future__ import annotations

import math

from ...core.builder import Builder
from ...core.definition import Trait, pd_op
from ...core.inference import require_kind
from ...core.operations import Value
from ...core.types import FLOAT64, TensorType, kind_of
from ...errors import UnsupportedError
from .elementwise.definitions import real_composite, real_primitive, unary

_MOST_DECIMALS = 38  # the largest power of ten that float32 holds


exp, expm1, log, log1p, sqrt, tanh, erf, sin, cos, tan, atan = map(
    real_primitive, ["exp", "expm1", "log", "log1p", "sqrt", "tanh", "erf", "sin", "cos", "tan", "atan"]
)
abs_, floor, ceil, trunc, rint = (
    unary(name, "iuf", Trait.ELEMENTWISE) for name in ("abs", "floor", "ceil", "trunc", "rint")
)
square, sign = (unary(name, "iuf") for name in ("square", "sign"))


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
