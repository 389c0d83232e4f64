"""Gathers primitives into `cinn_op.group`s: the largest sets that no other op has to run inside of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ...analysis.effects import has_effect
from ...analysis.fusability import is_fusable
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value, inputs_of
from ...dialects import cinn_op
from ...dims import Symbol
from .outlining import outline


def group_primitives(program: Program) -> None:
    _group_block(program.builder, program.block, {})


def _group_block(b: Builder, block: Block, values: dict[Value, Value]) -> None:
    grouped = _grouped_ops(block.ops)
    levels = _levels(block.ops, grouped)
    position = {op: number for number, op in enumerate(block.ops)}
    members = {
        level: sorted(_with_free_producers(filter(grouped.__contains__, ops), position), key=position.__getitem__)
        for level, ops in levels.items()
    }
    needed = {value for op in block.ops if op not in grouped for value in op.reads()}
    needed.update(value for ops in members.values() for value in inputs_of(ops))
    block.ops = []
    with b.inside(block):
        for level in sorted(levels, reverse=True):
            for op in levels[level]:
                if op not in grouped:
                    _keep(b, op, values)
            if results := [op.result for op in levels[level] if op in grouped and op.result in needed]:
                outline(b, cinn_op.group, _feeding(members[level], results), results, values)


def _keep(b: Builder, op: Operation, values: dict[Value, Value]) -> None:
    op.replace_operands(values)
    for region in op.regions if not op.has(Trait.ISOLATED) else ():
        _group_block(b, region, values)
    b.block.ops.append(op)


def _grouped_ops(ops: Sequence[Operation]) -> set[Operation]:
    """A constant, or a reshape of what is in memory anyway, is no reason for a kernel."""
    grouped: set[Operation] = set()
    for op in filter(is_fusable, ops):
        is_relabelling = op.definition is cinn_op.reshape and op.input.producer not in grouped
        if not is_relabelling and not op.has(Trait.GENERATOR):
            grouped.add(op)
    return grouped


def _levels(ops: Sequence[Operation], grouped: set[Operation]) -> dict[int, list[Operation]]:
    """Each op as late as it can be, which is beside its first user. Level 0 is last; a level ends with its group."""
    levels: dict[int, list[Operation]] = defaultdict(list)
    latest: dict[Value | Symbol | str, int] = defaultdict(int)  # twice the level, plus one before that level's group
    for op in reversed(ops):
        effect = ["effect"] if has_effect(op) or op.has(Trait.FEED, Trait.TERMINATOR) else []
        bound = max((latest[made] for made in (*op.results, *op.symbols, *effect)), default=0)
        level = max((bound + 1) // 2, 1) if op in grouped else bound // 2
        levels[level].append(op)
        for need in (*op.reads(), *op.needed_symbols(), *effect):
            latest[need] = max(latest[need], 2 * level + (op not in grouped))
    return {level: ops[::-1] for level, ops in levels.items()}


def _with_free_producers(ops: Iterable[Operation], in_block: dict[Operation, int]) -> set[Operation]:
    """Views and constants cost nothing inside a kernel, so each group that uses one has its own copy."""
    members = set(ops)
    pending = list(members)
    while pending:
        for producer in (operand.producer for operand in pending.pop().operands):
            is_free = producer and producer.has(Trait.VIEW, Trait.GENERATOR) and is_fusable(producer)
            if producer and is_free and producer in in_block and producer not in members:
                members.add(producer)
                pending.append(producer)
    return members


def _feeding(ops: Sequence[Operation], results: Sequence[Value]) -> list[Operation]:
    wanted, kept = set(results), []
    for op in reversed(ops):
        if op.result in wanted:
            wanted.update(op.operands)
            kept.append(op)
    return kept[::-1]
