"""Brings a program down to the primitives that the JIT knows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...core.builder import Builder
from ...core.definition import PRIMITIVE, Trait, accepted_by
from ...core.operations import Operation, Value
from ...core.types import TensorType
from ...errors import UnsupportedError
from ...rewriting import RuleSet

_MOST_OPERANDS = 64  # each part of a concat is code of its own

decompose = RuleSet("decompose")
convert_to_cinn = RuleSet("convert_to_cinn")
make_broadcasts_explicit = RuleSet("make_broadcasts_explicit")


def has_only_tensors(op: Operation) -> bool:
    return all(isinstance(value.type, TensorType) for value in (*op.operands, *op.results))


def is_fusable(op: Operation) -> bool:
    return op.has(*PRIMITIVE) and has_only_tensors(op) and len(op.operands) <= _MOST_OPERANDS


def require_primitives(holder: Operation) -> None:
    """For a group or a fusion, which may have been made by hand."""
    for op in holder.regions[0].ops[:-1]:
        if not is_fusable(op):
            raise UnsupportedError(f"{op.name} cannot be fused, but is inside a {holder.name}\n  in {op.location}")


def _apply(rule: Callable[..., Any] | None, op: Operation, b: Builder) -> Any:
    if rule is None or op.symbols or not has_only_tensors(op):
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
    if not op.has(Trait.ELEMENTWISE) or not has_only_tensors(op):
        return None
    shape = op.result.shape
    if all(operand.shape == shape for operand in op.operands):
        return None
    operands = [operand if operand.shape == shape else b.cinn.broadcast(operand, shape) for operand in op.operands]
    return b.create(op.definition, *operands, **op.attributes)
