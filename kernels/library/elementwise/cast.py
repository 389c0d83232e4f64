"""Conversion between element types."""

from __future__ import annotations

import numpy as np

from ....ir.core.types import element_type, is_half, kind_of
from ..registry import Array, ArrayModule, is_cupy, keeps_halves, kernel


@kernel()
@keeps_halves
def cast(xp: ArrayModule, x: Array, *, dtype: str) -> Array:
    """A float that an integer type cannot hold gives the lowest int32 or int64, truncated to that type."""
    target = element_type(dtype)
    # On the host a wider number goes straight to bfloat16: by way of float32 it would be rounded twice.
    if x.dtype != target and (is_half(x.dtype) or (target.name == "bfloat16" and is_cupy(xp))):
        x = x.astype(xp.float32, copy=False)
    if kind_of(x.dtype) == "f" and target.kind in "iu":
        through = xp.iinfo(xp.int64 if target.itemsize == 8 else xp.int32)
        fits = xp.abs(x.astype(xp.float64)) < -float(through.min)
        x = xp.where(fits, xp.where(fits, x, 0).astype(through.dtype), through.min)
    return x.astype(target, copy=False)


def scalar_of(xp: ArrayModule, x: Array, dtype: np.dtype) -> Array:
    """The one element of `x`, left where it is: to read it would make the host wait for the GPU."""
    return (x if x.dtype == dtype else cast(xp, x, dtype=dtype.name)).reshape(())
