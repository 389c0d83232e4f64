"""Regions of interest: boxes of all images in one list, with a count for each image. No counts means one image."""

from __future__ import annotations

from ....core import limits
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.types import INT32, TensorType
from ....errors import ShapeError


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
