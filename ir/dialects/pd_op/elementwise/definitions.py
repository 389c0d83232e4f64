"""Ways to declare an elementwise op in a line."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....core.builder import Builder
from ....core.definition import OpDefinition, pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Operation, Value
from ....core.types import FLOAT32, Index, TensorType, is_inexact, kind_of
from ...error_bounds import Bounds, IntervalRule
from ...primitive import Elementwise
from ...scalars import Arithmetic, Element, ScalarFunction


class ScalarOp(Elementwise):
    """A primitive that applies the scalar function of its own name."""

    def __init__(self, function: ScalarFunction, interval: IntervalRule, kinds: str) -> None:
        """`kinds` holds NumPy's letters for the element types that it takes."""
        self.function: ScalarFunction = function
        self._interval, self.kinds = interval, kinds
        super().__init__(function)

    def element(self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]) -> Element:
        return math.apply(self.function, *operands)

    def to_pd(self, b: Builder, op: Operation) -> None:
        return None

    def interval(self, b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
        return self._interval(b, op, operands)


class Unary(ScalarOp):
    def shape_rule(self, x: TensorType) -> TensorType:
        return require_kind(x, self.kinds)


class Binary(ScalarOp):
    def shape_rule(self, check: Inference, x: TensorType, y: TensorType) -> TensorType:
        return TensorType(check.broadcast(x.shape, y.shape), common_dtype(require_kind(x, self.kinds), y))


class RealFunction(ScalarOp):
    def __init__(self, function: ScalarFunction, interval: IntervalRule, kinds: str = "iufc") -> None:
        super().__init__(function, interval, kinds)
        self.decomposition(self._on_floats)

    def shape_rule(self, x: TensorType) -> TensorType:
        return _real(require_kind(x, self.kinds))

    def _on_floats(self, b: Builder, x: Value) -> Value | None:
        return None if kind_of(x.dtype) == "f" else b.create(self, b.cast(x, FLOAT32))


def unary_composite(name: str, kinds: str) -> OpDefinition:
    def infer(x: TensorType) -> TensorType:
        return require_kind(x, kinds)

    return pd_op.define(name=name)(infer)


def fold_dims(definition: OpDefinition, function: Callable[..., Any]) -> None:
    """Let shape arithmetic go through this op: `function` does to dims what the op does to integers."""

    @definition.folding
    def _(op: Operation, *operands: np.ndarray) -> Any:
        is_integral = kind_of(op.input.dtype) in "iu"
        return np.frompyfunc(function, len(operands), 1)(*operands) if is_integral else None


def _real(x: TensorType) -> TensorType:
    """Paddle computes these on integers too, in float32."""
    return x if is_inexact(require_kind(x, "iufc").dtype) else x.with_dtype(FLOAT32)


def real_composite(rule: Callable[[Builder, Value], Value | None]) -> OpDefinition:
    """An op named after its decomposition, which sees only floats."""
    definition = pd_op.define(name=rule.__name__)(_real)

    @definition.decomposition
    def _(b: Builder, x: Value, *, result: TensorType) -> Value | None:
        return rule(b, x if x.dtype == result.dtype else b.cast(x, result.dtype))

    return definition
