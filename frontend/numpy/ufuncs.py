"""Universal functions. Each is spelled for operands that already have the types of its loop."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core.types import kind_of
from ...ir.errors import ShapeError
from ..tracing import Size, Tensor, apply, as_tensor, cast, rule
from .promotion import for_ufunc, is_weak, rounding_once

_SAME_NAME = """
    add subtract multiply divide floor_divide remainder maximum minimum fmax fmin matmul
    logical_and logical_or logical_xor logical_not bitwise_and bitwise_or bitwise_xor
    exp expm1 log log1p log2 log10 sqrt square sign rint sin cos tan sinh cosh tanh isnan isinf isfinite
"""
_OPS = {name: name for name in _SAME_NAME.split()} | {
    "arcsin": "asin",
    "arccos": "acos",
    "arctan": "atan",
    "arctan2": "atan2",
    "arcsinh": "asinh",
    "arccosh": "acosh",
    "arctanh": "atanh",
    "fabs": "abs",
    "float_power": "elementwise_pow",
    "invert": "bitwise_not",
    "left_shift": "bitwise_left_shift",
    "right_shift": "bitwise_right_shift",
    "positive": "assign",
}
_COMPARISONS = {
    np.equal: "equal",
    np.not_equal: "not_equal",
    np.less: "less_than",
    np.less_equal: "less_equal",
    np.greater: "greater_than",
    np.greater_equal: "greater_equal",
}


def _define(ufunc: np.ufunc, compute: Callable[..., Any]) -> None:
    @rule(ufunc)
    def _(*operands: Any, dtype: Any = None) -> Any:
        return compute(*for_ufunc(ufunc, operands, dtype))


def _define_comparison(ufunc: np.ufunc, op: str) -> None:
    @rule(ufunc)
    def _(x: Any, y: Any) -> Tensor:
        return apply(op, *for_ufunc(ufunc, (_comparable(x, y), _comparable(y, x))))


def _comparable(operand: Any, other: Any) -> Any:
    """NumPy compares integers with a Python int exactly, even one that their type cannot hold."""
    if type(operand) not in (int, Size) or is_weak(other) or (dtype := as_tensor(other).dtype).kind not in "iu":
        return operand
    fits = type(operand) is int and np.iinfo(dtype).min <= operand <= np.iinfo(dtype).max
    return operand if fits else cast(operand, np.int64)


def _unless_boolean(op: str, x: Tensor) -> Tensor:
    return apply("assign" if kind_of(x.dtype) == "b" else op, x)


def _negative(x: Tensor) -> Tensor:
    """Subtracting a float from zero would lose the sign of a zero."""
    return x * -1 if kind_of(x.dtype) == "f" else 0 - x


def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    """Equal operands go apart, since infinities have no difference."""
    return np.where(x == y, x + math.log(2), np.maximum(x, y) + np.log1p(np.exp(-abs(x - y))))


def _hypot(x: Tensor, y: Tensor) -> Tensor:
    """Scaled by the longer side, so that no square overflows."""
    longer, shorter = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    length = longer * np.sqrt(1 + np.square(np.where(longer == 0, 0, shorter / longer)))
    return np.where(np.isinf(x) | np.isinf(y), np.inf, length)


@rule(np.power)
def power(x: Any, y: Any, *, dtype: Any = None) -> Tensor:
    base, exponent = for_ufunc(np.power, (x, y), dtype)
    if isinstance(exponent, np.ndarray) and kind_of(exponent.dtype) == "i" and (exponent < 0).any():
        raise ShapeError("integers cannot be raised to negative integer powers")
    is_root = isinstance(exponent, np.ndarray) and not exponent.ndim and exponent == 0.5
    return apply("sqrt", base) if is_root else apply("elementwise_pow", base, exponent)


for _name, _op in _OPS.items():
    _define(getattr(np, _name), functools.partial(apply, _op))
for _ufunc, _op in _COMPARISONS.items():
    _define_comparison(_ufunc, _op)
for _op in ("abs", "floor", "ceil", "trunc"):
    _define(getattr(np, _op), functools.partial(_unless_boolean, _op))
for _ufunc in (np.deg2rad, np.radians):
    _define(_ufunc, rounding_once(lambda x: x * (math.pi / 180)))
for _ufunc in (np.rad2deg, np.degrees):
    _define(_ufunc, rounding_once(lambda x: x * (180 / math.pi)))
_define(np.negative, _negative)
_define(np.reciprocal, lambda x: apply("divide", cast(1, x.dtype), x))
_define(np.exp2, lambda x: 2**x)
_define(np.divmod, lambda x, y: (x // y, x % y))
_define(np.logaddexp, rounding_once(_logaddexp))
_define(np.hypot, rounding_once(_hypot))
