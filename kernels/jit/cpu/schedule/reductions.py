"""Reshapes reductions so that they are parallel and accurate.

Every cut is at a fixed block size, so a result never depends on the number of threads.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from .....ir import dims
from .....ir.analysis.indices import trip_count
from .....ir.core.types import FLOAT32, FLOAT64, INT64, size_of
from .....ir.dialects.error_bounds import SHORTEST_BLOCK
from .....ir.dialects.scalars import SUM
from .....ir.dims import Symbol, estimate, loop_variables
from ...loops.accumulators import Follower, followers_of, joined_from_parts
from ...loops.analysis import count_of, first_siblings, outer_reductions, stride_of
from ...loops.arithmetic import converted
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import IndexValue, Load, Node, Prefetch, Reduce, Store, apply
from ...loops.traversal import rewrite, substitute_in, walk
from .prefetching import UNROLLED_STEPS
from .vectors import VectorChoices, varying_lookups

_ROW_BLOCK, _COLUMN_BLOCK = 8192, 64  # elements in each part of a reduction that threads share
_ENOUGH_ROWS = 16  # results, to keep the threads busy without such parts
_WIDE_ROW = 1024  # elements: a page
_WORTH_SHARING = 1 << 15  # elements
_LONGEST_CHAIN = 256  # float32 additions into one accumulator


def rows_of(nest: Nest) -> set[frozenset[Symbol]]:
    """The sets of loops that must be outermost, for a reduction to be computed once for each of their trips."""
    return {node.free for node in outer_reductions(nest) if node.free and node.free != set(nest.loops)}


def spread_reductions(nest: Nest, vector: Symbol | None, kernel: LoopKernel) -> list[Nest]:
    """Move into earlier nests the reductions that would starve the threads, or that need another order of loops."""
    earlier: list[Nest] = []
    settled: set[Node] = set()
    rows: list[frozenset[Symbol]] = []
    while siblings := first_siblings(pending := [node for node in outer_reductions(nest) if node not in settled]):
        row = siblings[0].free
        outer = tuple(loop for loop in nest.loops if loop in row)
        totals: dict[Reduce, Node] = {node: node for node in siblings}
        if block := _block_to_share(siblings[0], is_column=vector in row):
            totals = _through_parts(siblings, followers_of(siblings, pending), block, outer, vector, kernel, earlier)
        nodes = list(totals.values())
        is_tangled = not all(row <= other or other <= row for other in rows)
        is_narrow = _is_fixed(row) and trip_count(row) < _ENOUGH_ROWS and trip_count(nest.loops) >= _WORTH_SHARING
        if outer != nest.loops and (block or is_tangled or is_narrow):
            nodes = materialize(nodes, outer, kernel, earlier)
        else:
            rows.append(row)
        nest = nest.replacing(dict(zip(totals, nodes, strict=True)))
        settled.update(nodes)
    return earlier + _apart_from_stray_stores(nest)


def _is_fixed(variables: Iterable[Symbol]) -> bool:
    return all(isinstance(variable.extent, int) for variable in variables)


def _block_to_share(node: Reduce, *, is_column: bool) -> int | None:
    """Unknown sizes are guessed unfavourably: few results, and where their number is fixed, a long way to each."""
    if node.is_contraction and is_column:
        return None
    results = estimate(count_of(node.free), 4)
    length = estimate(size_of(node.dims), 1 << 20) if _is_fixed(node.free) else trip_count(node.loops)
    if length * results < _WORTH_SHARING:
        return None
    if not is_column:
        return _ROW_BLOCK if length >= 2 * _ROW_BLOCK and results < _ENOUGH_ROWS else None
    # Down a long column the processor cannot prefetch; it can follow a few wide rows side by side.
    block = _COLUMN_BLOCK if results < _WIDE_ROW else _COLUMN_BLOCK // 4
    return block if length >= 16 * _COLUMN_BLOCK else None


def _in_blocks(node: Reduce, elements: int) -> tuple[Symbol, Node]:
    """A loop over blocks of about this many elements, and the reduction over one block."""
    first, *others = node.loops
    size = elements // trip_count(others)
    if size <= 1:
        return first, node.changed(loops=tuple(others), dims=node.dims[1:])
    block = Symbol(f"{first}o", extent=dims.ceil_divide(node.dims[0], size))
    inner = Symbol(f"{first}i", extent=size)
    operands = substitute_in(node.operands, {first: block.dim * size + inner.dim})
    count = dims.minimum(size, node.dims[0] - block.dim * size)
    return block, node.changed(operands=operands, loops=(inner, *others), dims=(count, *node.dims[1:]))


def _through_parts(
    siblings: Sequence[Reduce],
    followers: Sequence[Follower],
    elements: int,
    outer: tuple[Symbol, ...],
    vector: Symbol | None,
    kernel: LoopKernel,
    earlier: list[Nest],
) -> dict[Reduce, Node]:
    elements = max(elements, _COLUMN_BLOCK) if followers else elements  # or storing the accumulators would cost a pass
    block, model = _in_blocks(siblings[0], elements)

    def store(parts: Sequence[Node]) -> list[Node]:
        if vector and vector in outer:
            parts = rewrite(parts, functools.partial(_fetching_next_block, block=block, vector=vector))
        return materialize(parts, (block, *outer), kernel, earlier)

    return joined_from_parts(
        siblings,
        followers,
        block,
        cut=lambda node: _in_blocks(node, elements)[1],
        count=lambda node: converted(IndexValue(INT64, (), (size_of(model.dims),)), node.dtype),
        store=store,
    )


def _fetching_next_block(node: Node, block: Symbol, vector: Symbol) -> Node | None:
    """A walk down columns is no pattern that the processor prefetches by itself."""
    if not isinstance(node, Load) or block not in node.free or stride_of(node.dims[0], vector) != 1:
        return None
    ahead = dims.substitute(node.dims[0], {block: block.dim + 1})
    return Prefetch(node.dtype, (node,), (ahead * node.dtype.itemsize,), node.buffer)


def materialize(nodes: Sequence[Node], over: tuple[Symbol, ...], kernel: LoopKernel, earlier: list[Nest]) -> list[Node]:
    """Returns loads in place of `nodes`, and appends the nest that computes them to `earlier`."""
    producer, loads = kernel.through_scratch(nodes, over)
    earlier.append(producer)
    return loads


def _apart_from_stray_stores(nest: Nest) -> list[Nest]:
    """A smaller result stays only where it is stored once for each row: in an inner loop it might never be."""
    homes = {frozenset(nest.loops), *rows_of(nest)}
    is_chain = all(one <= other or other <= one for one in homes for other in homes)

    def loops_of(store: Store) -> Collection[Symbol]:
        own = loop_variables(store.dims)
        return nest.loops if is_chain and own in homes else own

    return nest.split_by(loops_of)


def put_on_lanes(nest: Nest, choices: VectorChoices, lanes: int) -> Nest:
    """Carry out the choice of vectors for each reduction, and block the sums that are too long for float32."""
    # Two loops may share a reduction. If either varies it across the lanes, it cannot have them for a loop of its own.
    vectors = {choice.vector for choice in choices.values() if choice.vector}
    varying = vectors.union(*(varying_lookups(walk(nest.stores), vector) for vector in vectors))

    def replace(node: Node) -> Node | None:
        if not isinstance(node, Reduce):
            return None
        vector, changed = choices[node].vector, node.changed(operands=rewrite(node.operands, replace))
        if vector in node.loops and node.free.isdisjoint(varying):
            order = sorted(zip(node.loops, node.dims, strict=True), key=lambda pair: pair[0] == vector)
            changed = changed.changed(
                loops=tuple(loop for loop, _ in order), dims=tuple(d for _, d in order), lanes=lanes
            )
        return summed_in_blocks(changed, FLOAT64)

    return Nest(nest.loops, rewrite(nest.stores, replace))


def summed_in_blocks(node: Node, total_type: np.dtype) -> Node:
    """A long float32 sum as short ones, which are added up in `total_type`."""
    if not isinstance(node, Reduce) or node.combiner != SUM or node.dtype != FLOAT32:
        return node
    longest = _LONGEST_CHAIN * node.lanes
    if dims.at_most(count_of(node.loops), longest * 3 // 2):
        return node
    first, *others = node.loops
    if _is_fixed(others):
        block, part = _in_blocks(node, _even_block(node) or longest)
    else:
        block, part = first, node.changed(loops=tuple(others), dims=node.dims[1:])
    total = Reduce.of(SUM, [block], apply("cast", summed_in_blocks(part, total_type), dtype=total_type))
    return apply("cast", total.changed(dims=node.dims[:1]) if block is first else total, dtype=FLOAT32)


def _even_block(node: Reduce) -> int | None:
    """A block's size near the usual one that leaves no remainder, so that all blocks take the same simple loop."""
    count, inner = node.dims[0], trip_count(node.loops[1:])
    if not isinstance(count, int) or node.lanes > 1:
        return None
    step = math.lcm(inner, UNROLLED_STEPS)
    sizes = [size for size in range(step, _LONGEST_CHAIN * 3 // 2 + 1, step) if count * inner % size == 0]
    return min((size for size in sizes if size >= SHORTEST_BLOCK), key=lambda x: abs(x - _LONGEST_CHAIN), default=None)
