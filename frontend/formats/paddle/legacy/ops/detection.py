"""The ops of object detectors."""

from __future__ import annotations

from typing import Any

import numpy as np

from ......ir import Builder
from ......ir.core import limits
from ......ir.core.attributes import Floats, Ints
from ......ir.core.inference import require_rank
from ......ir.core.operations import Value
from ......ir.core.types import FLOAT32, INT32
from ......ir.dialects.pd_op.structure.control_flow import build_if
from ......ir.errors import ShapeError, UnsupportedError
from .elementwise import rounded_away_from_zero
from .rule import keep, rename, spelled

_FOUND = "RpnRois RpnRoiProbs RpnRoisNum"
_PROPOSALS = {"pre_nms_top_n": "pre_nms_topN", "post_nms_top_n": "post_nms_topN"}

keep("yolo_box", "X ImgSize", "Boxes Scores")
keep("prior_box", "Input Image", "Boxes Variances")
keep("box_coder", "PriorBox PriorBoxVar TargetBox", "OutputBox")
keep("roi_align roi_pool", "X ROIs RoisNum")
keep("nms", "Boxes", "KeepBoxesIdxs", threshold="iou_threshold")
keep("matrix_nms", "BBoxes Scores", "Out Index RoisNum")
keep("multiclass_nms3", "BBoxes Scores RoisNum", "Out Index NmsRoisNum")
keep("distribute_fpn_proposals", "FpnRois RoisNum", "MultiFpnRois* MultiLevelRoIsNum* RestoreIndex")
rename("multiclass_nms2", "multiclass_nms3", "BBoxes Scores", "Out Index")
rename(
    "generate_proposals_v2", "generate_proposals", "Scores BboxDeltas ImShape Anchors Variances", _FOUND, **_PROPOSALS
)


@spelled("multiclass_nms", "BBoxes Scores", "Out", "multiclass_nms3")
def _(b: Builder, boxes: Value, scores: Value, *, attributes: Any) -> Value:
    """With nothing found, the result is `[[-1]]`."""
    found = b.multiclass_nms3(boxes, scores, **attributes)[0]
    return build_if(b, b.numel(found) > 0, lambda: [found], lambda: [b.full([1, 1], -1, found.dtype)])[0]


def _centres(b: Builder, x: Value, steps: Value, offset: Value) -> Value:
    """`(x, y, x, y)` for each cell of a feature map, shaped to broadcast against a list of boxes."""
    require_rank(x.tensor, 4)
    rows, columns = (b.cinn.iota([*x.shape[2:], 1], axis, FLOAT32) for axis in (0, 1))
    return b.tile(b.stack([columns, rows], -1) * steps + offset, [2])


def _table(b: Builder, numbers: Any, shape: Ints) -> Value:
    return b.assign_value(shape, FLOAT32, [float(number) for number in np.ravel(numbers)])


def _with_variances(b: Builder, boxes: Value, variances: Floats) -> tuple[Value, Value]:
    return boxes, b.cinn.broadcast(_table(b, variances, (4,)), boxes.shape)


@spelled("anchor_generator", "Input", "Anchors Variances")
def _(
    b: Builder,
    x: Value,
    *,
    anchor_sizes: Floats,
    aspect_ratios: Floats,
    variances: Floats,
    stride: Floats = (16.0, 16.0),
    offset: float = 0.5,
) -> tuple[Value, Value]:
    limits.LIST.check(len(anchor_sizes) * len(aspect_ratios))
    if len(stride) != 2:
        raise ShapeError("anchors have a stride for each of two axes")
    with np.errstate(all="ignore"):
        widths = np.floor(np.sqrt(np.prod(stride) / np.array(aspect_ratios)) + 0.5)
        bases = np.stack([widths, np.floor(widths * aspect_ratios + 0.5)], -1)
        reach = (bases[:, None] * np.array(anchor_sizes)[:, None] / stride - 1).reshape(-1, 2) / 2
    steps = _table(b, stride, (2,))
    corners = _table(b, np.hstack([-reach, reach]), (len(reach), 4))
    return _with_variances(b, _centres(b, x, steps, (steps - 1) * offset) + corners, variances)


@spelled("density_prior_box", "Input Image", "Boxes Variances")
def _(
    b: Builder,
    x: Value,
    image: Value,
    *,
    variances: Floats,
    fixed_sizes: Floats = (),
    fixed_ratios: Floats = (),
    densities: Ints = (),
    step_w: float = 0.0,
    step_h: float = 0.0,
    offset: float = 0.5,
    flatten_to_2d: bool = False,
) -> tuple[Value, Value]:
    """Each size comes as a square of `density` boxes a side, spread over the cell. Boxes never leave the image."""
    require_rank(image.tensor, 4, "the image")
    if len(densities) != len(fixed_sizes) or min(densities, default=0) < 1:
        raise ShapeError("each size of box has a positive density")
    limits.LIST.check(sum(density**2 for density in densities) * max(len(fixed_ratios), 1))
    extent, cells = (b.cast(b.flip(b.slice(b.shape(each), [2], [4], [0]), [0]), FLOAT32) for each in (image, x))
    steps = _table(b, [step_w, step_h], (2,)) if step_w and step_h else extent / cells
    with np.errstate(all="ignore"):
        rows = [
            (density, column, row, size * np.sqrt(ratio) / 2, size / np.sqrt(ratio) / 2)
            for size, density in zip(fixed_sizes, densities, strict=True)
            for ratio in fixed_ratios
            for row, column in np.ndindex(density, density)
        ]
    density, position, reach = b.split(_table(b, rows, (len(rows), 5)), [1, 2, 2], 1)
    average = b.floor(b.mean(steps))
    shift = b.floor(average / density) * (position + 0.5) - average / 2
    boxes = (_centres(b, x, steps, steps * offset) + b.concat([shift - reach, shift + reach], 1)) / b.tile(extent, [2])
    low, high = b.split_with_num(boxes, -1, 2)
    boxes = b.concat([b.maximum(low, 0), b.minimum(high, 1)], -1)
    return _with_variances(b, b.flatten(boxes, 0, 2) if flatten_to_2d else boxes, variances)


@spelled("box_clip", "Input ImInfo", "Output")
def _(b: Builder, boxes: Value, image: Value) -> Value:
    """For one image, which is given as its height, its width and the scale that it was resized by."""
    height, width, scale = b.unstack(b.cinn.reshape(image, [3]))
    last = b.tile(rounded_away_from_zero(b, b.stack([width, height]) / scale) - 1, [2])
    return b.cinn.reshape(b.maximum(b.minimum(b.reshape(boxes, [-1, 4]), last), 0), boxes.shape)


@spelled("iou_similarity", "X Y")
def _(b: Builder, x: Value, y: Value, *, box_normalized: bool = True) -> Value:
    (x_low, x_high), (y_low, y_high) = b.split_with_num(b.unsqueeze(x, 1), -1, 2), b.split_with_num(y, -1, 2)
    pixel = int(not box_normalized)
    shared = b.prod(b.maximum(b.minimum(x_high, y_high) - b.maximum(x_low, y_low) + pixel, 0), -1)
    return shared / (b.prod(x_high - x_low + pixel, -1) + b.prod(y_high - y_low + pixel, -1) - shared + 1e-10)


@spelled("generate_proposals", "Scores BboxDeltas ImInfo Anchors Variances", _FOUND, "generate_proposals", **_PROPOSALS)
def _(
    b: Builder,
    scores: Value,
    deltas: Value,
    images: Value,
    anchors: Value,
    variances: Value,
    *,
    min_size: float,
    attributes: Any,
) -> tuple[Value, ...]:
    """It measures boxes at each image's first scale, which cannot matter for a least size of one pixel."""
    if min_size > 1:
        raise UnsupportedError(f"attribute min_size cannot be {min_size}; it must be at most 1")
    return b.generate_proposals(scores, deltas, images, anchors, variances, **attributes)


@spelled(
    "collect_fpn_proposals",
    "MultiLevelRois* MultiLevelScores* MultiLevelRoIsNum*",
    "FpnRois RoisNum",
    most="post_nms_topN",
)
def _(
    b: Builder, boxes: tuple[Value, ...], scores: tuple[Value, ...], counts: tuple[Value, ...] = (), *, most: int
) -> tuple[Value, Value]:
    """The best boxes of all levels and images, then put in the order of their images. No counts means one image."""
    counts = counts or tuple(b.slice(b.shape(level), [0], [1], [0]) for level in boxes)
    images = b.cinn.iota([counts[0].tensor.size])
    owners = b.concat([b.repeat_interleave_with_tensor_index(images, count) for count in counts])
    best = b.slice(b.argsort(b.flatten(b.concat(scores)), descending=True)[1], [0], [most], [0])
    owners, order = b.argsort(b.gather(owners, best))
    kept = b.sum(b.equal(b.unsqueeze(images, 1), owners), 1)
    return b.gather(b.concat(boxes), b.gather(best, order)), b.cast(kept, INT32)
