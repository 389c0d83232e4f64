"""Comparisons, booleans and bits."""

from __future__ import annotations

from .arithmetic import cast
from .registry import Array, ArrayModule, by_array_function, kernel

by_array_function(equal="equal", not_equal="not_equal", less_than="less", less_equal="less_equal")
by_array_function(greater_than="greater", greater_equal="greater_equal", where="where")
by_array_function(
    logical_and="logical_and", logical_or="logical_or", logical_xor="logical_xor", logical_not="logical_not"
)
by_array_function(bitwise_and="bitwise_and", bitwise_or="bitwise_or", bitwise_xor="bitwise_xor", bitwise_not="invert")
by_array_function(isnan="isnan", isinf="isinf", isfinite="isfinite")


@kernel()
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


@kernel()
def bitwise_left_shift(xp: ArrayModule, x: Array, y: Array) -> Array:
    return xp.left_shift(x, y)


@kernel()
def bitwise_right_shift(xp: ArrayModule, x: Array, y: Array, *, is_arithmetic: bool) -> Array:
    bits = x.dtype if is_arithmetic else f"u{x.dtype.itemsize}"
    return xp.right_shift(x.astype(bits), y.astype(bits)).astype(x.dtype)


@kernel("cinn_op.logical_right_shift")
def logical_right_shift(xp: ArrayModule, x: Array, count: Array) -> Array:
    return bitwise_right_shift(xp, x, count % 64, is_arithmetic=False)
