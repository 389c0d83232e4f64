"""Conversion between element types, which no other op does by itself."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.operations import Operation
from ....core.types import Index, TensorType, kind_of
from ....dims import Expr
from ...error_bounds import Bounds, Summation, is_integer, jumps_at_zero
from ...primitive import Elementwise
from ...scalars import Arithmetic, Element


class Cast(Elementwise):
    def shape_rule(self, x: TensorType, *, dtype: str) -> TensorType:
        return x.with_dtype(dtype)

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        return math.cast(operands[0], op.result.dtype)

    def to_pd(self, b: Builder, op: Operation) -> None:
        return None

    def interval(self, b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
        return jumps_at_zero(b, op, operands)

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        """A float that is in doubt still gives a certain integer if both its ends truncate to the same one."""
        (x,) = operands
        if is_integer(op) and kind_of(op.input.dtype) == "f" and not x.is_exact:
            operands = [Bounds(x.value, b.trunc(x.low), b.trunc(x.high))]
        return super().error_bounds(b, op, operands, summation)


cast = pd_op.add(Cast("cast"))


@cast.folding
def _(op: Operation, x: np.ndarray) -> np.ndarray | None:
    is_dim_to_bool = op["dtype"] == "bool" and any(isinstance(element, Expr) for element in x.flat)
    return None if is_dim_to_bool else x
