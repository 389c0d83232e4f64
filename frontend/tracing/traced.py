"""The stand-in for an array. Its operators and methods, and NumPy's functions on it, all go to the table of rules."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from ...ir.core.operations import Value
from ...ir.errors import TracingError, UnsupportedError
from .rules import call_rule
from .sizes import size_or_int
from .storage import ArrayView, Storage
from .trace import Trace


class MissingAttributeError(UnsupportedError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: call_rule(function, self, *arguments, **keywords)


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
    def in_place(self: Traced, other: Any) -> Traced:
        result = call_rule(ufunc, self, other)
        if self.is_scalar:
            return result
        call_rule(np.copyto, self, result)
        return self

    return _method(ufunc), lambda self, other: call_rule(ufunc, other, self), in_place


def _packed(arguments: tuple[Any, ...]) -> Any:
    """Methods take a shape either whole or spread out."""
    return arguments[0] if len(arguments) == 1 else arguments


class Traced:
    """An array whose elements are not known until the program runs."""

    def __init__(self, value: Value, trace: Trace) -> None:
        self.type, self.trace, self.storage = value.tensor, trace, Storage(value, trace)
        self.is_scalar = not value.rank  # NumPy's scalars are immutable: `+=` makes a new one

    def __repr__(self) -> str:
        return f"<traced {self.type}>"

    @property
    def value(self) -> Value:
        return self.storage.read()

    def view_by(self, take: Callable[[Traced], Traced], put: Callable[[Traced, Traced], Traced]) -> Traced:
        """`take(self)`, sharing its memory: `put(self, changed)` is what a write to it makes of `self`."""

        def on_values(function: Callable[..., Traced]) -> Callable[..., Value]:
            return lambda *values: function(*(Traced(value, self.trace) for value in values)).value

        view = Traced(take(self).value, self.trace)
        if not self.is_scalar:
            view.storage.view = ArrayView(self.storage, self.value, on_values(take), on_values(put))
            view.is_scalar = False
        return view

    def view_or_copy(self, result: Traced) -> Traced:
        """`result`, where it is the layout of `self` that decides whether NumPy shares its memory."""
        result.storage.view = ArrayView(self.storage, self.value)
        return result

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(size_or_int(dim, self.trace) for dim in self.type.shape)

    @property
    def size(self) -> Any:
        return size_or_int(self.type.size, self.trace)

    @property
    def dtype(self) -> np.dtype:
        return self.type.dtype

    @property
    def ndim(self) -> int:
        return self.type.rank

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d array has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Traced]:
        return (self[index] for index in range(len(self)))

    def __round__(self, digits: int | None = None) -> Traced:
        return self.round().astype(np.int64) if digits is None else self.round(digits)

    def __bool__(self) -> NoReturn:
        raise TracingError(
            f"Python cannot branch on {self}, whose value is not known until the program runs. "
            "Use pg.cond for an `if`, pg.while_loop for a `while`, and np.where or & | ~ on elements"
        )

    def _refuse_conversion(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.storage.read()  # which has a better message for a value that has outlived its trace
        raise TracingError(
            f"{self} cannot become a Python number or a NumPy array: its value is not known until the program runs. "
            "To index or write to a NumPy array with traced values, pass it through pg.to_tensor first"
        )

    __array__ = __index__ = __int__ = __float__ = __complex__ = item = tolist = _refuse_conversion

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a traced array has no attribute {name!r}")
        raise MissingAttributeError(f"numpy.ndarray.{name} cannot be traced")

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        return _call_with_out(function, arguments, keywords)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if len(keywords.get("out", ())) == 1:
            (keywords["out"],) = keywords["out"]
        return _call_with_out(ufunc if method == "__call__" else getattr(ufunc, method), inputs, keywords)

    def reshape(self, *shape: Any, **keywords: Any) -> Traced:
        return call_rule(np.reshape, self, _packed(shape), **keywords)

    def transpose(self, *axes: Any) -> Traced:
        return call_rule(np.transpose, self, _packed(axes) if axes else None)

    def flatten(self, order: str = "C") -> Traced:
        return self.ravel(order).copy()

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *arguments: Any, **keywords: Any) -> None:
        self[...] = call_rule(np.sort, self, *arguments, **keywords)

    T, mT = property(_method(np.transpose)), property(_method(np.matrix_transpose))
    all, any, argmax, argmin = map(_method, [np.all, np.any, np.argmax, np.argmin])
    max, min, mean, prod, std, sum, var = map(_method, [np.max, np.min, np.mean, np.prod, np.std, np.sum, np.var])
    argsort, cumprod, cumsum, nonzero = map(_method, [np.argsort, np.cumprod, np.cumsum, np.nonzero])
    astype, clip, copy, dot, round = map(_method, [np.astype, np.clip, np.copy, np.dot, np.round])
    diagonal, ravel, repeat, squeeze = map(_method, [np.diagonal, np.ravel, np.repeat, np.squeeze])
    searchsorted, swapaxes, take = map(_method, [np.searchsorted, np.swapaxes, np.take])

    __getitem__, __setitem__ = _method(operator.getitem), _method(operator.setitem)
    __neg__, __pos__, __abs__, __invert__ = map(_method, [np.negative, np.positive, np.absolute, np.invert])
    __lt__, __le__, __gt__, __ge__ = map(_method, [np.less, np.less_equal, np.greater, np.greater_equal])
    __eq__, __ne__ = _method(np.equal), _method(np.not_equal)
    __copy__ = _method(np.copy)
    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __divmod__, __rdivmod__ = _operators(np.divmod)[:2]
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)


def _call_with_out(function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    out = keywords.get("out")
    result = call_rule(function, *arguments, **{name: given for name, given in keywords.items() if name != "out"})
    if out is None:
        return result
    call_rule(np.copyto, out, result)
    return out
