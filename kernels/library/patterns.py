"""Tensors whose elements follow from their indices."""

from __future__ import annotations

from ...ir.contents import as_element
from ...ir.errors import KernelError
from ...ir.types import TensorType
from .arithmetic import cast
from .indexing import lies_in
from .registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
def eye(xp: ArrayModule, *, result: TensorType) -> Array:
    return xp.eye(*result.shape, dtype=result.dtype)


@kernel()
def linspace(xp: ArrayModule, start: Array, stop: Array, *, number: int, dtype: str) -> Array:
    first, last = (cast(xp, end, dtype=dtype).astype(xp.float64).reshape(()) for end in (start, stop))
    step, half = (last - first) / max(number - 1, 1), min(max(number // 2, 1), number)
    return xp.concatenate([first + step * xp.arange(half), last - step * xp.arange(number - half)[::-1]]).astype(dtype)


def checked_class(label: Array, count: int) -> Array:
    if not lies_in(label, 0, count):
        raise KernelError(f"an index is out of range for {count} classes")
    return label


@kernel()
def one_hot(xp: ArrayModule, x: Array, *, num_classes: int) -> Array:
    return (checked_class(x, num_classes)[..., None] == xp.arange(num_classes)).astype(xp.float32)


@kernel()
def sequence_mask(xp: ArrayModule, x: Array, *, max_len: int, out_dtype: str) -> Array:
    length = max_len if max_len >= 0 else max(int(x.max()), 0) if x.size else 0
    return (xp.arange(length) < x[..., None]).astype(out_dtype)


@kernel()
@keeps_halves
def diagonal(xp: ArrayModule, x: Array, *, offset: int, axis1: int, axis2: int) -> Array:
    return x.diagonal(offset, axis1, axis2)


@kernel()
def diag(xp: ArrayModule, x: Array, *, offset: int, padding_value: float) -> Array:
    if x.ndim == 2:
        return x.diagonal(offset)
    is_diagonal = xp.eye(x.size + abs(offset), k=offset, dtype=bool)
    return xp.where(is_diagonal, xp.diag(x.ravel(), offset), x.dtype.type(as_element(padding_value, x.dtype)))
