"""Lists of tensors, held as tuples. None marks a place that a write skipped."""

from __future__ import annotations

from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, keeps_halves, kernel

TensorArray = tuple[Array, ...]


def _element(array: TensorArray, index: int) -> Array:
    if not -len(array) <= index < len(array) or array[index] is None:
        raise KernelError(f"element {index} of an array of {len(array)} has not been written")
    return array[index]


@kernel()
@keeps_halves
def create_array(xp: ArrayModule) -> list[TensorArray]:
    return [()]


@kernel()
@keeps_halves
def array_length(xp: ArrayModule, array: TensorArray) -> Array:
    return xp.asarray([len(array)], xp.int64)


@kernel()
@keeps_halves
def array_write(xp: ArrayModule, array: TensorArray, x: Array, index: Array) -> list[TensorArray]:
    if (position := index.item()) < 0:
        raise KernelError(f"an array cannot be written at {position}")
    return [(*array[:position], *[None] * (position - len(array)), x, *array[position + 1 :])]


@kernel("array_read", "slice_array_dense")
@keeps_halves
def array_read(xp: ArrayModule, array: TensorArray, index: Array) -> Array:
    return _element(array, index.item())


@kernel()
@keeps_halves
def array_pop(xp: ArrayModule, array: TensorArray, *, index: int) -> list[TensorArray | Array]:
    element, position = _element(array, index), index % len(array)
    return [array[:position] + array[position + 1 :], element]


@kernel()
@keeps_halves
def array_to_tensor(xp: ArrayModule, array: TensorArray, *, axis: int, use_stack: bool) -> Array:
    elements = [_element(array, index) for index in range(max(len(array), 1))]
    return xp.stack(elements, axis) if use_stack else xp.concatenate(elements, axis)
