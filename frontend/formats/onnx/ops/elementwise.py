"""Arithmetic, comparisons and activations."""

from __future__ import annotations

import functools
import math
from typing import Any, Literal

import numpy as np

from .....ir.core.operations import Value
from .....ir.core.types import BOOL, FLOAT64, kind_of
from .....ir.errors import UnsupportedError
from ..folding import FoldingBuilder
from ..operands import converted, known_number, reshaped, widened
from ..rules import rule

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Equal Exp Expm1 Floor HardSwish IsNaN Log1p Mish "
    "Reciprocal Relu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh Where Add"
)
_PLAIN = {name: name.lower() for name in _SAME_NAME.split()} | {
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_not",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "Div": "divide",
    "Greater": "greater_than",
    "GreaterOrEqual": "greater_equal",
    "Less": "less_than",
    "LessOrEqual": "less_equal",
    "Mul": "multiply",
    "Not": "logical_not",
    "Or": "logical_or",
    "Round": "rint",
    "Sub": "subtract",
    "Xor": "logical_xor",
}
_VARIADIC = {"Max": "maximum", "Min": "minimum", "Sum": "add"}
_FLOAT32_MAX = float(np.finfo(np.float32).max)


def _declare_plain(op: str, ours: str) -> None:
    @rule(op)
    def _(b: FoldingBuilder, x: Value, y: Value | None = None, z: Value | None = None) -> Value:
        return b.create(ours, *(operand for operand in (x, y, z) if operand))


def _declare_variadic(op: str, ours: str) -> None:
    @rule(op)
    def _(b: FoldingBuilder, *xs: Value) -> Value:
        return functools.reduce(functools.partial(b.create, ours), xs)


for _op, _ours in _PLAIN.items():
    _declare_plain(_op, _ours)
for _op, _ours in _VARIADIC.items():
    _declare_variadic(_op, _ours)


@rule("Identity", narrow="reads")
def identity(b: FoldingBuilder, x: Any) -> Any:
    return x


@rule("Neg")
def negative(b: FoldingBuilder, x: Value) -> Value:
    return -x


@rule("Erf")
def erf(b: FoldingBuilder, x: Value) -> Value:
    return converted(b, b.erf(x), x.dtype)


@rule("Mean")
def mean(b: FoldingBuilder, first: Value, *others: Value) -> Value:
    total = sum((widened(b, x) for x in others), widened(b, first))
    return converted(b, total / (1 + len(others)), first.dtype)


@rule("Pow")
def power(b: FoldingBuilder, x: Value, y: Value) -> Value:
    """The result has the type of the base, which must not round the exponent."""
    if np.can_cast(y.dtype, x.dtype) and kind_of(x.dtype) == kind_of(y.dtype):
        return b.elementwise_pow(x, converted(b, y, x.dtype))
    if kind_of(x.dtype) == "f":
        base = widened(b, x)
    else:
        base = converted(b, x, FLOAT64 if kind_of(y.dtype) == "f" else "int64")
    return converted(b, b.elementwise_pow(base, converted(b, y, base.dtype)), x.dtype)


@rule("Mod")
def modulo(b: FoldingBuilder, x: Value, y: Value, *, fmod: bool = False) -> Value:
    """With `fmod` the result has the sign of `x`, and without it that of `y`."""
    if not fmod:
        return x % y
    if kind_of(x.dtype) != "f":
        return x - x / y * y
    size = b.abs(x) % b.abs(y)
    return b.where(x < 0, -size, size)


@rule("BitShift")
def shift(b: FoldingBuilder, x: Value, y: Value, *, direction: Literal["LEFT", "RIGHT"]) -> Value:
    return b.create(f"bitwise_{direction.lower()}_shift", x, y)


@rule("IsInf")
def is_infinite(b: FoldingBuilder, x: Value, *, detect_negative: bool = True, detect_positive: bool = True) -> Value:
    if detect_negative == detect_positive:
        return b.isinf(x) if detect_positive else b.full(x.shape, False, BOOL)
    return b.equal(x, math.inf if detect_positive else -math.inf)


@rule("Clip")
def clip_by_attributes(b: FoldingBuilder, x: Value, *, min: float = -_FLOAT32_MAX, max: float = _FLOAT32_MAX) -> Value:
    return b.clip(x, min, max)


@rule("Clip", since=11)
def clip(b: FoldingBuilder, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    x = b.maximum(x, reshaped(b, low, ())) if low else x
    return b.minimum(x, reshaped(b, high, ())) if high else x


@rule("Celu")
def celu(b: FoldingBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.celu(x, alpha)


@rule("Elu")
def elu(b: FoldingBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.elu(x, alpha)


@rule("Selu")
def selu(
    b: FoldingBuilder, x: Value, *, alpha: float = 1.67326319217681885, gamma: float = 1.0507010221481323
) -> Value:
    return b.selu(x, gamma, alpha)


@rule("Gelu")
def gelu(b: FoldingBuilder, x: Value, *, approximate: Literal["none", "tanh"] = "none") -> Value:
    return b.gelu(x, approximate == "tanh")


@rule("HardSigmoid")
def hard_sigmoid(b: FoldingBuilder, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return b.hardsigmoid(x, alpha, beta)


@rule("LeakyRelu")
def leaky_relu(b: FoldingBuilder, x: Value, *, alpha: float = 0.01) -> Value:
    return b.leaky_relu(x, alpha)


@rule("PRelu")
def prelu(b: FoldingBuilder, x: Value, slope: Value) -> Value:
    return b.where(x < 0, x * slope, x)


@rule("ThresholdedRelu")
def thresholded_relu(b: FoldingBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    return b.where(x > alpha, x, 0)


@rule("Swish")
def swish(b: FoldingBuilder, x: Value, *, alpha: float = 1.0) -> Value:
    wide = widened(b, x)
    return converted(b, b.silu(wide) if alpha == 1 else wide * b.sigmoid(wide * alpha), x.dtype)


@rule("Dropout")
def dropout(
    b: FoldingBuilder,
    x: Value,
    ratio: Value | float | None = None,
    training_mode: Value | None = None,
    *,
    seed: int = 0,
    opset: int,
) -> list[Value]:
    if known_number(b, training_mode, "training_mode", False) and (
        not isinstance(ratio, Value) or known_number(b, ratio, "the ratio")
    ):
        raise UnsupportedError("Dropout was saved in training mode; export the model for inference")
    return [x, b.full(x.shape, 1, BOOL if opset >= 10 else x.dtype)]
