"""Sees a nest as attention: a product, any function of each score, a softmax along the keys, and a second product.

A block takes a tile of rows through all the keys, with an online softmax, so no score ever leaves the chip.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import TypeGuard

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import FLOAT32
from .....ir.dialects.cinn_op.reductions import MAXIMUM
from .....ir.dialects.scalars import SUM
from .....ir.dims import Dim, Symbol
from ...loops.analysis import Loops, count_of, own_nodes
from ...loops.nests import Nest
from ...loops.nodes import Apply, Node, Reduce, apply
from ...loops.traversal import unguarded
from .teams import THREADS, Evaluate, Geometry
from .tilings import Card

SIDE = 64  # the rows in a tile, and the keys
_WIDEST_HEAD = 128
_MANY_KEYS = 2048  # from here on, memory matters more than filling the card


@dataclass(frozen=True)
class Attention:
    nest: Nest
    batch: Loops
    row: Symbol
    column: Symbol  # of the values and the result
    first: Reduce  # the contraction of `query` and `key`
    last: Reduce  # that of the weights and `value`
    query: Node
    key: Node
    value: Node
    score: Node  # what the softmax is taken of
    threads: int = THREADS

    @staticmethod
    def of(nest: Nest) -> Attention | None:
        """Returns None for a nest that the template does not fit."""
        (store, *others), last = nest.stores, nest.stores[0].operands[0]
        if others or store.free != {*nest.loops} or not _is_plain_product(last):
            return None
        for weight, value in itertools.permutations(last.operands):
            if (score := _softmax_operand(weight, last.loops)) and (first := _only_product(score, value)):
                return Attention._with_sides(nest, first, last, value, score)
        return None

    @staticmethod
    def _with_sides(nest: Nest, first: Reduce, last: Reduce, value: Node, score: Node) -> Attention | None:
        query, key = sorted(first.operands, key=lambda operand: last.loops[0] in operand.free)
        rows = [loop for loop in nest.loops if loop in query.free - key.free - value.free]
        columns = [loop for loop in nest.loops if loop not in score.free]
        is_narrow = all(dims.at_most(extent_of(loop), _WIDEST_HEAD) for loop in (*first.loops, *columns))
        is_fixed = all(isinstance(loop.extent, int) for loop in (*first.loops, *columns))
        if not (rows and len(columns) == 1 and is_narrow and is_fixed) or last.loops[0] in query.free:
            return None
        batch = tuple(loop for loop in nest.loops if loop not in (rows[-1], *columns))
        return Attention(nest, batch, rows[-1], columns[0], first, last, query, key, value, score)

    @property
    def sides(self) -> tuple[int, int]:
        """The depth of the first product and the width of the second, as the template rounds them up."""
        depth, width = (-(-int(extent_of(loop)) // 16) * 16 for loop in (self.first.loops[0], self.column))
        return depth, width

    @property
    def shared_bytes(self) -> int:
        """A tile each of queries, keys, values and weights. Each line ends in a spare pack."""
        depth, width = self.sides
        return SIDE * sum(length + 4 for length in (depth, depth, width, SIDE)) * FLOAT32.itemsize

    @property
    def extents(self) -> tuple[Dim, Dim]:
        """The extents of the loops over blocks."""
        return count_of(self.batch), dims.ceil_divide(extent_of(self.row), SIDE)

    def geometry(self, evaluate: Evaluate) -> Geometry:
        batches, tiles = map(evaluate, self.extents)
        return Geometry(batches * tiles, (self.threads, 1))

    def pays(self, evaluate: Evaluate, card: Card) -> bool:
        """With few tiles, three launches keep more of the card busy."""
        keys, fills_the_card = evaluate(self.last.dims[0]), self.geometry(evaluate).blocks >= card.multiprocessors
        return self.shared_bytes <= card.shared_bytes and keys >= (1 if fills_the_card else _MANY_KEYS)

    def __str__(self) -> str:
        return f"# attention in tiles of {SIDE} by {SIDE}: {self.row} through {self.last.loops[0]}\n{self.nest}"


def _is_plain_product(node: Node) -> TypeGuard[Reduce]:
    """Halves are left to the tensor cores."""
    if not (isinstance(node, Reduce) and node.is_contraction and len(node.loops) == 1 and node.dtype == FLOAT32):
        return False
    return not any(isinstance(operand, Apply) and operand.function == "cast" for operand in node.operands)


def _only_product(score: Node, value: Node) -> Reduce | None:
    """Returns None unless the only reduction is one product behind the scores, with no test of an index between."""
    first, *others = [node for node in own_nodes([score, value]) if isinstance(node, Reduce)] or [score]
    return first if not others and _is_plain_product(first) and first in unguarded([score]) else None


def _softmax_operand(weight: Node, loops: Loops) -> Node | None:
    match weight:
        case Apply(function="divide", operands=(Apply(operands=(Apply(operands=(score, _)),)), _)):
            grown = apply("exp", apply("subtract", score, Reduce.of(MAXIMUM, loops, score)))
            return score if weight is apply("divide", grown, Reduce.of(SUM, loops, grown)) else None
    return None
