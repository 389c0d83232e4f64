"""Removes work that need not be done. Nothing here changes a result."""

from __future__ import annotations

from typing import Any

from ...analysis.effects import has_effect, is_pure
from ...analysis.fusability import fused_ops
from ...core.builder import Builder, Program
from ...core.contents import uniform_value
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value
from ...core.types import kind_of
from ...dialects import builtin
from ...dialects.pd_op.creation import assign_value, full
from ...dims import Symbol
from ...rewriting import rewrite


def fold_shape_arithmetic(program: Program) -> None:
    fused = fused_ops(program)
    rewrite(program, lambda op: [] if op in fused else [write_out_known_integers])


def write_out_known_integers(op: Operation, b: Builder) -> list[Value] | None:
    """An op whose integers follow from the dims need not read its operands."""
    is_known = all(result.contents is not None and kind_of(result.dtype) != "f" for result in op.results)
    if not is_known or not op.operands or not is_pure(op):
        return None
    return [_literal(b, result) for result in op.results]


def _literal(b: Builder, value: Value) -> Value:
    assert value.contents is not None
    if (number := uniform_value(value)) is not None:
        return b.create(full, value.shape, number, value.dtype)
    return b.create(assign_value, value.shape, value.dtype, tuple(value.contents.flat))


def merge_duplicates(program: Program) -> None:
    """Within a block, an op that repeats an earlier one gives way to it."""
    seen: dict[Any, Operation] = {}
    blocks = [program.block, *(region for op in program.block.walk() for region in op.regions)]
    block_of = {op: block for block in blocks for op in block.ops}

    def reuse_earlier(op: Operation, b: Builder) -> tuple[Value, ...] | None:
        # By repr, since 0.0 == -0.0 and 1 == 1.0 in Python.
        earlier = seen.setdefault((block_of[op], op.definition, op.arguments, op.place, repr(op.attributes)), op)
        return None if earlier is op else earlier.results

    rewrite(program, lambda op: [reuse_earlier] if op in block_of and is_pure(op) else [])


def drop_dead_ops(program: Program) -> None:
    tracks_symbols = any(op.symbols and not op.has(Trait.FEED) for op in program.block.walk())  # which is slow
    _drop_dead(program.block, set(), tracks_symbols)
    needed = {op["name"] for op in program.ops_named(builtin.parameter.name)}
    program.weights = {name: weight for name, weight in program.weights.data.items() if name in needed}


def _drop_dead(block: Block, needed: set[Value | Symbol], tracks_symbols: bool) -> None:
    kept = []
    for op in reversed(block.ops):
        is_fixed = op.has(Trait.FEED, Trait.TERMINATOR) or has_effect(op)
        if is_fixed or not needed.isdisjoint(op.results) or not needed.isdisjoint(op.symbols):
            for region in op.regions:
                _drop_dead(region, needed, tracks_symbols)
            needed.update(op.operands, op.needed_symbols() if tracks_symbols else ())
            kept.append(op)
    block.ops = kept[::-1]
