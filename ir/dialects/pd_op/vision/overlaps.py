"""Non-maximum suppression in its plain form: one list of boxes, the best first."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import Inference, require_kind
from ....core.types import INT64, TensorType


@pd_op.define()
def nms(check: Inference, boxes: TensorType, *, threshold: float = 1.0) -> TensorType:
    """The indices of the boxes whose intersection over union with each kept box before them is at most `threshold`."""
    check.equal_shapes(require_kind(boxes, "f", "the boxes").shape[1:], (4,), "a box has four numbers")
    return TensorType([check.unknown()], INT64)
