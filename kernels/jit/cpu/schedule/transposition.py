"""Blocks the loops of a nest that reads along one axis and writes along another."""

from __future__ import annotations

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.dims import Dim, Symbol, estimate
from ...loops.nodes import Load, Nest, Reduce, Store, substitute_in
from ...loops.reindexing import stride_of
from .vectors import is_scattered

_BLOCK = 16  # elements: a cache line of float32


def is_far(stride: Dim | None) -> bool:
    return stride is not None and abs(estimate(stride)) >= _BLOCK


def in_blocks(nest: Nest, vector: Symbol) -> Nest | None:
    """Each lane of a scattered access touches its own cache line. An innermost loop along those lines uses them up."""
    nodes = nest.nodes()
    if any(isinstance(node, Reduce) for node in nodes):
        return None
    offsets = [node.dims[0] for node in nodes if isinstance(node, Load | Store) and is_scattered(node, vector)]
    far = [offset for offset in offsets if is_far(stride_of(offset, vector))]
    along = next((loop for loop in nest.loops for offset in far if stride_of(offset, loop) in (1, -1)), None)
    if along is None:
        return None
    extent = extent_of(along)
    blocks, inner = Symbol(f"{along}k", extent=dims.ceil_divide(extent, _BLOCK)), Symbol(f"{along}l", extent=_BLOCK)
    outer = (blocks if loop == along else loop for loop in nest.loops)
    stores = substitute_in(nest.stores, {along: blocks.dim * _BLOCK + inner.dim})
    return Nest((*outer, inner), stores, dims.minimum(_BLOCK, extent - blocks.dim * _BLOCK))
