"""Arithmetic, logic and activations."""

from __future__ import annotations

from typing import Any

import numpy as np

from ......ir import Builder
from ......ir.core.operations import Value
from ......ir.core.types import FLOAT32, float_limits, is_half, kind_of
from ......ir.dialects.pd_op.elementwise.arithmetic import clamped
from ......ir.errors import ShapeError
from ...quantization import QUANTIZERS
from ...spelling import Spelling
from ..description import PADDLE_3
from .rule import Given, from_text, keep, rename, spelled

keep("abs acos acosh asin asinh atan atanh ceil cos cosh erf erfinv exp expm1 floor lgamma log log10 log1p log2 logit")
keep("reciprocal rsqrt sign sin sinh sqrt square tan tanh trunc bitwise_not logical_not real imag conj angle")
keep("as_complex as_real")
keep("celu elu gelu logsigmoid mish relu selu sigmoid silu softplus softsign stanh tanh_shrink thresholded_relu")
keep("bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor equal_all complex", "X Y")
keep("atan2", "X1 X2")
keep("increment", value="step")
keep("lerp", "X Y Weight")
keep("softshrink", threshold="lambda")
keep("where", "Condition X Y")
rename("brelu", "hardtanh", t_min=("t_min", Given(0.0)), t_max=("t_max", Given(24.0)))
rename("hard_sigmoid", "hardsigmoid", slope=("slope", Given(0.2)))
rename("isfinite_v2", "isfinite")
rename("isinf_v2", "isinf")
rename("isnan_v2", "isnan")
rename("leaky_relu", "leaky_relu", negative_slope=("alpha", Given(0.02)))
rename("minus", "subtract", "X Y")
rename("sum", "add_n", "X*")

_COMPARISONS = ["equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"]
_BINARY = {name: name for name in _COMPARISONS} | {
    "elementwise_add": "add",
    "elementwise_sub": "subtract",
    "elementwise_mul": "multiply",
    "elementwise_div": "divide",
    "elementwise_mod": "remainder",
    "elementwise_pow": "elementwise_pow",
    "elementwise_floordiv": "floor_divide",
    "elementwise_fmax": "fmax",
    "elementwise_fmin": "fmin",
    "elementwise_heaviside": "heaviside",
}


def _lined_up(b: Builder, x: Value, y: Value, axis: int) -> tuple[Value, Value]:
    """`axis` says where the operand of lower rank starts in the other. With -1, they end together, as in NumPy."""
    if axis == -1 or x.rank == y.rank:
        return x, y
    low, high = sorted((x, y), key=lambda operand: operand.rank)
    if not 0 <= axis <= high.rank:
        raise ShapeError(f"axis {axis} is out of range for a tensor of rank {high.rank}")
    low = b.cinn.reshape(low, (*low.shape, *[1] * high.rank)[: high.rank - axis])
    return (x, low) if high is x else (low, y)


def _binary(target: str) -> Spelling:
    def spelling(b: Builder, x: Value, y: Value, *, axis: int = -1) -> Value:
        return b.create(target, *_lined_up(b, x, y, axis))

    return spelling


for _type, _target in _BINARY.items():
    spelled(_type, "X Y", "Out", _target)(_binary(_target))


def _extreme(target: str, comparison: str) -> Spelling:
    def spelling(b: Builder, x: Value, y: Value, *, axis: int = -1) -> Value:
        """Where either is NaN, Paddle 2 gives the second."""
        x, y = _lined_up(b, x, y, axis)
        return b.where(b.create(comparison, x, y), x, y) if kind_of(x.dtype) == "f" else b.create(target, x, y)

    return spelling


spelled("elementwise_max", "X Y")(_extreme("maximum", "greater_than"))
spelled("elementwise_min", "X Y")(_extreme("minimum", "less_than"))


def _closeness(target: str) -> Spelling:
    def spelling(b: Builder, x: Value, y: Value, *, attributes: Any) -> Value:
        """The tolerances are written as text."""
        numbers = {name: from_text(text) for name, text in attributes.items() if isinstance(text, str)}
        return b.create(target, x, y, **attributes | numbers)

    return spelling


for _target in ("allclose", "isclose"):
    spelled(_target, "Input Other", "Out", _target, rtol="Rtol rtol", atol="Atol atol")(_closeness(_target))


@spelled("cast transfer_dtype")
def _(b: Builder, x: Value, *, out_dtype: str, version: int) -> Value:
    """Paddle 2 makes a half by dropping bits, so what was rounded away from zero goes back by a step."""
    nearest = b.cast(x, out_dtype)
    if not is_half(nearest.dtype) or nearest.dtype == x.dtype or version >= PADDLE_3:
        return nearest
    exact, rounded, half = b.cast(x, FLOAT32), b.cast(nearest, FLOAT32), float_limits(nearest.dtype)
    step = b.maximum(b.abs(rounded) * float(half.epsneg), float(half.smallest_subnormal))
    truncated = b.where(b.abs(rounded) > b.abs(exact), rounded - b.sign(rounded) * step, rounded)
    return b.cast(b.where(b.abs(exact) > float(half.max), exact * np.inf, truncated), out_dtype)


@spelled("hard_shrink")
def _(b: Builder, x: Value, *, threshold: float = 0.5) -> Value:
    """Unlike Paddle 3's, it clears the threshold itself."""
    return b.where(b.abs(x) <= threshold, 0, x)


@spelled("round")
def rounded_away_from_zero(b: Builder, x: Value) -> Value:
    """C's `round`. Adding a half and truncating would be wrong for the float just below a half."""
    if kind_of(x.dtype) != "f":
        return x
    whole = b.trunc(x)
    return b.where(b.abs(x - whole) >= 0.5, whole + b.sign(x), whole)


@spelled("scale", "X ScaleTensor")
def _(
    b: Builder,
    x: Value,
    factor: Value | None = None,
    *,
    scale: float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
) -> Value:
    """Saving a model puts a scale by one before each fetch, whatever the type of the result."""
    if factor is None and (scale, bias) == (1, 0):
        return x
    return b.scale(x, factor or b.full((), scale, FLOAT32), bias, bias_after_scale)


@spelled("pow", "X FactorTensor")
def _(b: Builder, x: Value, exponent: Value | None = None, *, factor: float = 1.0) -> Value:
    return b.elementwise_pow(x, b.cast(b.cinn.reshape(exponent, ()), x.dtype)) if exponent else b.pow(x, factor)


@spelled("clip", "X Min Max", low_number="min", high_number="max")
def _(
    b: Builder, x: Value, low: Value | None = None, high: Value | None = None, *, low_number: float, high_number: float
) -> Value:
    return b.clip(x, low or _bound(b, low_number, x), high or _bound(b, high_number, x))


def _bound(b: Builder, number: float, x: Value) -> Value:
    """The attribute is a float32, which rounds the largest integers to beyond their type."""
    if kind_of(x.dtype) in "iu" and not np.iinfo(x.dtype).min < number < np.iinfo(x.dtype).max:
        return b.full((), np.iinfo(x.dtype).max if number > 0 else np.iinfo(x.dtype).min, x.dtype)
    return b.full((), number, x.dtype)


@spelled("relu6")
def _(b: Builder, x: Value, *, threshold: float = 6.0) -> Value:
    return b.relu6(x) if threshold == 6 else b.hardtanh(x, 0.0, threshold)


@spelled("swish")
def _(b: Builder, x: Value, *, beta: float = 1.0) -> Value:
    return b.swish(x) if beta == 1 else x * b.sigmoid(x * beta)


@spelled("hard_swish")
def _(b: Builder, x: Value, *, threshold: float = 6.0, scale: float = 6.0, offset: float = 3.0) -> Value:
    is_usual = (threshold, scale, offset) == (6, 6, 3)
    return b.hardswish(x) if is_usual else x * clamped(b, x + offset, 0, threshold) / scale


@spelled("soft_relu")
def _(b: Builder, x: Value, *, threshold: float = 40.0) -> Value:
    return b.log1p(b.exp(clamped(b, x, -threshold, threshold)))


@spelled("label_smooth", "X PriorDist")
def _(b: Builder, x: Value, prior: Value | None = None, *, epsilon: float = 0.0) -> Value:
    classes = b.full((), x.shape[-1] if x.rank else 1, x.dtype)
    return x * (1 - epsilon) + (b.flatten(prior) * epsilon if prior else epsilon / classes)


for _type, _quantizer in QUANTIZERS.items():
    spelled(_type, _quantizer.inputs, _quantizer.outputs)(_quantizer.spelling)
