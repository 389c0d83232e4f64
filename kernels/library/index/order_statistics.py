"""Medians and modes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....ir.core.attributes import Ints
from ....ir.core.inference import reduced_axes
from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, host_only, kernel
from .sort import stable_order


def _sorted_rows(xp: ArrayModule, x: Array, axis: Ints) -> tuple[Array, Array]:
    """A matrix with a sorted row for each result, which has its NaNs last, and where each element came from."""
    axes = reduced_axes(axis, x.ndim)
    length = math.prod(x.shape[number] for number in axes)
    rows = xp.moveaxis(x, axes, tuple(range(-len(axes), 0))).reshape(x.size // length, length)
    order = stable_order(xp, rows, descending=False).astype(xp.int64, copy=False)
    return xp.take_along_axis(rows, order, -1), order


def _picked(xp: ArrayModule, matrices: Sequence[Array], columns: Array, result: TensorType) -> list[Array]:
    return [xp.take_along_axis(matrix, columns[:, None], -1).reshape(result.shape) for matrix in matrices]


def _middle(xp: ArrayModule, x: Array, axis: Ints, mode: str, result: TensorType, skips_nan: bool) -> list[Array]:
    rows, order = _sorted_rows(xp, x, axis)
    count = (rows == rows).sum(-1)
    lower, upper = xp.maximum(count - 1, 0) // 2, count // 2
    if not skips_nan:  # the first NaN lies just after the numbers
        lower, upper = (xp.where(count < rows.shape[-1], count, column) for column in (lower, upper))
    if mode == "min":
        return _picked(xp, [rows, xp.where(count[:, None] > 0, order, -1) if skips_nan else order], lower, result)
    low, high = (_picked(xp, [rows], column, result)[0] for column in (lower, upper))
    return [xp.where(xp.isinf(low + high), low / 2 + high / 2, (low + high) / 2)]


@kernel()
def median(xp: ArrayModule, x: Array, *, axis: Ints, mode: str, result: TensorType) -> list[Array]:
    return _middle(xp, x, axis, mode, result, skips_nan=False)


@kernel()
def nanmedian(xp: ArrayModule, x: Array, *, axis: Ints, mode: str, result: TensorType) -> list[Array]:
    return _middle(xp, x, axis, mode, result, skips_nan=True)


@kernel()
@host_only
def mode(xp: ArrayModule, x: Array, *, axis: int, result: TensorType) -> list[Array]:
    rows, order = _sorted_rows(xp, x, (axis,))
    columns = xp.arange(rows.shape[-1])
    run_starts = xp.maximum.accumulate(xp.where(rows != xp.roll(rows, 1, -1), columns, 0), -1)
    return _picked(xp, [rows, order], (columns - run_starts).argmax(-1), result)
