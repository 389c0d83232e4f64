"""Max pooling within boxes."""

from __future__ import annotations

import numpy as np

from ....ir.core.types import TensorType
from ....ir.errors import KernelError
from ..registry import Array, ArrayModule, host_only, kernel
from .regions import spans


def _bins(first: int, last: int, count: int, extent: int) -> list[slice]:
    """Paddle works out the edges in float32, which decides the pixel that a bin ends on."""
    edges = np.arange(count + 1, dtype=np.float32) * (np.float32(max(last - first + 1, 1)) / np.float32(count))
    starts, ends = (
        np.clip(edge.astype(np.int64) + first, 0, extent) for edge in (np.floor(edges[:-1]), np.ceil(edges[1:]))
    )
    return list(map(slice, starts, ends))


@kernel()
@host_only
def roi_pool(
    xp: ArrayModule, x: Array, boxes: Array, counts: Array | None, *, spatial_scale: float, result: TensorType
) -> Array:
    scaled = (boxes * spatial_scale).astype(xp.float64)
    if not (xp.abs(scaled) < 2**31).all():
        raise KernelError("a box is not finite, or is too large for its pixels to be counted")
    corners = xp.trunc(scaled + xp.copysign(0.5, scaled)).astype(xp.int64).tolist()  # a half goes away from zero
    pooled = xp.zeros(result.shape, x.dtype)
    for image, span in zip(x, spans(counts, len(boxes)), strict=True):
        for target, (left, top, right, bottom) in zip(pooled[span], corners[span], strict=True):
            rows, columns = map(_bins, (top, left), (bottom, right), pooled.shape[2:], x.shape[2:])
            for row, column in np.ndindex(pooled.shape[2:]):
                if (pixels := image[:, rows[row], columns[column]]).size:
                    target[:, row, column] = pixels.max((1, 2))
    return pooled
