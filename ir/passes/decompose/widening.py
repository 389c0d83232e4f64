"""Makes ops on float16 and bfloat16 compute in float32.

Each op of the user's rounds once, however many primitives it decomposes into. Afterwards a primitive that touches a
half either casts it, moves it, selects it or is a constant. For a GPU's tensor cores, contractions then take their
narrow operands back.
"""

from __future__ import annotations

import functools
from typing import Any

from ...core.builder import Builder, Program
from ...core.contents import as_element
from ...core.definition import Trait
from ...core.operations import Operation, Value, flatten, map_leaves
from ...core.types import FLOAT32, TensorType, is_half, kind_of
from ...dialects import cinn_op
from ...dialects.cinn_op.contraction import ACCUMULATORS
from ...dialects.pd_op.creation import full
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.pd_op.elementwise.logic import where
from ...dialects.primitive import is_primitive
from ...rewriting import RuleSet, rewrite
from ..canonicalize.cleanup import drop_dead_ops

widen_halves = RuleSet("widen_halves")
narrow_contractions = RuleSet("narrow_contractions")


def _holds_halves(value: Value) -> bool:
    return isinstance(value.type, TensorType) and is_half(value.type.dtype)


def _is_left_narrow(op: Operation) -> bool:
    """A library kernel widens by itself. So does a draw, which must know the type that it is to stay in range of."""
    is_compiled = is_primitive(op) or op.definition.decompose or op.definition.convert
    is_draw = op.has(Trait.HASH) or (op.has(Trait.RANDOM) and not op.operands)
    widens_by_itself = op.definition is cast or (op.definition is cinn_op.contract and bool(op["dtype"]))
    is_exact = widens_by_itself or op.has(Trait.GENERATOR, Trait.VIEW, Trait.SELECTION)
    return not is_compiled or bool(op.symbols) or is_draw or is_exact


@widen_halves.rule()
def compute_in_float32(op: Operation, b: Builder) -> list[Value] | None:
    if not any(map(_holds_halves, (*op.operands, *op.results))) or _is_left_narrow(op):
        return None
    operands = map_leaves(lambda value: b.cast(value, FLOAT32) if _holds_halves(value) else value, op.arguments)
    attributes = {
        name: FLOAT32 if name.endswith("dtype") and setting in ("float16", "bfloat16") else setting
        for name, setting in op.attributes.items()
    }
    pairs = zip(flatten(b.create(op.definition, *operands, **attributes)), op.results, strict=True)
    return [b.cast(wide, result.dtype) if _holds_halves(result) else wide for wide, result in pairs]


def narrow_moves(program: Program) -> None:
    """Halves that are only moved between widening and rounding, as by an embedding, are moved as they are."""
    narrowings = {op for op in program.block.walk() if op.definition is cast and _holds_halves(op.result)}
    if narrowings:
        rewrite(program, lambda op: [_move_halves] if op in narrowings else [])
        drop_dead_ops(program)  # or a widened copy of each weight would be folded, for nothing


def _move_halves(narrowing: Operation, b: Builder) -> Value | None:
    half = narrowing.result.dtype

    @functools.cache
    def narrowed(value: Value) -> Value | None:
        op = value.producer
        if op is None or value.dtype != FLOAT32:
            return None
        if op.definition is cast:
            return op.input if op.input.dtype == half and not op.constraints else None
        if op.definition not in (full, where) and not op.has(Trait.VIEW, Trait.SELECTION):
            return None
        sources: dict[Value, Any] = {x: narrowed(x) for x in op.operands if kind_of(x.dtype) == "f"}
        return None if None in sources.values() else retyped_copy(b, op, sources, half.name)

    return narrowed(narrowing.input)


def retyped_copy(b: Builder, op: Operation, sources: dict[Value, Value], dtype: str) -> Value:
    """An op that only moves elements, made again on `sources`, which are of this type."""
    attributes = op.attributes | ({"dtype": dtype} if op.definition is full else {})
    if "value" in attributes:
        attributes["value"] = as_element(op["value"], FLOAT32)
    with b.at(op.location):
        twin = b.create(op.definition, *map_leaves(lambda x: sources.get(x, x), op.arguments), **attributes)
    twin.producer.constraints = op.constraints
    return twin


@narrow_contractions.rule(cinn_op.contract)
def read_operands_as_stored(op: Operation, b: Builder) -> Value | None:
    """Products of halves or of bytes are exact in the wider type, so the contraction may widen them by itself."""
    x, y = map(_before_widening, op.operands)
    if x is None or y is None or x.dtype != y.dtype or ACCUMULATORS.get(x.dtype.name) != op.result.dtype.name:
        return None
    operands = (_narrow_twin(b, operand, x.dtype.name) for operand in op.operands)
    return b.cinn.contract(*operands, op["equation"], op.result.dtype)


def _before_widening(value: Value) -> Value | None:
    """What was cast to make `value`, if since then it has only been viewed or padded with zeros."""
    while (op := value.producer) and (op.has(Trait.VIEW) or (op.definition is cinn_op.pad and op["value"] == 0)):
        value = op.input
    return op.input if op and op.definition is cast and not op.constraints else None


def _narrow_twin(b: Builder, value: Value, dtype: str) -> Value:
    op = value.producer
    assert op is not None
    return (
        op.input if op.definition is cast else retyped_copy(b, op, {op.input: _narrow_twin(b, op.input, dtype)}, dtype)
    )
