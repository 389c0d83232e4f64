"""Conversion between element types."""

from __future__ import annotations

import numpy as np

from ....ir.core.types import UINT64, element_type, is_half, kind_of
from ..registry import Array, ArrayModule, is_cupy, keeps_halves, kernel


@kernel()
@keeps_halves
def cast(xp: ArrayModule, x: Array, *, dtype: str) -> Array:
    """A complex number becomes a real one by losing its imaginary part."""
    target = element_type(dtype)
    if kind_of(x.dtype) == "c" and target.kind not in "bc":
        x = x.real
    # On the host a wider number goes straight to bfloat16: by way of float32 it would be rounded twice.
    if x.dtype != target and (is_half(x.dtype) or (target.name == "bfloat16" and is_cupy(xp))):
        x = x.astype(xp.float32, copy=False)
    if kind_of(x.dtype) == "f" and target.kind in "iu":
        x = _signed_integers(xp, x, target)
    return x.astype(target, copy=False)


def _signed_integers(xp: ArrayModule, x: Array, target: np.dtype) -> Array:
    """The int32 or int64 whose low bits are the result. A float that does not fit gives the lowest one."""
    if target == UINT64:
        x = xp.where((x >= 2.0**63) & (x < 2.0**64), x - 2.0**64, x)
    through = xp.iinfo(xp.int32 if np.can_cast(target, np.int32) else xp.int64)
    fits = xp.abs(x.astype(xp.float64)) < -float(through.min)
    return xp.where(fits, xp.where(fits, x, 0).astype(through.dtype), through.min)


def scalar_of(xp: ArrayModule, x: Array, dtype: np.dtype) -> Array:
    """The one element of `x`, left where it is: to read it would make the host wait for the GPU."""
    return (x if x.dtype == dtype else cast(xp, x, dtype=dtype.name)).reshape(())
