"""Makes quantized models move bytes where they say to dequantize, move floats, and quantize again. It is exact.

A concat or a pad is then the last op before the next layer, so the layers before it write straight into it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ...core.builder import Builder
from ...core.contents import uniform_value
from ...core.definition import OpDefinition, Trait
from ...core.operations import Operation, Value, map_leaves
from ...core.types import FLOAT32
from ...dialects import cinn_op
from ...dialects.pd_op.elementwise.arithmetic import add, divide, maximum, minimum, multiply, subtract
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.pd_op.maths import rint
from ...rewriting import RuleSet

move_bytes = RuleSet("move_bytes")

_BYTES = ("uint8", "int8")
_SCALES = 2.0**-100, 2.0**100  # between these, no multiple of a byte overflows or loses digits
_MOST_MOVES = 32


class _Coding(NamedTuple):
    """A byte of this type stands for `(byte - zero) * scale`."""

    dtype: np.dtype
    scale: float
    zero: float

    def encode(self, b: Builder, x: Value) -> Value:
        steps, limits = b.rint(x / self.scale), np.iinfo(self.dtype)
        return b.cast(
            b.minimum(b.maximum(steps + self.zero if self.zero else steps, limits.min), limits.max), self.dtype
        )


@move_bytes.rule(cast)
def quantize_before_moving(op: Operation, b: Builder) -> Value | None:
    if (found := _as_quantization(op)) is None:
        return None
    x, coding = found
    if (source := _as_dequantization(x)) is not None:
        return source[0] if source[1] == coding else None
    if not _is_moved_from_bytes(x) or (move := x.producer) is None:
        return None
    filler = {"value": int(coding.zero)} if move.definition is cinn_op.pad else {}
    operands = map_leaves(lambda part: coding.encode(b, part), move.arguments)
    with b.at(move.location):
        moved = b.create(move.definition, *operands, **move.attributes | filler)
    moved.producer.constraints = move.constraints
    return moved


def _is_moved_from_bytes(value: Value) -> bool:
    """Whether it is made of dequantized tensors, by moves alone."""
    pending = [value]
    for each in pending:
        if _as_dequantization(each) is None:
            if each.producer is None or not _is_move(each.producer) or len(pending) > _MOST_MOVES:
                return False
            pending += each.producer.operands
    return True


def _is_move(op: Operation) -> bool:
    return op.has(Trait.VIEW) or op.definition is cinn_op.concat or (op.definition is cinn_op.pad and op["value"] == 0)


def _as_quantization(op: Operation) -> tuple[Value, _Coding] | None:
    """The floats that this cast ends the quantization of."""
    if op.result.dtype.name not in _BYTES or op.input.dtype != FLOAT32:
        return None
    below_high, high = _less_literal(op.input, minimum)
    shifted, low = _less_literal(below_high, maximum)
    steps, zero = _less_literal(shifted, add)
    limits, rounding = np.iinfo(op.result.dtype), steps.made_by(rint)
    if (low, high) != (limits.min, limits.max) or (zero or 0) not in range(limits.min, limits.max + 1):
        return None
    if rounding is None or rounding.constraints:
        return None
    x, scale = _less_literal(rounding.input, divide)
    return (x, _Coding(op.result.dtype, scale, zero or 0)) if scale and _SCALES[0] < scale < _SCALES[1] else None


def _as_dequantization(value: Value) -> tuple[Value, _Coding] | None:
    """The bytes that this value stands for."""
    steps, scale = _less_literal(value, multiply)
    widened, zero = _less_literal(steps, subtract)
    op = widened.made_by(cast)
    if scale is None or op is None or op.constraints or op.input.dtype.name not in _BYTES:
        return None
    return op.input, _Coding(op.input.dtype, scale, zero or 0)


def _less_literal(value: Value, definition: OpDefinition) -> tuple[Value, float | None]:
    """The first operand and the number, if `value` is made by this op with one number. Otherwise `value` and None."""
    op = value.made_by(definition)
    number = uniform_value(op.operands[1]) if op and not op.constraints and not op.operands[1].rank else None
    return (op.input, number) if op and isinstance(number, int | float) else (value, None)
