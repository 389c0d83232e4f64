"""Brings a program down to the primitives that the JIT knows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...analysis.fusability import has_only_real_tensors
from ...core.builder import Builder
from ...core.definition import Trait, accepted_by
from ...core.operations import Operation, Value
from ...rewriting import RuleSet

decompose = RuleSet("decompose")
convert_to_cinn = RuleSet("convert_to_cinn")
make_broadcasts_explicit = RuleSet("make_broadcasts_explicit")


def _apply(rule: Callable[..., Any] | None, op: Operation, b: Builder) -> Any:
    if rule is None or op.symbols or not has_only_real_tensors(op):
        return None
    offered = op.attributes | {"result": op.results[0].type, "attributes": op.attributes}
    return rule(b, *op.arguments, **accepted_by(rule, offered))


@decompose.rule()
def expand_composite(op: Operation, b: Builder) -> Any:
    """May change the last bits of a result: the primitives round where the library kernel might not."""
    return _apply(op.definition.decompose, op, b)


@convert_to_cinn.rule()
def take_plain_form(op: Operation, b: Builder) -> Any:
    return _apply(op.definition.convert, op, b)


@make_broadcasts_explicit.rule()
def broadcast_operands(op: Operation, b: Builder) -> Value | None:
    if not op.has(Trait.ELEMENTWISE) or not has_only_real_tensors(op):
        return None
    shape = op.result.shape
    if all(operand.shape == shape for operand in op.operands):
        return None
    operands = [operand if operand.shape == shape else b.cinn.broadcast(operand, shape) for operand in op.operands]
    return b.create(op.definition, *operands, **op.attributes)
