"""Splits and merges loops until the offsets are as simple, and the loops as long, as they can be."""

from __future__ import annotations

import itertools
from collections.abc import Container, Sequence

from ....ir.analysis.indices import extent_of
from ....ir.dims import Dim, FloorDivision, Symbol, atoms_in, loop_variables
from .analysis import Loops, by_stride, running_totals, stride_of
from .nests import Nest
from .nodes import Node, Reduce, Store
from .traversal import rewrite, substitute_in, walk

Change = tuple[Loops, dict[Symbol, Dim]]  # the new loops, and the old variables in terms of them


def tidy(nest: Nest) -> Nest:
    loops, stores = by_stride(nest.loops, nest.stores[0].dims[0]), nest.stores
    while change := _next_change(loops, stores):
        loops, stores = change[0], substitute_in(stores, change[1])
    return Nest(loops, tidy_reductions(stores))


def tidy_reductions(stores: tuple[Store, ...]) -> tuple[Store, ...]:
    """Reductions that share their loops are changed alike, so that they still do."""
    pending = list(dict.fromkeys(node.loops for node in walk(stores) if isinstance(node, Reduce)))
    while pending:
        loops = pending.pop()
        sharing = [node for node in walk(stores) if isinstance(node, Reduce) and node.loops == loops]
        is_whole = all(node.dims == tuple(map(extent_of, loops)) for node in sharing)
        if is_whole and (change := _next_change(loops, [operand for node in sharing for operand in node.operands])):
            stores = change_reductions(stores, loops, change)
            pending.append(change[0])
    return stores


def change_reductions(roots: Sequence[Node], loops: Loops, change: Change) -> tuple[Store, ...]:
    """A loop that stays keeps its count, which in the last block of a long sum is less than its extent."""

    def replace(node: Node) -> Node | None:
        if not isinstance(node, Reduce) or node.loops != loops:
            return None
        operands = substitute_in(rewrite(node.operands, replace), change[1])
        counts = {loop: extent_of(loop) for loop in change[0]} | dict(zip(loops, node.dims, strict=True))
        return node.changed(operands=operands, loops=change[0], dims=tuple(counts[loop] for loop in change[0]))

    return rewrite(roots, replace)


def _next_change(loops: Loops, roots: Sequence[Node]) -> Change | None:
    indices = {dim for node in walk(roots) for dim in node.dims if not loop_variables([dim]).isdisjoint(loops)}
    ordered = sorted(indices, key=str)
    whole = {node.loop for node in running_totals(roots)}
    return _split(loops, ordered, whole) or _merge(loops, ordered)


def _split(loops: Loops, indices: Sequence[Dim], whole: Container[Symbol]) -> Change | None:
    """A variable that is divided by a factor of its extent is really two, unless it must stay `whole`."""
    divisions = (atom for dim in indices for atom in atoms_in(dim, nested=True) if isinstance(atom, FloorDivision))
    for numerator, divisor in (division.operands for division in divisions):
        for position, variable in enumerate(loops):
            extent = extent_of(variable)
            is_divided = stride_of(numerator, variable) in (1, -1) and not loop_variables([divisor])
            if is_divided and variable not in whole and divisor != extent and extent % divisor == 0:
                major, minor = Symbol(f"{variable}a", extent=extent // divisor), Symbol(f"{variable}b", extent=divisor)
                return (*loops[:position], major, minor, *loops[position + 1 :]), {
                    variable: major.dim * divisor + minor.dim
                }
    return None


def merged(loops: Loops, outer: Symbol, inner: Symbol) -> Change:
    """One loop in the place of `inner`, which counts through both."""
    both = Symbol(f"{outer}{inner}", extent=extent_of(outer) * extent_of(inner))
    new_loops = tuple(both if loop == inner else loop for loop in loops if loop != outer)
    return new_loops, {outer: both.dim // extent_of(inner), inner: both.dim % extent_of(inner)}


def _merge(loops: Loops, indices: Sequence[Dim]) -> Change | None:
    """Neighbours are one loop if every index takes them together."""
    for outer, inner in itertools.pairwise(loops):
        strides = [(stride_of(dim, outer), stride_of(dim, inner)) for dim in indices]
        if all(step is not None and leap == step * extent_of(inner) for leap, step in strides):
            return merged(loops, outer, inner)
    return None
