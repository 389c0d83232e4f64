"""Blocks the loops of a nest that reads along one axis and writes along another."""

from __future__ import annotations

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.dims import Symbol
from ...loops.analysis import LINE_ELEMENTS, accesses, is_contiguous, is_far
from ...loops.nests import Nest
from ...loops.traversal import substitute_in
from .vectors import is_scattered


def in_blocks(nest: Nest, vector: Symbol) -> Nest | None:
    """Each lane of a scattered access touches its own cache line. An innermost loop along those lines uses them up."""
    if nest.has_reductions:
        return None
    offsets = [node.dims[0] for node in accesses(nest.stores) if is_scattered(node, vector)]
    far = [offset for offset in offsets if is_far(offset, vector)]
    along = next((loop for loop in nest.loops for offset in far if is_contiguous(offset, loop)), None)
    if along is None:
        return None
    extent = extent_of(along)
    blocks, inner = (
        Symbol(f"{along}k", extent=dims.ceil_divide(extent, LINE_ELEMENTS)),
        Symbol(f"{along}l", extent=LINE_ELEMENTS),
    )
    outer = (blocks if loop == along else loop for loop in nest.loops)
    stores = substitute_in(nest.stores, {along: blocks.dim * LINE_ELEMENTS + inner.dim})
    return Nest((*outer, inner), stores, dims.minimum(LINE_ELEMENTS, extent - blocks.dim * LINE_ELEMENTS))
