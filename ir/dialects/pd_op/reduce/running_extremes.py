"""The largest or smallest element so far, and its smooth form."""

from __future__ import annotations

from ....core.definition import pd_op
from ....core.inference import normal_axis, require_kind
from ....core.types import TensorType
from ..index.search import IndexType


def _running_extreme(x: TensorType, *, axis: int = -1, dtype: IndexType = "int64") -> tuple[TensorType, TensorType]:
    """The values and their indices. Of equal elements the last counts, and a NaN beats every number."""
    normal_axis(axis, x.rank)
    return require_kind(x, "iuf"), x.with_dtype(dtype)


cummax, cummin = (pd_op.define(name=name)(_running_extreme) for name in ("cummax", "cummin"))


@pd_op.define()
def logcumsumexp(
    x: TensorType, *, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False
) -> TensorType:
    x = x.with_shape([x.size]) if flatten else x
    normal_axis(axis, x.rank)
    return require_kind(x, "f")
