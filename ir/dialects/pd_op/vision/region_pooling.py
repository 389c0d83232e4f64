"""Max pooling within boxes, whose corners are rounded to whole pixels."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import Inference
from ....core.types import TensorType
from .regions import roi_align


@pd_op.define()
def roi_pool(
    check: Inference,
    x: TensorType,
    boxes: TensorType,
    counts: TensorType | None = None,
    *,
    pooled_height: int = 1,
    pooled_width: int = 1,
    spatial_scale: float = 1.0,
) -> TensorType:
    """A bin that lies outside the image gives zero."""
    return roi_align.infer(check, x, boxes, counts, pooled_height=pooled_height, pooled_width=pooled_width)
