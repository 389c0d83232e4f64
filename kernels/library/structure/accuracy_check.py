"""Compares a compiled kernel's result with the library kernels' one."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.errors import AccuracyError
from ..registry import Array, ArrayModule, host_only, keeps_halves, kernel


@kernel()
@host_only
def accuracy_check(
    xp: ArrayModule, actual: Array, expected: Array, low: Array, high: Array, *, fn_name: str, sources: Sequence[str]
) -> Array:
    may_be_nan = xp.isnan(low) | (xp.isneginf(low) & xp.isposinf(high))
    is_wrong = ~xp.where(xp.isnan(actual), may_be_nan, (low <= actual) & (actual <= high))
    if not is_wrong.any():
        return actual
    excess = xp.abs(actual.astype(xp.float64) - xp.clip(actual, low, high))
    worst = tuple(map(int, xp.unravel_index(xp.where(is_wrong, excess, -1).argmax(), actual.shape)))
    tolerance = f"from {low[worst]!s} to {high[worst]!s}" if low[worst] < high[worst] else "zero"
    raise AccuracyError(
        f"{fn_name} is wrong in {int(is_wrong.sum())} of {actual.size} elements. The worst, at {list(worst)}, is "
        f"{actual[worst]!s} where library kernels give {expected[worst]!s}; the tolerance there is {tolerance}"
        + "".join(f"\n  in {source}" for source in sources)
    )


@kernel()
@host_only
@keeps_halves
def accuracy_check_copy(xp: ArrayModule, x: Array) -> Array:
    return x
