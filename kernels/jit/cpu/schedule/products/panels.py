"""The operands of a contraction: which of them is packed into panels, and the order in which the panels are used.

The panel is the operand that is read a vector at a time. The other is the stream.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ......ir import dims
from ......ir.analysis.indices import extent_of, trip_count
from ......ir.core.types import Shape, offset_of, size_of
from ......ir.dims import Dim, Symbol, estimate
from ......scope.buffers import ALIGNMENT
from ....loops.analysis import Loops, count_of, is_far, stride_of
from ....loops.arithmetic import converted
from ....loops.nests import LoopKernel, Nest
from ....loops.nodes import Apply, Buffer, Load, Node, Reduce, Store, apply
from ....loops.reindexing import Change, tidy
from ....loops.traversal import substitute_in
from ...runtime.packing import Packing
from ..reductions import materialize
from ..vectors import is_repackable, is_scattered

_LARGE_SIZE = 1024  # what an unknown size is taken for, since the order that suits a large one does a small one no harm
_CACHED_BYTES = 256 << 10  # an operand up to this size stays in the second-level cache while the other streams past
_WORTH_COPYING = 32  # rows that share a packed copy of an operand that is contiguous already


class PanelLayout(NamedTuple):
    """For each trip of `batches`, a panel for each `lanes` trips of `vector`, which holds them for all of `depth`."""

    batches: Loops
    depth: Loops
    vector: Symbol
    lanes: int

    @property
    def loops(self) -> Loops:
        return (*self.batches, *self.depth, self.vector)

    @property
    def shape(self) -> Shape:
        panels = dims.ceil_divide(extent_of(self.vector), self.lanes)
        return (*map(extent_of, self.batches), panels, *map(extent_of, self.depth), self.lanes)

    @property
    def size(self) -> Dim:
        return size_of(self.shape)

    @property
    def offset(self) -> Dim:
        batch, term = ([loop.dim for loop in loops] for loops in (self.batches, self.depth))
        return offset_of(self.shape, (*batch, self.vector.dim // self.lanes, *term, self.vector.dim % self.lanes))


def panel_and_stream(contraction: Reduce, vector: Symbol) -> list[Node]:
    """The operand to pack runs along the lanes; if both do, it is the smaller. Both are taken as they are stored."""
    operands = map(_as_stored, contraction.operands)
    return sorted(operands, key=lambda operand: (vector not in operand.free, trip_count(operand.free)))


def _as_stored(operand: Node) -> Node:
    match operand:
        case Apply(function="cast", operands=(Load() as load,)) if load.dtype.itemsize < operand.dtype.itemsize:
            return load
    return operand


def with_copied_stream(
    nest: Nest, stream: Load, depth: Loops, dtype: np.dtype, kernel: LoopKernel, spare: int = 0
) -> tuple[Nest, Load, list[Nest]]:
    """A copy in this type, in which the last of `depth` is contiguous, and after which `spare` elements may be read.

    Windows overlap, so the tensor behind them is copied as it lies.
    """
    if stride_of(stream.dims[0], depth[-1]) == 1 and trip_count(stream.free) >= estimate(stream.buffer.size):
        over = (Symbol("element", extent=stream.buffer.size),)
        source, offset = Load.of(stream.buffer, over[0].dim), stream.dims[0]
    else:
        over = tuple(loop for loop in (*nest.loops, *depth) if loop in stream.free)
        source, offset = stream, _offset_in(over)
    buffer = kernel.new_scratch(dtype, count_of(over) + spare)
    copy, filling = Load.of(buffer, offset), Store.of(buffer, _offset_in(over), converted(source, dtype))
    widened = {apply("cast", stream, dtype=dtype): copy}
    return nest.replacing({stream: copy} | widened), copy, [tidy(Nest(over, (filling,)))]


def _offset_in(loops: Loops) -> Dim:
    return offset_of(tuple(map(extent_of, loops)), tuple(loop.dim for loop in loops))


def with_contiguous_stream(
    nest: Nest, stream: Node, depth: Loops, vector: Symbol, dtype: np.dtype, kernel: LoopKernel
) -> tuple[Nest, Node, list[Nest]]:
    """An operand that takes a new cache line at each step, and is read for many panels, is worth transposing first.

    One that is narrower than the sum's `dtype` is widened first, since a tile would do that an element at a time.
    """
    if isinstance(stream, Load) and stream.dtype != dtype and vector not in stream.free and depth[-1] in stream.free:
        return with_copied_stream(nest, stream, depth, dtype, kernel)
    is_large = trip_count([vector]) >= 4 * _WORTH_COPYING and trip_count(depth[-1:]) >= _WORTH_COPYING
    is_reused = is_large and vector not in stream.free and is_repackable(stream)
    if not is_reused or not is_far(stream.dims[0], depth[-1]):
        return nest, stream, []
    copies: list[Nest] = []
    (copy,) = materialize(
        [stream], tuple(loop for loop in (*nest.loops, *depth) if loop in stream.free), kernel, copies
    )
    return nest.replacing({stream: copy}), copy, copies


def in_cache_order(
    nest: Nest, panel: Node, stream: Node, vector: Symbol, lanes: int, depth: Loops
) -> tuple[Nest, Node, Symbol, int]:
    """Panels that are too many to stay cached take turns, in groups: each serves every row before the next is touched.

    Returns the nest, the panel and the vector loop as they then are, and the lanes in a turn, if there are turns.
    """
    length = max(estimate(count_of(depth), _LARGE_SIZE), 1)
    cached_lanes = _CACHED_BYTES // (length * panel.dtype.itemsize)
    takes_turns = estimate(extent_of(vector), _LARGE_SIZE) > cached_lanes
    grouping = _in_groups(nest.loops, vector, lanes, cached_lanes // 2) if takes_turns else None
    if grouping:
        nest = Nest(grouping[0], substitute_in(nest.stores, grouping[1]))
        (panel,), vector = substitute_in([panel], grouping[1]), nest.loops[-1]
    columns = estimate(count_of(panel.free.difference(stream.free, depth)), _LARGE_SIZE)  # of all that share a stream
    # Panels that are too many for the cache are passed over once, as is otherwise the larger operand.
    leads = takes_turns or columns > cached_lanes or trip_count(panel.free) > trip_count(stream.free)
    batches = [loop for loop in nest.loops if loop in panel.free and (leads or loop in stream.free)]
    batches = [loop for loop in batches if not _takes_short_steps(loop, nest.stores[0])]
    rows = [loop for loop in nest.loops if loop not in panel.free]
    others = [loop for loop in nest.loops if loop != vector]
    turns = [vector] if takes_turns and not grouping else []
    order = dict.fromkeys([*(loop for loop in others if loop in batches), *turns, *rows, *others, vector])
    return Nest(tuple(order), nest.stores), panel, vector, int(extent_of(vector)) if grouping else lanes * takes_turns


def _takes_short_steps(loop: Symbol, store: Store) -> bool:
    """Outside the rows, a loop such as that over a convolution's small groups would use a part of each cache line."""
    stride = stride_of(store.dims[0], loop)
    return isinstance(stride, int) and 0 < stride * store.dtype.itemsize <= ALIGNMENT


def _in_groups(nest_loops: Loops, vector: Symbol, lanes: int, most_lanes: int) -> Change | None:
    """Several panels at a time, so that a row of results is written a few cache lines together."""
    extent = extent_of(vector)
    if not (sizes := [size for size in range(2 * lanes, most_lanes + 1, lanes) if extent % size == 0]):
        return None
    group, inner = Symbol(f"{vector}g", extent=extent // sizes[-1]), Symbol(f"{vector}p", extent=sizes[-1])
    return (*(loop for loop in nest_loops if loop != vector), group, inner), {vector: group.dim * sizes[-1] + inner.dim}


def packed_panel(
    panel: Node, layout: PanelLayout, reuse: int, kernel: LoopKernel, packings: list[Packing]
) -> tuple[Node, list[Nest]]:
    if not isinstance(panel, Load) or not is_repackable(panel):
        return panel, []
    layout = layout._replace(depth=tuple(loop for loop in layout.depth if loop in panel.free))
    if packing := weight_packing(panel, layout):
        packings.append(packing)
        return Load.of(Buffer("packed", len(packings) - 1, panel.dtype, layout.size), layout.offset), []
    *order, vector = layout.loops
    step = stride_of(panel.dims[0], order[-1]) if order else 0
    is_narrow = step is not None and dims.at_most(step, 2 * layout.lanes)
    if reuse < 2 or (not is_scattered(panel, vector) and (reuse < _WORTH_COPYING or is_narrow)):
        return panel, []
    buffer = kernel.new_scratch(panel.dtype, layout.size)
    return Load.of(buffer, layout.offset), [Nest(layout.loops, (Store.of(buffer, layout.offset, panel),))]


def weight_packing(panel: Load, layout: PanelLayout) -> Packing | None:
    order = layout.loops
    start = dims.substitute(panel.dims[0], dict.fromkeys(order, 0))
    numbers: list[Dim | None] = [start, *map(extent_of, order), *(stride_of(panel.dims[0], loop) for loop in order)]
    fixed = tuple(number for number in numbers if isinstance(number, int))
    if panel.buffer.role != "weight" or len(fixed) < len(numbers):
        return None
    return Packing(
        panel.buffer.number,
        fixed[0],
        layout.lanes,
        len(layout.batches),
        fixed[1 : 1 + len(order)],
        fixed[1 + len(order) :],
    )
