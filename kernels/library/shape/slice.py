"""Python's `x[start:end:step]`."""

from __future__ import annotations

from typing import Any

from ....ir.core.attributes import Ints
from ....ir.core.inference import normal_axes
from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, keeps_halves, kernel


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


def strided_index(rank: int, starts: Ints, ends: Ints, steps: Ints, axes: Ints) -> tuple[Any, ...]:
    index = [slice(None)] * rank
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(*bounds)
    return (*index, ...)


@kernel()
@keeps_halves
def strided_slice(xp: ArrayModule, x: Array, *, starts: Ints, ends: Ints, strides: Ints, axes: Ints) -> Array:
    return x[strided_index(x.ndim, starts, ends, strides, axes)]


@kernel()
@keeps_halves
def crop(xp: ArrayModule, x: Array, *, offsets: Ints, result: TensorType) -> Array:
    return x[(*(slice(offset, None) for offset in offsets), ...)][(*map(slice, result.shape), ...)]
