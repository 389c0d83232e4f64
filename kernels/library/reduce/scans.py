"""Running sums and products."""

from __future__ import annotations

from collections.abc import Callable

from ....ir.core.types import is_inexact, widest_type
from ..registry import Array, ArrayModule, kernel


def _scan(
    xp: ArrayModule,
    accumulate: Callable[..., Array],
    identity: int,
    x: Array,
    axis: int,
    exclusive: bool,
    reverse: bool,
) -> Array:
    """Floats accumulate in float64: a scan cannot be summed pairwise."""
    if not x.size:
        return x
    order = slice(None, None, -1 if reverse else 1)
    rows = xp.moveaxis(xp.atleast_1d(x), axis, -1)[..., order]
    if exclusive:
        rows = xp.concatenate([xp.full_like(rows[..., :1], identity), rows[..., :-1]], -1)
    totals = accumulate(rows, -1, widest_type(x.dtype) if is_inexact(x.dtype) else x.dtype).astype(x.dtype, copy=False)
    return xp.moveaxis(totals[..., order], -1, axis).reshape(x.shape)


@kernel("cumsum", "cinn_op.running_sum")
def cumsum(
    xp: ArrayModule, x: Array, *, axis: int, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> Array:
    return _scan(xp, xp.cumsum, 0, x.ravel() if flatten else x, axis, exclusive, reverse)


@kernel()
def cumprod(xp: ArrayModule, x: Array, *, dim: int, exclusive: bool, reverse: bool) -> Array:
    return _scan(xp, xp.cumprod, 1, x, dim, exclusive, reverse)
