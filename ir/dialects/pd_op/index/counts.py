"""Ops that count elements: by value, by bin, or by run."""

from __future__ import annotations

import math

from ....core.attributes import Ints
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axis, replaced, require_kind, require_rank
from ....core.types import FLOAT32, FLOAT64, INT64, TensorType
from ....dims import Dim
from ....errors import ShapeError
from .search import IndexType


def _check_weights(check: Inference, x: TensorType, weights: TensorType) -> None:
    check.equal_shapes(x.shape, require_kind(weights, "iuf", "the weights").shape, "each element has a weight")


@pd_op.define()
def bincount(check: Inference, x: TensorType, weights: TensorType | None = None, *, minlength: Dim = 0) -> TensorType:
    require_rank(require_kind(x, "iu"), 1)
    check.at_most(0, minlength, "minlength cannot be negative")
    if weights:
        _check_weights(check, x, weights)
    return TensorType([check.unknown()], INT64 if not weights else FLOAT32 if weights.dtype == FLOAT32 else FLOAT64)


@pd_op.define()
def histogram(
    check: Inference,
    x: TensorType,
    weights: TensorType | None = None,
    *,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    density: bool = False,
) -> TensorType:
    """`min` and `max` are cast to the type of `x`. If they are then equal, the bins span the elements."""
    require_kind(x, "iuf")
    if bins < 1 or not -math.inf < min <= max < math.inf:
        raise ShapeError("a histogram needs at least one bin, and a finite range that does not run backwards")
    if weights:
        _check_weights(check, x, weights)
    return TensorType([bins], FLOAT32 if weights or density else INT64)


@pd_op.define()
def unique_consecutive(
    check: Inference,
    x: TensorType,
    *,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Ints = (),
    dtype: IndexType = "int64",
) -> tuple[TensorType | None, ...]:
    """The first of each run of equal elements, or slices along `axis`. A further result is None unless asked for."""
    if len(axis) > min(x.rank, 1):
        raise ShapeError("unique_consecutive works along at most one axis")
    x, number = (x, normal_axis(axis[0], x.rank)) if axis else (x.with_shape([x.size]), 0)
    count = check.unknown()
    extras = [(return_inverse, x.shape[number]), (return_counts, count)]
    firsts = x.with_shape(replaced(x.shape, number, count))
    return firsts, *(TensorType([size], dtype) if is_wanted else None for is_wanted, size in extras)
