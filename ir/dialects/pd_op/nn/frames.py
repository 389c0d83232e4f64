"""Cuts a signal into frames, and adds frames up into a signal.

With `axis` -1 the signal is the last axis, and becomes [frame_length, frames]. With 0 it is the first, and becomes
[frames, frame_length].
"""

from __future__ import annotations

from typing import Literal

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, require_kind
from ....core.operations import Value
from ....core.types import TensorType
from ....errors import ShapeError
from .convolution import overlapped
from .windows import Slide

_MOST_LAYERS = 16  # frames that may overlap in a fused sum, where each is code of its own


@pd_op.define()
def frame(
    check: Inference, x: TensorType, *, frame_length: int, hop_length: int, axis: Literal[0, -1] = -1
) -> TensorType:
    if not x.rank or min(frame_length, hop_length) < 1:
        raise ShapeError("a signal needs an axis, and its frames a positive length and hop")
    check.at_most(frame_length, x.shape[axis], "a frame must fit in its signal")
    count = (x.shape[axis] - frame_length) // hop_length + 1
    return x.with_shape([*x.shape[:-1], frame_length, count] if axis else [count, frame_length, *x.shape[1:]])


@frame.decomposition
def _(b: Builder, x: Value, *, frame_length: int, hop_length: int, axis: int) -> Value:
    order = list(range(x.rank))
    order.insert(-1 if axis else 1, x.rank)
    return b.transpose(b.cinn.windows(x, axis % x.rank, frame_length, hop_length, 1), order)


@pd_op.define()
def overlap_add(check: Inference, x: TensorType, *, hop_length: int, axis: Literal[0, -1] = -1) -> TensorType:
    if require_kind(x, "iufc").rank < 2 or hop_length < 1:
        raise ShapeError("frames need two axes and a positive hop")
    count, length = x.shape[:-3:-1] if axis else x.shape[:2]
    check.at_most(1, count, "there is at least one frame")
    check.at_most(hop_length, length, "a hop is no longer than a frame")
    size = (count - 1) * hop_length + length
    return x.with_shape([*x.shape[:-2], size] if axis else [size, *x.shape[2:]])


@overlap_add.decomposition
def _(b: Builder, x: Value, *, hop_length: int, axis: int, result: TensorType) -> Value | None:
    count, length = x.shape[:-3:-1] if axis else x.shape[:2]
    if not isinstance(length, int) or length > _MOST_LAYERS * hop_length:
        return None
    frames = b.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2]) if axis else x
    axis %= result.rank
    return overlapped(b, frames, axis, Slide(axis, count, length, hop_length, 1, 0, 0), result.shape[axis])
