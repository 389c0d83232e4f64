"""Cuts a nest into the nests that one launch each can run.

Blocks cannot wait for each other. So within a launch all reductions belong to the same rows, and a row belongs to one
block; whatever else a nest reduces is computed by an earlier launch, and reaches it through scratch memory.
"""

from __future__ import annotations

from collections.abc import Sequence

from .....ir import dims
from .....ir.analysis.indices import trip_count
from .....ir.core.types import BOOL
from .....ir.dialects.scalars import SUM
from .....ir.dims import Symbol
from ...loops.accumulators import followers_of, joined_from_parts
from ...loops.analysis import Loops, count_of, first_siblings, outer_reductions, running_totals
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import Node, Reduce, apply
from ...loops.reindexing import tidy
from ...loops.traversal import substitute_in, unguarded

_SHORT = 64  # elements that one thread may as well reduce alone
_MOST_SPREAD = 4  # elements that a row writes for each one that it reduces


def is_short(node: Reduce) -> bool:
    return dims.at_most(count_of(node.loops), _SHORT)


def separate(nest: Nest, kernel: LoopKernel) -> list[Nest]:
    """In each result, every outer reduction depends on the same loops, and every store on those or on all."""
    nest, earlier = tidy(nest), []
    row = _best_row(nest)
    while siblings := first_siblings(_misplaced(nest, row)):
        over = (*(loop for loop in nest.loops if loop in siblings[0].free), *sorted(siblings[0].free - {*nest.loops}))
        producer, loads = kernel.through_scratch(siblings, over)
        earlier += separate(_renamed(producer, nest.loops), kernel)
        nest = nest.replacing(dict(zip(siblings, loads, strict=True)))
    home = row if outer_reductions(nest) else None
    parts = nest.split_by(lambda store: nest.loops if store.free == home else store.free)
    if [part.loops for part in parts] == [nest.loops]:
        return [*earlier, nest]
    return earlier + [piece for part in parts for piece in separate(part, kernel)]


def _best_row(nest: Nest) -> frozenset[Symbol] | None:
    """The most numerous rows, among those whose team would not have far more to write than to reduce."""

    if totals := running_totals(nest.stores):
        return frozenset(nest.loops) - {totals[0].loop}

    def fits(node: Reduce) -> bool:
        rest = set(nest.loops) - node.free
        return not rest or dims.at_most(count_of(rest), _MOST_SPREAD * count_of(node.loops))

    rows = [node.free for node in outer_reductions(nest) if fits(node)]
    return max(rows, key=lambda row: (trip_count(row), len(row)), default=None)


def _misplaced(nest: Nest, row: frozenset[Symbol] | None) -> list[Reduce]:
    """The reductions of other rows, and long ones within a reduction or a gather, where a thread would be alone."""
    others = [node for node in unguarded(nest.stores) if isinstance(node, Reduce) and node.free != row]
    return [node for node in others if node.free <= set(nest.loops) or not is_short(node)]


def _renamed(nest: Nest, kept: Loops) -> Nest:
    """A reduction's loop that has become a nest's gets a new name, since a reduction inside may bind the old one."""
    names = {loop: loop if loop in kept else Symbol(f"{loop}s", extent=loop.extent) for loop in nest.loops}
    stores = nest.stores
    for old, new in names.items():
        stores = substitute_in(stores, {old: new.dim})
    return Nest(tuple(names.values()), stores)


def split(nest: Nest, part: Symbol, kernel: LoopKernel, *, is_across_rows: bool) -> list[Nest]:
    """For few long rows. In the nests that loop over `part`, each trip stands for a share of every reduction.

    The shares are stored, and combined in a fixed order, so that every run gives the same bits.
    """
    earlier: list[Nest] = []
    row = tuple(loop for loop in nest.loops if loop in outer_reductions(nest)[0].free)

    def store(shares: Sequence[Node]) -> list[Node]:
        producer, loads = kernel.through_scratch(shares, (part, *row) if is_across_rows else (*row, part))
        earlier.append(producer)
        return loads

    while siblings := first_siblings(pending := [node for node in outer_reductions(nest) if part not in node.loops]):
        followers = followers_of(siblings, pending)
        totals = joined_from_parts(siblings, followers, part, cut=lambda node: node, count=_count_in_share, store=store)
        if len(totals) < len(pending) or row != nest.loops:
            producer, loads = kernel.through_scratch(list(totals.values()), row)
            earlier.append(producer)
            totals = dict(zip(totals, loads, strict=True))
        nest = nest.replacing(totals)
    return earlier + separate(nest, kernel)


def _count_in_share(node: Reduce) -> Node:
    """Which elements a share has depends on the size of its team, so they are counted. NaN spoils the total anyway."""
    (x,) = node.operands
    return Reduce.of(SUM, node.loops, apply("cast", apply("equal", x, x, dtype=BOOL), dtype=x.dtype))
