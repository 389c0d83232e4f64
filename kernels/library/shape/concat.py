"""Tensors joined along an axis."""

from __future__ import annotations

from collections.abc import Sequence

from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel("concat", "cinn_op.concat")
@keeps_halves
def concat(xp: ArrayModule, xs: Sequence[Array], *, axis: int) -> Array:
    return xp.concatenate(xs, axis)


@kernel()
@keeps_halves
def stack(xp: ArrayModule, xs: Sequence[Array], *, axis: int) -> Array:
    return xp.stack(xs, axis)
