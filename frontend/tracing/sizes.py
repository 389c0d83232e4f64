"""A dynamic dim, as Python code sees it in `x.shape`."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.dims import Dim, Expr, at_most, maximum
from .live import Live
from .trace import Trace

_CONCRETE = (int, float, complex, np.generic, np.ndarray, Live)
_LARGEST = 2**62


def _method(function: Callable[..., Any], ufunc: np.ufunc, *, is_symbolic: bool, reflected: bool = False) -> Any:
    def method(self: Size, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if isinstance(other, list | tuple | str):
            return function(*(int(self) if each is self else each for each in operands))
        if is_symbolic and isinstance(other, int | Size):
            result = size_or_int(function(*map(to_dim, operands)), self.trace)
            return _within_64_bits(result) if function is operator.mul or not _is_small(other) else result
        return _on_numbers(function, ufunc, operands)

    return method


def _is_small(operand: Any) -> bool:
    return isinstance(operand, Size) or abs(operand) < 2**32


def _within_64_bits(size: Size | int) -> Size | int:
    """A run computes with 64 bits, where Python's integers have no limit. So a larger number stays Python's own."""
    if not isinstance(size, Size) or not size.trace.knows(size.dim):
        return size
    return size if size.trace.decide(is_within_64_bits, size.dim) else int(size)


def is_within_64_bits(number: int, _: int) -> bool:
    return abs(number) < _LARGEST


def _arithmetic(function: Callable[..., Any], ufunc: np.ufunc, *, is_symbolic: bool = True) -> tuple[Any, Any]:
    forward = _method(function, ufunc, is_symbolic=is_symbolic)
    return forward, _method(function, ufunc, is_symbolic=is_symbolic, reflected=True)


def _comparison(function: Callable[..., Any], ufunc: np.ufunc) -> Any:
    def method(self: Size, other: Any) -> Any:
        if isinstance(other, int | np.integer | Size):
            difference = self.dim - to_dim(other)
            if (sign := _proved_sign(difference)) is not None:
                return function(sign, 0)
            if self.trace.knows(difference):
                return self.trace.decide(function, difference)
        return _on_numbers(function, ufunc, (self, other))

    return method


def _proved_sign(dim: Dim) -> int | None:
    return 0 if dim == 0 else 1 if at_most(1, dim) else -1 if at_most(dim, -1) else None


def _on_numbers(function: Callable[..., Any], ufunc: Any, operands: tuple[Any, ...], /, **keywords: Any) -> Any:
    """Compute now if the sizes have values in this call, and else during the run."""
    if not all(isinstance(operand, (Size, *_CONCRETE)) for operand in operands):
        return NotImplemented
    if all(operand.trace.knows(operand.dim) for operand in operands if isinstance(operand, Size)):
        return function(*(int(operand) if isinstance(operand, Size) else operand for operand in operands), **keywords)
    trace = next(operand.trace for operand in operands if isinstance(operand, Size))
    is_python = not any(isinstance(operand, np.generic | np.ndarray) for operand in operands)
    return trace.dispatch(function if is_python else ufunc, operands, keywords)


class Size:
    """Stays symbolic through integer arithmetic, and as an operand or a shape of a traced op.

    A comparison guards the trace by its outcome. Any other use pins the size to its value in the call being traced.
    """

    def __init__(self, dim: Expr, trace: Trace) -> None:
        self.dim, self.trace = dim, trace

    def __repr__(self) -> str:
        return str(int(self) if self.trace.text_matters else self.dim)

    def __format__(self, specification: str) -> str:
        return format(int(self), specification) if self.trace.text_matters else repr(self)

    def __index__(self) -> int:
        return self.trace.pin(self.dim)

    def __hash__(self) -> int:
        return hash(int(self))

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __round__(self, digits: int | None = None) -> int:
        return round(int(self), digits)

    def __neg__(self) -> Size | int:
        return size_or_int(-self.dim, self.trace)

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> Size | int:
        return size_or_int(maximum(self.dim, -self.dim), self.trace)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(int(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        function = ufunc if method == "__call__" else getattr(ufunc, method)
        return self.trace.dispatch(function, inputs, keywords)

    __add__, __radd__ = _arithmetic(operator.add, np.add)
    __sub__, __rsub__ = _arithmetic(operator.sub, np.subtract)
    __mul__, __rmul__ = _arithmetic(operator.mul, np.multiply)
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, np.floor_divide)
    __mod__, __rmod__ = _arithmetic(operator.mod, np.remainder)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, np.divide, is_symbolic=False)
    __pow__, __rpow__ = _arithmetic(operator.pow, np.power, is_symbolic=False)
    __divmod__, __rdivmod__ = _arithmetic(divmod, np.divmod, is_symbolic=False)
    __and__, __rand__ = _arithmetic(operator.and_, np.bitwise_and, is_symbolic=False)
    __or__, __ror__ = _arithmetic(operator.or_, np.bitwise_or, is_symbolic=False)
    __xor__, __rxor__ = _arithmetic(operator.xor, np.bitwise_xor, is_symbolic=False)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift, np.left_shift, is_symbolic=False)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift, np.right_shift, is_symbolic=False)
    __eq__, __ne__ = _comparison(operator.eq, np.equal), _comparison(operator.ne, np.not_equal)
    __lt__, __le__ = _comparison(operator.lt, np.less), _comparison(operator.le, np.less_equal)
    __gt__, __ge__ = _comparison(operator.gt, np.greater), _comparison(operator.ge, np.greater_equal)


numbers.Integral.register(Size)


def size_or_int(dim: Dim, trace: Trace) -> Size | int:
    return Size(dim, trace) if isinstance(dim, Expr) else dim


def to_dim(size: Any) -> Dim:
    return size.dim if isinstance(size, Size) else size if isinstance(size, Expr) else operator.index(size)
