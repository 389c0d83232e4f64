"""Rearranging and picking elements. Every result is a tensor of its own, never a view."""

from __future__ import annotations

from collections.abc import Sequence

from ..numpy import joining, searching
from ..numpy.shapes import as_axes
from ..tracing import Tensor, apply, as_tensor


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """The same elements in another shape. A 0 copies the size of that axis, and one -1 takes what is left."""
    return apply("reshape", as_tensor(x), shape=shape)


def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1) -> Tensor:
    """Merge the axes from `start_axis` to `stop_axis`, both included, into one."""
    return apply("flatten", as_tensor(x), start_axis=start_axis, stop_axis=stop_axis)


def squeeze(x: Tensor, axis: int | Sequence[int] | None = None) -> Tensor:
    """Drop these axes, or all, where their size is 1."""
    x = as_tensor(x)
    # Comparing a dynamic size guards the trace, so that the rank is right for every call.
    ones = [number for number in as_axes(axis, x.ndim) if x.shape[number] == 1]
    return apply("squeeze", x, axis=ones) if ones else apply("assign", x)


def unsqueeze(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    """Insert an axis of size 1 at each of these positions, one after another."""
    return apply("unsqueeze", as_tensor(x), axis=axis)


def transpose(x: Tensor, perm: Sequence[int]) -> Tensor:
    """Axis `i` of the result is axis `perm[i]` of `x`."""
    return apply("transpose", as_tensor(x), perm=perm)


def flip(x: Tensor, axis: int | Sequence[int]) -> Tensor:
    """Reverse the order of the elements along these axes."""
    return apply("flip", as_tensor(x), axis=axis)


def roll(x: Tensor, shifts: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Tensor:
    """Shift the elements cyclically along these axes, or through the flattened tensor."""
    return joining.roll(as_tensor(x), shifts, axis)


def expand(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Broadcast to `shape`, in which -1 keeps the size of that axis."""
    return apply("expand", as_tensor(x), shape=shape)


def tile(x: Tensor, repeat_times: Sequence[int]) -> Tensor:
    """Repeat the whole tensor this many times along each axis."""
    return apply("tile", as_tensor(x), repeat_times=repeat_times)


def concat(x: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors along an axis that they have."""
    return joining.concatenate(x, axis)


def stack(x: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return joining.stack(x, axis)


def split(x: Tensor, num_or_sections: int | Sequence[int], axis: int = 0) -> list[Tensor]:
    """Cut into this many equal parts, or into parts of these sizes, of which one -1 takes what is left."""
    if isinstance(num_or_sections, Sequence):
        return list(apply("split", as_tensor(x), sections=num_or_sections, axis=axis))
    return list(apply("split_with_num", as_tensor(x), num=int(num_or_sections), axis=axis))


def gather(x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    """The slices along `axis` that a vector of indices names. An index out of range raises an error."""
    return apply("gather", as_tensor(x), as_tensor(index), axis=axis)


def take_along_axis(arr: Tensor, indices: Tensor, axis: int) -> Tensor:
    """One element along `axis` for each index. The other axes of `arr` and `indices` broadcast."""
    return searching.take_along_axis(arr, indices, axis)
