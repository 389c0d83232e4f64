"""The same elements in another shape or order. None of these copies if it can help it."""

from __future__ import annotations

from ...ir.attributes import Ints
from ...ir.inference import normal_axes
from ...ir.types import TensorType
from .registry import Array, ArrayModule, keeps_halves, kernel


@kernel("reshape", "flatten", "squeeze", "unsqueeze", "cinn_op.reshape")
@keeps_halves
def reshape(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return x.reshape(result.shape)


@kernel("expand", "cinn_op.broadcast")
@keeps_halves
def expand(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return xp.broadcast_to(x, result.shape)


@kernel()
@keeps_halves
def transpose(xp: ArrayModule, x: Array, *, perm: Ints) -> Array:
    return x.transpose(perm)


@kernel("flip", "cinn_op.reverse")
@keeps_halves
def flip(xp: ArrayModule, x: Array, *, axis: Ints) -> Array:
    return xp.flip(x, normal_axes(axis, x.ndim))
