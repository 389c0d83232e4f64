"""Masks made by comparing each position with a class or a length."""

from __future__ import annotations

from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, kernel
from .gather import lies_in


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
