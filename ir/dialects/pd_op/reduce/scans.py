"""Running sums and products. An `exclusive` one leaves out each element itself."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import normal_axis, require_kind
from ....core.types import TensorType


@pd_op.define()
def cumsum(
    x: TensorType, *, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> TensorType:
    return cumprod.infer(x.with_shape([x.size]) if flatten else x, dim=axis)


@pd_op.define()
def cumprod(x: TensorType, *, dim: int = -1, exclusive: bool = False, reverse: bool = False) -> TensorType:
    normal_axis(dim, x.rank)
    return require_kind(x, "iufc")
