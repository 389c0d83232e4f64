"""Arithmetic, logic and activations."""

from __future__ import annotations

import numpy as np

from ......ir import Builder
from ......ir.core.operations import Value
from ......ir.core.types import FLOAT32, kind_of
from ......ir.dialects.pd_op.elementwise.arithmetic import clamped
from ......ir.errors import ShapeError
from ...quantization import QUANTIZERS
from ...spelling import Spelling, rounded_away_from_zero
from .rule import Given, keep, rename, spelled

keep("abs acos acosh asin asinh atan atanh ceil cos cosh erf erfinv exp expm1 floor lgamma log log10 log1p log2 logit")
keep("reciprocal rsqrt sign sin sinh sqrt square tan tanh trunc bitwise_not logical_not real imag conj angle digamma")
keep("as_complex as_real")
keep("celu elu gelu logsigmoid mish relu selu sigmoid silu softplus softsign stanh tanh_shrink thresholded_relu")
keep("bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor equal_all complex", "X Y")
keep("allclose isclose", "Input Other", rtol="Rtol rtol", atol="Atol atol")
keep("atan2", "X1 X2")
keep("increment", value="step")
keep("lerp", "X Y Weight")
keep("softshrink", threshold="lambda")
keep("where", "Condition X Y")
keep("cast", dtype="out_dtype")
rename("transfer_dtype", "cast", dtype="out_dtype")
rename("brelu", "hardtanh", t_min=("t_min", Given(0.0)), t_max=("t_max", Given(24.0)))
rename("hard_shrink", "hardshrink")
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
    "elementwise_max": "maximum",
    "elementwise_min": "minimum",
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


@spelled("elementwise_floordiv", "X Y")
def _(b: Builder, x: Value, y: Value, *, axis: int = -1) -> Value:
    return b.floor_divide(*_lined_up(b, x, y, axis))


@spelled("round")
def _(b: Builder, x: Value) -> Value:
    return rounded_away_from_zero(b, x) if kind_of(x.dtype) == "f" else x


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
