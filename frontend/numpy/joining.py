"""Joining, splitting, repeating and padding."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...ir.core.inference import normal_axis
from ...ir.core.types import kind_of
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Size, Tensor, Traced, apply, as_tensor, cast, dims_of, rule
from .promotion import promoted
from .shapes import as_shape, expand_dims, flattened, reshaped, with_rank

_PADDING_MODES = ("constant", "edge", "reflect", "symmetric", "wrap")


def _of_one_type(arrays: Sequence[Tensor], dtype: Any = None) -> tuple[Tensor, ...]:
    return promoted(*map(as_tensor, arrays)) if dtype is None else tuple(cast(array, dtype) for array in arrays)


def _along(x: Tensor, axis: int, start: Any, stop: Any) -> Tensor:
    return x[(*[slice(None)] * normal_axis(axis, x.ndim), slice(start, stop))]


@rule(np.concatenate)
def concatenate(arrays: Sequence[Tensor], axis: int | None = 0, *, dtype: Any = None) -> Tensor:
    arrays = _of_one_type(arrays, dtype)
    return apply("concat", tuple(map(flattened, arrays)) if axis is None else arrays, axis=axis or 0)


@rule(np.stack)
def stack(arrays: Sequence[Tensor], axis: int = 0, *, dtype: Any = None) -> Tensor:
    return apply("stack", _of_one_type(arrays, dtype), axis=axis)


@rule(np.hstack)
def hstack(tup: Sequence[Tensor]) -> Tensor:
    arrays = [with_rank(array, 1) for array in tup]
    return concatenate(arrays, 0 if arrays[0].ndim == 1 else 1)


@rule(np.column_stack)
def column_stack(tup: Sequence[Tensor]) -> Tensor:
    arrays = [with_rank(array, 1) for array in tup]
    return concatenate([expand_dims(array, 1) if array.ndim == 1 else array for array in arrays], 1)


rule(np.vstack)(lambda tup: concatenate([with_rank(array, 2) for array in tup]))
rule(np.append)(lambda arr, values, axis=None: concatenate([arr, values], axis))
rule(np.tile)(lambda A, reps: apply("tile", A, repeat_times=as_shape(reps)))


@rule(np.array_split)
def array_split(ary: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    cuts = indices_or_sections
    if isinstance(cuts, int | np.integer | Size):
        size, count = ary.shape[axis], int(cuts)
        if count < 1:
            raise ShapeError("an array is split into at least one part")
        cuts = list(itertools.accumulate((size + count - 1 - part) // count for part in range(count - 1)))
    return [_along(ary, axis, start, stop) for start, stop in itertools.pairwise([None, *cuts, None])]


@rule(np.split)
def split(ary: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    parts = array_split(ary, indices_or_sections, axis)
    if isinstance(indices_or_sections, int | np.integer | Size) and ary.shape[axis] % len(parts):
        raise ShapeError(f"an axis of size {ary.shape[axis]} cannot be split into {len(parts)} equal parts")
    return parts


@rule(np.repeat)
def repeat(a: Traced, repeats: Any, axis: int | None = None) -> Traced:
    a, axis = (flattened(a), 0) if axis is None or not a.ndim else (a, axis)
    if isinstance(repeats, int | np.integer | Size):
        return apply("repeat_interleave", a, repeats=int(repeats), axis=axis)
    counts = apply("expand", as_tensor(repeats), shape=[a.shape[axis]])
    return apply("repeat_interleave_with_tensor_index", a, counts, axis=axis)


@rule(np.roll)
def roll(a: Traced, shift: Any, axis: Any = None) -> Traced:
    if axis is None:
        return reshaped(roll(flattened(a), shift, 0), dims_of(a))
    shifts, axes = as_shape(shift), as_shape(axis)
    count = max(len(shifts), len(axes))
    for amount, number in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        a = apply("roll", a, shifts=[amount], axis=[number])
    return a


@rule(np.diff)
def diff(a: Traced, n: int = 1, axis: int = -1) -> Traced:
    for _ in range(n):
        later, earlier = _along(a, axis, 1, None), _along(a, axis, None, -1)
        a = later != earlier if kind_of(a.dtype) == "b" else later - earlier
    return a


@rule(np.meshgrid)
def meshgrid(*xi: Tensor, indexing: str = "xy") -> tuple[Traced, ...]:
    grids = apply("meshgrid", tuple(flattened(as_tensor(line)) for line in xi))
    return tuple(grid.swapaxes(0, 1) for grid in grids) if indexing == "xy" and len(xi) > 1 else grids


@rule(np.pad)
def pad(array: Traced, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Traced:
    if mode not in _PADDING_MODES or np.ndim(constant_values):
        raise UnsupportedError(f"numpy.pad is traced only with one constant, and in modes {', '.join(_PADDING_MODES)}")
    margins = np.broadcast_to(np.asarray(pad_width), (array.ndim, 2))
    if (margins < 0).any():
        raise ShapeError("a padding cannot be negative")
    if mode == "constant":
        return apply("pad", array, pad_value=cast(constant_values, array.dtype), paddings=margins.ravel())
    for axis, (before, after) in enumerate(margins.tolist()):
        size = array.shape[axis]
        position = apply("arange", start=-before, end=size + after)
        array = apply("gather", array, _folded_in(position, size, mode), axis=axis) if before or after else array.copy()
    return array


def _folded_in(position: Traced, size: Any, mode: str) -> Tensor:
    if mode == "edge":
        return position.clip(0, size - 1)
    if mode == "wrap":
        return position % size
    repeats_edge = int(mode == "symmetric")
    period = 2 * (size - 1 + repeats_edge)
    phase = position % cast(period, np.int64).clip(1)
    return np.minimum(phase, period - repeats_edge - phase)
