"""Gets round innermost loops that are too short to fill a vector, such as the few channels of a group."""

from __future__ import annotations

from .....ir.analysis.indices import extent_of, trip_count
from .....ir.dims import Symbol
from ...loops.analysis import outer_reductions, own_nodes, stride_of
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import Apply, Load, Reduce
from ...loops.reindexing import merged, tidy
from ...loops.traversal import substitute_in, walk
from ..processor import Processor
from .reductions import materialize
from .vectors import cycles_of, native_lanes

_LONGEST_NARROW_LOOP, _SHORTEST_LONG_ONE = 32, 64
_COSTLY_EPILOGUE = 10.0  # cycles for each vector
_MANY_RESULTS = 1 << 12


def with_wide_rows(nest: Nest, processor: Processor) -> Nest:
    """Joins such a loop with the one around it. What then is read at a quotient or a remainder takes one shuffle."""
    if len(nest.loops) < 2 or nest.has_reductions:
        return nest
    outer, inner = nest.loops[-2:]
    extent, lanes = extent_of(inner), native_lanes(nest.stores, processor)
    strides = {(stride_of(store.dims[0], outer), stride_of(store.dims[0], inner)) for store in nest.stores}
    if not isinstance(extent, int) or extent >= lanes or lanes % extent or strides != {(extent, 1)}:
        return nest
    new_loops, replacements = merged(nest.loops, outer, inner)
    return Nest(new_loops, substitute_in(nest.stores, replacements))


def with_wide_epilogue(nest: Nest, total: Reduce, vector: Symbol, kernel: LoopKernel, lanes: int) -> list[Nest]:
    """What follows a contraction of a few columns gets a nest of its own, if it is too costly for part of a vector."""
    cycles = sum(cycles_of(node) for node in own_nodes(nest.stores) if isinstance(node, Apply))
    if 2 * trip_count([vector]) > lanes or cycles < _COSTLY_EPILOGUE or trip_count(nest.loops) < _MANY_RESULTS:
        return [nest]
    product, (stored,) = kernel.through_scratch([total], nest.loops)
    return [product, tidy(nest.replacing({total: stored}))]


def with_wide_reductions(nest: Nest, kernel: LoopKernel) -> list[Nest]:
    """A reduction over many short pieces of rows becomes one down whole columns, and then a short one."""
    earlier: list[Nest] = []
    while found := next(filter(None, map(_with_narrow_loop, outer_reductions(nest))), None):
        node, narrow = found
        outer = tuple(loop for loop in nest.loops if loop in node.free)
        columns = Reduce.of(node.combiner, (loop for loop in node.loops if loop != narrow), *node.operands)
        total = Reduce.of(node.combiner, [narrow], *materialize([columns], (*outer, narrow), kernel, earlier))
        nest = nest.replacing({node: materialize([total], outer, kernel, earlier)[0]})
    return [*map(tidy, earlier), tidy(nest)] if earlier else [nest]


def _with_narrow_loop(node: Reduce) -> tuple[Reduce, Symbol] | None:
    """The loop along which it reads a short piece, if the next result's piece lies beside that."""
    loads = (load for load in walk(node.operands) if isinstance(load, Load) and load.free >= {*node.loops})
    if node.is_contraction or (load := next(loads, None)) is None:
        return None
    for loop in node.loops:
        is_narrow = stride_of(load.dims[0], loop) == 1 and trip_count([loop]) <= _LONGEST_NARROW_LOOP
        is_long = trip_count(other for other in node.loops if other != loop) >= _SHORTEST_LONG_ONE
        if is_narrow and is_long and any(stride_of(load.dims[0], other) == extent_of(loop) for other in node.free):
            return node, loop
    return None
