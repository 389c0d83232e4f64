"""A detector's boxes."""

from __future__ import annotations

from typing import Any

from ....ir.core.attributes import Floats, Ints
from ....ir.core.types import TensorType
from ....ir.dialects.pd_op.vision.boxes import prior_sizes
from ..nn.activation import sigmoid
from ..registry import Array, ArrayModule, kernel


def _cells(xp: ArrayModule, x: Array) -> Array:
    """The column and row of each cell of a feature map."""
    return xp.moveaxis(xp.indices(x.shape[2:], x.dtype)[::-1], 0, -1)


def _corners(xp: ArrayModule, centre: Array, size: Array, pixel: int = 0) -> Array:
    return xp.concatenate([centre - size / 2, centre + size / 2 - pixel], -1)


def decoded(xp: ArrayModule, priors: Array, shift: Array, growth: Array, pixel: int) -> Array:
    """`pixel` is 1 where a box includes its right and bottom edges."""
    size = priors[..., 2:] - priors[..., :2] + pixel
    return _corners(xp, shift * size + (priors[..., :2] + size / 2), xp.exp(growth) * size, pixel)


@kernel()
def prior_box(
    xp: ArrayModule, x: Array, image: Array, *, step_w: float, step_h: float, attributes: dict[str, Any]
) -> list[Array]:
    extents = xp.asarray(image.shape[:1:-1], xp.float64)
    steps = xp.asarray([step_w, step_h]) if step_w and step_h else extents / xp.asarray(x.shape[:1:-1])
    centres = (_cells(xp, x)[:, :, None] + attributes["offset"]) * steps
    boxes = (_corners(xp, centres, xp.asarray(prior_sizes(attributes))) / xp.tile(extents, 2)).astype(x.dtype)
    variances = xp.broadcast_to(xp.asarray(attributes["variances"], x.dtype), boxes.shape)
    return [xp.clip(boxes, 0, 1) if attributes["clip"] else boxes, variances]


@kernel()
def yolo_box(
    xp: ArrayModule,
    x: Array,
    image_sizes: Array,
    *,
    anchors: Ints,
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool,
    scale_x_y: float,
    iou_aware: bool,
    iou_aware_factor: float,
    result: TensorType,
) -> list[Array]:
    count, grid = len(anchors) // 2, xp.asarray(x.shape[:1:-1], x.dtype)
    fields = xp.moveaxis(x[:, count * iou_aware :].reshape(len(x), count, 5 + class_num, *x.shape[2:]), 2, -1)
    confidence = sigmoid(xp, fields[..., 4:5])
    if iou_aware:
        confidence = confidence ** (1 - iou_aware_factor) * sigmoid(xp, x[:, :count, :, :, None]) ** iou_aware_factor
    extents = image_sizes[:, None, None, None, ::-1].astype(x.dtype)
    centres = (_cells(xp, x) + (sigmoid(xp, fields[..., :2]) - 0.5) * scale_x_y + 0.5) * extents / grid
    sizes = xp.exp(fields[..., 2:4]) * xp.asarray(anchors, x.dtype).reshape(count, 1, 1, 2) / (grid * downsample_ratio)
    boxes = _corners(xp, centres, sizes * extents)
    if clip_bbox:
        boxes = xp.concatenate([xp.maximum(boxes[..., :2], 0), xp.minimum(boxes[..., 2:], extents - 1)], -1)
    parts = (boxes, confidence * sigmoid(xp, fields[..., 5:]))
    return [xp.where(confidence < conf_thresh, 0, part).reshape(*result.shape[:2], part.shape[-1]) for part in parts]


@kernel()
def box_coder(
    xp: ArrayModule,
    priors: Array,
    variances: Array | None,
    targets: Array,
    *,
    box_normalized: bool,
    axis: int,
    variance: Floats,
) -> Array:
    pixel = int(not box_normalized)
    spread = xp.asarray([variance or [1] * 4], priors.dtype) if variances is None else variances
    if targets.ndim == 3:
        deltas = targets * xp.expand_dims(spread, axis)
        return decoded(xp, xp.expand_dims(priors, axis), deltas[..., :2], deltas[..., 2:], pixel)
    size, (low, high) = priors[:, 2:] - priors[:, :2] + pixel, xp.split(targets[:, None], 2, -1)
    shift = ((low + high) / 2 - (priors[:, :2] + size / 2)) / size
    return xp.concatenate([shift, xp.log(xp.abs((high - low + pixel) / size))], -1) / spread
