"""Sees a loop nest as a batch of matrix products, followed by an epilogue.

No operand has to be a matrix in memory. Its rows are whichever loops it alone depends on, and its depth is the loops of
the contraction, so a convolution's windows are read where they lie.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .....ir.analysis.indices import extent_of
from .....ir.dialects.cinn_op.contraction import ACCUMULATORS
from .....ir.dims import Dim, Symbol, estimate, loop_variables
from ...loops.analysis import Loops, by_stride, count_of, stride_of, whole_contraction
from ...loops.nests import Nest
from ...loops.nodes import Apply, Choose, Constant, Load, Node, Reduce
from .packs import PACK_BYTES, packing_needs

_FEWEST_LINES = 8  # on either side; below this a tile would be mostly empty, and the product is bound by memory
_LONG_RUN = 16  # elements


class Factor(NamedTuple):
    load: Load
    tests: tuple[Dim, ...]  # it is zero, and is not read, where any of these is negative
    lines: Loops = ()  # the result's rows or columns
    is_along_depth: bool = False  # whether neighbours in memory are neighbours in depth, or in neighbouring lines

    @property
    def free(self) -> frozenset[Symbol]:
        return self.load.free | loop_variables(self.tests)

    def packs_along(self, loop: Symbol, *, may_assume: bool) -> tuple[int, list[Dim]]:
        """How many trips of `loop` one copy can fetch, and the dims that must be multiples of that."""
        lanes = 1 if loop in loop_variables(self.tests) else PACK_BYTES // self.load.dtype.itemsize
        while lanes > 1:
            needs = packing_needs(self.load.dims[0], loop, lanes)
            if needs is not None and (may_assume or not needs):
                return lanes, needs
            lanes //= 2
        return 1, []


class Sides(NamedTuple):
    batches: int
    rows: int
    columns: int
    depth: int


@dataclass(frozen=True)
class Product:
    nest: Nest
    contraction: Reduce
    batch: Loops
    depth: Loops
    left: Factor
    right: Factor  # the result is written along its lines

    @staticmethod
    def of(nest: Nest) -> Product | None:
        """Returns None for a nest that the template does not fit."""
        contraction, reductions = whole_contraction(nest), sum(isinstance(node, Reduce) for node in nest.nodes())
        if contraction is None or reductions > 1 or contraction.free != set(nest.loops):
            return None
        left, right = (_operand(node, contraction.dtype) for node in contraction.operands)
        if left is None or right is None or left.load.dtype != right.load.dtype:
            return None
        if not set(contraction.loops) <= left.free & right.free:
            return None
        batch = tuple(loop for loop in nest.loops if loop in left.free & right.free)
        depth = _in_reading_order(contraction.loops, left, right)
        sides = [[loop for loop in nest.loops if loop in side.free and loop not in batch] for side in (left, right)]
        if min(estimate(count_of(lines)) for lines in sides) < _FEWEST_LINES:
            return None
        operands = (_oriented(side, tuple(lines), depth) for side, lines in zip((left, right), sides, strict=True))
        left, right = sorted(operands, key=lambda side: max(map(nest.loops.index, side.lines)))
        return Product(nest, contraction, batch, depth, left, right)

    @property
    def stored_type(self) -> np.dtype:
        return self.left.load.dtype

    @property
    def counts(self) -> list[Dim]:
        """The numbers of batches, rows, columns and terms, as `Sides` has them."""
        return list(map(count_of, (self.batch, self.left.lines, self.right.lines, self.depth)))

    @property
    def directions(self) -> tuple[bool, bool]:
        return self.left.is_along_depth, self.right.is_along_depth

    def writing(self, nest: Nest) -> Product:
        """The same sums, with another epilogue."""
        return replace(self, nest=nest)


def _operand(node: Node, total_type: np.dtype) -> Factor | None:
    match node:
        case Load():
            return Factor(node, ())
        case Apply(function="cast", operands=(narrow,)) if ACCUMULATORS.get(narrow.dtype.name) == total_type.name:
            return _operand(narrow, narrow.dtype)
        case Choose(operands=(inside, Constant(value=0))) if operand := _operand(inside, total_type):
            return operand._replace(tests=operand.tests + node.dims)
    return None


def _in_reading_order(depth: Loops, *operands: Factor) -> Loops:
    """As the operand with the longest contiguous run along one of these loops would walk them."""

    def longest_run(operand: Factor) -> int:
        runs = (estimate(extent_of(loop)) for loop in depth if stride_of(operand.load.dims[0], loop) == 1)
        return max(runs, default=0)

    return by_stride(depth, max(operands, key=longest_run).load.dims[0])


def _oriented(operand: Factor, lines: Loops, depth: Loops) -> Factor:
    """It is fetched along the loop that gives the widest copies, or failing that, the fewest cache lines."""

    def merit(loop: Symbol) -> tuple[int, bool, int]:
        stride = stride_of(operand.load.dims[0], loop)
        distance = _LONG_RUN if stride is None else abs(estimate(stride))
        is_run = distance <= 2 and estimate(extent_of(loop)) >= _LONG_RUN
        return operand.packs_along(loop, may_assume=True)[0], is_run, -distance

    best = max([*reversed(lines), depth[-1]], key=merit)
    ordered = tuple(sorted(lines, key=lambda loop: loop == best))
    return operand._replace(lines=ordered, is_along_depth=best == depth[-1])
