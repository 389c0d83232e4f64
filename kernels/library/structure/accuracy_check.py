"""Compares a compiled kernel's result with the library kernels' one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ....ir.core.definition import find_definition
from ....ir.core.types import FLOAT32, FLOAT64, TensorType, is_half
from ....ir.errors import AccuracyError
from ..registry import Array, ArrayModule, host_only, keeps_halves, kernel, run_kernel

_SHORTEST_BLOCK = 128  # of a long sum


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
def accuracy_check_of_sums(
    xp: ArrayModule, actual: Array, operands: Sequence[Array], *, op: str, settings: Any, longest_chain: int
) -> list[Array]:
    """The op is linear in each operand, so on their magnitudes it gives the total size of each element's terms."""

    def applied(change: Callable[[Array], Array]) -> Array:
        wide = [change(operand.astype(FLOAT64)) for operand in operands]
        return run_kernel(find_definition(op), wide, settings, TensorType(actual.shape, FLOAT64))[0]

    centre, terms = applied(lambda x: x), applied(xp.ones_like)
    size = applied(lambda x: xp.where(xp.isfinite(x), abs(x), 0))  # a term that is not finite decides the total
    limits = xp.finfo(FLOAT32 if is_half(actual.dtype) else actual.dtype)
    roundings = xp.minimum(terms, longest_chain + terms // _SHORTEST_BLOCK) + 2
    radius = size * (roundings * limits.eps / 2 + terms * xp.finfo(FLOAT64).eps) + terms * limits.smallest_subnormal
    low, high = (xp.where(size > limits.max / 2, sign * xp.inf, centre + sign * radius) for sign in (-1, 1))
    accuracy_check(xp, *(each.astype(actual.dtype) for each in (actual, centre, low, high)), fn_name=op, sources=())
    return []


@kernel()
@host_only
@keeps_halves
def accuracy_check_copy(xp: ArrayModule, x: Array) -> Array:
    return x
