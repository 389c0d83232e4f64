"""Images read at coordinates that a tensor holds. Coordinates run from -1 to 1, and the innermost axis comes first."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Literal

from .... import dims
from ....core.attributes import Dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.operations import Value
from ....core.types import INT64, TensorType
from ....dims import Dim
from ....errors import ShapeError
from ..elementwise.arithmetic import clamped


@pd_op.define()
def grid_sample(
    check: Inference,
    x: TensorType,
    grid: TensorType,
    *,
    mode: Literal["bilinear", "nearest"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = True,
) -> TensorType:
    if x.rank not in (4, 5):
        raise ShapeError("only images and volumes can be sampled")
    require_rank(grid, x.rank, "the grid")
    check.equal(grid.shape[-1], x.rank - 2, "the grid has a coordinate for each spatial axis")
    for extent in x.shape[2:]:
        check.at_most(1, extent, "an empty image cannot be sampled")
    batch = check.equal(x.shape[0], grid.shape[0], "there is a grid for each image")
    return TensorType([batch, x.shape[1], *grid.shape[1:-1]], common_dtype(require_kind(x, "f"), grid))


@grid_sample.decomposition
def _(b: Builder, x: Value, grid: Value, *, mode: str, padding_mode: str, align_corners: bool) -> Value:
    swap, last = [1, 0, *range(2, x.rank)], x.rank - 1
    planes = b.transpose(x, swap)  # channels first, so that the indexed axes are neighbours
    coordinates = [b.slice(grid, [number], [number + 1], [last], [last]) for number in reversed(range(x.rank - 2))]
    positions = [
        _in_pixels(b, *pair, padding_mode, align_corners) for pair in zip(coordinates, x.shape[2:], strict=True)
    ]
    if mode == "nearest":
        return b.transpose(_read(b, planes, [b.rint(position) for position in positions]), swap)
    return b.transpose(read_between_pixels(b, planes, positions), swap)


def read_between_pixels(b: Builder, planes: Value, positions: Sequence[Value]) -> Value:
    """Linear interpolation in `planes[channel, image, ...]`. The first axis of each position counts the images."""
    terms = []
    for corner in itertools.product(*(_neighbours(b, position) for position in positions)):
        pixels, weights = zip(*corner, strict=True)
        terms.append(_read(b, planes, pixels) * functools.reduce(operator.mul, weights))
    return sum(terms[1:], terms[0])


def _neighbours(b: Builder, position: Value) -> list[tuple[Value, Value]]:
    left = b.floor(position)
    return [(left, 1 - (position - left)), (left + 1, position - left)]


def _in_pixels(b: Builder, coordinate: Value, extent: Dim, padding_mode: str, align_corners: bool) -> Value:
    span = extent - 1 if align_corners else extent
    position = (coordinate + 1) * 0.5 * span
    if padding_mode == "reflection":
        period, position = dims.maximum(2 * span, 1), b.abs(position)
        position = position - b.floor(position / period) * period
        position = b.minimum(position, period - position)
    position = position if align_corners else position - 0.5
    return position if padding_mode == "zeros" else clamped(b, position, 0, extent - 1)


def _read(b: Builder, planes: Value, pixels: Sequence[Value]) -> Value:
    """Zero outside the image."""
    within = [(pixel >= 0) & (pixel < extent) for pixel, extent in zip(pixels, planes.shape[2:], strict=True)]
    indices = [b.cast(b.where(*pair, 0), INT64) for pair in zip(within, pixels, strict=True)]
    values = b.cinn.gather(planes, [b.cinn.iota(pixels[0].shape, 0), *indices], 1)
    return b.where(functools.reduce(operator.and_, within), values, 0)


@pd_op.define()
def affine_grid(check: Inference, theta: TensorType, *, output_shape: Dims, align_corners: bool = True) -> TensorType:
    """The grid that samples an image of `output_shape` through the matrices `theta`."""
    count = len(output_shape) - 2
    if count not in (2, 3):
        raise ShapeError("a grid is for an image or a volume")
    require_rank(theta, 3, "theta")
    check.equal_shapes(theta.shape[1:], (count, count + 1), "theta holds affine matrices")
    return require_kind(theta, "f").with_shape(check.sizes([theta.shape[0], *output_shape[2:], count]))


@affine_grid.decomposition
def _(b: Builder, theta: Value, *, align_corners: bool, result: TensorType) -> Value:
    batch, *extents, count = result.shape
    columns = b.unbind(b.cinn.reshape(theta, [batch, *[1] * len(extents), count, count + 1]), -1)
    grid = columns[-1]
    for axis, column in zip(reversed(range(1, result.rank - 1)), columns, strict=False):
        extent, index = result.shape[axis], b.cinn.iota(result.shape, axis, result.dtype)
        unit = 2 * index / dims.maximum(extent - 1, 1) if align_corners else (2 * index + 1) / extent
        grid = grid + column * (unit - 1)
    return grid
