"""Brings a program down to the primitives that the JIT knows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..builder import Builder
from ..core import Operation, Value
from ..definition import PRIMITIVE, Trait, accepted_by
from ..dialects.cinn_op import split_equation
from ..errors import UnsupportedError
from ..rewriting import RuleSet
from ..types import TensorType

_MOST_OPERANDS = 64  # each part of a concat is code of its own

decompose = RuleSet("decompose")
convert_to_cinn = RuleSet("convert_to_cinn")
decompose_but_products = RuleSet("decompose_but_products")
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


@decompose_but_products.rule()
def expand_unless_a_matrix_product(op: Operation, b: Builder) -> Any:
    """Both of the above, for a GPU, where nothing that we could generate multiplies matrices as fast as cuBLAS."""
    results = _apply(op.definition.decompose, op, b) or _apply(op.definition.convert, op, b)
    return None if any(map(_is_matrix_product, b.block.ops)) else results


def _is_matrix_product(op: Operation) -> bool:
    """It reads both operands many times. Other contractions, such as a depthwise convolution, are bound by memory."""
    if not op.has(Trait.CONTRACTION):
        return False
    left, right, result = split_equation(op["equation"])
    repeated = {label for label, size in zip(result, op.result.shape, strict=True) if size != 1}
    return bool(repeated - set(left) and repeated - set(right))


@make_broadcasts_explicit.rule()
def broadcast_operands(op: Operation, b: Builder) -> Value | None:
    if not op.has(Trait.ELEMENTWISE) or not has_only_tensors(op):
        return None
    shape = op.result.shape
    if all(operand.shape == shape for operand in op.operands):
        return None
    operands = [operand if operand.shape == shape else b.cinn.broadcast(operand, shape) for operand in op.operands]
    return b.create(op.definition, *operands, **op.attributes)
