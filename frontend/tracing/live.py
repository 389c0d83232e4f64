"""A number that is known before each run but changes between calls, such as a learning rate or a count of steps."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from ...ir.core.operations import Value
from .trace import Trace


class NumberSource(Protocol):
    """What works out live numbers ahead of each run."""

    def derive(self, function: Callable[..., Any], *operands: Any) -> Any: ...
    def pin(self, number: Live) -> Any: ...
    def feed_number(self, number: Live, dtype: np.dtype) -> Value: ...


def _operator(function: Callable[..., Any], *, reflected: bool = False) -> Any:
    def method(self: Live, *others: Any) -> Any:
        if not all(isinstance(other, Live | int | float | complex | np.generic) for other in others):
            if isinstance(others[0], list | tuple | str):
                return function(*((*others, self.pinned()) if reflected else (self.pinned(), *others)))
            return NotImplemented
        return self.source.derive(function, *((*others, self) if reflected else (self, *others)))

    return method


def _both_ways(function: Callable[..., Any]) -> tuple[Any, Any]:
    return _operator(function), _operator(function, reflected=True)


class Live:
    """Python itself does the arithmetic on these, so they keep its meaning. Beside an array one becomes a feed.

    A test guards the trace by its outcome. Any other use pins the number to its value in the call being traced.
    """

    def __init__(self, variable: str, today: Any, source: NumberSource, trace: Trace) -> None:
        self.variable, self.today, self.source, self.trace = variable, today, source, trace

    def pinned(self) -> Any:
        return self.source.pin(self)

    def __repr__(self) -> str:
        return repr(self.pinned() if self.trace.text_matters else self.today)

    def __format__(self, specification: str) -> str:
        return format(self.pinned() if self.trace.text_matters else self.today, specification)

    def __str__(self) -> str:
        return format(self)

    def __bool__(self) -> bool:
        return self.source.derive(bool, self).pinned()

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __hash__(self) -> int:
        return hash(self.pinned())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.pinned(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        return self.trace.dispatch(ufunc if method == "__call__" else getattr(ufunc, method), inputs, keywords)

    __neg__, __pos__, __abs__, __invert__ = map(_operator, [operator.neg, operator.pos, abs, operator.invert])
    __lt__, __le__, __gt__, __ge__ = map(_operator, [operator.lt, operator.le, operator.gt, operator.ge])
    __eq__, __ne__, __round__ = _operator(operator.eq), _operator(operator.ne), _operator(round)
    __add__, __radd__ = _both_ways(operator.add)
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(operator.truediv)
    __floordiv__, __rfloordiv__ = _both_ways(operator.floordiv)
    __mod__, __rmod__ = _both_ways(operator.mod)
    __pow__, __rpow__ = _both_ways(operator.pow)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self
