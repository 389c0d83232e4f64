"""Chooses which loops run along the lanes of a vector, by a rough count of cycles.

A nest has at most one such loop. A reduction that depends on it accumulates whole vectors; one that does not is free
to put a loop of its own on the lanes, and combines them at its end.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import get_args

from .....ir.analysis.indices import extent_of, trip_count
from .....ir.core.types import kind_of
from .....ir.dialects.scalars import Transcendental
from .....ir.dims import Dim, Symbol, estimate, loop_variables, substitute
from ...loops.analysis import count_of, own_nodes, stride_of
from ...loops.nests import Nest
from ...loops.nodes import Apply, Constant, Let, Load, Node, Reduce, Store
from ...loops.traversal import walk
from ..processor import Processor

_CYCLES = dict.fromkeys(get_args(Transcendental), 10.0) | {"divide": 3.0, "sqrt": 4.0, "elementwise_pow": 60.0}
_PLAIN, _COMBINE, _SCATTERED, _LANE_SUM = 0.5, 1.0, 1.5, 8.0
_USUAL_LANES = 8
_TILE_GAIN = 0.25  # in a register tile, a contraction's loads are shared and hidden


def cycles_of(node: Node) -> float:
    """A rough count of the cycles that the node takes for one vector."""
    if isinstance(node, Constant | Let):
        return 0.0
    return _CYCLES.get(node.function, _PLAIN) if isinstance(node, Apply) else _PLAIN


def native_lanes(roots: Iterable[Node], processor: Processor) -> int:
    """The lanes in a vector of the widest float, or else of the widest element. Indices may take more registers."""
    dtypes = {node.dtype for node in walk(roots)}
    widest = max(dtype.itemsize for dtype in {dtype for dtype in dtypes if kind_of(dtype) == "f"} or dtypes)
    return processor.vector_bytes // max(widest, 2)


def is_scattered(node: Node, vector: Symbol, looked_up: Iterable[Symbol] = ()) -> bool:
    """Whether neighbouring lanes of a load or store are too far apart for one access to serve them."""
    if not isinstance(node, Load | Store):
        return False
    stride = stride_of(node.dims[0], vector)
    if not node.free.isdisjoint(looked_up):
        return True
    if stride is not None:
        return stride not in ((0, 1) if isinstance(node, Store) else (0, 1, -1, 2))
    distances = _distances(node.dims[0], vector)
    if isinstance(node, Store):
        return distances != list(range(_USUAL_LANES))
    return not all(isinstance(distance, int) and abs(distance) < 2 * _USUAL_LANES for distance in distances)


def _distances(offset: Dim, vector: Symbol) -> list[Dim]:
    """How far each lane's offset lies from that of the first."""
    first = Symbol(f"{vector} block", extent=extent_of(vector)).dim * _USUAL_LANES
    offsets = [substitute(offset, {vector: first + lane}) for lane in range(_USUAL_LANES)]
    return [each - offsets[0] for each in offsets]


def varying_lookups(nodes: Sequence[Node], vector: Symbol) -> set[Symbol]:
    """The gathered indices that differ between lanes."""
    found: set[Symbol] = set()
    for node in reversed(nodes):
        if isinstance(node, Let) and not node.operands[0].free.isdisjoint({vector, *found}):
            found.add(node.variable)
    return found


def is_repackable(operand: Node) -> bool:
    """Whether a copy of it in another order is no larger than it is."""
    if not isinstance(operand, Load):
        return False
    return trip_count(operand.free) <= estimate(operand.buffer.size)


@dataclass(frozen=True)
class VectorChoice:
    vector: Symbol | None
    loops: frozenset[Symbol]
    cycles: float  # for each trip of all those loops


VectorChoices = dict[Reduce | None, VectorChoice]  # None stands for the nest itself


def choose_vectors(nest: Nest, processor: Processor, only: Sequence[Symbol | None] = ()) -> VectorChoices:
    """`only` limits the choice for the nest itself."""
    # All lanes go round a loop together, so they cannot differ in how often.
    counts = loop_variables(count for node in nest.nodes() if isinstance(node, Reduce) for count in node.dims)
    candidates = only or [*(loop for loop in reversed(nest.loops) if loop not in counts), None]
    chooser, loops = _Chooser(native_lanes(nest.stores, processor)), frozenset(nest.loops)
    return min((chooser.body(None, nest.stores, loops, vector) for vector in candidates), key=_total)


def work_of(choices: VectorChoices) -> Dim:
    """A rough count of the cycles that the whole nest takes."""
    sixteenths = (count_of(c.loops) * max(round(c.cycles * 16), 1) for c in choices.values())
    return sum(sixteenths) // 16


def _total(choices: VectorChoices) -> float:
    return sum(trip_count(choice.loops) * choice.cycles for choice in choices.values())


class _Chooser:
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.reduction = functools.cache(self._reduction)

    def _reduction(self, node: Reduce, outer_vector: Symbol | None) -> VectorChoices:
        candidates = [outer_vector] if outer_vector else [*reversed(node.loops), None]
        loops = node.free.union(node.loops)
        return min((self.body(node, node.operands, loops, vector) for vector in candidates), key=_total)

    def body(
        self, owner: Reduce | None, roots: Sequence[Node], loops: frozenset[Symbol], vector: Symbol | None
    ) -> VectorChoices:
        nodes, choices = own_nodes(roots), {}
        looked_up = varying_lookups(nodes, vector) if vector else set()
        for node in nodes:
            if isinstance(node, Reduce):
                choices |= self.reduction(node, vector if not node.free.isdisjoint({vector, *looked_up}) else None)
        is_tiled = owner is not None and owner.is_contraction and vector in owner.free
        filled = self._filled_lanes(vector)
        cycles = (sum(cycles_of(node) for node in nodes) + (_COMBINE if owner else 0)) / filled
        cycles *= _TILE_GAIN if is_tiled else 1
        for node in nodes if vector else ():
            if vector and is_scattered(node, vector, looked_up):
                cycles += _SCATTERED * (self._packing_share(node, loops) if is_tiled else 1)
        if owner and vector in owner.loops:
            cycles += _LANE_SUM / trip_count(owner.loops)
        return choices | {owner: VectorChoice(vector, loops, cycles)}

    def _filled_lanes(self, vector: Symbol | None) -> float:
        if vector is None:
            return 0.5  # a scalar loop is not unrolled, and waits on each result
        extent = max(estimate(extent_of(vector)), 1)
        return extent / -(-extent // self.lanes)

    def _packing_share(self, operand: Node, loops: frozenset[Symbol]) -> float:
        """A contraction reads a scattered operand once, to pack it, and packs weights before any run."""
        if not is_repackable(operand):
            return 1
        return (
            0 if isinstance(operand, Load) and operand.buffer.role == "weight" else 1 / trip_count(loops - operand.free)
        )
