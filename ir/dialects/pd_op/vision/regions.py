"""Regions of interest: boxes of all images in one list, with a count for each image. No counts means one image."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from .... import dims
from ....core import limits
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.operations import Value
from ....core.types import CPU, INT32, INT64, TensorType, size_of
from ....dims import Dim
from ....errors import ShapeError
from ..elementwise.arithmetic import clamped
from ..structure.control_flow import build_if, build_while


class _Line(NamedTuple):
    """A row or a column of pixels, for each sample of each bin."""

    number: Value
    weight: Value
    is_read: Value


def _check_regions(check: Inference, boxes: TensorType, counts: TensorType | None) -> TensorType:
    require_rank(require_kind(boxes, "f", "the boxes"), 2, "the boxes")
    check.equal(boxes.shape[1], 4, "a box has four numbers")
    return TensorType([require_kind(counts, "iu", "the counts").size if counts else 1], INT32)


@pd_op.define()
def roi_align(
    check: Inference,
    x: TensorType,
    boxes: TensorType,
    counts: TensorType | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> TensorType:
    """Each bin of each box averages a square of `sampling_ratio` samples a side, or else about one for each pixel."""
    require_rank(x, 4)
    common_dtype(x, boxes)
    check.equal(_check_regions(check, boxes, counts).size, x.shape[0], "each image has a count of boxes")
    if min(pooled_height, pooled_width) < 1:
        raise ShapeError("a box is pooled into at least one bin")
    return x.with_shape([boxes.shape[0], x.shape[1], pooled_height, pooled_width])


@roi_align.decomposition
def _(b: Builder, x: Value, boxes: Value, counts: Value | None, *, attributes: dict[str, Any]) -> Value | None:
    """Boxes or counts that are wrong go to the library kernel, which names the fault."""
    if 0 in (*x.shape, *boxes.shape):
        return None
    sizes = b.cast(b.flatten(counts), INT64) if counts else b.full([1], boxes.shape[0], INT64)
    is_valid = b.all(b.isfinite(boxes)) & b.equal(b.sum(sizes), boxes.shape[0]) & b.all(sizes >= 0)

    def refused() -> list[Value]:
        with b.on(CPU):
            return [b.create(roi_align, x, boxes, counts, **attributes)]

    images = b.sum(b.unsqueeze(b.cinn.iota(boxes.shape[:1]), 1) >= b.cumsum(sizes), 1)
    return build_if(b, is_valid, lambda: [_box_by_box(b, x, boxes, images, **attributes)], refused)[0]


def _box_by_box(
    b: Builder,
    x: Value,
    boxes: Value,
    images: Value,
    *,
    pooled_height: int,
    pooled_width: int,
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Value:
    """A loop, since each box has a number of samples of its own."""
    pixels, count, bins = b.transpose(x, [0, 2, 3, 1]), boxes.shape[0], (pooled_height, pooled_width)

    def body(number: Value, pooled: Value) -> list[Value]:
        left, top, right, bottom = b.unbind(b.cinn.gather(boxes, [number]) * spatial_scale - 0.5 * aligned)
        sides = [bottom - top, right - left] if aligned else [b.maximum(bottom - top, 1), b.maximum(right - left, 1)]
        steps = [side / size for side, size in zip(sides, bins, strict=True)]
        samples = [sampling_ratio] * 2 if sampling_ratio > 0 else _sample_counts(b, steps)
        rows, columns = map(functools.partial(_neighbours, b), (top, left), steps, bins, samples, x.shape[2:])
        sums = _sum_of_samples(b, pixels, b.cinn.gather(images, [number]), rows, columns)
        return [number + 1 < count, number + 1, b.scatter(pooled, number, sums / dims.maximum(size_of(samples), 1))]

    start = b.full((), 0, INT64)
    _, pooled = build_while(b, start < count, [start, b.full([count, *bins, x.shape[1]], 0, x.dtype)], body)
    return b.transpose(pooled, [0, 3, 1, 2])


def _sample_counts(b: Builder, steps: Sequence[Value]) -> list[Dim]:
    counts = b.builtin.read_dims(b.cast(b.ceil(b.stack(steps)), INT64))
    return [dims.maximum(count, 0) for count in counts.contents.flat]


def _neighbours(b: Builder, start: Value, step: Value, bins: int, samples: Dim, extent: Dim) -> list[_Line]:
    """The lines on either side of each sample. Up to one pixel outside the image reads its edge."""
    number, sample = (b.cinn.iota([bins, samples], axis, start.dtype) for axis in range(2))
    position = start + step * (sample + 0.5) / samples + step * number
    is_inside, position = (position >= -1) & (position <= extent), clamped(b, position, 0, extent - 1)
    first = b.floor(position)
    return [
        _Line(b.cast(b.minimum(line, extent - 1), INT64), 1 - b.abs(position - line), is_inside & (line < extent))
        for line in (first, first + 1)
    ]


def _sum_of_samples(b: Builder, pixels: Value, image: Value, rows: Sequence[_Line], columns: Sequence[_Line]) -> Value:
    """For each bin, and each channel."""
    shape, terms = [*rows[0].number.shape, *columns[0].number.shape], []
    for row, column in itertools.product(rows, columns):
        row = _Line(*(b.unsqueeze(each, [2, 3]) for each in row))
        values = b.cinn.gather(pixels, [b.cinn.broadcast(each, shape) for each in (image, row.number, column.number)])
        is_read, weight = (b.unsqueeze(each, -1) for each in (row.is_read & column.is_read, row.weight * column.weight))
        terms.append(b.where(is_read, values, 0) * weight)
    return b.sum(sum(terms[1:], terms[0]), [1, 3])


@pd_op.define()
def distribute_fpn_proposals(
    check: Inference,
    boxes: TensorType,
    counts: TensorType | None = None,
    *,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = True,
) -> tuple[list[TensorType], list[TensorType], TensorType]:
    """The boxes of each level of a pyramid, chosen by size; their counts; and where each box went."""
    if max_level < min_level:
        raise ShapeError("max_level is below min_level")
    limits.LIST.check(max_level - min_level)
    per_image, levels = _check_regions(check, boxes, counts), range(min_level, max_level + 1)
    parts = [boxes.with_shape([check.unknown(), 4]) for _ in levels]
    return parts, [per_image] * len(levels), TensorType([boxes.shape[0], 1], INT32)
