"""Makes contractions read quantized tensors and narrow weights as they are stored.

Bytes times bytes are summed in int32, which is exact, and zero points and scales are applied to each total. Floats
times a narrow weight are summed in float32. Moving a finite scale out of a sum changes rounding.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

from ... import dims
from ...core.builder import Builder
from ...core.operations import Operation, Value
from ...core.types import FLOAT32, FLOAT64, INT32, size_of
from ...dialects import builtin, cinn_op
from ...dialects.cinn_op.contraction import split_equation
from ...dialects.pd_op.elementwise.arithmetic import multiply
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.primitive import inner_extents, is_primitive
from ...rewriting import RuleSet
from .dequantization import Dequantization, dequantizations
from .widening import retyped_copy

contract_as_stored = RuleSet("contract_as_stored")

_MOST_TERMS = (2**31 - 1) // 255**2  # that int32 is sure to hold, if each is a product of differences of bytes


@contract_as_stored.rule(cinn_op.contract)
def sum_bytes_in_int32(op: Operation, b: Builder) -> Value | None:
    """The sum of (x - p)(y - q) is that of xy, less p times that of y, less q times that of (x - p).

    Any of these may wrap around, on the way to a total that fits.
    """
    terms = size_of(inner_extents(op))
    if op["dtype"] or not _sums_shared_axes(op) or not (op.result.dtype == INT32 or dims.at_most(terms, _MOST_TERMS)):
        return None
    left, right = dequantizations(op)
    if not (left and right and left.is_of_bytes and right.is_of_bytes):
        return None
    if _is_weight(left.stored) != _is_weight(right.stored):  # the signs for which processors have the best instructions
        left, right = (side.shifted_to(b, "int8" if _is_weight(side.stored) else "uint8") for side in (left, right))
    x, y = (side.moved(b, side.stored, side.zero and side.zero.value) for side in (left, right))
    p, q = (side.zero and b.cast(side.zero.for_result(b), INT32) for side in (left, right))
    # These come first, so that the contraction, and not one of them, shares a kernel with what follows.
    excesses = [p * _total_of(b, op, 1, y)] if p else []
    if q:
        excesses.append(q * (_total_of(b, op, 0, x) - p * terms if p else _total_of(b, op, 0, x)))
    total = functools.reduce(operator.sub, excesses, b.cinn.contract(x, y, op["equation"], INT32))
    return _scaled(b, b.cast(total, op.result.dtype), [left, right])


@contract_as_stored.rule(cinn_op.contract)
def leave_weight_narrow(op: Operation, b: Builder) -> Value | None:
    """A zero point is taken off first, in int16: taken off the total, it would cancel the digits of small weights."""
    if op["dtype"] or op.result.dtype != FLOAT32:
        return None
    for number, weight in reversed(list(enumerate(dequantizations(op)))):
        if weight and _is_weight(weight.stored):
            narrow, operands = weight.stored, list(op.operands)
            if weight.zero:
                narrow = b.cast(narrow, "int16") - b.cast(weight.zero.value, "int16")
            operands[number] = weight.moved(b, narrow)
            return _scaled(b, b.cinn.contract(*operands, op["equation"], FLOAT32), [weight])
    return None


@contract_as_stored.rule(cast)
def drop_round_trip(op: Operation, b: Builder) -> Value | None:
    """A convolution takes only floats, so one of integers is spelled in float64, which holds any int32."""
    view = op.input.made_by(cinn_op.reshape)
    widening = (view or op).input.made_by(cast)
    if widening is None or not widening.input.dtype == op.result.dtype == INT32 or op.input.dtype != FLOAT64:
        return None
    return retyped_copy(b, view, {view.input: widening.input}, INT32.name) if view else widening.input


def _sums_shared_axes(op: Operation) -> bool:
    left, right, result = map(set, split_equation(op["equation"]))
    return left - result == right - result


def _total_of(b: Builder, op: Operation, number: int, x: Value) -> Value:
    """The sums of one operand alone, shaped to broadcast against the result. Those of a weight can be folded."""
    labels, result = split_equation(op["equation"])[number], split_equation(op["equation"])[2]
    summed = [axis for axis, label in enumerate(labels) if label not in result]
    if repeating := x.made_by(cinn_op.broadcast):
        shape = (1,) * (x.rank - repeating.input.rank) + repeating.input.shape
        if not repeating.constraints and all(shape[axis] == x.shape[axis] for axis in summed):
            x = b.cinn.reshape(repeating.input, shape)
    total = b.cinn.reduce_sum(b.cast(x, INT32), summed, keepdim=True) if summed else b.cast(x, INT32)
    total = b.transpose(total, sorted(range(x.rank), key=lambda axis: result.find(labels[axis])))
    kept = iter(total.shape[len(summed) :])
    return b.cinn.reshape(total, [next(kept) if label in labels else 1 for label in result])


def _scaled(b: Builder, total: Value, sides: Iterable[Dequantization]) -> Value:
    """Each side's scales are joined first, since they are small, and its step is known to be in range."""
    steps = []
    for side in (side for side in sides if side.scalings):
        (kind, first), *others = side.scalings
        step = first.for_result(b) if kind is multiply else 1 / first.for_result(b)
        for kind, scale in others:
            step = b.create(kind, step, scale.for_result(b))
        steps.append(step)
    return total * functools.reduce(operator.mul, steps) if steps else total


def _is_weight(value: Value) -> bool:
    """Whether it follows from parameters and literals alone."""
    pending, seen = [value], {value}
    while pending:
        op = pending.pop().producer
        if op is None or op.needed_symbols() or not (is_primitive(op) or op.definition is builtin.parameter):
            return False
        pending += set(op.operands) - seen
        seen.update(op.operands)
    return True
