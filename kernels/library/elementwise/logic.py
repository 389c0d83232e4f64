"""Comparisons, booleans and bits."""

from __future__ import annotations

from collections.abc import Callable

from ....ir.core.types import kind_of
from ..registry import Array, ArrayModule, by_array_function, kernel
from .cast import cast

by_array_function(equal="equal", not_equal="not_equal", less_than="less", less_equal="less_equal")
by_array_function(greater_than="greater", greater_equal="greater_equal", where="where")
by_array_function(
    logical_and="logical_and", logical_or="logical_or", logical_xor="logical_xor", logical_not="logical_not"
)
by_array_function(bitwise_and="bitwise_and", bitwise_or="bitwise_or", bitwise_xor="bitwise_xor", bitwise_not="invert")
by_array_function(isnan="isnan", isinf="isinf", isfinite="isfinite")


@kernel("isclose", "cinn_op.isclose")
def isclose(xp: ArrayModule, x: Array, y: Array, *, rtol: float, atol: float, equal_nan: bool) -> Array:
    return xp.isclose(x.astype(xp.float64), y.astype(xp.float64), rtol, atol, equal_nan)


@kernel()
def allclose(xp: ArrayModule, x: Array, y: Array, *, rtol: float, atol: float, equal_nan: bool) -> Array:
    return isclose(xp, x, y, rtol=rtol, atol=atol, equal_nan=equal_nan).all()


@kernel()
def equal_all(xp: ArrayModule, x: Array, y: Array) -> Array:
    return xp.asarray(xp.array_equal(x, y))


@kernel()
def masked_fill(xp: ArrayModule, x: Array, mask: Array, value: Array) -> Array:
    return xp.where(mask, cast(xp, value, dtype=x.dtype.name), x)


def _shifted(xp: ArrayModule, shift: Callable[[Array, Array], Array], x: Array, count: Array, beyond: Array) -> Array:
    """CuPy shifts as C does, with no meaning for a count outside the width of the type. Ours gives `beyond`."""
    return xp.where((count >= 0) & (count < 8 * x.dtype.itemsize), shift(x, count), beyond)


@kernel()
def bitwise_left_shift(xp: ArrayModule, x: Array, y: Array) -> Array:
    return _shifted(xp, xp.left_shift, x, y, 0)


@kernel()
def bitwise_right_shift(xp: ArrayModule, x: Array, y: Array, *, is_arithmetic: bool) -> Array:
    bits = x if is_arithmetic else x.astype(f"u{x.dtype.itemsize}")
    sign = -(bits < 0).astype(bits.dtype) if kind_of(bits.dtype) == "i" else 0
    return _shifted(xp, xp.right_shift, bits, y.astype(bits.dtype), sign).astype(x.dtype, copy=False)


@kernel("cinn_op.logical_right_shift")
def logical_right_shift(xp: ArrayModule, x: Array, count: Array) -> Array:
    return bitwise_right_shift(xp, x, count % 64, is_arithmetic=False)
