"""Comparisons, booleans and bits."""

from __future__ import annotations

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
