"""Finds the ends of a tensor's range where that takes in zero, as it does for dynamic quantization.

Such an end is the same in whatever order the elements are compared. Another extreme may be a zero of either sign.
"""

from __future__ import annotations

from typing import NamedTuple

from ..core.contents import uniform_value
from ..core.definition import OpDefinition, Trait
from ..core.operations import Block, Operation, Value
from ..core.types import FLOAT32
from ..dialects import cinn_op
from ..dialects.pd_op.elementwise.arithmetic import maximum, minimum
from ..dialects.pd_op.shape.transpose import transpose

_REDUCTIONS: dict[OpDefinition, OpDefinition] = {minimum: cinn_op.reduce_min, maximum: cinn_op.reduce_max}


class RangeEnd(NamedTuple):
    """`comparison` is the minimum or the maximum of zero and `reduction`, which takes all the elements of `tensor`."""

    tensor: Value
    reduction: Operation
    comparison: Operation


def as_range_end(value: Value) -> RangeEnd | None:
    """Returns None if `value` is anything else."""
    op = value.producer
    if op is None or op.definition not in _REDUCTIONS or value.rank or value.dtype != FLOAT32:
        return None
    extreme, limit = op.operands
    if (reduction := extreme.made_by(_REDUCTIONS[op.definition])) is None or str(uniform_value(limit)) != "0.0":
        return None
    return RangeEnd(reduction.input, reduction, op)


def before_rearranging(value: Value) -> Value:
    """The first tensor that has the same elements."""
    op = value.made_by(transpose) or value.made_by(cinn_op.reshape)
    return before_rearranging(op.input) if op else value


def writes_once(body: Block) -> bool:
    """Whether all that a fusion stores in a result stays there."""
    return not any(op.has(Trait.SCATTER) for op in body.ops)
