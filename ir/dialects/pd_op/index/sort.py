"""Ops that order elements. A NaN is the largest of all, and equal elements always keep their order."""

from __future__ import annotations

from typing import Literal

from ....core.attributes import Ints
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axis, reduced_shape, replaced
from ....core.types import INT64, TensorType
from ....dims import Dim
from ....errors import ShapeError
from .search import IndexType


def _with_indices(values: TensorType) -> tuple[TensorType, TensorType]:
    return values, values.with_dtype(INT64)


@pd_op.define()
def argsort(x: TensorType, *, axis: int = -1, descending: bool = False) -> tuple[TensorType, TensorType]:
    normal_axis(axis, x.rank)
    return _with_indices(x)


def _check_rank_in_row(check: Inference, x: TensorType, k: Dim, axis: int, least: int) -> None:
    check.at_most(least, k, f"k is at least {least}")
    check.at_most(k, (x.shape or (1,))[normal_axis(axis, x.rank)], "k is at most the size of the axis")


@pd_op.define()
def topk(
    check: Inference, x: TensorType, *, k: Dim = 1, axis: int = -1, largest: bool = True
) -> tuple[TensorType, TensorType]:
    """Always sorted, which also serves where Paddle's `sorted` allows any order."""
    _check_rank_in_row(check, x, k, axis, 0 if x.rank else 1)
    return _with_indices(x.with_shape(replaced(x.shape, axis % x.rank, k)) if x.rank else x)


@pd_op.define()
def kthvalue(
    check: Inference, x: TensorType, *, k: int = 1, axis: int = -1, keepdim: bool = False
) -> tuple[TensorType, TensorType]:
    _check_rank_in_row(check, x, k, axis, 1)
    return _with_indices(x.with_shape(reduced_shape(x.shape, (axis,), keepdim)))


@pd_op.define()
def unique(
    check: Inference,
    x: TensorType,
    *,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Ints = (),
    dtype: IndexType = "int64",
    is_sorted: Literal[True] = True,
) -> tuple[TensorType | None, ...]:
    """The distinct elements, or slices along `axis`, in order. Each further result is None unless it is asked for."""
    if len(axis) > min(x.rank, 1):
        raise ShapeError("unique works along at most one axis")
    x, number = (x, normal_axis(axis[0], x.rank)) if axis else (x.with_shape([x.size]), 0)
    count = check.unknown()
    extras = [(return_index, count), (return_inverse, x.shape[number]), (return_counts, count)]
    distinct = x.with_shape(replaced(x.shape, number, count))
    return distinct, *(TensorType([size], dtype) if is_wanted else None for is_wanted, size in extras)
