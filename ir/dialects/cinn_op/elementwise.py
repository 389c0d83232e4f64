"""The elementwise primitives whose form differs from their `pd_op` one. The others stand with their families."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import Inference, common_dtype, require_kind
from ...core.operations import Operation, Value
from ...core.types import BOOL, FLOAT64, INT64, Index, TensorType
from ...errors import ShapeError
from ..error_bounds import Bounds, exact_if_certain, jumps_where_equal, monotonic
from ..primitive import Elementwise
from ..scalars import Arithmetic, Element


class Scale(Elementwise):
    def shape_rule(
        self, x: TensorType, *, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True
    ) -> TensorType:
        return require_kind(x, "iuf")

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        (x,), factor, bias = operands, op["scale"], op["bias"]
        if op["bias_after_scale"]:
            return math.apply("add", math.apply("multiply", x, factor), bias)
        return math.apply("multiply", math.apply("add", x, bias), factor)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.scale(op.input, b.full([1], op["scale"], FLOAT64), op["bias"], op["bias_after_scale"])

    def interval(self, b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
        return monotonic(b, op, operands)


class LogicalRightShift(Elementwise):
    def shape_rule(self, check: Inference, x: TensorType, count: TensorType) -> TensorType:
        """Shifts an int64 right, with zeros coming in. The count is taken modulo 64."""
        if common_dtype(x, count) != INT64:
            raise ShapeError(f"the input cannot be of type {x.dtype}")
        return x.with_shape(check.broadcast(x.shape, count.shape))

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        return math.apply("logical_right_shift", *operands)

    def to_pd(self, b: Builder, op: Operation) -> Value:
        x, count = op.operands
        return b.bitwise_right_shift(x, b.bitwise_and(count, 63), is_arithmetic=False)

    def interval(self, b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
        return exact_if_certain(b, op, operands)


class IsClose(Elementwise):
    def shape_rule(
        self,
        check: Inference,
        x: TensorType,
        y: TensorType,
        *,
        rtol: float = 1e-5,
        atol: float = 1e-8,
        equal_nan: bool = False,
    ) -> TensorType:
        common_dtype(require_kind(x, "biuf"), y)
        return TensorType(check.broadcast(x.shape, y.shape), BOOL)

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        apply, (x, y) = math.apply, (math.cast(each, FLOAT64) for each in operands)  # the tolerances are float64
        tolerance = apply("add", op["atol"], apply("multiply", op["rtol"], apply("abs", y)))
        is_near = apply("less_equal", apply("abs", apply("subtract", x, y)), tolerance)
        is_finite = apply("less_than", apply("abs", y), np.inf)
        is_close = apply("logical_or", apply("equal", x, y), apply("logical_and", is_near, is_finite))
        are_nan = apply("logical_and", apply("not_equal", x, x), apply("not_equal", y, y))
        return apply("logical_or", is_close, are_nan) if op["equal_nan"] else is_close

    def to_pd(self, b: Builder, op: Operation) -> Value:
        return b.isclose(*op.operands, **op.attributes)

    def interval(self, b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
        """Below an `rtol` of 1, two numbers only grow less close as they move apart."""
        return (jumps_where_equal if 0 <= op["rtol"] < 1 else exact_if_certain)(b, op, operands)


scale = cinn_op.add(Scale("scale"))
logical_right_shift = cinn_op.add(LogicalRightShift("logical_right_shift"))
isclose = cinn_op.add(IsClose("isclose"))
