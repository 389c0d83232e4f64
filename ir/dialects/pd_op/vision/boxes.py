"""Ops that make a detector's boxes. A box is left, top, right, bottom."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

from ....core.attributes import Floats, Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.operations import Value
from ....core.types import TensorType
from ....errors import ShapeError
from ..elementwise.arithmetic import clamped
from ..shape.reshape import along_axis

_SAME_RATIO = 1e-6


def prior_sizes(attributes: dict[str, Any]) -> list[tuple[float, float]]:
    """The width and height of each box of a cell."""
    ratios = [1.0]
    for ratio in attributes["aspect_ratios"]:
        if all(abs(ratio - known) >= _SAME_RATIO for known in ratios):
            ratios += [ratio, 1 / ratio] if attributes["flip"] else [ratio]
    sizes = []
    for number, least in enumerate(attributes["min_sizes"]):
        square, *oblong = [(least * math.sqrt(ratio), least / math.sqrt(ratio)) for ratio in ratios]
        larger = [(math.sqrt(least * most),) * 2 for most in attributes["max_sizes"][number : number + 1]]
        sizes += [square, *larger, *oblong] if attributes["min_max_aspect_ratios_order"] else [square, *oblong, *larger]
    return sizes


@pd_op.define()
def prior_box(
    x: TensorType,
    image: TensorType,
    *,
    min_sizes: Floats,
    max_sizes: Floats = (),
    aspect_ratios: Floats = (),
    variances: Floats = (0.1, 0.1, 0.2, 0.2),
    flip: bool = True,
    clip: bool = True,
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    min_max_aspect_ratios_order: bool = False,
) -> tuple[TensorType, TensorType]:
    """Boxes around each cell of the feature map `x`, as fractions of the image, and their variances."""
    require_rank(require_kind(x, "f"), 4)
    require_rank(image, 4, "the image")
    sizes: dict[str, Any] = {"min_sizes": min_sizes, "max_sizes": max_sizes, "aspect_ratios": aspect_ratios}
    if len(max_sizes) not in (0, len(min_sizes)) or min((*min_sizes, *max_sizes, *aspect_ratios), default=0) <= 0:
        raise ShapeError("sizes and ratios must be positive, with a max size for each min size or for none")
    if len(variances) != 4:
        raise ShapeError("a box has four variances")
    count = len(prior_sizes(sizes | {"flip": flip, "min_max_aspect_ratios_order": False}))
    boxes = x.with_shape([*x.shape[2:], count, 4])
    return boxes, boxes


@prior_box.decomposition
def _(b: Builder, x: Value, image: Value, *, attributes: dict[str, Any], result: TensorType) -> tuple[Value, Value]:
    cells, steps, lows, highs = result.shape[:3], (attributes["step_h"], attributes["step_w"]), [], []
    for axis, sizes in zip((1, 0), zip(*prior_sizes(attributes), strict=True), strict=True):
        extent = b.full((), image.shape[2 + axis], x.dtype)
        step = steps[axis] if all(steps) else extent / cells[axis]
        centre = (b.cinn.iota(cells, axis, x.dtype) + attributes["offset"]) * step
        half = b.assign_value([len(sizes)], x.dtype, [size / 2 for size in sizes])
        lows.append((centre - half) / extent)
        highs.append((centre + half) / extent)
    boxes = b.stack(lows + highs, -1)
    variances = b.cinn.broadcast(b.assign_value([4], x.dtype, attributes["variances"]), result.shape)
    return clamped(b, boxes, 0, 1) if attributes["clip"] else boxes, variances


@pd_op.define()
def yolo_box(
    check: Inference,
    x: TensorType,
    image_sizes: TensorType,
    *,
    anchors: Ints,
    class_num: int,
    conf_thresh: float = 0.01,
    downsample_ratio: int = 32,
    clip_bbox: bool = True,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[TensorType, TensorType]:
    """Boxes and class scores for each anchor of each cell, both zero where the confidence is below the threshold."""
    require_rank(require_kind(x, "f"), 4)
    if not anchors or len(anchors) % 2 or class_num < 1:
        raise ShapeError("there must be classes, and anchors with a width and a height each")
    (batch, channels, height, width), count = x.shape, len(anchors) // 2
    check.equal(channels, count * (5 + class_num + iou_aware), "each anchor has a box, a confidence and class scores")
    check.equal_shapes(require_kind(image_sizes, "iu").shape, (batch, 2), "each image has a height and a width")
    return x.with_shape([batch, count * height * width, 4]), x.with_shape([batch, count * height * width, class_num])


@yolo_box.decomposition
def _(
    b: Builder, x: Value, image_sizes: Value, *, class_num: int, attributes: dict[str, Any], result: TensorType
) -> tuple[Value, Value]:
    cells = [x.shape[0], len(attributes["anchors"]) // 2, *x.shape[2:], 1]
    overlap, x = b.split(x, [cells[1] * attributes["iou_aware"], -1], 1)
    fields = b.transpose(b.cinn.reshape(x, [*cells[:2], 5 + class_num, *cells[2:4]]), [0, 1, 3, 4, 2])
    *geometry, presence, classes = b.split(fields, [1, 1, 1, 1, 1, class_num], -1)
    confidence = b.sigmoid(presence)
    if attributes["iou_aware"]:
        factor = attributes["iou_aware_factor"]
        confidence = b.pow(confidence, 1 - factor) * b.pow(b.sigmoid(b.cinn.reshape(overlap, cells)), factor)
    is_dropped = confidence < attributes["conf_thresh"]
    boxes = b.where(is_dropped, 0, _yolo_corners(b, geometry, b.cast(image_sizes, x.dtype), attributes))
    scores = b.where(is_dropped, 0, confidence * b.sigmoid(classes))
    return b.cinn.reshape(boxes, result.shape), b.cinn.reshape(scores, [*result.shape[:2], class_num])


def _yolo_corners(b: Builder, geometry: Sequence[Value], image_sizes: Value, attributes: dict[str, Any]) -> Value:
    cells, dtype, stretch = geometry[0].shape, geometry[0].dtype, attributes["scale_x_y"]
    lows, highs = [], []
    for side, extent in enumerate(reversed(b.unstack(image_sizes, 1, 2))):
        extent, count = along_axis(b, extent, 0, 5), cells[3 - side]
        anchors = along_axis(b, b.assign_value([cells[1]], dtype, attributes["anchors"][side::2]), 1, 5)
        cell = b.cinn.iota(cells, 3 - side, dtype) + b.sigmoid(geometry[side]) * stretch - 0.5 * (stretch - 1)
        half = b.exp(geometry[2 + side]) * anchors * extent / (2 * attributes["downsample_ratio"] * count)
        low, high = cell * extent / count - half, cell * extent / count + half
        lows.append(b.maximum(low, 0) if attributes["clip_bbox"] else low)
        highs.append(b.minimum(high, extent - 1) if attributes["clip_bbox"] else high)
    return b.concat(lows + highs, -1)


@pd_op.define()
def box_coder(
    check: Inference,
    priors: TensorType,
    variances: TensorType | None = None,
    targets: TensorType | None = None,
    *,
    code_type: Literal["encode_center_size", "decode_center_size"] = "encode_center_size",
    box_normalized: bool = True,
    axis: Literal[0, 1] = 0,
    variance: Floats = (),
) -> TensorType:
    """Encodes each target against each prior, or decodes a matrix of them, whose priors repeat along `axis`."""
    if targets is None or len(variance) not in (0, 4):
        raise ShapeError("there must be targets, and four variances or none")
    count = (priors.shape or (1,))[0]
    for boxes in filter(None, [priors, variances]):
        check.equal_shapes(boxes.shape, (count, 4), "a prior has four numbers and four variances")
        common_dtype(require_kind(targets, "f"), boxes)
    require_rank(targets, 2 if code_type == "encode_center_size" else 3, "the targets")
    check.equal(targets.shape[-1], 4, "a box has four numbers")
    if targets.rank == 2:
        return targets.with_shape([targets.shape[0], count, 4])
    check.equal(targets.shape[1 - axis], count, "each target has a prior")
    return targets


@box_coder.decomposition
def _(
    b: Builder,
    priors: Value,
    variances: Value | None,
    targets: Value,
    *,
    box_normalized: bool,
    axis: int,
    variance: Floats,
) -> Value:
    pixel, is_encoding = int(not box_normalized), targets.rank == 2
    shape = [priors.shape[0], 4] if is_encoding or axis == 0 else [priors.shape[0], 1, 4]
    spread = b.cinn.reshape(variances, shape) if variances else b.assign_value([4], priors.dtype, variance or [1.0] * 4)
    low, high = b.split_with_num(b.cinn.reshape(priors, shape), -1, 2)
    size = high - low + pixel
    centre = low + size * 0.5
    if is_encoding:
        low, high = b.split_with_num(b.unsqueeze(targets, 1), -1, 2)
        return b.concat([((low + high) * 0.5 - centre) / size, b.log(b.abs((high - low + pixel) / size))], -1) / spread
    shift, growth = b.split_with_num(targets * spread, -1, 2)
    centre, half = shift * size + centre, b.exp(growth) * size * 0.5
    return b.concat([centre - half, centre + half - pixel], -1)
