"""Speeds up nests that pass over each row several times, as a softmax does."""

from __future__ import annotations

from collections.abc import Sequence

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import offset_of, size_of
from .....ir.dims import Dim, Symbol, estimate, loop_variables
from ...loops.analysis import outer_reductions, own_nodes, stride_of
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import Load, Node, Reduce, Store
from ...loops.traversal import rewrite, substitute_in, unguarded, walk
from ..runtime.abi import THREADS, WORKER
from .prefetching import prefetching
from .vectors import cycles_of

_WORTH_KEEPING = 6.0  # cycles
_LONGEST_KEPT_ROW, _SHORTEST_FETCHED_ROW = 1 << 16, 128


def keep_costly_rows(nest: Nest, vector: Symbol | None, kernel: LoopKernel) -> Nest:
    """What a row's reduction computes, and a later pass over the row needs again, goes to the thread's scratch row."""
    settled: set[Node] = set()
    while pending := [node for node in outer_reductions(nest) if node not in settled]:
        node = pending[0]
        if vector not in node.free and estimate(size_of(node.dims)) <= _LONGEST_KEPT_ROW:
            nest, node = _keep_from(node, nest, kernel)
        settled.add(node)
    return nest


def _keep_from(reduction: Reduce, nest: Nest, kernel: LoopKernel) -> tuple[Nest, Reduce]:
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
            extents = tuple(map(extent_of, reduction.loops))  # its counts may change from one block to the next
            stride = (size_of(extents) // 64 + 1) * 64  # threads must not share a cache line
            row = kernel.new_scratch(node.dtype, THREADS.dim * stride)
            offset = WORKER.dim * stride + offset_of(extents, tuple(loop.dim for loop in reduction.loops))
            (keeper,) = rewrite([reduction], {node: Store.of(row, offset, node)}.get)
            reloads = [Load.of(row, dims.substitute(offset, renaming), keeper) for renaming in renamings]
            return nest.replacing({**dict(zip(twins, reloads, strict=True)), reduction: keeper}), keeper
    return nest, reduction


def _cycles_along(root: Node, along: Sequence[Symbol]) -> float:
    return sum(cycles_of(node) for node in own_nodes([root]) if not node.free.isdisjoint(along))


def fetching_ahead(nest: Nest, vector: Symbol | None) -> Nest:
    """Of the passes over a row, the first waits for loads and the last for stores. The busiest one fetches for both."""
    passes = [node for node in outer_reductions(nest) if len(node.loops) == 1 and node.free == set(nest.loops[:-1])]
    if not passes or len(nest.loops) < 2 or vector is None or vector != nest.loops[-1]:
        return nest
    busiest = max(passes, key=lambda node: _cycles_along(node.operands[0], node.loops))
    if busiest.dims != (extent_of(vector),) or estimate(busiest.dims[0]) < _SHORTEST_FETCHED_ROW:
        return nest
    row, along, operand = nest.loops[-2], busiest.loops[0], busiest.operands[0]
    streams = [
        node for node in nest.nodes() if isinstance(node, Load | Store) and node.buffer.role in ("input", "output")
    ]
    ahead = [
        (node, dims.substitute(node.dims[0], {vector: along.dim, row: row.dim + isinstance(node, Load)}))
        for node in streams
    ]
    wanted = [
        (node, offset)
        for node, offset in ahead
        if stride_of(offset, along) == 1 and {row, along} <= loop_variables([offset]) <= {*nest.loops, along}
    ]
    return nest.replacing({busiest: busiest.changed(operands=(prefetching(operand, wanted), *busiest.operands[1:]))})
