"""Boxes: pooling inside them, and suppressing those that overlap."""

from __future__ import annotations

import math
from typing import Literal

from ......ir.core.attributes import Ints
from ......ir.core.operations import Value
from ......ir.core.types import INT64
from ...folding import FoldingBuilder
from ...operands import converted, cut, known_number, picked, positions, reshaped
from ...rules import rule

_FAR = 1e20


@rule("RoiAlign")
def roi_align(
    b: FoldingBuilder,
    x: Value,
    boxes: Value,
    images: Value,
    *,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] = "half_pixel",
    mode: Literal["avg"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
    opset: int,
) -> Value:
    is_centred = opset >= 16 and coordinate_transformation_mode == "half_pixel"
    settings = (output_height, output_width, spatial_scale, sampling_ratio, is_centred)
    return _pooled_in_boxes(b, "roi_align", x, boxes, images, *settings)


@rule("MaxRoiPool")
def roi_pool(b: FoldingBuilder, x: Value, rois: Value, *, pooled_shape: Ints, spatial_scale: float = 1.0) -> Value:
    """Each row has the number of an image, and then a box."""
    height, width = pooled_shape
    return _pooled_in_boxes(
        b, "roi_pool", x, cut(b, rois, 1, 1, 5), picked(b, rois, 1, 0), height, width, spatial_scale
    )


def _pooled_in_boxes(b: FoldingBuilder, op: str, x: Value, boxes: Value, images: Value, *settings: float) -> Value:
    """Paddle's ops take the boxes in the order of their images."""
    order = b.argsort(images)[1]
    counts = b.sum(b.equal(converted(b, images, INT64), positions(b, x.shape[0], 0, 2)), 1)
    return b.gather(b.create(op, x, b.gather(boxes, order), counts, *settings), b.argsort(order)[1])


@rule("NonMaxSuppression")
def suppress(
    b: FoldingBuilder,
    boxes: Value,
    scores: Value,
    most: Value | None = None,
    iou_threshold: Value | None = None,
    score_threshold: Value | None = None,
    *,
    center_point_box: bool = False,
) -> Value:
    """Rows of an image, a class and a box. Paddle's op limits the boxes of an image, so each class is one to it."""
    (images, classes, count), (first, second) = scores.shape, b.split_with_num(boxes, 2, 2)
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    corners = b.concat([b.minimum(first, second), b.maximum(first, second)], 2)
    # Two boxes of no area would overlap by 0 / 0. Moved apart, they overlap nothing, as is right.
    apart = (positions(b, count, 1, 3, boxes.dtype) + 1) * -_FAR
    corners = b.where(b.any(b.equal(first, second), 2, True), apart, corners)
    copies = b.expand(b.unsqueeze(corners, 1), [images, classes, count, 4], exact=True)
    rows = reshaped(b, scores, [images * classes, 1, count])
    if score_threshold and score_threshold.tensor.size != 0:
        rows = b.where(rows > reshaped(b, score_threshold, ()), rows, -math.inf)
    _, numbers, _ = b.multiclass_nms3(
        reshaped(b, copies, [images * classes, count, 4]),
        rows,
        score_threshold=-math.inf,
        nms_top_k=-1,
        keep_top_k=max(known_number(b, most, "max_output_boxes_per_class", 0), 0),
        nms_threshold=known_number(b, iou_threshold, "iou_threshold", 0.0),
        background_label=-1,
    )
    numbers = b.cast(picked(b, numbers, 1, 0), INT64)
    return b.stack([numbers // (classes * count), numbers // count % classes, numbers % count], 1)
