"""Asks for memory ahead of its use, where the processor would not see that use coming."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.dims import Dim, Symbol, estimate, loop_variables
from .....scope.buffers import ALIGNMENT
from ...loops.analysis import Loops, count_of, own_nodes, stride_of
from ...loops.nests import Nest
from ...loops.nodes import Load, Node, Prefetch, Reduce, Store
from ...loops.traversal import rewrite, substitute_in

UNROLLED_STEPS = 4  # a tile does so much at once that counting its steps singly would take a fifth of its time
_SMALL_SIZE = 6  # what an unknown size is taken for: the fewer the rows, the more depends on fetching every line

Wanted = Iterable[tuple[Load | Store, Dim]]  # an access, and the offset in its buffer to be fetched


def prefetching(node: Node, wanted: Wanted) -> Node:
    for buffer, offset in dict.fromkeys((access.buffer, offset) for access, offset in wanted):
        node = Prefetch(node.dtype, (node,), (offset * buffer.dtype.itemsize,), buffer)
    return node


def _with_prefetches(nest: Nest, wanted: Wanted) -> Nest:
    """The nest, with these prefetches in its innermost loop."""
    first, *others = nest.stores
    return Nest(nest.loops, (first.changed(operands=(prefetching(first.operands[0], wanted),)), *others))


def number_of(tiles: Symbol) -> Dim:
    return 0 if tiles.extent == 1 else tiles.dim


def fetching_next_panel(
    nest: Nest, packed: Load, vector: Symbol, lanes: int, depth: Loops, tiles: Symbol, turn: int
) -> Nest:
    """Weights come from main memory. The tiles that use one panel each fetch their share of one in the next turn.

    `packed` is the panel's load as it was over the loops of `depth`, which the nest may since have merged or cut.
    """
    start, element = dims.substitute(packed.dims[0], dict.fromkeys(depth, 0)), packed.dtype.base.itemsize
    step_bytes = lanes * packed.dtype.itemsize
    pace = dims.ceil_divide(step_bytes, extent_of(tiles))
    ahead = start * element + (count_of(depth) * turn - vector.dim % lanes) * packed.dtype.itemsize
    steps_to_a_line = min(ALIGNMENT // max(estimate(pace, _SMALL_SIZE), 1), UNROLLED_STEPS)

    def with_prefetch(load: Node, innermost: Symbol) -> Node | None:
        if not isinstance(load, Load) or load.buffer != packed.buffer:
            return None
        progress = number_of(tiles) * count_of(depth) + (load.dims[0] - start) * element // step_bytes
        pause = innermost.dim % (1 << max(steps_to_a_line.bit_length() - 1, 0))
        return Prefetch(load.dtype, (load,), (ahead + progress * pace, pause), load.buffer)

    total = next(node for node in nest.nodes() if isinstance(node, Reduce) and node.is_contraction)
    operands = rewrite(total.operands, lambda node: with_prefetch(node, total.loops[-1]))
    return nest.replacing({total: total.changed(operands=operands)})


def newest_elements(stream: Node, depth: Loops, vector: Symbol, row: Symbol) -> list[Load]:
    """The elements that a row reads and no earlier row has. The vector loop is made to run along them."""
    if not isinstance(stream, Load):
        return []
    last: dict[Symbol, Dim] = {loop: extent_of(loop) - 1 for loop in depth}
    if vector not in stream.free:
        return list(substitute_in([stream], last | {depth[-1]: vector.dim}))
    tap, taps = stride_of(stream.dims[0], depth[-1]), depth[-2:]
    step = 2 if tap is not None and stride_of(stream.dims[0], row) == 2 * tap else 1  # of a window, along both axes
    places = itertools.product(*([last[loop] - back for back in range(step)] for loop in taps))
    return [substitute_in([stream], last | dict(zip(taps, place, strict=True)))[0] for place in places]


def fetching_next_tile(nest: Nest, loop: Symbol, rows: int, vector: Symbol, upcoming: list[Load]) -> Nest:
    """A tile touches a little of many rows, which is no pattern that the processor prefetches by itself."""
    wanted = []
    for node in (*own_nodes(nest.stores), *upcoming):
        if isinstance(node, Load | Store) and {loop} <= loop_variables(node.dims) <= set(nest.loops):
            offset = node.dims[0]
            step = dims.substitute(offset, {loop: 1}) - dims.substitute(offset, {loop: 0})
            if stride_of(offset, vector) == 1 and not loop_variables([step]):
                wanted.append((node, offset + rows * step))
    return _with_prefetches(nest, wanted)
