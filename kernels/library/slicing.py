"""Tensors taken apart along an axis, and put together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ...ir.attributes import Ints
from ...ir.inference import normal_axes
from .registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
@keeps_halves
def slice_(xp: ArrayModule, x: Array, *, starts: Ints, ends: Ints, axes: Ints, decrease_axis: Ints) -> Array:
    index: list[Any] = [slice(None)] * x.ndim
    for axis in normal_axes(decrease_axis, x.ndim):
        index[axis] = 0
    for axis, start, end in zip(axes, starts, ends, strict=True):
        index[axis] = start if index[axis] == 0 else slice(start, end)
    return x[(*index, ...)]


@kernel("cinn_op.slice")
@keeps_halves
def slice_by_steps(xp: ArrayModule, x: Array, *, starts: Ints, steps: Ints, shape: Ints) -> Array:
    stepped = x[(*(slice(start, None, step) for start, step in zip(starts, steps, strict=True)), ...)]
    return stepped[(*map(slice, shape), ...)]


@kernel("concat", "cinn_op.concat")
@keeps_halves
def concat(xp: ArrayModule, xs: Sequence[Array], *, axis: int) -> Array:
    return xp.concatenate(xs, axis)


@kernel()
@keeps_halves
def stack(xp: ArrayModule, xs: Sequence[Array], *, axis: int) -> Array:
    return xp.stack(xs, axis)
