"""The reverse of a max pool."""

from __future__ import annotations

import math

from ....ir.core.types import TensorType
from ....ir.errors import KernelError
from ..index.gather import lies_in
from ..index.scatter import scattered
from ..registry import Array, ArrayModule, kernel


@kernel("unpool", "unpool3d")
def unpool(xp: ArrayModule, x: Array, indices: Array, *, result: TensorType) -> Array:
    planes, size = math.prod(x.shape[:2]), math.prod(map(int, result.shape[2:]))
    if not lies_in(indices, 0, size):
        raise KernelError(f"an index is out of range for a plane of {size} elements")
    places = indices.reshape(planes, math.prod(x.shape[2:])).astype(xp.int64) + xp.arange(planes)[:, None] * size
    return scattered(xp, xp.zeros(planes * size, x.dtype), places.ravel(), x.ravel()).reshape(result.shape)
