"""Arithmetic on two operands."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.core.contents import as_element
from ....ir.core.types import is_inexact, kind_of
from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, by_array_function, is_cupy, kernel
from .cast import scalar_of

by_array_function(add="add", subtract="subtract", multiply="multiply", maximum="maximum", minimum="minimum")
by_array_function(atan2="arctan2", fmax="fmax", fmin="fmin")


def _checked_divisor(x: Array, y: Array) -> Array:
    if kind_of(y.dtype) != "f" and x.size and not y.all():
        raise KernelError("an integer is divided by zero")
    return y


@kernel()
def divide(xp: ArrayModule, x: Array, y: Array) -> Array:
    """Integers divide as in C, towards zero."""
    if is_inexact(x.dtype):
        return x / y
    floor = x // _checked_divisor(x, y)
    return floor + ((floor < 0) & (floor * y != x))


def _float_divmod(xp: ArrayModule, x: Array, y: Array) -> tuple[Array, Array]:
    """Python's `divmod`. CuPy's operators take the floor of the rounded quotient, so that `1 // 0.1` is 10."""
    truncated = xp.fmod(x, y)
    crosses_zero = (truncated != 0) & ((truncated < 0) != (y < 0))
    nearly_whole = (x - truncated) / y - crosses_zero
    quotient = xp.floor(nearly_whole)
    quotient += nearly_whole - quotient > 0.5
    quotient = xp.where(y == 0, x / y, xp.copysign(quotient, x / y))
    return quotient, xp.copysign(xp.where(crosses_zero, truncated + y, truncated), y)


@kernel()
def floor_divide(xp: ArrayModule, x: Array, y: Array) -> Array:
    return _float_divmod(xp, x, y)[0] if is_cupy(xp) and kind_of(x.dtype) == "f" else x // _checked_divisor(x, y)


@kernel()
def remainder(xp: ArrayModule, x: Array, y: Array) -> Array:
    return _float_divmod(xp, x, y)[1] if is_cupy(xp) and kind_of(x.dtype) == "f" else x % _checked_divisor(x, y)


@kernel()
def elementwise_pow(xp: ArrayModule, x: Array, y: Array) -> Array:
    if is_inexact(x.dtype):
        # NumPy takes a lone exponent of 0.5 for a square root, which differs from `pow` at -0 and -inf.
        return xp.power(*(operand.copy() for operand in xp.broadcast_arrays(x, y)))
    # A negative power of an integer is truncated: only 1 and -1 give anything but zero.
    return xp.where(y < 0, xp.where(xp.abs(x) == 1, xp.power(x, y & 1), 0), xp.power(x, xp.maximum(y, 0)))


@kernel()
def pow_(xp: ArrayModule, x: Array, *, y: float) -> Array:
    if y == 0.5 and kind_of(x.dtype) == "f":
        return xp.sqrt(x)
    return elementwise_pow(xp, x, xp.asarray(as_element(y, x.dtype), x.dtype))


def _scaled(x: Array, factor: Array, bias: float, bias_after_scale: bool) -> Array:
    shift = x.dtype.type(as_element(bias, x.dtype))
    return x * factor + shift if bias_after_scale else (x + shift) * factor


@kernel("cinn_op.scale")
def scale_by_attribute(xp: ArrayModule, x: Array, *, scale: float, bias: float, bias_after_scale: bool) -> Array:
    return _scaled(x, x.dtype.type(as_element(scale, x.dtype)), bias, bias_after_scale)


@kernel()
def scale(xp: ArrayModule, x: Array, factor: Array, *, bias: float, bias_after_scale: bool) -> Array:
    return _scaled(x, scalar_of(xp, factor, x.dtype), bias, bias_after_scale)


@kernel()
def clip(xp: ArrayModule, x: Array, low: Array, high: Array) -> Array:
    """CuPy's `clip` passes over a bound that is NaN."""
    low, high = (scalar_of(xp, bound, x.dtype) for bound in (low, high))
    return xp.minimum(xp.maximum(x, low), high) if is_cupy(xp) else xp.clip(x, low, high)


@kernel()
def add_n(xp: ArrayModule, xs: Sequence[Array]) -> Array:
    return sum(xs[1:], xs[0])


@kernel()
def increment(xp: ArrayModule, x: Array, *, value: float) -> Array:
    return x + x.dtype.type(as_element(value, x.dtype))


@kernel()
def lerp(xp: ArrayModule, x: Array, y: Array, weight: Array) -> Array:
    return x + weight * (y - x)


@kernel()
def copysign(xp: ArrayModule, x: Array, y: Array) -> Array:
    return xp.copysign(x, y) if kind_of(x.dtype) == "f" else xp.where((x < 0) == (y < 0), x, -x)


@kernel()
def heaviside(xp: ArrayModule, x: Array, y: Array) -> Array:
    return xp.where(x == 0, y, xp.where(x != x, x, (x > 0).astype(x.dtype)))


@kernel()
def trunc_divide(xp: ArrayModule, x: Array, y: Array) -> Array:
    return xp.trunc(x / y) if kind_of(x.dtype) == "f" else divide(xp, x, y)
