"""Universal functions. Each is spelled for operands that already have the types of its loop."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core.types import kind_of
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Tensor, Traced, apply, as_tensor, cast, provided, python_type, rule
from .promotion import for_ufunc, is_weak, rounding_once

_SAME_NAME = """
    add subtract multiply divide maximum minimum fmax fmin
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
_SPECIAL = {"erf": "erf", "expit": "sigmoid"}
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
    if python_type(operand) is not int or is_weak(other) or (dtype := as_tensor(other).dtype).kind not in "iu":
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


def _dividing(op: str, x: Tensor, y: Tensor) -> Tensor:
    """An integer that is divided by zero gives zero in NumPy, where our ops raise an error."""
    if kind_of(y.dtype) not in "iu" or (isinstance(y, np.ndarray) and y.all()):
        return apply(op, x, y)
    is_zero = y == 0
    return np.where(is_zero, 0, apply(op, x, np.where(is_zero, 1, y)))


def _matmul(x: Tensor, y: Tensor) -> Tensor:
    if kind_of(x.dtype) == "b":
        return apply("matmul", cast(x, np.float32), cast(y, np.float32)) > 0
    return apply("matmul", x, y)


@rule(np.power)
def power(x: Any, y: Any, *, dtype: Any = None) -> Tensor:
    base, exponent = for_ufunc(np.power, (x, y), dtype)
    if isinstance(exponent, np.ndarray) and kind_of(exponent.dtype) == "i" and (exponent < 0).any():
        raise ShapeError("integers cannot be raised to negative integer powers")
    if isinstance(exponent, Traced) and kind_of(exponent.dtype) == "i":
        exponent = provided(exponent >= 0, exponent, "no integer is raised to a negative power")
    if isinstance(exponent, np.ndarray) and not exponent.ndim and exponent == 2 and base.dtype.kind == "c":
        return base * base
    if base.dtype.kind == "c":
        raise UnsupportedError("complex powers have no op")
    is_root = isinstance(exponent, np.ndarray) and not exponent.ndim and exponent == 0.5
    return apply("sqrt", base) if is_root else apply("elementwise_pow", base, exponent)


for _name, _op in _OPS.items():
    _define(getattr(np, _name), functools.partial(apply, _op))
for _ufunc, _op in _COMPARISONS.items():
    _define_comparison(_ufunc, _op)
for _op in ("floor", "ceil", "trunc"):
    _define(getattr(np, _op), functools.partial(_unless_boolean, _op))
for _ufunc in (np.deg2rad, np.radians):
    _define(_ufunc, rounding_once(lambda x: x * (math.pi / 180)))
for _ufunc in (np.rad2deg, np.degrees):
    _define(_ufunc, rounding_once(lambda x: x * (180 / math.pi)))
for _op in ("floor_divide", "remainder"):
    _define(getattr(np, _op), functools.partial(_dividing, _op))
_define(np.matmul, _matmul)
_define(np.negative, _negative)
_define(np.reciprocal, lambda x: apply("divide", cast(1, x.dtype), x))
_define(np.exp2, lambda x: 2**x)
_define(np.divmod, lambda x, y: (x // y, x % y))
_define(np.logaddexp, rounding_once(_logaddexp))
_define(np.hypot, rounding_once(_hypot))
_define(np.conjugate, lambda x: apply("conj" if x.dtype.kind == "c" else "assign", x))
_define(np.copysign, functools.partial(apply, "copysign"))
_define(np.absolute, lambda x: np.hypot(np.real(x), np.imag(x)) if x.dtype.kind == "c" else _unless_boolean("abs", x))


def special_rule(function: Any) -> None:
    """Enters the rule for one of SciPy's special functions, if we have one. Whoever calls it has imported SciPy."""
    name = getattr(function, "__name__", "")
    if name in _SPECIAL and function is getattr(sys.modules.get("scipy.special"), name, None):
        rule(function)(lambda x: apply(_SPECIAL[name], _real_float(x)))


def _real_float(x: Any) -> Tensor:
    if (x := as_tensor(x)).dtype not in (np.float32, np.float64):
        raise UnsupportedError("SciPy chooses the type for this operand")
    return x
