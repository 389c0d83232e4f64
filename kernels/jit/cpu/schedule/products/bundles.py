"""Prepares a contraction of bytes for the processor's dot products, each of which takes a bundle of its terms.

The terms of a bundle lie side by side in the stream. The panel is packed to match, with zeros for the terms that a last
bundle has too many, so that what the stream holds there does not matter.
"""

from __future__ import annotations

import functools

import numpy as np

from ......ir import dims
from ......ir.analysis.indices import extent_of
from ......ir.core.types import INT32
from ......ir.dims import Dim, Symbol
from ....loops.analysis import Loops, count_of, own_nodes, stride_of
from ....loops.nests import LoopKernel, Nest
from ....loops.nodes import Buffer, Choose, Load, Node, Reduce, Store, apply, constant
from ....loops.traversal import substitute_in
from ...dot_products import DotProduct, dot_product_of
from ...processor import Processor
from ...runtime.packing import Packing
from .panels import PanelLayout, panel_and_stream, weight_packing, with_copied_stream

_WORTH_BUNDLING = 8  # rows that share a panel which is packed in each run


def dot_product_for(
    contraction: Reduce, vector: Symbol, rows: int, kernel: LoopKernel, processor: Processor
) -> DotProduct | None:
    """The instruction for its tiles, if it is a product of bytes in which all lanes share the stream."""
    panel, stream = panel_and_stream(contraction, vector)
    if contraction.dtype != INT32 or vector in stream.free or not isinstance(panel, Load):
        return None
    are_bytes = all(
        isinstance(each, Load) and each.dtype.itemsize == 1 and each.dtype != bool and each.free >= {*contraction.loops}
        for each in (panel, stream)
    )
    if not are_bytes or (panel.buffer.role != "weight" and rows < _WORTH_BUNDLING):
        return None
    weights = [
        each.buffer.number for each in (panel, stream) if isinstance(each, Load) and each.buffer.role == "weight"
    ]
    is_small = any(number in kernel.small_weights for number in weights)
    return dot_product_of(stream.dtype, panel.dtype, processor, is_small=is_small)


def _contiguous_run(stream: Node, depth: Loops) -> Loops:
    """The last loops of `depth` that together walk through the stream an element at a time."""
    run: Loops = ()
    for loop in reversed(depth):
        if stride_of(stream.dims[0], loop) != count_of(run):
            break
        run = (loop, *run)
    return run


def with_stream_for(
    dot: DotProduct, nest: Nest, stream: Node, depth: Loops, kernel: LoopKernel
) -> tuple[Nest, Load, list[Nest]]:
    """It is read in place if it has the instruction's type, and falls into whole bundles."""
    assert isinstance(stream, Load)
    dtype = dot.bundle_for(stream.dtype).base
    if stream.dtype == dtype and count_of(_contiguous_run(stream, depth)) % dot.length == 0:
        return nest, stream, []
    return with_copied_stream(nest, stream, depth, dtype, kernel, spare=dot.length)


def bundled_panel(
    dot: DotProduct, panel: Node, stream: Node, layout: PanelLayout, kernel: LoopKernel, packings: list[Packing]
) -> tuple[PanelLayout, Load, list[Nest]]:
    """Returns the layout whose depth counts bundles, the load of a bundle, and any nest that packs them."""
    assert isinstance(panel, Load)
    run = _contiguous_run(stream, layout.depth)
    step = Symbol(f"{run[-1]}d", extent=dims.ceil_divide(count_of(run), dot.length))
    bundled = layout._replace(depth=(*layout.depth[: -len(run)], step))
    if packing := weight_packing(panel, layout):
        packings.append(packing._replace(bundle=dot.length, run=len(run)))
        buffer, copies = Buffer("packed", len(packings) - 1, panel.dtype, bundled.size * dot.length), []
    else:
        word = _word_of([_term(panel, run, step.dim * dot.length + number) for number in range(dot.length)])
        buffer = kernel.new_scratch(word.dtype, bundled.size)
        copies = [Nest(bundled.loops, (Store.of(buffer, bundled.offset, word),))]
    return bundled, Load(np.dtype((panel.dtype, dot.length)), (), (bundled.offset * dot.length,), buffer), copies


def _term(panel: Load, run: Loops, position: Dim) -> Node:
    """The panel's element at this position of the run, or zero beyond its end."""
    places = {loop: position // count_of(run[number + 1 :]) for number, loop in enumerate(run)}
    (element,) = substitute_in([panel], places | {loop: places[loop] % extent_of(loop) for loop in run[1:]})
    room = count_of(run) - 1 - position
    return element if dims.is_nonnegative(room) else Choose(panel.dtype, (element, constant(0, panel.dtype)), (room,))


def _word_of(terms: list[Node]) -> Node:
    """The integer whose bytes these are, the lowest first."""
    word = np.dtype(f"u{len(terms)}")
    digits = [apply("cast", apply("cast", term, dtype=np.dtype("u1")), dtype=word) for term in terms]
    shifted = [apply("multiply", digit, constant(256**number, word)) for number, digit in enumerate(digits)]
    return functools.reduce(functools.partial(apply, "bitwise_or"), shifted)


def summed_in_bundles(dot: DotProduct, nest: Nest, packed: Node, layout: PanelLayout) -> Nest:
    total = next(node for node in own_nodes(nest.stores) if isinstance(node, Reduce))
    stream, steps = panel_and_stream(total, layout.vector)[1], layout.depth
    assert isinstance(stream, Load)
    offset = (
        dims.substitute(stream.dims[0], dict.fromkeys(set(total.loops) - set(steps), 0)) + steps[-1].dim * dot.length
    )
    operands = (
        Load(dot.bundle_for(stream.dtype), (), (offset,), stream.buffer),
        apply("cast", packed, dtype=dot.bundle_for(packed.dtype.base)),
    )
    return nest.replacing({total: total.changed(operands=operands, loops=steps, dims=tuple(map(extent_of, steps)))})
