"""Ways to declare an elementwise op in a line."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....core.builder import Builder
from ....core.definition import OpDefinition, Trait, pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.operations import Operation, Value
from ....core.types import FLOAT32, TensorType, kind_of


def binary(name: str, kinds: str, *traits: Trait, result: np.dtype | None = None) -> OpDefinition:
    def infer(check: Inference, x: TensorType, y: TensorType) -> TensorType:
        dtype = common_dtype(require_kind(x, kinds), y)
        return TensorType(check.broadcast(x.shape, y.shape), dtype if result is None else result)

    return pd_op.define(*traits, name=name)(infer)


def fold_dims(definition: OpDefinition, function: Callable[..., Any]) -> None:
    """Let shape arithmetic go through this op: `function` does to dims what the op does to integers."""

    @definition.folding
    def _(op: Operation, *operands: np.ndarray) -> Any:
        is_integral = kind_of(op.input.dtype) in "iu"
        return np.frompyfunc(function, len(operands), 1)(*operands) if is_integral else None


def unary(name: str, kinds: str, *traits: Trait) -> OpDefinition:
    def infer(x: TensorType) -> TensorType:
        return require_kind(x, kinds)

    return pd_op.define(*traits, name=name)(infer)


def _real(x: TensorType) -> TensorType:
    """Paddle computes these on integers too, in float32."""
    return x if kind_of(require_kind(x, "iuf").dtype) == "f" else x.with_dtype(FLOAT32)


def real_primitive(name: str) -> OpDefinition:
    definition = pd_op.define(Trait.ELEMENTWISE, name=name)(_real)

    @definition.decomposition
    def _(b: Builder, x: Value) -> Value | None:
        return None if kind_of(x.dtype) == "f" else b.create(definition, b.cast(x, FLOAT32))

    return definition


def real_composite(rule: Callable[[Builder, Value], Value | None]) -> OpDefinition:
    """An op named after its decomposition, which sees only floats."""
    definition = pd_op.define(name=rule.__name__)(_real)

    @definition.decomposition
    def _(b: Builder, x: Value, *, result: TensorType) -> Value | None:
        return rule(b, x if x.dtype == result.dtype else b.cast(x, result.dtype))

    return definition
