"""Register tiles for contractions: matrix products and convolutions alike.

One operand is read a vector at a time, and is packed in the order in which it is read. A loop that it does not depend
on is unrolled into several rows, whose reductions then share one loop and that operand's loads. Whatever follows the
contraction works on the tile while it is still in the first-level cache.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ......ir import dims
from ......ir.analysis.indices import extent_of, trip_count
from ......ir.core.types import kind_of
from ......ir.dims import Dim, FloorDivision, Symbol, atoms_in, estimate
from ....loops.analysis import Loops, by_stride, count_of, own_nodes
from ....loops.nests import LoopKernel, Nest
from ....loops.nodes import Buffer, Choose, Load, Node, Reduce, Store, apply
from ....loops.reindexing import change_reductions, merged, tidy_reductions
from ....loops.traversal import rewrite, substitute_in
from ...dot_products import DotProduct
from ...processor import Processor
from ...runtime.packing import Packing
from ..prefetching import fetching_next_panel, fetching_next_tile, newest_elements, number_of
from ..reductions import summed_in_blocks
from ..sharing import GeneralSum, is_worth_a_call
from ..vectors import native_lanes
from .bundles import bundled_panel, dot_product_for, summed_in_bundles, with_stream_for
from .panels import PanelLayout, in_cache_order, packed_panel, panel_and_stream, with_contiguous_stream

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
    may_be_alone: bool = False  # whether it is likely enough that the product has just one


def tile(
    nest: Nest, contraction: Reduce, vector: Symbol, kernel: LoopKernel, packings: list[Packing], processor: Processor
) -> TiledNest:
    nest, contraction, ragged = _with_rows_that_share_a_panel(nest, contraction, vector)
    panel, stream = panel_and_stream(contraction, vector)
    depth = by_stride(contraction.loops, stream.dims[0]) if isinstance(stream, Load) else contraction.loops
    row_loops = [loop for loop in nest.loops if loop not in panel.free]
    dot = dot_product_for(contraction, vector, trip_count(row_loops), kernel, processor)
    if dot:
        nest, stream, copies = with_stream_for(dot, nest, stream, depth, kernel)
    else:
        nest, stream, copies = with_contiguous_stream(nest, stream, depth, vector, contraction.dtype, kernel)
    nest, row_loop = (nest, ragged.loop) if ragged else _with_one_row_loop(nest, row_loops, contraction)
    rows, lanes = _tile_shape(row_loop, vector, contraction, dot, processor)
    tiles = Symbol(f"{row_loop}t", extent=dims.ceil_divide(extent_of(row_loop), rows) if row_loop else 1)
    nest, panel, vector, turn = in_cache_order(nest, panel, stream, vector, lanes, depth)

    batches = tuple(loop for loop in nest.loops if loop in panel.free and loop != vector)
    layout = PanelLayout(batches, depth, vector, lanes)
    if dot:
        layout, packed, panel_copies = bundled_panel(dot, panel, stream, layout, kernel, packings)
    else:
        packed, panel_copies = packed_panel(panel, layout, trip_count(row_loops), kernel, packings)
    if dot:
        nest = summed_in_bundles(dot, nest, packed, layout)
    else:
        nest = Nest(nest.loops, summed_along(depth, contraction, nest.replacing({panel: packed}).stores))
    if isinstance(packed, Load) and packed.buffer.role == "packed" and (turn or nest.loops[0] in batches):
        ahead = turn or int(dims.ceil_divide(extent_of(vector), lanes)) * lanes  # a batch is a turn too
        nest = fetching_next_panel(nest, packed, vector, lanes, layout.depth, tiles, ahead)
    if row_loop and tiles.extent != 1:
        upcoming = [] if turn else newest_elements(stream, depth, vector, row_loop)
        nest = fetching_next_tile(nest, row_loop, rows, vector, upcoming)
    if row_loop:
        may_be_alone = vector not in stream.free and _is_often_one(count_of(row_loops))
        nest = _in_tiles(nest, ragged or Rows(row_loop, extent_of(row_loop), may_be_alone), tiles, rows, vector, lanes)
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


def summed_along(depth: Loops, contraction: Reduce, roots: Sequence[Node]) -> tuple[Any, ...]:
    stores = tidy_reductions(change_reductions(roots, contraction.loops, (depth, {})))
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
    row_loop: Symbol | None, vector: Symbol, contraction: Reduce, dot: DotProduct | None, processor: Processor
) -> tuple[int, int]:
    """The rows and lanes that take the fewest cycles, on a core that starts two loads and two multiplies in each."""
    stream, width = panel_and_stream(contraction, vector)[1], native_lanes([contraction], processor)
    height = 1 if row_loop is None else max(estimate(extent_of(row_loop), 840), 1)
    vectors_needed = -(-max(estimate(extent_of(vector)), 1) // width)
    multiplications = len(dot.intrinsics) if dot else 1
    registers = processor.vector_registers - (dot.spare_registers if dot else kind_of(contraction.dtype) != "f")

    def step(rows: int, vectors: int) -> float:
        loads = vectors + rows * (vectors if vector in stream.free else 1)
        return max(rows * vectors * multiplications / 2, loads / 2, 4) + 0.2 * vectors + 0.05 * rows if vectors else 0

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

    Rows past the end sum the last one again, which needs no second copy of the code either. Only a product
    that turns out to have one row in all, as in a step of decoding, gets a sum of its own.
    """
    loop, extent = all_rows.loop, extent_of(all_rows.loop)
    total = next(node for node in own_nodes(nest.stores) if isinstance(node, Reduce))
    first, row = number_of(tiles) * rows, Symbol(f"{loop}r", extent=rows)
    sums, lane = Buffer("local", 0, total.dtype, rows * lanes), vector.dim % lanes
    positions = [first, *(dims.minimum(first + number, extent - 1) for number in range(1, rows))]
    kept = _sums_of_rows(total, sums, vector, lanes, [{loop: position} for position in positions])
    if all_rows.may_be_alone and tiles.extent != 1 and rows > 2:
        (alone,) = _sums_of_rows(total, sums, vector, lanes, [{loop: 0}], _in_two_chains)
        both = (Load.of(sums, lane, *each) for each in ([alone], kept))
        kept = [Choose(total.dtype, tuple(both), (1 - extent,))]
    reloaded = Load.of(sums, row.dim * lanes + lane, *kept)
    stores = nest.replacing({total: reloaded}).stores
    outer = (tiles if each == loop else each for each in nest.loops if each != loop or tiles.extent != 1)
    return Nest(
        (*outer, row), substitute_in(stores, {loop: first + row.dim}), dims.minimum(rows, all_rows.wanted - first)
    )


def _sums_of_rows(
    total: Reduce,
    sums: Buffer,
    vector: Symbol,
    lanes: int,
    rows: Sequence[Mapping[Symbol, Dim]],
    respell: Callable[[Node], Node | None] = lambda node: None,
) -> list[Node]:
    """The nodes that fill `sums`."""
    if isinstance(extent_of(vector), int) and is_worth_a_call(total, vector):
        general = GeneralSum(total)
        return [general.call(sums, lanes, rows, *rewrite([general.total], respell))]
    totals = (rewrite(substitute_in([total], row), respell) for row in rows)
    return [Store.of(sums, number * lanes + vector.dim % lanes, *own) for number, own in enumerate(totals)]


def _is_often_one(rows: Dim) -> bool:
    """Whether it is one unknown size, or the product of two, such as a batch and a length."""
    is_plain = all(isinstance(atom, Symbol) for atom in atoms_in(rows))
    return is_plain and not isinstance(rows, int) and estimate(rows, 1) == 1 and estimate(rows, 2) <= 4


def _in_two_chains(node: Node) -> Node | None:
    """One row has too few accumulators to hide how long floats take to add, so its terms alternate between two."""
    if not isinstance(node, Reduce) or not node.is_contraction or kind_of(node.dtype) != "f":
        return None
    *outer, last = node.loops
    count = node.dims[-1]

    def part(loop: Symbol, trips: Dim, position: Dim) -> Node:
        operands = substitute_in(node.operands, {last: position})
        return node.changed(operands=operands, loops=(*outer, loop), dims=(*node.dims[:-1], trips))

    pair, odd = Symbol(f"{last}h", extent=dims.ceil_divide(extent_of(last), 2)), Symbol(f"{last}z", extent=2)
    total = apply("add", *(part(pair, count // 2, 2 * pair.dim + number) for number in range(2)))
    return total if count % 2 == 0 else apply("add", total, part(odd, count % 2, count - 1))
