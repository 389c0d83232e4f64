"""Reads at indices held in a tensor."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir.errors import KernelError
from ...ir.types import TensorType
from .registry import Array, ArrayModule, kernel


def checked(index: Array, size: int) -> Array:
    """NumPy would raise by itself, but CuPy wraps around."""
    if index.size and not -size <= int(index.min()) <= int(index.max()) < size:
        raise KernelError(f"an index is out of range for an axis of size {size}")
    return index


@kernel("cinn_op.gather")
def gather_on_axes(xp: ArrayModule, x: Array, indices: Sequence[Array], *, axis: int) -> Array:
    axis %= x.ndim
    return x[(*[slice(None)] * axis, *map(checked, indices, x.shape[axis:]), ...)]


@kernel()
def gather(xp: ArrayModule, x: Array, index: Array, *, axis: int, result: TensorType) -> Array:
    return x.take(checked(index, x.shape[axis]), axis).reshape(result.shape)


@kernel()
def embedding(xp: ArrayModule, ids: Array, weight: Array, *, padding_idx: int) -> Array:
    return xp.where((ids == padding_idx)[..., None], 0, weight[checked(ids, len(weight))])
