"""The same elements in another shape. None of these copies if it can help it."""

from __future__ import annotations

from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel("reshape", "flatten", "squeeze", "unsqueeze", "cinn_op.reshape")
@keeps_halves
def reshape(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return x.reshape(result.shape)
