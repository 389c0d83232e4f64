"""Comparisons and booleans. Operands broadcast, and their types are promoted as in NumPy."""

from __future__ import annotations

import numpy as np

from ..numpy import elements
from ..numpy.promotion import promoted
from ..tracing import Tensor, apply, as_tensor, call_rule


def equal(x: Tensor, y: Tensor) -> Tensor:
    """`x == y`."""
    return call_rule(np.equal, x, y)


def not_equal(x: Tensor, y: Tensor) -> Tensor:
    """`x != y`."""
    return call_rule(np.not_equal, x, y)


def less_than(x: Tensor, y: Tensor) -> Tensor:
    """`x < y`."""
    return call_rule(np.less, x, y)


def less_equal(x: Tensor, y: Tensor) -> Tensor:
    """`x <= y`."""
    return call_rule(np.less_equal, x, y)


def greater_than(x: Tensor, y: Tensor) -> Tensor:
    """`x > y`."""
    return call_rule(np.greater, x, y)


def greater_equal(x: Tensor, y: Tensor) -> Tensor:
    """`x >= y`."""
    return call_rule(np.greater_equal, x, y)


def logical_and(x: Tensor, y: Tensor) -> Tensor:
    """Whether both are other than zero."""
    return call_rule(np.logical_and, x, y)


def logical_or(x: Tensor, y: Tensor) -> Tensor:
    """Whether either is other than zero."""
    return call_rule(np.logical_or, x, y)


def logical_not(x: Tensor) -> Tensor:
    """Whether `x` is zero."""
    return apply("logical_not", as_tensor(x))


def isnan(x: Tensor) -> Tensor:
    """Whether each element is NaN."""
    return apply("isnan", as_tensor(x))


def isinf(x: Tensor) -> Tensor:
    """Whether each element is infinite."""
    return apply("isinf", as_tensor(x))


def isfinite(x: Tensor) -> Tensor:
    """Whether each element is neither infinite nor NaN."""
    return apply("isfinite", as_tensor(x))


def isclose(x: Tensor, y: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> Tensor:
    """`abs(x - y) <= atol + rtol * abs(y)`, computed in float64."""
    return apply("isclose", *promoted(x, y), rtol=rtol, atol=atol, equal_nan=equal_nan)


def where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """`x` where the condition holds, and `y` elsewhere."""
    return elements.where(condition, x, y)
