"""Puts the results of a max pool back where its indices say, among zeros. Of equal indices the last counts."""

from __future__ import annotations

from typing import Literal

from ....core.attributes import Dims
from ....core.definition import pd_op
from ....core.inference import Inference, require_kind, require_rank
from ....core.types import TensorType
from ....errors import ShapeError


def _unpooled(check: Inference, x: TensorType, indices: TensorType, output_size: Dims, count: int) -> TensorType:
    require_rank(x, count + 2)
    check.equal_shapes(x.shape, require_kind(indices, "iu", "an index").shape, "each element has an index")
    if len(output_size) not in (count, x.rank):
        raise ShapeError(f"output_size needs an entry for each of {count} spatial axes")
    for size in output_size[-count:]:
        check.at_most(1, size, "output_size must be given, and be positive")
    return x.with_shape([*x.shape[:2], *output_size[-count:]])


@pd_op.define()
def unpool(
    check: Inference, x: TensorType, indices: TensorType, *, output_size: Dims, data_format: Literal["NCHW"] = "NCHW"
) -> TensorType:
    return _unpooled(check, x, indices, output_size, 2)


@pd_op.define()
def unpool3d(
    check: Inference, x: TensorType, indices: TensorType, *, output_size: Dims, data_format: Literal["NCDHW"] = "NCDHW"
) -> TensorType:
    return _unpooled(check, x, indices, output_size, 3)
