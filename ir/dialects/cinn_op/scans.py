"""Primitives that keep a running total along an axis."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import require_kind
from ...core.operations import Operation, Value
from ...core.types import INT64, TensorType
from ...errors import ShapeError
from ..error_bounds import Bounds, Summation, applied, exact_if_certain, is_integer, summed
from ..primitive import Scan
from ..scalars import SUM, Combiner


class RunningSum(Scan):
    def shape_rule(self, x: TensorType, *, axis: int) -> TensorType:
        """It adds in the type of `x`, and may group the terms in any way."""
        if not 0 <= axis < x.rank:
            raise ShapeError(f"axis {axis} is not one of {x.rank} axes")
        return require_kind(x, "iuf")

    def combiner(self, op: Operation) -> Combiner:
        return SUM._replace(identity=_negative_zero)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.cumsum(op.input, op["axis"])

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        if is_integer(op):
            return exact_if_certain(b, op, operands, lambda marks: applied(b, op, [b.cast(marks, INT64)]) > 0)
        length = op.input.shape[op["axis"]]
        return summed(b, op, operands, length, length)


def _negative_zero(dtype: np.dtype) -> float:
    """Adding it changes nothing, not even the sign of a first element that is zero."""
    return -0.0


running_sum = cinn_op.add(RunningSum("running_sum"))
