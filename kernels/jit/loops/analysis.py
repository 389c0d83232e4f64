"""What both targets need to know of a nest: its reductions, how it moves through memory, and what it may overwrite."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from ....ir.analysis.indices import extent_of
from ....ir.core.types import size_of
from ....ir.dims import Dim, Symbol, estimate, loop_variables, substitute
from ....ir.dims.polynomial import split_linear
from .nests import Nest
from .nodes import Buffer, Load, Node, Reduce, Running, Store
from .traversal import unguarded, walk

Loops = tuple[Symbol, ...]

LINE_ELEMENTS = 16  # of float32, in a cache line


@functools.lru_cache(maxsize=1 << 12)
def stride_of(offset: Dim, variable: Symbol) -> Dim | None:
    """How far `offset` moves as `variable` grows by one, if that is always the same."""
    stride, rest = split_linear(offset, variable)
    return None if variable in loop_variables([rest]) or loop_variables([stride]) else stride


def by_stride(loops: Iterable[Symbol], offset: Dim) -> Loops:
    """The loops in the order that walks through memory: the longest stride first."""

    def distance(variable: Symbol) -> int:
        others = dict.fromkeys(loop_variables([offset]), 0)
        step = max(estimate(extent_of(variable)) - 1, 1)
        return abs(estimate(substitute(offset, others | {variable: step}) - substitute(offset, others))) * 64 // step

    return tuple(sorted(loops, key=distance, reverse=True))


def count_of(variables: Iterable[Symbol]) -> Dim:
    return size_of(map(extent_of, variables))


def outer_reductions(nest: Nest) -> list[Reduce]:
    """The reductions that can stand directly in the nest's loops, each after those that it reads."""
    return [node for node in unguarded(nest.stores) if isinstance(node, Reduce) and node.free <= set(nest.loops)]


def first_siblings(pending: Sequence[Reduce]) -> list[Reduce]:
    """The first reduction, and those that can share its loops."""
    alike = [node for node in pending if (node.loops, node.free) == (pending[0].loops, pending[0].free)]
    return [node for node in alike if set(pending).isdisjoint(walk(node.operands))]


def own_nodes(roots: Iterable[Node]) -> list[Node]:
    """The nodes that are computed in the same loops as the roots, with the reductions that they read."""
    return walk(roots, lambda node: not isinstance(node, Reduce))


def accesses(roots: Iterable[Node]) -> list[Load | Store]:
    return [node for node in walk(roots) if isinstance(node, Load | Store)]


def is_far(offset: Dim, loop: Symbol) -> bool:
    """Whether each trip of `loop` lands in another cache line."""
    return (stride := stride_of(offset, loop)) is not None and abs(estimate(stride)) >= LINE_ELEMENTS


def is_contiguous(offset: Dim, loop: Symbol) -> bool:
    return stride_of(offset, loop) in (1, -1)


def whole_contraction(nest: Nest) -> Reduce | None:
    """The nest's one outer reduction, if that is a contraction which can be computed a tile at a time.

    Each trip of the nest must store its own results, and the sum must run over the whole of its loops. A tile is
    computed ahead of every test of an index, so no reduction may stand behind one.
    """
    reductions = [node for node in own_nodes(nest.stores) if isinstance(node, Reduce)]
    if len(reductions) != 1 or reductions != outer_reductions(nest) or not (node := reductions[0]).is_contraction:
        return None
    is_whole = node.dims == tuple(map(extent_of, node.loops))
    return node if is_whole and all(store.free == set(nest.loops) for store in nest.stores) else None


def overwritable(nest: Nest) -> list[tuple[int, int]]:
    """Pairs of a result and an operand whose memory it may take over, since that is read only where it is written.

    A renderer stores last, so no read comes after the write.
    """
    offsets: dict[Buffer, set[Dim]] = {}
    for node in nest.nodes():
        if isinstance(node, Load) and node.buffer.role == "input":
            offsets.setdefault(node.buffer, set()).add(node.dims[0])
    return [
        (store.buffer.number, buffer.number)
        for store in nest.stores
        for buffer, read_at in offsets.items()
        if store.free == set(nest.loops) and read_at == {store.dims[0]}
        if (buffer.dtype, buffer.size) == (store.dtype, store.buffer.size)
    ]


def running_totals(roots: Iterable[Node]) -> list[Running]:
    """Within one nest, they all run along the same loop."""
    return [node for node in walk(roots) if isinstance(node, Running)]
