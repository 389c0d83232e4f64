"""Prints, and the reading of dims from a tensor."""

from __future__ import annotations

from ..registry import Array, ArrayModule, host_only, keeps_halves, kernel


@kernel()
@host_only
@keeps_halves
def print_(xp: ArrayModule, x: Array, *, message: str, summarize: int) -> Array:
    shown = xp.asarray(x).ravel()[: summarize if summarize >= 0 else None]
    ellipsis = ", ..." if shown.size < x.size else ""
    print(f"{message} {x.dtype}{list(x.shape)}: [{', '.join(map(str, shown))}{ellipsis}]".lstrip())
    return x


@kernel("builtin.read_dims")
@host_only
def read_dims(xp: ArrayModule, x: Array) -> Array:
    return x.astype(xp.int64)


@kernel("builtin.name_dims")
@keeps_halves
def name_dims(xp: ArrayModule, x: Array) -> Array:
    return x
