"""Dropout, at inference and in training."""

from __future__ import annotations

from ..randomness import fractions
from ..registry import Array, ArrayModule, kernel


@kernel()
def dropout(xp: ArrayModule, x: Array, seed_tensor: Array | None, *, p: float, mode: str) -> Array:
    return x if mode == "upscale_in_train" else x * (1 - p)


@kernel()
def training_dropout(
    xp: ArrayModule, x: Array, seed_tensor: None, key: Array, *, p: float, mode: str, seed: int, fix_seed: bool
) -> Array:
    is_dropped = fractions(xp, key, seed if fix_seed else 0, x.size, x.dtype).reshape(x.shape) < p
    return xp.where(is_dropped, 0, x / (1 - p) if mode == "upscale_in_train" else x)
