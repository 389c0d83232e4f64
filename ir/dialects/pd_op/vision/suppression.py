"""Non-maximum suppression. The boxes that are kept of all images come in one list, with a count for each image."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.types import INT32, INT64, TensorType
from ....dims import Dim
from ....errors import ShapeError, UnsupportedError

Results = tuple[TensorType, TensorType, TensorType]


def _detections(check: Inference, boxes: TensorType, scores: TensorType, images: Dim) -> Results:
    """Rows of class, score and box; where each box is in the input; and the counts."""
    if isinstance(boxes.shape[2], int) and boxes.shape[2] != 4:
        raise UnsupportedError("polygons cannot be suppressed, only boxes of four numbers")
    check.equal(boxes.shape[2], 4, "a box has four numbers")
    count, dtype = check.unknown(), common_dtype(require_kind(boxes, "f"), scores)
    return TensorType([count, 6], dtype), TensorType([count, 1], INT32), TensorType([images], INT32)


def _shared_by_classes(check: Inference, boxes: TensorType, scores: TensorType) -> Results:
    require_rank(boxes, 3, "the boxes")
    require_rank(scores, 3, "the scores")
    check.equal_shapes(boxes.shape[:2], scores.shape[::2], "each box of each image has scores")
    return _detections(check, boxes, scores, boxes.shape[0])


@pd_op.define()
def multiclass_nms3(
    check: Inference,
    boxes: TensorType,
    scores: TensorType,
    rois_num: TensorType | None = None,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> Results:
    """Scores are [image, class, box]; or [region, class], with a box for each and `rois_num` regions to an image."""
    if scores.rank != 2:
        return _shared_by_classes(check, boxes, scores)
    if rois_num is None:
        raise ShapeError("scores for regions need rois_num, the number of regions of each image")
    check.equal_shapes(boxes.shape[:-1], scores.shape, "each score has a box")
    return _detections(check, boxes, scores, require_kind(rois_num, "iu", "rois_num").size)


@pd_op.define()
def matrix_nms(
    check: Inference,
    boxes: TensorType,
    scores: TensorType,
    *,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    post_threshold: float = 0.0,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
) -> Results:
    """Lowers the score of a box that overlaps a better one, and drops only those that end too low."""
    return _shared_by_classes(check, boxes, scores)


@pd_op.define()
def generate_proposals(
    check: Inference,
    scores: TensorType,
    deltas: TensorType,
    image_sizes: TensorType,
    anchors: TensorType,
    variances: TensorType,
    *,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = True,
) -> Results:
    """The best anchors, moved by their deltas; their scores; and the counts. An image with none gets a box of zeros."""
    require_rank(scores, 4, "the scores")
    batch, count, height, width = scores.shape
    check.equal_shapes(deltas.shape, (batch, 4 * count, height, width), "each score has four deltas")
    check.equal_shapes(image_sizes.shape[:-1], (batch,), "each image has a size")
    check.at_most(2, image_sizes.shape[1], "each image has a height and a width")
    for table in (anchors, variances):
        check.equal(table.size, 4 * count * height * width, "each score has an anchor and its variances")
    kept, dtype = check.unknown(), common_dtype(require_kind(scores, "f"), deltas, image_sizes, anchors, variances)
    return TensorType([kept, 4], dtype), TensorType([kept, 1], dtype), TensorType([batch], INT32)


@pd_op.define()
def nms(check: Inference, boxes: TensorType, *, threshold: float = 1.0) -> TensorType:
    """The indices of the boxes whose intersection over union with each kept box before them is at most `threshold`."""
    check.equal_shapes(require_kind(boxes, "f", "the boxes").shape[1:], (4,), "a box has four numbers")
    return TensorType([check.unknown()], INT64)
