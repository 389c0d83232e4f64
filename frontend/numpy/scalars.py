"""Python's own numbers, where they depend on the data: operators, conversions and the `math` module.

They are computed in 64 bits. Where Python would raise an exception or go on to a longer integer, the run fails.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.errors import ShapeError, TracingError, UnsupportedError
from ..tracing import Live, Size, Tensor, Traced, apply, as_dim, as_tensor, cast, provided, python_type, rule
from .shapes import reshaped

PYTHON_TYPES: dict[str, type] = {"b": bool, "i": int, "u": int, "f": float, "V": float, "c": complex}
_LARGEST = 2.0**63 * (1 - 2**-50)
_OPERATORS = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.pow: np.power,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.abs: np.absolute,
    operator.invert: np.invert,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.gt: np.greater,
    operator.ge: np.greater_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
}
_IN_FLOATS: dict[Any, Callable[..., Any]] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.pow: np.power,
    operator.lshift: lambda x, y: x * 2.0**y,
}
_SAME_IN_NUMPY = "sqrt exp expm1 exp2 log2 log10 log1p sin cos tan sinh cosh tanh fabs degrees radians pow"
_SAME_IN_NUMPY += " asin acos atan atan2 asinh acosh atanh"


def as_python(x: Tensor, kind: type | None = None) -> Traced:
    """The Python number with the value of a tensor of one element."""
    x = as_tensor(x)
    kind = kind or PYTHON_TYPES[x.dtype.kind]
    if x.dtype == np.uint64 and kind is int:
        x = provided(x < 2**63, x, "a Python integer fits in 64 bits")
    x = cast(reshaped(x, ()) if x.ndim else x, kind)
    x = x if isinstance(x, Traced) else apply("assign", x)
    return Traced(x.value, x.trace, kind)


def is_index(number: Any) -> bool:
    """Whether it is a loop index, a size, a small constant, or a short formula in those."""
    if isinstance(number, Traced):
        return number.formula is not None
    return isinstance(number, Size) or (type(number) is int and abs(number) < 2**31)


def _stays_index(python: Any, operands: tuple[Any, ...]) -> bool:
    is_linear = python in (operator.add, operator.sub, operator.neg)
    by_constant = python in (operator.mul, operator.floordiv, operator.mod) and any(
        type(operand) is int and 0 < operand < 2**12 for operand in operands[python is not operator.mul :]
    )
    return (is_linear or by_constant) and all(map(is_index, operands)) and _largest(python, operands) < _LARGEST


def _largest(python: Any, indices: tuple[Any, ...]) -> int:
    sizes = [abs(each) if type(each) is int else getattr(each, "largest", Traced.largest) for each in indices]
    return math.prod(sizes) if python is operator.mul else sum(sizes)


def _checked(python: Any, result: Traced, operands: list[Tensor], given: tuple[Any, ...]) -> Traced:
    if python in (operator.truediv, operator.floordiv, operator.mod) and not (
        type(given[1]) in (int, float) and given[1]
    ):
        return provided(operands[1] != 0, result, "no Python number is divided by zero")
    if python in (operator.lshift, operator.rshift) and type(given[1]) is not int:
        result = provided(operands[1] >= 0, result, "no shift is negative")
    if result.dtype.kind == "f" and python is operator.pow:
        return _finite(result, operands, "a power of Python floats is real and finite")
    is_step = python in (operator.add, operator.sub) and any(map(is_index, given))
    if result.dtype.kind == "i" and python in _IN_FLOATS and not is_step:
        estimate = _IN_FLOATS[python](*(cast(operand, np.float64) for operand in operands))
        return provided(abs(estimate) < _LARGEST, result, "a Python integer fits in 64 bits")
    return result


def _finite(result: Traced, operands: list[Tensor], what: str) -> Traced:
    """Python raises an exception where finite operands have no finite result."""
    is_fine = np.isfinite(result)
    for operand in operands:
        is_fine = is_fine | np.isnan(operand) | (np.isinf(operand) & ~np.isnan(result))
    return provided(is_fine, result, what)


def _define_operator(python: Any, ufunc: np.ufunc) -> None:
    @rule(python)
    def _(*given: Any) -> Traced:
        kinds = [python_type(operand) for operand in given]
        if python is operator.pow and type(given[1]) is int and given[1] < 0:
            kinds[1] = float
        kind = type(python(*(each(1) for each in kinds)))
        common = np.result_type(*kinds, *([] if kind is bool else [kind]))
        operands = [cast(operand, common) for operand in given]
        result = ufunc(*operands)
        if not _stays_index(python, given):
            return as_python(_checked(python, result, operands, given), kind)
        result = as_python(result, kind)
        result.formula, result.largest = lambda: python(*map(as_dim, given)), _largest(python, given)
        return result


def _real(x: Any) -> Tensor:
    if (x := as_tensor(x)).ndim or x.dtype.kind == "c":
        raise ShapeError(f"{x} is not one real number; take an element of it, or use NumPy's function")
    return cast(x, np.float64)


def _define_math(name: str, compute: Callable[..., Any]) -> None:
    @rule(getattr(math, name))
    def _(*given: Any) -> Traced:
        operands = [_real(operand) for operand in given]
        return as_python(_finite(compute(*operands), operands, f"math.{name} has a finite result"))


def _whole(rounding: Callable[..., Any]) -> Callable[[Any], Traced]:
    def convert(x: Any) -> Traced:
        if isinstance(x, Traced) and x.weak is int:
            return x
        if (x := as_tensor(x)).dtype.kind in "biu" and not x.ndim:
            return as_python(x, int)
        x = rounding(_real(x))
        return as_python(provided(abs(x) < _LARGEST, x, "a float fits in an integer of 64 bits"), int)

    return convert


@rule(round)
def _(number: Any, ndigits: Any = None) -> Tensor:
    if ndigits is None:
        return _whole(np.rint)(number)
    if python_type(number) in (int, float):
        raise UnsupportedError("Python rounds to decimals exactly")
    return np.round(number, operator.index(ndigits))


@rule(np.ndarray.item)
def _(x: Traced, *index: Any) -> Traced:
    return as_python(x.ravel()[index[0]] if len(index) == 1 and x.ndim > 1 else x[index] if index else x)


@rule(np.ndarray.tolist)
def _tolist(x: Traced) -> Any:
    if x.ndim and int(x.size) > 1024:
        raise TracingError("a long traced array cannot become a list; return the array, and call .tolist() outside")
    return [_tolist(row) for row in x] if x.ndim else as_python(x)


@rule(operator.index)
def _(x: Traced | Live) -> Traced:
    if as_tensor(x).dtype.kind not in "iu" and python_type(x) is not bool:
        raise ShapeError(f"{x} cannot serve as an integer")
    return _whole(np.trunc)(x)


for _python, _ufunc in _OPERATORS.items():
    _define_operator(_python, _ufunc)
for _name in _SAME_IN_NUMPY.split():
    _define_math(_name, getattr(np, _name))
_define_math("log", lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base))
_define_math("erf", lambda x: apply("erf", x))
for _name in ("isnan", "isinf", "isfinite"):
    rule(getattr(math, _name))(lambda x, _name=_name: as_python(getattr(np, _name)(_real(x))))
for _function, _ufunc in {int: np.trunc, math.trunc: np.trunc, math.floor: np.floor, math.ceil: np.ceil}.items():
    rule(_function)(_whole(_ufunc))
rule(float)(lambda x: as_python(_real(x)))
rule(bool)(lambda x: as_python(x, bool))
rule(complex)(lambda real, imag=0: as_python(as_tensor(real) + np.complex128(1j) * imag, complex))
rule(divmod)(lambda x, y: (x // y, x % y))
