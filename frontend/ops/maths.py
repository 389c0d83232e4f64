"""Arithmetic. Two operands broadcast, and their types are promoted as in NumPy."""

from __future__ import annotations

import numpy as np
from numpy.typing import DTypeLike

from ...ir.core.types import element_type
from ..numpy import elements, linalg
from ..numpy.promotion import for_ufunc, promoted
from ..tracing import Tensor, apply, as_tensor, call_rule


def add(x: Tensor, y: Tensor) -> Tensor:
    """`x + y`."""
    return call_rule(np.add, x, y)


def subtract(x: Tensor, y: Tensor) -> Tensor:
    """`x - y`."""
    return call_rule(np.subtract, x, y)


def multiply(x: Tensor, y: Tensor) -> Tensor:
    """`x * y`."""
    return call_rule(np.multiply, x, y)


def divide(x: Tensor, y: Tensor) -> Tensor:
    """`x / y`. Integers give floats."""
    return call_rule(np.divide, x, y)


def floor_divide(x: Tensor, y: Tensor) -> Tensor:
    """`x // y`. Dividing an integer by zero raises an error."""
    return apply("floor_divide", *for_ufunc(np.floor_divide, (x, y)))


def remainder(x: Tensor, y: Tensor) -> Tensor:
    """`x % y`, which has the sign of `y`."""
    return apply("remainder", *for_ufunc(np.remainder, (x, y)))


def pow(x: Tensor, y: Tensor) -> Tensor:
    """`x ** y`."""
    return call_rule(np.power, x, y)


def maximum(x: Tensor, y: Tensor) -> Tensor:
    """The larger of each pair of elements, or NaN if either is NaN."""
    return call_rule(np.maximum, x, y)


def minimum(x: Tensor, y: Tensor) -> Tensor:
    """The smaller of each pair of elements, or NaN if either is NaN."""
    return call_rule(np.minimum, x, y)


def abs(x: Tensor) -> Tensor:
    """The absolute value."""
    return apply("abs", as_tensor(x))


def sign(x: Tensor) -> Tensor:
    """-1, 0 or 1; NaN stays NaN."""
    return apply("sign", as_tensor(x))


def square(x: Tensor) -> Tensor:
    """`x * x`."""
    return apply("square", as_tensor(x))


def sqrt(x: Tensor) -> Tensor:
    """The square root."""
    return apply("sqrt", as_tensor(x))


def rsqrt(x: Tensor) -> Tensor:
    """`1 / sqrt(x)`."""
    return apply("rsqrt", as_tensor(x))


def reciprocal(x: Tensor) -> Tensor:
    """`1 / x`."""
    return apply("reciprocal", as_tensor(x))


def exp(x: Tensor) -> Tensor:
    """e to the power `x`."""
    return apply("exp", as_tensor(x))


def expm1(x: Tensor) -> Tensor:
    """`exp(x) - 1`, accurate near zero."""
    return apply("expm1", as_tensor(x))


def log(x: Tensor) -> Tensor:
    """The natural logarithm."""
    return apply("log", as_tensor(x))


def log1p(x: Tensor) -> Tensor:
    """`log(1 + x)`, accurate near zero."""
    return apply("log1p", as_tensor(x))


def sin(x: Tensor) -> Tensor:
    """The sine of an angle in radians."""
    return apply("sin", as_tensor(x))


def cos(x: Tensor) -> Tensor:
    """The cosine of an angle in radians."""
    return apply("cos", as_tensor(x))


def tan(x: Tensor) -> Tensor:
    """The tangent of an angle in radians."""
    return apply("tan", as_tensor(x))


def tanh(x: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    return apply("tanh", as_tensor(x))


def erf(x: Tensor) -> Tensor:
    """The error function."""
    return apply("erf", as_tensor(x))


def floor(x: Tensor) -> Tensor:
    """The largest whole number that is at most `x`."""
    return apply("floor", as_tensor(x))


def ceil(x: Tensor) -> Tensor:
    """The smallest whole number that is at least `x`."""
    return apply("ceil", as_tensor(x))


def round(x: Tensor, decimals: int = 0) -> Tensor:
    """Round to this many decimals. Halves go to the even neighbour."""
    return elements.round_(as_tensor(x), decimals)


def clip(x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    """Limit `x` to the range from `min` to `max`. None leaves that side open."""
    return elements.clip(x, min, max)


def scale(x: Tensor, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> Tensor:
    """`x * scale + bias`, or `(x + bias) * scale`, in the element type of `x`."""
    return apply("scale", as_tensor(x), as_tensor(scale), bias=bias, bias_after_scale=bias_after_scale)


def cast(x: Tensor, dtype: DTypeLike) -> Tensor:
    """Convert to another element type. Floats become integers by truncation."""
    return apply("cast", as_tensor(x), dtype=element_type(dtype))


def matmul(x: Tensor, y: Tensor, transpose_x: bool = False, transpose_y: bool = False) -> Tensor:
    """`x @ y`, after swapping the last two axes of either if asked. Leading axes broadcast."""
    return apply("matmul", *promoted(x, y), transpose_x=transpose_x, transpose_y=transpose_y)


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Sum products of the operands as Einstein's notation says, such as `"ij,jk->ik"`."""
    return linalg.einsum(equation, *operands)
