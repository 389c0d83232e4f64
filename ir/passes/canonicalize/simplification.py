"""Small exact rewrites of primitives."""

from __future__ import annotations

from ...core.builder import Builder
from ...core.contents import as_element, uniform_value
from ...core.inference import normal_axes
from ...core.operations import Operation, Value
from ...dialects import cinn_op
from ...dialects.pd_op.creation import full
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.pd_op.shape.transpose import transpose
from ...rewriting import RuleSet

simplify = RuleSet("simplify")


@simplify.rule(cinn_op.reshape, cinn_op.broadcast, cinn_op.pad, cast)
def drop_op_that_keeps_its_type(op: Operation, b: Builder) -> Value | None:
    return op.input if op.input.type == op.result.type else None


@simplify.rule(cinn_op.slice_)
def drop_whole_slice(op: Operation, b: Builder) -> Value | None:
    is_whole = all(start == 0 for start in op["starts"]) and all(step == 1 for step in op["steps"])
    return op.input if is_whole and op.input.type == op.result.type else None


@simplify.rule(cinn_op.concat)
def drop_empty_parts(op: Operation, b: Builder) -> Value | None:
    parts = [part for part in op.operands if part.shape[op["axis"]] != 0] or op.operands[:1]
    if len(parts) == 1:
        return parts[0]
    return b.cinn.concat(parts, op["axis"]) if len(parts) < len(op.operands) else None


@simplify.rule(cinn_op.reshape)
def merge_reshapes(op: Operation, b: Builder) -> Value | None:
    inner = op.input.made_by(cinn_op.reshape)
    return b.cinn.reshape(inner.input, op.result.shape) if inner else None


@simplify.rule(transpose)
def merge_transposes(op: Operation, b: Builder) -> Value | None:
    """Two permutations in a row are one permutation, and that may be none."""
    order = normal_axes(op["perm"], op.input.rank)
    if order == tuple(range(len(order))):
        return op.input
    inner = op.input.made_by(transpose)
    return b.transpose(inner.input, [inner["perm"][axis] for axis in order]) if inner else None


@simplify.rule(cinn_op.reshape, cinn_op.broadcast, transpose, cinn_op.reverse)
def fill_instead_of_viewing(op: Operation, b: Builder) -> Value | None:
    """One number, seen in any shape, is a `full` of that shape."""
    number = uniform_value(op.input)
    return None if number is None or op.constraints else b.create(full, op.result.shape, number, op.result.dtype)


@simplify.rule(cast)
def fill_instead_of_casting(op: Operation, b: Builder) -> Value | None:
    number = as_element(uniform_value(op.input), op.result.dtype)
    return None if not isinstance(number, int | float) else b.create(full, op.result.shape, number, op.result.dtype)
