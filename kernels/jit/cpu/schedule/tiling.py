"""Register tiles for contractions: matrix products and convolutions alike.

One operand is read a vector at a time, and is packed in the order in which it is read. A loop that it does not depend
on is unrolled into several rows, whose reductions then share one loop and that operand's loads. Whatever follows the
contraction works on the tile while it is still in the first-level cache.
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any, NamedTuple

from .....ir import dims
from .....ir.analysis.indices import extent_of, trip_count
from .....ir.core.types import kind_of
from .....ir.dims import Dim, FloorDivision, Symbol, atoms_in, estimate
from ...loops.analysis import Loops, by_stride, own_nodes
from ...loops.nests import LoopKernel, Nest
from ...loops.nodes import Buffer, Load, Reduce, Store
from ...loops.reindexing import change_reductions, merged, tidy_reductions
from ...loops.traversal import rewrite, substitute_in
from ..processor import Processor
from ..runtime.packing import Packing
from .bundles import bundled_panel, contiguous_run, dot_product_for, summed_in_bundles, with_stream_for
from .panels import in_cache_order, packed_panel, panel_and_stream, with_contiguous_stream
from .prefetching import fetching_next_panel, fetching_next_tile, newest_elements, number_of
from .reductions import summed_in_blocks
from .vectors import native_lanes

_MOST_ROWS = 8  # each takes a general register for its address
_LONG_ENOUGH_TO_DIVIDE = 96  # multiply-adds for each element, beside which finding a row by division is cheap


@dataclass
class TiledNest:
    nest: Nest
    vector: Symbol
    lanes: int
    parallel: int
    copies: list[Nest]  # pack an operand that is no weight, and run first


class Rows(NamedTuple):
    loop: Symbol
    wanted: Dim  # of its trips


def tile(
    nest: Nest, contraction: Reduce, vector: Symbol, kernel: LoopKernel, packings: list[Packing], processor: Processor
) -> TiledNest:
    nest, contraction, ragged = _with_rows_that_share_a_panel(nest, contraction, vector)
    panel, stream = panel_and_stream(contraction, vector)
    depth = by_stride(contraction.loops, stream.dims[0]) if isinstance(stream, Load) else contraction.loops
    row_loops = [loop for loop in nest.loops if loop not in panel.free]
    dot = dot_product_for(contraction, vector, trip_count(row_loops), kernel, processor)
    if dot and isinstance(stream, Load):
        nest, stream, copies = with_stream_for(dot, nest, stream, depth, kernel)
        run = contiguous_run(stream, depth)
    else:
        nest, stream, copies = with_contiguous_stream(nest, stream, depth, vector, contraction.dtype, kernel)
        run = ()
    nest, row_loop = (nest, ragged.loop) if ragged else _with_one_row_loop(nest, row_loops, contraction)
    registers = processor.vector_registers - (dot.spare_registers if dot else kind_of(contraction.dtype) != "f")
    rows, lanes = _tile_shape(
        row_loop, vector, native_lanes([contraction], processor), vector in stream.free, registers
    )
    tiles = Symbol(f"{row_loop}t", extent=dims.ceil_divide(extent_of(row_loop), rows) if row_loop else 1)
    nest, panel, vector, turn = in_cache_order(nest, panel, stream, vector, lanes, depth)

    batches = tuple(loop for loop in nest.loops if loop in panel.free and loop != vector)
    if dot and isinstance(panel, Load):
        steps, packed, panel_copies = bundled_panel(dot, panel, batches, depth, run, vector, lanes, kernel, packings)
    else:
        steps = depth
        packed, panel_copies = packed_panel(
            panel, batches, depth, vector, lanes, trip_count(row_loops), kernel, packings
        )
    if turn and isinstance(packed, Load) and packed.buffer.role == "packed":
        packed = fetching_next_panel(packed, vector, lanes, steps, tiles, turn)
    if dot:
        nest = summed_in_bundles(dot, nest, vector, packed, run, steps)
    else:
        nest = Nest(nest.loops, _summed_along(depth, contraction, nest.replacing({panel: packed}).stores))
    if row_loop and tiles.extent != 1:
        upcoming = [] if turn else newest_elements(stream, depth, vector)
        nest = fetching_next_tile(nest, row_loop, rows, vector, upcoming)
    if row_loop:
        nest = _in_tiles(nest, ragged or Rows(row_loop, extent_of(row_loop)), tiles, rows, vector, lanes)
    return TiledNest(nest, vector, lanes, len(nest.loops) - bool(row_loop), copies + panel_copies)


def _with_rows_that_share_a_panel(nest: Nest, contraction: Reduce, vector: Symbol) -> tuple[Nest, Reduce, Rows | None]:
    """A loop that the panel sees only divided by a small number is two loops, even if that leaves a remainder."""
    panel, stream = panel_and_stream(contraction, vector)
    if vector in stream.free or not isinstance(panel, Load):
        return nest, contraction, None
    for loop, quotient in itertools.product(reversed(nest.loops), atoms_in(panel.dims[0])):
        size = quotient.operands[1] if isinstance(quotient, FloorDivision) else None
        is_small = isinstance(size, int) and size <= _MOST_ROWS and quotient.operands[0] == loop.dim and loop != vector
        if is_small and loop not in dims.symbols_in(dims.substitute(panel.dims[0], {quotient: 0})):
            return _split_with_remainder(nest, contraction, loop, quotient, int(quotient.operands[1]))
    return nest, contraction, None


def _split_with_remainder(
    nest: Nest, contraction: Reduce, loop: Symbol, quotient: Any, size: int
) -> tuple[Nest, Reduce, Rows]:
    extent = extent_of(loop)
    major, minor = Symbol(f"{loop}a", extent=dims.ceil_divide(extent, size)), Symbol(f"{loop}b", extent=size)
    position = major.dim * size + minor.dim
    (inside,) = substitute_in([contraction], {quotient: major.dim, loop: dims.minimum(position, extent - 1)})
    stores = substitute_in(nest.replacing({contraction: inside}).stores, {loop: position})
    order = [new for old in nest.loops for new in ((major, minor) if old == loop else (old,))]
    return Nest(tuple(order), stores), inside, Rows(minor, dims.minimum(size, extent - major.dim * size))


def _summed_along(depth: Loops, contraction: Reduce, stores: tuple[Store, ...]) -> tuple[Store, ...]:
    stores = tidy_reductions(change_reductions(stores, contraction.loops, (depth, {})))
    return rewrite(stores, lambda node: summed_in_blocks(node, node.dtype) if isinstance(node, Reduce) else None)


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
    row_loop: Symbol | None, vector: Symbol, width: int, streams_vectors: bool, registers: int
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
    fitting = [(rows, vectors) for rows, vectors in shapes if rows * vectors + min(rows - 1, 1) * vectors < registers]
    rows, vectors = min(fitting, key=cycles)
    return rows, vectors * width


def _in_tiles(nest: Nest, all_rows: Rows, tiles: Symbol, rows: int, vector: Symbol, lanes: int) -> Nest:
    """The sums of a tile go to the stack, and a loop over its rows does the rest, so that code is not unrolled.

    Rows past the end sum the last one again, which needs no second copy of the code either.
    """
    loop, extent = all_rows.loop, extent_of(all_rows.loop)
    total = next(node for node in own_nodes(nest.stores) if isinstance(node, Reduce))
    first, row = number_of(tiles) * rows, Symbol(f"{loop}r", extent=rows)
    sums, lane = Buffer("local", 0, total.dtype, rows * lanes), vector.dim % lanes
    positions = [first, *(dims.minimum(first + number, extent - 1) for number in range(1, rows))]
    kept = [
        Store.of(sums, number * lanes + lane, *substitute_in([total], {loop: position}))
        for number, position in enumerate(positions)
    ]
    reloaded = Load.of(sums, row.dim * lanes + lane, *kept)
    stores = nest.replacing({total: reloaded}).stores
    outer = (tiles if each == loop else each for each in nest.loops if each != loop or tiles.extent != 1)
    return Nest(
        (*outer, row), substitute_in(stores, {loop: first + row.dim}), dims.minimum(rows, all_rows.wanted - first)
    )
