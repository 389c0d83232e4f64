"""Rows that are combined by the group they belong to."""

from __future__ import annotations

from ....ir.core.types import TensorType, extreme_of, kind_of
from ....ir.errors import KernelError
from ..elementwise.arithmetic import divide
from ..registry import Array, ArrayModule, kernel
from .gather import lies_in
from .scatter import scattered


def _row_numbers(numbers: Array, count: int) -> Array:
    if not lies_in(numbers, 0, count):
        raise KernelError(f"an index is out of range for {count} rows")
    return numbers.ravel().astype("int64", copy=False)


def _pooled(xp: ArrayModule, rows: Array, groups: Array, count: int, pool: str) -> Array:
    groups = _row_numbers(groups, count)
    combine, identity = {
        "MAX": (xp.maximum, extreme_of(rows.dtype, highest=False)),
        "MIN": (xp.minimum, extreme_of(rows.dtype, highest=True)),
    }.get(pool, (xp.add, 0))
    totals = scattered(xp, xp.full((count, *rows.shape[1:]), identity, rows.dtype), groups, rows, combine)
    sizes = scattered(xp, xp.zeros(count, xp.int64), groups, 1, xp.add).reshape(count, *[1] * (rows.ndim - 1))
    if pool == "MEAN":
        wide = {"i": xp.int64, "u": xp.uint64}.get(kind_of(rows.dtype), rows.dtype)
        return divide(xp, totals.astype(wide), xp.maximum(sizes, 1).astype(wide)).astype(rows.dtype)
    return xp.where(sizes > 0, totals, 0)


@kernel()
def segment_pool(xp: ArrayModule, x: Array, segments: Array, *, pooltype: str) -> Array:
    segments = segments.ravel()
    if (segments[1:] < segments[:-1]).any():
        raise KernelError("the segments must be in rising order")
    return _pooled(xp, x, segments, int(segments[-1]) + 1 if segments.size else 0, pooltype)


@kernel()
def send_u_recv(
    xp: ArrayModule, x: Array, sources: Array, targets: Array, *, reduce_op: str, result: TensorType
) -> Array:
    return _pooled(xp, x[_row_numbers(sources, len(x))], targets, int(result.shape[0]), reduce_op)
