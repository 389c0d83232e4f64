"""Finds a product of products that computes each row from that row alone.

Attention is the case that matters: its scores grow with the square of the sequence. It is found by the index maps of
the primitives alone, so any spelling of the softmax and any mask will do.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass

from ..core.definition import Trait
from ..core.operations import Operation, Value
from ..core.types import Index
from ..dialects.primitive import inner_extents, operand_indices
from ..dims import Symbol, estimate, loop_variables
from .fusability import is_fusable
from .indices import DEEPEST_DIVISION, LoopNamer, division_depth

_LARGE_SIZE = 1 << 12  # what an unknown size is taken for
_MOST_READS = 150  # of all its values together; one kernel computes them all


@dataclass(frozen=True)
class Chain:
    """`last` contracts `wide`, which the other `ops` make from the results of the `first` contractions."""

    last: Operation
    wide: Value
    first: frozenset[Operation]
    ops: frozenset[Operation]  # all of those
    masks: frozenset[Operation]  # other elementwise ops, whose results are as wide
    outer_axes: tuple[int, ...]  # of the last result: those that `wide` has too
    row_axis: int  # one of those, along which every contraction keeps one operand


def large_size_of(value: Value) -> int:
    return estimate(value.tensor.size, _LARGE_SIZE)


def chain_ending_at(last: Operation, among: Container[Operation]) -> Chain | None:
    """Returns None unless `last` ends a chain of ops that are all `among` those given."""
    if not (last.has(Trait.CONTRACTION) and is_fusable(last)):
        return None
    by_size = sorted(range(2), key=lambda number: -large_size_of(last.operands[number]))
    return next(filter(None, (_Search(last, number, among).chain() for number in by_size)), None)


class _Search:
    def __init__(self, last: Operation, number: int, among: Container[Operation]) -> None:
        self._last, self._wide, self._among, self._namer = last, last.operands[number], among, LoopNamer()
        self._index = self._namer.outer(last.result.shape)
        indices = self._operand_indices(last, self._index)
        self._start = indices[number]
        self._outer = loop_variables(self._index) & loop_variables(self._start)
        self._rows = set(self._outer - loop_variables(indices[1 - number]))  # the loops that may be the rows
        self._reads: dict[Operation, set[Index]] = defaultdict(set)
        self._ops: set[Operation] = set()
        self._visits, self._is_separable = 0, True

    def chain(self) -> Chain | None:
        if not (self._follows_a_product(self._wide, self._start) and self._is_separable and self._rows):
            return None
        axes = tuple(axis for axis, at in enumerate(self._index) if loop_variables([at]) & self._outer)
        row_axis = max(axis for axis in axes if loop_variables([self._index[axis]]) <= self._rows)
        first = frozenset(op for op in self._ops if op.has(Trait.CONTRACTION))
        ops, masks = frozenset([*self._ops, self._last]), self._masks(loop_variables([self._index[row_axis]]))
        return Chain(self._last, self._wide, first, ops, masks, axes, row_axis)

    def _masks(self, row: frozenset[Symbol]) -> frozenset[Operation]:
        """The other elementwise ops that vary both with the row and along it."""
        others = (op for op in self._reads.keys() - self._ops if op.has(Trait.ELEMENTWISE))
        reads = ((op, loop_variables(index)) for op in others for index in self._reads[op])
        return frozenset(op for op, variables in reads if row <= variables and not variables <= self._outer)

    def _operand_indices(self, op: Operation, index: Index) -> list[Index]:
        return operand_indices(op, index, self._namer.inner(inner_extents(op), index))

    def _follows_a_product(self, value: Value, index: Index) -> bool:
        """Visits the ops behind `value`. What does not vary with the rows is computed apart, and is passed over."""
        op, variables = value.producer, loop_variables(index)
        if op is None or op not in self._among or not is_fusable(op) or variables.isdisjoint(self._rows):
            return False
        if index in self._reads[op]:
            return op in self._ops
        self._visits += 1
        if self._visits > _MOST_READS or division_depth(index) > DEEPEST_DIVISION:
            self._is_separable = False
            return False
        self._reads[op].add(index)
        if op.has(Trait.CONTRACTION):
            return self._starts_at(op, index)
        if not op.has(Trait.VIEW, Trait.ELEMENTWISE, Trait.REDUCTION):
            return False
        if any(list(map(self._follows_a_product, op.operands, self._operand_indices(op, index)))):
            self._ops.add(op)
            self._is_separable &= not op.has(Trait.REDUCTION) or variables == self._outer
        return op in self._ops

    def _starts_at(self, op: Operation, index: Index) -> bool:
        """Whether each row needs a row of this contraction, which no other row does."""
        positions: list[frozenset[Symbol]] = [loop_variables([at]) for at in index]
        are_apart = all(each <= self._outer or each.isdisjoint(self._outer) for each in positions)
        if large_size_of(op.result) < large_size_of(self._wide) or not are_apart:
            return False
        self._is_separable &= self._outer <= loop_variables(index)
        left, right = map(loop_variables, self._operand_indices(op, index))
        self._rows &= left ^ right
        self._ops.add(op)
        return True
