"""Dropout, as at inference."""

from __future__ import annotations

from .registry import Array, ArrayModule, kernel


@kernel()
def dropout(xp: ArrayModule, x: Array, seed: Array | None, *, p: float, mode: str) -> Array:
    return x if mode == "upscale_in_train" else x * (1 - p)
