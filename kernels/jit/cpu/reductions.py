"""Reshapes reductions so that they are parallel, accurate, and compute nothing costly twice.

Every cut is at a fixed block size, so a result never depends on the number of threads.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from ....ir import dims
from ....ir.access import extent_of, loop_variables, offset_of, trip_count
from ....ir.dims import Dim, Symbol, estimate
from ....ir.types import FLOAT32, FLOAT64, size_of
from .. import loops
from ..loops import (
    THREADS,
    WORKER,
    Buffer,
    Kernel,
    Load,
    Nest,
    Node,
    Prefetch,
    Reduce,
    Store,
    apply,
    rewrite,
    substitute_in,
    unguarded,
    walk,
)
from ..reindexing import stride_of
from .vectors import Choices, cycles_of, own_nodes

_ROW_BLOCK, _COLUMN_BLOCK = 8192, 64  # elements in each part of a reduction that threads share
_ENOUGH_ROWS, _ENOUGH_COLUMNS = 16, 4096  # results, to keep the threads busy without such parts
_WORTH_SHARING = 1 << 15  # elements
_LONGEST_CHAIN = 256  # float32 additions into one accumulator
_WORTH_KEEPING = 6.0  # cycles
_LONGEST_KEPT_ROW, _SHORTEST_FETCHED_ROW = 1 << 16, 128


def outer_reductions(nest: Nest) -> list[Reduce]:
    """Those that can stand directly in the nest's loops, each after those that it reads."""
    return [node for node in unguarded(nest.stores) if isinstance(node, Reduce) and node.free <= set(nest.loops)]


def rows_of(nest: Nest) -> set[frozenset[Symbol]]:
    """The sets of loops that must be outermost, for a reduction to be computed once for each of their trips."""
    return {node.free for node in outer_reductions(nest) if node.free and node.free != set(nest.loops)}


def spread_reductions(nest: Nest, vector: Symbol | None, kernel: Kernel) -> list[Nest]:
    """Move into earlier nests the reductions that would starve the threads, or that need another order of loops."""
    earlier: list[Nest] = []
    settled: set[Node] = set()
    rows: list[frozenset[Symbol]] = []
    while siblings := _next_siblings(nest, settled):
        row = siblings[0].free
        outer = tuple(loop for loop in nest.loops if loop in row)
        nodes: Sequence[Node] = siblings
        if block := _block_to_share(siblings[0], is_column=vector in row):
            nodes = _through_parts(siblings, block, outer, kernel, earlier)
        is_tangled = not all(row <= other or other <= row for other in rows)
        is_narrow = _is_fixed(row) and trip_count(row) < _ENOUGH_ROWS and trip_count(nest.loops) >= _WORTH_SHARING
        if outer != nest.loops and (block or is_tangled or is_narrow):
            nodes = _materialize(nodes, outer, kernel, earlier)
        else:
            rows.append(row)
        nest = nest.rewritten(dict[Node, Node](zip(siblings, nodes, strict=True)).get)
        settled.update(nodes)
    return earlier + _apart_from_stray_stores(nest)


def _next_siblings(nest: Nest, settled: set[Node]) -> list[Reduce]:
    pending = [node for node in outer_reductions(nest) if node not in settled]
    alike = [node for node in pending if (node.loops, node.free) == (pending[0].loops, pending[0].free)]
    return [node for node in alike if set(pending).isdisjoint(walk(node.operands))]


def _is_fixed(variables: Iterable[Symbol]) -> bool:
    return all(isinstance(variable.extent, int) for variable in variables)


def _block_to_share(node: Reduce, *, is_column: bool) -> int | None:
    """Unknown sizes are guessed unfavourably: few results, and where their number is fixed, a long way to each."""
    if node.is_contraction and is_column:
        return None
    results = estimate(size_of(map(extent_of, node.free)), 4)
    length = estimate(size_of(node.dims), 1 << 20) if _is_fixed(node.free) else trip_count(node.loops)
    block, enough = (_COLUMN_BLOCK, _ENOUGH_COLUMNS) if is_column else (_ROW_BLOCK, _ENOUGH_ROWS)
    is_long = length >= (16 if is_column else 2) * block and length * results >= _WORTH_SHARING
    return block if is_long and results < enough else None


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
    siblings: Sequence[Reduce], elements: int, outer: tuple[Symbol, ...], kernel: Kernel, earlier: list[Nest]
) -> list[Node]:
    blocks, parts = zip(*(_in_blocks(node, elements) for node in siblings), strict=True)
    loads = _materialize(parts, (blocks[0], *outer), kernel, earlier)
    return [loops.reduce(node.function, blocks[:1], part) for node, part in zip(siblings, loads, strict=True)]


def _materialize(nodes: Sequence[Node], over: tuple[Symbol, ...], kernel: Kernel, earlier: list[Nest]) -> list[Node]:
    extents = tuple(map(extent_of, over))
    offset = offset_of(extents, tuple(loop.dim for loop in over))
    stores = tuple(loops.store(kernel.new_scratch(node.dtype, size_of(extents)), offset, node) for node in nodes)
    earlier.append(Nest(over, stores))
    return [loops.load(store.buffer, offset) for store in stores]


def _apart_from_stray_stores(nest: Nest) -> list[Nest]:
    """A smaller result stays only where it is stored once for each row: in an inner loop it might never be."""
    homes = {frozenset(nest.loops), *rows_of(nest)}
    by_loops: dict[tuple[Symbol, ...], list[Store]] = {}
    is_chain = all(one <= other or other <= one for one in homes for other in homes)
    for store in nest.stores:
        own = loop_variables(store.dims)
        is_at_home = own in homes and is_chain
        by_loops.setdefault(tuple(loop for loop in nest.loops if is_at_home or loop in own), []).append(store)
    return [Nest(own, tuple(stores)) for own, stores in by_loops.items()]


def keep_costly_rows(nest: Nest, vector: Symbol | None, kernel: Kernel) -> Nest:
    """What a row's reduction computes, and a later pass over the row needs again, goes to the thread's scratch row."""
    settled: set[Node] = set()
    while pending := [node for node in outer_reductions(nest) if node not in settled]:
        node = pending[0]
        if vector not in node.free and estimate(size_of(node.dims)) <= _LONGEST_KEPT_ROW:
            nest, node = _keep_from(node, nest, kernel)
        settled.add(node)
    return nest


def _keep_from(reduction: Reduce, nest: Nest, kernel: Kernel) -> tuple[Nest, Reduce]:
    inner = [loop for loop in nest.loops if loop not in reduction.free]
    renamings: list[dict[Symbol, Dim]] = [{}]  # to a later reduction's variables, and to the nest's
    if tuple(map(extent_of, inner)) == reduction.dims:
        renamings.append({own: loop.dim for own, loop in zip(reduction.loops, inner, strict=True)})
    elsewhere = set(walk(nest.stores, lambda node: node is not reduction))
    steady = set(unguarded(reduction.operands))
    for node in reversed(own_nodes(reduction.operands)):
        twins = [substitute_in([node], renaming)[0] for renaming in renamings]
        is_candidate = node in steady and node.free - reduction.free == set(reduction.loops)
        if is_candidate and not elsewhere.isdisjoint(twins) and _cycles_along(node, reduction.loops) >= _WORTH_KEEPING:
            stride = (size_of(reduction.dims) // 64 + 1) * 64  # threads must not share a cache line
            row = kernel.new_scratch(node.dtype, THREADS.dim * stride)
            offset = WORKER.dim * stride + offset_of(reduction.dims, tuple(loop.dim for loop in reduction.loops))
            (keeper,) = rewrite([reduction], {node: loops.store(row, offset, node)}.get)
            reloads = [loops.load(row, dims.substitute(offset, renaming), keeper) for renaming in renamings]
            return nest.rewritten({**dict(zip(twins, reloads, strict=True)), reduction: keeper}.get), keeper
    return nest, reduction


def _cycles_along(root: Node, along: Sequence[Symbol]) -> float:
    return sum(cycles_of(node) for node in own_nodes([root]) if not node.free.isdisjoint(along))


def fetching_ahead(nest: Nest, vector: Symbol | None) -> Nest:
    """Of the passes over a row, the first waits for loads and the last for stores. The busiest one fetches for both."""
    passes = [node for node in outer_reductions(nest) if len(node.loops) == 1 and node.free == set(nest.loops[:-1])]
    if not passes or len(nest.loops) < 2 or vector != nest.loops[-1]:
        return nest
    busiest = max(passes, key=lambda node: _cycles_along(node.operands[0], node.loops))
    if busiest.dims != (extent_of(vector),) or estimate(busiest.dims[0]) < _SHORTEST_FETCHED_ROW:
        return nest
    row, along, operand = nest.loops[-2], busiest.loops[0], busiest.operands[0]
    streams = [
        node for node in nest.nodes() if isinstance(node, Load | Store) and node.buffer.role in ("input", "output")
    ]
    wanted: dict[tuple[Buffer, Dim], None] = {}
    for node in streams:
        offset = dims.substitute(node.dims[0], {vector: along.dim, row: row.dim + isinstance(node, Load)})
        if stride_of(offset, along) == 1 and {row, along} <= loop_variables([offset]) <= {*nest.loops, along}:
            wanted[node.buffer, offset * node.dtype.itemsize] = None
    for buffer, byte in wanted:
        operand = Prefetch(operand.dtype, (operand,), (byte,), buffer)
    return nest.rewritten({busiest: busiest.changed(operands=(operand, *busiest.operands[1:]))}.get)


def put_on_lanes(nest: Nest, choices: Choices, lanes: int) -> Nest:
    """Carry out the choice of vectors for each reduction, and block the sums that are too long for float32."""

    def replace(node: Node) -> Node | None:
        if not isinstance(node, Reduce):
            return None
        vector, changed = choices[node].vector, node.changed(operands=rewrite(node.operands, replace))
        if vector in node.loops:
            order = sorted(zip(node.loops, node.dims, strict=True), key=lambda pair: pair[0] == vector)
            changed = changed.changed(
                loops=tuple(loop for loop, _ in order), dims=tuple(d for _, d in order), lanes=lanes
            )
        return summed_in_blocks(changed, FLOAT64)

    return nest.rewritten(replace)


def summed_in_blocks(node: Node, total_type: np.dtype) -> Node:
    """A long float32 sum as short ones, which are added up in `total_type`."""
    if not isinstance(node, Reduce) or node.function != "add" or node.dtype != FLOAT32:
        return node
    longest = _LONGEST_CHAIN * node.lanes
    if dims.at_most(size_of(map(extent_of, node.loops)), longest * 3 // 2):
        return node
    first, *others = node.loops
    if _is_fixed(others):
        block, part = _in_blocks(node, longest)
    else:
        block, part = first, node.changed(loops=tuple(others), dims=node.dims[1:])
    total = loops.reduce("add", [block], apply("cast", summed_in_blocks(part, total_type), dtype=total_type))
    return apply("cast", total.changed(dims=node.dims[:1]) if block is first else total, dtype=FLOAT32)
