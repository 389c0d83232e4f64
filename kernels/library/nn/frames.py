"""Frames of a signal."""

from __future__ import annotations

from ....ir.core.types import TensorType
from ..registry import Array, ArrayModule, keeps_halves, kernel


@kernel()
@keeps_halves
def frame(xp: ArrayModule, x: Array, *, frame_length: int, hop_length: int, axis: int) -> Array:
    places = xp.arange(0, x.shape[axis] - frame_length + 1, hop_length)[:, None] + xp.arange(frame_length)
    return x.take(places.T if axis else places, axis)


@kernel()
def overlap_add(xp: ArrayModule, x: Array, *, hop_length: int, axis: int, result: TensorType) -> Array:
    """Each step adds one hop's worth of every frame."""
    frames = x.T if axis else x
    (count, length), others = frames.shape[:2], frames.shape[2:]
    hops = xp.zeros((count + (length - 1) // hop_length, hop_length, *others), x.dtype)
    for shift, start in enumerate(range(0, length, hop_length)):
        hops[shift : shift + count, : length - start] += frames[:, start : start + hop_length]
    signal = hops.reshape(len(hops) * hop_length, *others)[: result.shape[axis]]
    return signal.T if axis else signal
