"""The stand-in for an array. Its operators and methods, and NumPy's functions on it, all go to the trace's dispatch."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...ir.core.operations import Value
from ...ir.dims import Dim
from ...ir.errors import TracingError, UnsupportedError
from .live import Live
from .sizes import Size, size_or_int
from .storage import ArrayView, Storage, always, never
from .trace import Trace

_OTHER_METHODS = frozenset(["argpartition", "byteswap", "choose", "view"])
_REFERS_TO_ITSELF = ("conj", "conjugate")


class MissingAttributeError(UnsupportedError, AttributeError):
    """Also an AttributeError, so that `hasattr` works."""


def python_type(value: Any) -> type:
    """The type that a value has when the function runs as plain Python."""
    if isinstance(value, Traced):
        return value.weak or (value.dtype.type if value.is_scalar else np.ndarray)
    return int if isinstance(value, Size) else type(value.today) if isinstance(value, Live) else type(value)


def is_python_number(value: Any) -> bool:
    return python_type(value) in (bool, int, float, complex)


def _method(function: Any) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: self.trace.dispatch(function, (self, *arguments), keywords)


def _operator(ufunc: np.ufunc, python: Any, *, reflected: bool = False) -> Callable[..., Any]:
    """Between Python's own numbers an operator has Python's meaning, and not NumPy's."""

    def method(self: Traced, *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if self.is_scalar and any(isinstance(other, list | tuple | str) for other in others) and python is operator.mul:
            return others[0] * operator.index(self)
        if any(other is None for other in others) and python in (operator.eq, operator.ne) and self.is_scalar:
            return python is operator.ne
        return self.trace.dispatch(python if all(map(is_python_number, operands)) else ufunc, operands, {})

    return method


def _operators(ufunc: np.ufunc, python: Any) -> tuple[Callable[..., Any], ...]:
    forward = _operator(ufunc, python)

    def in_place(self: Traced, other: Any) -> Traced:
        return forward(self, other) if self.is_scalar else self.trace.dispatch(ufunc, (self, other), {"out": self})

    return forward, _operator(ufunc, python, reflected=True), in_place


def _packed(arguments: tuple[Any, ...]) -> Any:
    """Methods take a shape either whole or spread out."""
    return arguments[0] if len(arguments) == 1 else arguments


class Traced:
    """An array or a number whose elements are not known until the program runs."""

    largest = 2**40  # a bound on an integer that has a formula; no loop has more trips

    def __init__(self, value: Value, trace: Trace, weak: type | None = None) -> None:
        self.type, self.trace, self.storage = value.tensor, trace, Storage(value, trace)
        self.is_scalar = not value.rank  # NumPy's scalars are immutable: `+=` makes a new one
        self.weak = weak  # the type of the Python number that this stands for, if it does
        # Of a number that is this narrower Python type on some paths; and the loop that made it so, if one did.
        self.other_type: tuple[type, Any] | None = None
        self.formula: Callable[[], Dim] | None = None  # of an integer that follows from loop indices and sizes
        self.has_new_shape = False  # if so, the views that were taken before cannot be taken again in the same way
        self.origin: tuple[Any, tuple[Any, ...], dict[str, Any]] | None = None  # the call that made a view

    def __repr__(self) -> str:
        if self.trace.text_matters:
            raise TracingError("a traced value has no text until the program runs; return it, or use pg.print")
        return f"<traced {self.type}>"

    def __format__(self, specification: str) -> str:
        return repr(self)

    @property
    def flat(self) -> Traced:
        """Its elements can be read. A write to them is refused."""
        flat = self.ravel()
        flat.storage.why_read_only = "`.flat` cannot be written to here; write to `.reshape(-1)`, or to `x[...]`"
        return flat

    @property
    def value(self) -> Value:
        return self.storage.read()

    @property
    def known(self) -> np.ndarray | None:
        """The elements, where they are the same in every run."""
        return self.trace.known.get(self.value)

    def view_by(
        self,
        take: Callable[[Traced], Traced],
        put: Callable[[Traced, Traced], Traced],
        is_shared: Callable[[], bool] = always,
    ) -> Traced:
        """`take(self)`, sharing its memory: `put(self, changed)` is what a write to it makes of `self`."""

        def on_values(function: Callable[..., Traced]) -> Callable[..., Value]:
            def call(*values: Value) -> Value:
                with self.trace.in_rule():
                    return function(*(Traced(value, self.trace) for value in values)).value

            return call

        view = Traced(take(self).value, self.trace)
        if not self.is_scalar:
            view.storage.view = ArrayView(self.storage, self.value, on_values(take), on_values(put), is_shared)
            view.is_scalar, view.storage.is_contiguous = False, never
        return view

    def take_shape(self, shape: Any) -> None:
        """`x.shape = shape`. The array becomes a view of what it was."""
        former = Traced(self.value, self.trace)
        vars(former).update(vars(self))
        vars(self).update(vars(former.reshape(shape)), has_new_shape=True)

    def view_or_copy(self, result: Traced) -> Traced:
        """`result`, where it is the layout of `self` that decides whether NumPy shares its memory."""
        result.storage.view, result.storage.is_contiguous = ArrayView(self.storage, self.value), never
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

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a 0-d array has no length")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Traced]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, element: Any) -> bool:
        return bool((self == element).any())

    def _elements(self) -> np.ndarray:
        if (known := self.known) is None:
            raise TracingError(
                f"a traced {self.type} cannot become a Python number or a NumPy array here: its value is not known "
                "until the program runs. Use it in arithmetic, NumPy's functions, an array's index, `if` or `range`"
            )
        return known

    def __bool__(self) -> bool:
        if self.known is None:
            raise TracingError(
                f"a traced {self.type} is tested by code that to_static cannot see into. Test it with `if` in a "
                "function whose source is in a file or a notebook, or use pg.cond or np.where"
            )
        return bool(self.known)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._elements(), dtype, copy=copy)

    def __index__(self) -> int:
        return operator.index(self._elements())

    def __int__(self) -> int:
        return int(self._elements())

    def __float__(self) -> float:
        return float(self._elements())

    def __complex__(self) -> complex:
        return complex(self._elements())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"a traced array has no attribute {name!r}")
        if name in _OTHER_METHODS:
            return functools.partial(_method(getattr(np.ndarray, name)), self)
        if name in _REFERS_TO_ITSELF:
            return lambda: np.conjugate(self) if self.dtype.kind == "c" else self
        raise MissingAttributeError(f"numpy.ndarray.{name} cannot be traced; use it outside the function")

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        return self.trace.dispatch(function, arguments, keywords)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return self.trace.dispatch(ufunc if method == "__call__" else getattr(ufunc, method), inputs, keywords)

    def reshape(self, *shape: Any, **keywords: Any) -> Traced:
        return self.trace.dispatch(np.reshape, (self, _packed(shape)), keywords)

    def transpose(self, *axes: Any) -> Traced:
        return self.trace.dispatch(np.transpose, (self, _packed(axes) if axes else None), {})

    def flatten(self, order: str = "C") -> Traced:
        return self.ravel(order).copy()

    def copy(self, order: str = "C") -> Traced:
        copy = Traced(self.value, self.trace)
        copy.is_scalar, copy.storage.is_contiguous = self.is_scalar, always if order == "C" else never
        return copy

    def compress(self, condition: Any, axis: int | None = None) -> Traced:
        return self.trace.dispatch(np.compress, (condition, self, axis), {})

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1, *arguments: Any, **keywords: Any) -> None:
        self[...] = self.trace.dispatch(np.sort, (self, axis, *arguments), keywords)

    def partition(self, *arguments: Any, **keywords: Any) -> None:
        self[...] = self.trace.dispatch(np.partition, (self, *arguments), keywords)

    T, mT = property(_method(np.transpose)), property(_method(np.matrix_transpose))
    real, imag = property(_method(np.real)), property(_method(np.imag))
    item, tolist, put = map(_method, [np.ndarray.item, np.ndarray.tolist, np.put])
    all, any, argmax, argmin = map(_method, [np.all, np.any, np.argmax, np.argmin])
    max, min, mean, prod, std, sum, var = map(_method, [np.max, np.min, np.mean, np.prod, np.std, np.sum, np.var])
    argsort, cumprod, cumsum, nonzero = map(_method, [np.argsort, np.cumprod, np.cumsum, np.nonzero])
    astype, clip, dot, round = map(_method, [np.astype, np.clip, np.dot, np.round])
    diagonal, ravel, repeat, squeeze = map(_method, [np.diagonal, np.ravel, np.repeat, np.squeeze])
    searchsorted, swapaxes, take = map(_method, [np.searchsorted, np.swapaxes, np.take])

    __getitem__, __setitem__ = _method(operator.getitem), _method(operator.setitem)
    __neg__, __pos__ = _operator(np.negative, operator.neg), _operator(np.positive, operator.pos)
    __abs__, __invert__ = _operator(np.absolute, operator.abs), _operator(np.invert, operator.invert)
    __lt__, __le__ = _operator(np.less, operator.lt), _operator(np.less_equal, operator.le)
    __gt__, __ge__ = _operator(np.greater, operator.gt), _operator(np.greater_equal, operator.ge)
    __eq__, __ne__ = _operator(np.equal, operator.eq), _operator(np.not_equal, operator.ne)
    __copy__ = _method(np.copy)
    __add__, __radd__, __iadd__ = _operators(np.add, operator.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract, operator.sub)
    __mul__, __rmul__, __imul__ = _operators(np.multiply, operator.mul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.divide, operator.truediv)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide, operator.floordiv)
    __mod__, __rmod__, __imod__ = _operators(np.remainder, operator.mod)
    __divmod__, __rdivmod__ = _operators(np.divmod, divmod)[:2]
    __pow__, __rpow__, __ipow__ = _operators(np.power, operator.pow)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul, operator.matmul)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and, operator.and_)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or, operator.or_)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor, operator.xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift, operator.lshift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift, operator.rshift)


STAND_INS = (Traced, Size, Live)
