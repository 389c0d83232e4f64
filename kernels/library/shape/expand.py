"""Repeated elements."""

from __future__ import annotations

from collections.abc import Sequence

from ....ir.core.attributes import Ints
from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
@keeps_halves
def tile(xp: ArrayModule, x: Array, *, repeat_times: Ints) -> Array:
    return xp.tile(x, repeat_times)


@kernel()
@keeps_halves
def expand_as(xp: ArrayModule, x: Array, y: Array | None, *, result: TensorType) -> Array:
    return xp.broadcast_to(x, result.shape)


@kernel()
@keeps_halves
def broadcast_tensors(xp: ArrayModule, xs: Sequence[Array], *, result: TensorType) -> list[Array]:
    return [xp.broadcast_to(x, result.shape) for x in xs]


@kernel()
@keeps_halves
def meshgrid(xp: ArrayModule, xs: Sequence[Array]) -> list[Array]:
    return list(xp.meshgrid(*(x.ravel() for x in xs), indexing="ij"))


@kernel()
@keeps_halves
def repeat_interleave(xp: ArrayModule, x: Array, *, repeats: int, axis: int) -> Array:
    return xp.repeat(x, repeats, axis)


@kernel()
@keeps_halves
def repeat_interleave_with_tensor_index(xp: ArrayModule, x: Array, repeats: Array, *, axis: int) -> Array:
    return xp.repeat(x, repeats.tolist(), axis)


@kernel("expand", "cinn_op.broadcast")
@keeps_halves
def expand(xp: ArrayModule, x: Array, *, result: TensorType) -> Array:
    return xp.broadcast_to(x, result.shape)
