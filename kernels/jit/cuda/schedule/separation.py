"""Cuts a nest into the nests that one launch each can run.

Blocks cannot wait for each other. So within a launch all reductions belong to the same rows, and a row belongs to one
block; whatever else a nest reduces is computed by an earlier launch, and reaches it through scratch memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .....ir import dims
from .....ir.analysis.indices import extent_of, offset_of, trip_count
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol
from ...loops import nodes as loops
from ...loops.nodes import Kernel, Nest, Node, Reduce, Store, substitute_in, unguarded, walk
from ...loops.reindexing import Loops, tidy

_SHORT = 64  # elements that one thread may as well reduce alone
_MOST_SPREAD = 4  # elements that a row writes for each one that it reduces


def count_of(variables: Iterable[Symbol]) -> Dim:
    return size_of(map(extent_of, variables))


def is_short(node: Reduce) -> bool:
    return dims.at_most(count_of(node.loops), _SHORT)


def outer_reductions(nest: Nest) -> list[Reduce]:
    """Those that can stand directly in the nest's loops, each after those that it reads."""
    return [node for node in unguarded(nest.stores) if isinstance(node, Reduce) and node.free <= set(nest.loops)]


def first_siblings(pending: Sequence[Reduce]) -> list[Reduce]:
    """The first reduction, and those that can share its loops."""
    alike = [node for node in pending if (node.loops, node.free) == (pending[0].loops, pending[0].free)]
    return [node for node in alike if set(pending).isdisjoint(walk(node.operands))]


def separate(nest: Nest, kernel: Kernel) -> list[Nest]:
    """In each result, every outer reduction depends on the same loops, and every store on those or on all."""
    nest, earlier = tidy(nest), []
    row = _best_row(nest)
    while siblings := first_siblings(_misplaced(nest, row)):
        over = (*(loop for loop in nest.loops if loop in siblings[0].free), *sorted(siblings[0].free - {*nest.loops}))
        producer, loads = through_scratch(siblings, over, kernel)
        earlier += separate(_renamed(producer, nest.loops), kernel)
        nest = nest.replacing(dict(zip(siblings, loads, strict=True)))
    by_loops: dict[Loops, list[Store]] = {}
    for store in nest.stores:
        is_at_home = store.free == row and bool(outer_reductions(nest))
        by_loops.setdefault(tuple(loop for loop in nest.loops if is_at_home or loop in store.free), []).append(store)
    if list(by_loops) == [nest.loops]:
        return [*earlier, nest]
    return earlier + [part for own, stores in by_loops.items() for part in separate(Nest(own, tuple(stores)), kernel)]


def _best_row(nest: Nest) -> frozenset[Symbol] | None:
    """The most numerous rows, among those whose team would not have far more to write than to reduce."""

    def fits(node: Reduce) -> bool:
        rest = set(nest.loops) - node.free
        return not rest or dims.at_most(count_of(rest), _MOST_SPREAD * count_of(node.loops))

    rows = [node.free for node in outer_reductions(nest) if fits(node)]
    return max(rows, key=lambda row: (trip_count(row), len(row)), default=None)


def _misplaced(nest: Nest, row: frozenset[Symbol] | None) -> list[Reduce]:
    """The reductions of other rows, and long ones within a reduction or a gather, where a thread would be alone."""
    others = [node for node in unguarded(nest.stores) if isinstance(node, Reduce) and node.free != row]
    return [node for node in others if node.free <= set(nest.loops) or not is_short(node)]


def through_scratch(nodes: Sequence[Node], over: Loops, kernel: Kernel) -> tuple[Nest, list[Node]]:
    offset = offset_of(tuple(map(extent_of, over)), tuple(loop.dim for loop in over))
    stores = tuple(loops.store(kernel.new_scratch(node.dtype, count_of(over)), offset, node) for node in nodes)
    return Nest(over, stores), [loops.load(store.buffer, offset) for store in stores]


def _renamed(nest: Nest, kept: Loops) -> Nest:
    """A reduction's loop that has become a nest's gets a new name, since a reduction inside may bind the old one."""
    names = {loop: loop if loop in kept else Symbol(f"{loop}s", extent=loop.extent) for loop in nest.loops}
    stores = nest.stores
    for old, new in names.items():
        stores = substitute_in(stores, {old: new.dim})
    return Nest(tuple(names.values()), stores)


def split(nest: Nest, part: Symbol, kernel: Kernel, *, is_across_rows: bool) -> list[Nest]:
    """For few long rows. In the nests that loop over `part`, each trip stands for a share of every reduction.

    The shares are stored, and combined in a fixed order, so that every run gives the same bits.
    """
    earlier: list[Nest] = []
    row = tuple(loop for loop in nest.loops if loop in outer_reductions(nest)[0].free)
    while siblings := first_siblings(pending := [node for node in outer_reductions(nest) if part not in node.loops]):
        producer, shares = through_scratch(siblings, (part, *row) if is_across_rows else (*row, part), kernel)
        earlier.append(producer)
        totals = [loops.reduce(node.function, [part], share) for node, share in zip(siblings, shares, strict=True)]
        if siblings != pending or row != nest.loops:
            producer, totals = through_scratch(totals, row, kernel)
            earlier.append(producer)
        nest = nest.replacing(dict(zip(siblings, totals, strict=True)))
    return earlier + separate(nest, kernel)
