"""Running sums and products. An `exclusive` one leaves out each element itself."""

from __future__ import annotations

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import normal_axis, replaced, require_kind
from ....core.operations import Value
from ....core.types import FLOAT64, TensorType, kind_of
from ..shape.slice import sliced


@pd_op.define()
def cumsum(
    x: TensorType, *, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> TensorType:
    return cumprod.infer(x.with_shape([x.size]) if flatten else x, dim=axis)


@pd_op.define()
def cumprod(x: TensorType, *, dim: int = -1, exclusive: bool = False, reverse: bool = False) -> TensorType:
    normal_axis(dim, x.rank)
    return require_kind(x, "iufc")


@cumsum.to_cinn
def _(b: Builder, x: Value, *, axis: int, flatten: bool, exclusive: bool, reverse: bool, result: TensorType) -> Value:
    """Floats are added in float64, since a running sum cannot be made of short ones."""
    x = b.cinn.reshape(x, [x.tensor.size]) if flatten or not x.rank else x
    axis = normal_axis(axis, x.rank)
    x = b.cinn.reverse(x, axis) if reverse else x
    if exclusive:
        nothing = (0,) * x.rank
        x = sliced(b, b.cinn.pad(x, replaced(nothing, axis, 1), nothing), {axis: (0, 1, x.shape[axis])})
    totals = b.cast(b.cinn.running_sum(b.cast(x, FLOAT64) if kind_of(x.dtype) == "f" else x, axis), x.dtype)
    return b.cinn.reshape(b.cinn.reverse(totals, axis) if reverse else totals, result.shape)
