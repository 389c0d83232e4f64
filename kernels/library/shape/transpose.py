"""The same elements in another order."""

from __future__ import annotations

from ....ir.core.attributes import Ints
from ....ir.core.inference import normal_axes
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
@keeps_halves
def transpose(xp: ArrayModule, x: Array, *, perm: Ints) -> Array:
    return x.transpose(perm)


@kernel("flip", "cinn_op.reverse")
@keeps_halves
def flip(xp: ArrayModule, x: Array, *, axis: Ints) -> Array:
    return xp.flip(x, normal_axes(axis, x.ndim))


@kernel()
@keeps_halves
def roll(xp: ArrayModule, x: Array, *, shifts: Ints, axis: Ints) -> Array:
    return xp.roll(x, shifts, axis) if axis and x.ndim else xp.roll(x, shifts[0])
