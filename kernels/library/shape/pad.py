"""Padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ir.core.attributes import Ints
from ....ir.core.contents import as_element
from ....ir.dialects.pd_op.shape.pad import Margins, margins_of, volume_margins
from ..registry import Array, ArrayModule, kernel

_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def padded_with(xp: ArrayModule, x: Array, widths: Sequence[tuple[int, int]], value: float) -> Array:
    """This does not call `cupy.pad`, which takes a filler of -0.0 for 0."""
    sides = list(zip(x.shape, widths, strict=True))
    grown = xp.empty([size + sum(margins) for size, margins in sides], x.dtype)
    grown[...] = xp.asarray(np.asarray(as_element(value, x.dtype), x.dtype))
    grown[tuple(slice(before, before + size) for size, (before, _) in sides) or ...] = x
    return grown


def _padded(xp: ArrayModule, x: Array, margins: Margins, mode: str, value: float) -> Array:
    if not margins:
        return x
    every = [tuple(map(int, margins.get(axis, (0, 0)))) for axis in range(x.ndim)]
    widths, grown = [(max(before, 0), max(after, 0)) for before, after in every], x
    if mode == "constant":
        grown = padded_with(xp, x, widths, value)
    else:  # by NumPy's indices: CuPy wraps otherwise where a margin is wider than the axis
        for axis in margins:
            grown = grown.take(xp.asarray(np.pad(np.arange(x.shape[axis]), widths[axis], _MODES[mode])), axis)
    return grown[tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in every)]


@kernel()
def pad(xp: ArrayModule, x: Array, *, pad_value: float, paddings: Ints) -> Array:
    return _padded(xp, x, margins_of(tuple(range(x.ndim)), paddings), "constant", pad_value)


@kernel()
def pad3d(xp: ArrayModule, x: Array, *, paddings: Ints, mode: str, pad_value: float, data_format: str) -> Array:
    return _padded(xp, x, volume_margins(paddings, data_format), mode, pad_value)


@kernel("cinn_op.pad")
def pad_with_value(xp: ArrayModule, x: Array, *, before: Ints, after: Ints, value: float) -> Array:
    if not any(before + after):
        return x
    return padded_with(xp, x, list(zip(before, after, strict=True)), value)
