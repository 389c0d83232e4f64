"""Works out which ops of a legacy program matter, and which variables must cross the edge of a branch or a loop.

Paddle prunes only the outermost block, and what it leaves in the others need not have types that agree.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .description import LegacyBlock, LegacyOp, LegacyVariable

CONDITIONAL_BLOCKS = ("conditional_block", "conditional_block_infer")
_CONDITION_SLOTS = {"while": "Condition"} | dict.fromkeys(CONDITIONAL_BLOCKS, "Cond")
_ROOTS = {"feed", "fetch", "print"}


def _reads_of(op: LegacyOp) -> list[LegacyVariable]:
    """What a branch or a loop lists as its inputs and outputs is not sound; its body says what it does."""
    if op.type in _CONDITION_SLOTS:
        return op.inputs.get(_CONDITION_SLOTS[op.type], [])
    return op.reads + op.writes * (op.type == "write_to_array")


def _writes_of(op: LegacyOp) -> list[LegacyVariable]:
    return [] if op.type in _CONDITION_SLOTS else op.writes


def _with_nested(ops: Iterable[LegacyOp]) -> Iterator[LegacyOp]:
    return LegacyBlock({}, list(ops)).walk()


def prune(block: LegacyBlock) -> None:
    """Remove each op that no fetch and no print depends on."""
    ops, writers = list(block.walk()), defaultdict(list)
    owners = {inner: op for op in ops if op.body for inner in op.body.ops}
    for op in ops:
        for variable in _writes_of(op):
            writers[variable].append(op)
    needed, waiting = set(), [op for op in ops if op.type in _ROOTS]
    while waiting:
        if (op := waiting.pop()) not in needed:
            needed.add(op)
            waiting += [writer for variable in _reads_of(op) for writer in writers.pop(variable, ())]
            waiting += [owners[op]] if op in owners else []
    for each in [block, *(op.body for op in ops if op.body)]:
        each.ops = [op for op in each.ops if op in needed]


class VariableUsage:
    def __init__(self, block: LegacyBlock) -> None:
        self.read_counts = _read_counts(block.ops)
        self.read_before_written = functools.cache(self._read_before_written)
        self.ends_of_choices = functools.cache(self._ends_of_choices)
        self._write_counts = Counter(variable for op in block.walk() for variable in _writes_of(op))

    def handed_on(self, ops: Sequence[LegacyOp]) -> list[LegacyVariable]:
        """The variables that these ops write, and that other ops read, or these on a later trip of a loop."""
        inside, early = _read_counts(ops), self._first_reads(ops)
        early.update(*(self.read_before_written(op.body) for op in ops if op.body and op.type == "while"))
        return [each for each in _written(ops) if each in early or self.read_counts[each] > inside[each]]

    def _read_before_written(self, block: LegacyBlock) -> set[LegacyVariable]:
        return self._first_reads(block.ops)

    def _first_reads(self, ops: Iterable[LegacyOp]) -> set[LegacyVariable]:
        """A body may not run at all, so what it writes does not count, unless a `select_input` chooses from it."""
        found, written, perhaps = set(), set(), set()
        for op in ops:
            reads = {*_reads_of(op), *(self.read_before_written(op.body) if op.body else ())} - written
            found |= reads - perhaps if op.type == "select_input" else reads
            written.update(_writes_of(op))
            perhaps.update(_written([op]) if op.body and op.type != "while" else ())
        return found

    def _ends_of_choices(self, block: LegacyBlock) -> dict[LegacyOp, int]:
        """For each conditional block, where the ops end that make one `if` with it.

        Paddle writes an `if` as a conditional block for each side, then a `select_input` for each result, all with one
        mask. Each side has variables of its own for its results, which nothing else writes.
        """
        ends, mask_ends, chosen_until = {}, {}, {}
        for position, op in reversed(list(enumerate(block.ops, 1))):
            if op.type == "select_input":
                end = mask_ends.setdefault(tuple(op.inputs.get("Mask", ())), position)
                chosen_until |= {each: end for each in op.inputs.get("X", ()) if self._write_counts[each] == 1}
            elif op.body:
                ends[op] = max((chosen_until.get(variable, position) for variable in _written([op])), default=position)
        return ends


def _read_counts(ops: Iterable[LegacyOp]) -> Counter[LegacyVariable]:
    return Counter(variable for op in _with_nested(ops) for variable in _reads_of(op))


def _written(ops: Iterable[LegacyOp]) -> list[LegacyVariable]:
    """Without those that a body declares, which end with it."""
    every = list(_with_nested(ops))
    local = {each for op in every if op.body for each in op.body.variables.values() if not each.is_persistable}
    return list(dict.fromkeys(variable for op in every for variable in _writes_of(op) if variable not in local))
