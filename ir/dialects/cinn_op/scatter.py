"""The primitive that writes at indices held in a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from ...core.builder import Builder
from ...core.definition import cinn_op
from ...core.inference import Inference, common_dtype
from ...core.operations import Operation, Value
from ...core.types import Index, Shape, TensorType, kind_of
from ..error_bounds import (
    Bounds,
    Summation,
    applied,
    exact_if_certain,
    hull,
    inexact,
    is_in_doubt,
    is_integer,
    unbounded_floats,
    value_of,
    with_either_zero,
)
from ..primitive import Update
from ..scalars import ScalarFunction
from .selections import gather, looked_up_indices, looked_up_sizes

Combination = Literal["assign", "add", "amin", "amax"]  # as `put_along_axis` names them
_FUNCTIONS: dict[str, ScalarFunction | None] = {"assign": None, "add": "add", "amin": "minimum", "amax": "maximum"}


class Scatter(Update):
    def shape_rule(
        self,
        check: Inference,
        x: TensorType,
        indices: tuple[TensorType, ...],
        updates: TensorType,
        *,
        axis: int = 0,
        reduce: Combination = "assign",
    ) -> TensorType:
        """`x`, with each update put where a `gather` would have read it. They take effect in order."""
        places = gather.infer(check, x, indices, axis=axis)
        check.equal_shapes(places.shape, updates.shape, "there is an update for each indexed element")
        return x.with_dtype(common_dtype(x, updates))

    def inner_extents(self, op: Operation) -> Shape:
        return op.operands[-1].shape

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return [index, *looked_up_indices(op, inner, ())[1:], inner]

    def target_sizes(self, op: Operation) -> Shape:
        return looked_up_sizes(op)

    def target_index(self, op: Operation, inner: Index, positions: Index) -> Index:
        return looked_up_indices(op, inner, positions)[0]

    def function(self, op: Operation) -> ScalarFunction | None:
        return _FUNCTIONS[op["reduce"]]

    def to_pd(self, b: Builder, op: Operation) -> Value:
        x, indices, updates = op.arguments
        places = b.cinn.gather(b.cinn.reshape(b.cinn.iota([x.tensor.size]), x.shape), indices, op["axis"])
        flat = [b.cinn.reshape(each, [each.tensor.size]) for each in (x, places, updates)]
        return b.cinn.reshape(b.put_along_axis(*flat, axis=0, reduce=op["reduce"]), x.shape)

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        """Every kernel adds in the same order, so the result only rises with each operand."""
        (x, *indices, updates), value = operands, value_of(b, op, operands)
        if is_integer(op) or not inexact(operands):
            bounds = exact_if_certain(b, op, operands, b.any)
        else:
            ends = [applied(b, op, [x[end], *(each.value for each in indices), updates[end]]) for end in (1, 2)]
            doubts = [*unbounded_floats(b, [x, updates]), *map(is_in_doubt, inexact(indices))]
            bounds = hull(b, value, ends, list(map(b.any, doubts)))
        return (
            with_either_zero(b, bounds) if op["reduce"] in ("amin", "amax") and kind_of(value.dtype) == "f" else bounds
        )


scatter = cinn_op.add(Scatter("scatter"))
