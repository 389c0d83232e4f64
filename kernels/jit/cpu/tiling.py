"""Register tiles for contractions: matrix products and convolutions alike.

One operand is read a vector at a time, and is packed in the order in which it is read. A loop that it does not depend
on is unrolled into several rows, whose reductions then share one loop and that operand's loads. Whatever follows the
contraction works on the tile while it is still in the first-level cache.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass

from ....ir import dims
from ....ir.access import extent_of, offset_of, trip_count
from ....ir.dims import Dim, Symbol, estimate
from ....ir.types import size_of
from .. import loops
from ..loops import Buffer, Kernel, Load, Nest, Node, Prefetch, Reduce, Store, substitute_in
from ..reindexing import Change, Loops, by_stride, change_reductions, merged, stride_of, tidy_reductions
from .machine import Target
from .packing import Packing
from .reductions import materialize, outer_reductions, summed_in_blocks
from .transposition import is_far
from .vectors import is_repackable, is_scattered, native_lanes, own_nodes

_LARGE_SIZE = 1024  # what an unknown size is taken for, since the order that suits a large one does a small one no harm
_MOST_ROWS = 8  # each takes a general register for its address
_CACHED_BYTES = 256 << 10  # an operand up to this size stays in the second-level cache while the other streams past
_LONG_ENOUGH_TO_DIVIDE = 96  # multiply-adds for each element, beside which finding a row by division is cheap
_WORTH_COPYING = 32  # rows that share a packed copy of an operand that is contiguous already


@dataclass
class Tiled:
    nest: Nest
    vector: Symbol
    lanes: int
    parallel: int
    copies: list[Nest]  # pack an operand that is no weight, and run first


def tileable_contraction(nest: Nest, vector: Symbol | None) -> Reduce | None:
    reductions = outer_reductions(nest)
    is_plain = len(reductions) == 1 and reductions[0].is_contraction and vector in reductions[0].free
    return reductions[0] if is_plain and all(store.free == set(nest.loops) for store in nest.stores) else None


def tile(
    nest: Nest, contraction: Reduce, vector: Symbol, kernel: Kernel, packings: list[Packing], target: Target
) -> Tiled:
    panel, stream = _panel_and_stream(contraction, vector)
    depth = by_stride(contraction.loops, stream.dims[0]) if isinstance(stream, Load) else contraction.loops
    nest, stream, copies = _with_contiguous_stream(nest, stream, depth, vector, kernel)
    row_loops = [loop for loop in nest.loops if loop not in panel.free]
    nest, row_loop = _with_one_row_loop(nest, row_loops, contraction)
    rows, lanes = _tile_shape(row_loop, vector, native_lanes([contraction], target), vector in stream.free, target)
    tiles = Symbol(f"{row_loop}t", extent=dims.ceil_divide(extent_of(row_loop), rows) if row_loop else 1)
    nest, panel, vector, takes_turns = _in_cache_order(nest, panel, stream, vector, lanes, depth)

    order = (*(loop for loop in nest.loops if loop in panel.free and loop != vector), *depth)
    packed, panel_copies = _packed(panel, order, vector, lanes, trip_count(row_loops), kernel, packings)
    if takes_turns and isinstance(packed, Load) and packed.buffer.role == "packed":
        packed = _fetching_next_panel(packed, vector, lanes, depth, tiles)
    nest = Nest(nest.loops, _summed_along(depth, contraction, nest.replacing({panel: packed}).stores))
    if row_loop:
        nest = _in_tiles(nest, row_loop, tiles, rows, vector, lanes)
    return Tiled(nest, vector, lanes, len(nest.loops) - bool(row_loop), copies + panel_copies)


def _with_contiguous_stream(
    nest: Nest, stream: Node, depth: Loops, vector: Symbol, kernel: Kernel
) -> tuple[Nest, Node, list[Nest]]:
    """An operand that takes a new cache line at each step, and is read for many panels, is worth transposing first."""
    is_large = trip_count([vector]) >= 4 * _WORTH_COPYING and trip_count(depth[-1:]) >= _WORTH_COPYING
    is_reused = is_large and vector not in stream.free and is_repackable(stream)
    if not is_reused or not is_far(stride_of(stream.dims[0], depth[-1])):
        return nest, stream, []
    copies: list[Nest] = []
    (copy,) = materialize(
        [stream], tuple(loop for loop in (*nest.loops, *depth) if loop in stream.free), kernel, copies
    )
    return nest.replacing({stream: copy}), copy, copies


def _in_cache_order(
    nest: Nest, panel: Node, stream: Node, vector: Symbol, lanes: int, depth: Loops
) -> tuple[Nest, Node, Symbol, bool]:
    """Panels that are too many to stay cached take turns, in groups: each serves every row before the next is touched.

    Returns the nest, the panel and the vector loop as they then are, and whether the panels take turns.
    """
    length = max(estimate(size_of(map(extent_of, depth)), _LARGE_SIZE), 1)
    cached_lanes = _CACHED_BYTES // (length * panel.dtype.itemsize)
    takes_turns = estimate(extent_of(vector), _LARGE_SIZE) > cached_lanes
    grouping = _in_groups(nest.loops, vector, lanes, cached_lanes // 2) if takes_turns else None
    if grouping:
        nest = Nest(grouping[0], substitute_in(nest.stores, grouping[1]))
        (panel,), vector = substitute_in([panel], grouping[1]), nest.loops[-1]
    batches = [loop for loop in nest.loops if loop in panel.free and (takes_turns or loop in stream.free)]
    rows = [loop for loop in nest.loops if loop not in panel.free]
    others = [loop for loop in nest.loops if loop != vector]
    turns = [vector] if takes_turns and not grouping else []
    order = dict.fromkeys([*(loop for loop in others if loop in batches), *turns, *rows, *others, vector])
    return Nest(tuple(order), nest.stores), panel, vector, takes_turns


def _panel_and_stream(contraction: Reduce, vector: Symbol) -> list[Node]:
    """The operand to pack runs along the lanes; if both do, it is the smaller."""
    return sorted(contraction.operands, key=lambda operand: (vector not in operand.free, trip_count(operand.free)))


def _in_groups(nest_loops: Loops, vector: Symbol, lanes: int, most_lanes: int) -> Change | None:
    """Several panels at a time, so that a row of results is written a few cache lines together."""
    extent = extent_of(vector)
    if not (sizes := [size for size in range(2 * lanes, most_lanes + 1, lanes) if extent % size == 0]):
        return None
    group, inner = Symbol(f"{vector}g", extent=extent // sizes[-1]), Symbol(f"{vector}p", extent=sizes[-1])
    return (*(loop for loop in nest_loops if loop != vector), group, inner), {vector: group.dim * sizes[-1] + inner.dim}


def _summed_along(depth: Loops, contraction: Reduce, stores: tuple[Store, ...]) -> tuple[Store, ...]:
    stores = tidy_reductions(change_reductions(stores, contraction.loops, (depth, {})))
    return loops.rewrite(stores, lambda node: summed_in_blocks(node, node.dtype) if isinstance(node, Reduce) else None)


def _number_of(tiles: Symbol) -> Dim:
    return 0 if tiles.extent == 1 else tiles.dim


def _fetching_next_panel(packed: Load, vector: Symbol, lanes: int, depth: tuple[Symbol, ...], tiles: Symbol) -> Node:
    """Weights come from main memory. The tiles that use one panel each fetch their share of the next."""
    extents = tuple(map(extent_of, depth))
    start = dims.substitute(packed.dims[0], dict.fromkeys(depth, 0)) - vector.dim % lanes
    progress = _number_of(tiles) * size_of(extents) + offset_of(extents, tuple(loop.dim for loop in depth))
    pace = dims.ceil_divide(lanes * packed.dtype.itemsize, extent_of(tiles))
    byte = (start + size_of(extents) * lanes) * packed.dtype.itemsize + progress * pace
    return Prefetch(packed.dtype, (packed,), (byte,), packed.buffer)


def _with_one_row_loop(nest: Nest, row_loops: list[Symbol], contraction: Reduce) -> tuple[Nest, Symbol | None]:
    """An image's short rows would each end in a part-filled tile; taken as one long row, they do not."""
    if len(row_loops) < 2 or trip_count(contraction.loops) < _LONG_ENOUGH_TO_DIVIDE:
        return nest, row_loops[-1] if row_loops else None
    outer, inner = row_loops[-2:]
    extent = extent_of(inner)
    if isinstance(extent, int) and (extent % 6 == 0 or extent >= 96):
        return nest, inner
    new_loops, replacements = merged(nest.loops, outer, inner)
    return Nest(new_loops, substitute_in(nest.stores, replacements)), next(
        loop for loop in new_loops if loop not in nest.loops
    )


def _tile_shape(
    row_loop: Symbol | None, vector: Symbol, width: int, streams_vectors: bool, target: Target
) -> tuple[int, int]:
    """The rows and lanes that take the fewest cycles, on a core that starts two loads and two multiply-adds in each."""
    height = 1 if row_loop is None else max(estimate(extent_of(row_loop), 840), 1)
    vectors_needed = -(-max(estimate(extent_of(vector)), 1) // width)

    def step(rows: int, vectors: int) -> float:
        loads = vectors + rows * (vectors if streams_vectors else 1)
        return max(rows * vectors / 2, loads / 2, 4) + 0.2 * vectors + 0.05 * rows if vectors else 0

    def cycles(shape: tuple[int, int]) -> float:
        rows, vectors = shape
        whole, rest = divmod(vectors_needed, vectors)
        return -(-height // rows) * (whole * step(rows, vectors) + step(rows, rest))

    shapes = itertools.product(range(1, min(height, _MOST_ROWS) + 1), range(1, min(vectors_needed, 8) + 1))
    fitting = [
        (rows, vectors)
        for rows, vectors in shapes
        if rows * vectors + min(rows - 1, 1) * vectors < target.vector_registers
    ]
    rows, vectors = min(fitting, key=cycles)
    return rows, vectors * width


def _packed(
    panel: Node,
    order: tuple[Symbol, ...],
    vector: Symbol,
    lanes: int,
    reuse: int,
    kernel: Kernel,
    packings: list[Packing],
) -> tuple[Node, list[Nest]]:
    if not isinstance(panel, Load) or not is_repackable(panel):
        return panel, []
    order = tuple(loop for loop in order if loop in panel.free)
    shape = (dims.ceil_divide(extent_of(vector), lanes), *map(extent_of, order), lanes)
    offset = offset_of(shape, (vector.dim // lanes, *(loop.dim for loop in order), vector.dim % lanes))
    if packing := _weight_packing(panel, (*order, vector), lanes):
        packings.append(packing)
        return loops.load(Buffer("packed", len(packings) - 1, panel.dtype, size_of(shape)), offset), []
    step = stride_of(panel.dims[0], order[-1]) if order else 0
    is_narrow = step is not None and dims.at_most(step, 2 * lanes)
    if reuse < 2 or (not is_scattered(panel, vector) and (reuse < _WORTH_COPYING or is_narrow)):
        return panel, []
    buffer = kernel.new_scratch(panel.dtype, size_of(shape))
    return loops.load(buffer, offset), [Nest((*order, vector), (loops.store(buffer, offset, panel),))]


def _weight_packing(panel: Load, order: tuple[Symbol, ...], lanes: int) -> Packing | None:
    start = dims.substitute(panel.dims[0], dict.fromkeys(order, 0))
    numbers: list[Dim | None] = [start, *map(extent_of, order), *(stride_of(panel.dims[0], loop) for loop in order)]
    fixed = tuple(number for number in numbers if isinstance(number, int))
    if panel.buffer.role != "weight" or len(fixed) < len(numbers):
        return None
    return Packing(panel.buffer.number, fixed[0], lanes, fixed[1 : 1 + len(order)], fixed[1 + len(order) :])


def _in_tiles(nest: Nest, loop: Symbol, tiles: Symbol, rows: int, vector: Symbol, lanes: int) -> Nest:
    """The sums of a tile go to the stack, and a loop over its rows does the rest, so that code is not unrolled.

    Rows past the end sum the last one again, which needs no second copy of the code either.
    """
    extent = extent_of(loop)
    total = next(node for node in own_nodes(nest.stores) if isinstance(node, Reduce))
    first, row = _number_of(tiles) * rows, Symbol(f"{loop}r", extent=rows)
    sums, lane = Buffer("local", 0, total.dtype, rows * lanes), vector.dim % lanes
    positions = [first, *(dims.minimum(first + number, extent - 1) for number in range(1, rows))]
    kept = [
        loops.store(sums, number * lanes + lane, *substitute_in([total], {loop: position}))
        for number, position in enumerate(positions)
    ]
    reloaded = loops.load(sums, row.dim * lanes + lane, *kept)
    stores = nest.replacing({total: reloaded}).stores
    outer = (tiles if each == loop else each for each in nest.loops if each != loop or tiles.extent != 1)
    return Nest((*outer, row), substitute_in(stores, {loop: first + row.dim}), dims.minimum(rows, extent - first))
