"""Non-maximum suppression in its plain form."""

from __future__ import annotations

import numpy as np

from ..registry import Array, ArrayModule, host_only, kernel


def _areas(low: Array, high: Array) -> Array:
    return np.maximum(high - low, 0).prod(-1)


@kernel()
@host_only
def nms(xp: ArrayModule, boxes: Array, *, threshold: float) -> Array:
    low, high = boxes[:, :2], boxes[:, 2:]
    areas, left, kept = (high - low).prod(-1), xp.arange(len(boxes)), []
    while left.size:
        best, left = left[0], left[1:]
        shared = _areas(xp.maximum(low[best], low[left]), xp.minimum(high[best], high[left]))
        left = left[~(shared / (areas[best] + areas[left] - shared) > threshold)]
        kept.append(best)
    return xp.asarray(kept, xp.int64)
