"""Which axes of an image hold its channels and which its extent, by Paddle's `data_format`."""

from __future__ import annotations

from typing import Literal

from ...core.attributes import Ints

DataFormat = Literal["NCHW", "NHWC", "NCDHW", "NDHWC", "NCL", "NLC", "NC", "AnyLayout"]


def channel_axis(data_format: str, rank: int) -> int:
    return rank - 1 if data_format.endswith("C") else min(1, rank - 1)


def spatial_axes(data_format: str, rank: int) -> Ints:
    return tuple(axis for axis in range(1, rank) if axis != channel_axis(data_format, rank))
