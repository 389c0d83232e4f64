"""Images read at coordinates that a tensor holds. Coordinates run from -1 to 1, and the innermost axis comes first."""

from __future__ import annotations

import functools
import itertools
import operator
from typing import Literal

from ......ir import dims
from ......ir.core.operations import Value
from ......ir.core.types import INT64
from ......ir.dims import Dim
from ......ir.errors import ShapeError, UnsupportedError
from ...folding import FoldingBuilder
from ...operands import converted, expanded, moved_axis, picked, positions, sizes_in, widened
from ...rules import rule
from .resize import cubic_weight

Padding = Literal["zeros", "border", "reflection"]

_CUBIC_SHARPNESS = -0.75


@rule("AffineGrid")
def affine_grid(b: FoldingBuilder, theta: Value, size: Value, *, align_corners: bool = False) -> Value:
    return b.affine_grid(theta, sizes_in(b, size), align_corners)


@rule("GridSample")
def grid_sample(
    b: FoldingBuilder,
    x: Value,
    grid: Value,
    *,
    align_corners: bool = False,
    mode: Literal["linear", "bilinear", "nearest", "cubic", "bicubic"] = "linear",
    padding_mode: Padding = "zeros",
) -> Value:
    if x.rank not in (4, 5):
        raise UnsupportedError("only images and volumes can be sampled")
    wide = widened(b, x)
    grid = converted(b, grid, wide.dtype)
    if mode.endswith("cubic"):
        return converted(b, _cubic_samples(b, wide, grid, padding_mode, align_corners), x.dtype)
    ours = "nearest" if mode == "nearest" else "bilinear"
    return converted(b, b.grid_sample(wide, grid, ours, padding_mode, align_corners), x.dtype)


def _cubic_samples(b: FoldingBuilder, x: Value, grid: Value, padding: Padding, align_corners: bool) -> Value:
    if grid.rank != x.rank or grid.shape[-1] != x.rank - 2:
        raise ShapeError("the grid has a coordinate for each spatial axis")
    coordinates = [picked(b, grid, grid.rank - 1, number) for number in reversed(range(x.rank - 2))]
    taps = [_taps(b, *pair, padding, align_corners) for pair in zip(coordinates, x.shape[2:], strict=True)]
    images = expanded(b, positions(b, x.shape[0], 0, grid.rank - 1), grid.shape[:-1])
    planes, terms = moved_axis(b, x, 1, 0), []
    for corner in itertools.product(*taps):
        indices, weights = zip(*corner, strict=True)
        terms.append(b.cinn.gather(planes, [images, *indices], 1) * functools.reduce(operator.mul, weights))
    return moved_axis(b, sum(terms[1:], terms[0]), 0, 1)


def _taps(
    b: FoldingBuilder, coordinate: Value, extent: Dim, padding: Padding, align_corners: bool
) -> list[tuple[Value, Value]]:
    """The index and the weight of each of the four neighbours along an axis. Each is padded by itself."""
    span, edge = (extent - 1, 0) if align_corners else (extent, -0.5)
    place, taps = (coordinate + 1) * 0.5 * span + edge, []
    for tap in (b.floor(place) + offset for offset in (-1, 0, 1, 2)):
        weight = cubic_weight(b, b.abs(place - tap), _CUBIC_SHARPNESS)
        if padding == "zeros":
            weight = b.where((tap >= 0) & (tap < extent), weight, 0)
        elif padding == "reflection":
            tap = span - b.abs((tap - edge) % dims.maximum(2 * span, 1) - span) + edge
        taps.append((b.clip(b.cast(tap, INT64), 0, extent - 1), weight))
    return taps
