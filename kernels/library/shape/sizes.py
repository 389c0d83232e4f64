"""The sizes of a tensor."""

from __future__ import annotations

from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel("shape", "shape64")
@keeps_halves
def shape(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return xp.asarray(x.shape, result.dtype)


@kernel()
@keeps_halves
def numel(xp: ArrayModule, x: Array) -> Array:
    return xp.asarray(x.size, xp.int64)


@kernel()
@keeps_halves
def is_empty(xp: ArrayModule, x: Array) -> Array:
    return xp.asarray(not x.size)
