"""Medians and modes, with the index at which each was found."""

from __future__ import annotations

from typing import Literal

from ....core.attributes import Ints
from ....core.definition import pd_op
from ....core.inference import Inference, reduced_axes, reduced_shape, require_kind
from ....core.types import INT64, TensorType


def _reduced(check: Inference, x: TensorType, axes: Ints, keepdim: bool) -> tuple[TensorType, TensorType]:
    for axis in reduced_axes(axes, x.rank):
        check.at_most(1, x.shape[axis], "no elements have a median or a mode")
    values = require_kind(x, "iuf").with_shape(reduced_shape(x.shape, axes, keepdim))
    return values, values.with_dtype(INT64)


def _median(
    check: Inference, x: TensorType, *, axis: Ints = (), keepdim: bool = False, mode: Literal["avg", "min"] = "avg"
) -> tuple[TensorType, ...]:
    """Of two middle elements, "avg" takes the mean, which has no index, and "min" the lower.

    `nanmedian` leaves out NaNs, and has the index -1 where that leaves nothing.
    """
    values, indices = _reduced(check, x, axis, keepdim)
    return (require_kind(values, "f"),) if mode == "avg" else (values, indices)


median, nanmedian = (pd_op.define(name=name)(_median) for name in ("median", "nanmedian"))


@pd_op.define()
def mode(check: Inference, x: TensorType, *, axis: int = -1, keepdim: bool = False) -> tuple[TensorType, TensorType]:
    """The smallest of the commonest elements, and the last place that has it. No two NaNs are alike."""
    return _reduced(check, x, (axis,), keepdim)
