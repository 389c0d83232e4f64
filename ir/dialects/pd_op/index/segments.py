"""Rows that are combined by the group they belong to, as in graph networks. A group with no rows gives zeros."""

from __future__ import annotations

from typing import Literal

from .... import dims
from ....core.definition import pd_op
from ....core.inference import Inference, require_kind
from ....core.types import TensorType, size_of
from ....dims import Dim
from ....errors import ShapeError

Pool = Literal["SUM", "MEAN", "MAX", "MIN"]


def _groups_of(x: TensorType, count: Dim) -> TensorType:
    if not require_kind(x, "iuf").rank:
        raise ShapeError("the input needs an axis of rows")
    return x.with_shape([count, *x.shape[1:]])


@pd_op.define()
def segment_pool(check: Inference, x: TensorType, segments: TensorType, *, pooltype: Pool = "SUM") -> TensorType:
    """`segments` has each row's group, in rising order."""
    result = _groups_of(x, check.unknown())
    check.equal(require_kind(segments, "iu", "an index").size, x.shape[0], "each row has a segment")
    return result


@pd_op.define()
def send_u_recv(
    check: Inference,
    x: TensorType,
    sources: TensorType,
    targets: TensorType,
    *,
    out_size: Dim = 0,
    reduce_op: Pool = "SUM",
) -> TensorType:
    """Each edge sends a row of `x` to a row of the result. That has as many as `x`, unless `out_size` is positive."""
    sources, targets = (require_kind(ends, "iu", "an index") for ends in (sources, targets))
    check.equal(sources.size, targets.size, "each edge has a source and a target")
    return _groups_of(x, dims.select(out_size - 1, out_size, size_of(x.shape[:1])))
