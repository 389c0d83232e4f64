"""Winograd's F(2, 3): along each axis of a convolution, two outputs of three taps from four products in place of six.

Three nests take the place of one. The first spreads each patch's pixels to four points on each axis, the second is a
plain product at each point, and the third joins the points.

Larger patches would save more, but only in this one is each output made of the pixels in its own window alone. Within a
window, a pixel's rounding does reach the other taps. So an output is summed term by term after all if the pixels in its
window differ widely in size, or if it is not finite, as `packing.py` makes it for a filter with outliers.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from ......ir import dims
from ......ir.analysis.indices import extent_of
from ......ir.core.inference import replaced
from ......ir.core.types import BOOL, FLOAT32, INT64, Index, offset_of, size_of
from ......ir.dialects.error_bounds import SHARED_TAPS
from ......ir.dialects.scalars import SUM, ScalarFunction
from ......ir.dims import Dim, Symbol
from ....loops.analysis import LINE_ELEMENTS, Loops
from ....loops.chains import HEIGHT, MOST_ROWS, START
from ....loops.nests import LoopKernel, Nest
from ....loops.nodes import IndexValue, Load, Node, Reduce, Retry, Store, apply, constant
from ....loops.traversal import substitute_in
from ...runtime.packing import Packing
from .panels import PanelLayout, packed_panel
from .patches import POINTS, Convolution
from .tiling import summed_along

# Each point, from two of a patch's four pixels. `packing.py` has the weight's side.
_SPREAD: list[tuple[ScalarFunction, int, int]] = [
    ("subtract", 0, 2),
    ("add", 1, 2),
    ("subtract", 2, 1),
    ("subtract", 3, 1),
]
_WIDEST_RANGE = 2.0**15  # of a window's sum of squares over that of its smallest pixel
_ENOUGH_STRIPS = 8  # to keep the threads busy

Grid = Mapping[Index, Node]  # by place in a patch


class PatchNests:
    """The three nests. They run over all patches, or else over one strip of them."""

    def __init__(self, convolution: Convolution, kernel: LoopKernel) -> None:
        self._of, self._axes, self._kernel = convolution, convolution.axes, kernel
        self.count = size_of(convolution.patches.values())
        self.in_strips = in_strips = convolution.likely(convolution.patches) >= _ENOUGH_STRIPS * MOST_ROWS
        self._patch = Symbol("patch", extent=HEIGHT.dim if in_strips else self.count)
        self._room = MOST_ROWS if in_strips else self.count
        self._start = convolution.start_of(self._patch.dim + (START.dim if in_strips else 0))
        self._image_groups = tuple(loop for loop in convolution.groups if loop in convolution.image.free)
        self._spread = self._table(POINTS, self._image_groups, convolution.channel)
        self._doubts = self._table(2, self._image_groups)
        self._products = self._table(POINTS, convolution.groups, convolution.vector)

    def _table(self, places: int, groups: Loops, *last: Symbol) -> Callable[[Index], Load]:
        """New scratch memory, as the load at each place. A spare cache line keeps places from evicting each other."""
        shape = (*map(extent_of, groups), self._room, *map(extent_of, last))
        within = offset_of(shape, tuple(loop.dim for loop in (*groups, self._patch, *last)))
        length, grid = size_of(shape) + LINE_ELEMENTS, (places,) * len(self._axes)
        buffer = self._kernel.new_scratch(FLOAT32, length * size_of(grid))
        return lambda place: Load.of(buffer, offset_of(grid, place) * length + within)

    def _places(self, count: int) -> list[Index]:
        return list(itertools.product(range(count), repeat=len(self._axes)))

    def _within(self, place: Index, reach: int) -> Index:
        pairs = zip(self._axes, place, strict=True)
        return tuple(axis.steps_within(self._start[axis.loop], steps, reach) for axis, steps in pairs)

    def _position(self, place: Index) -> dict[Symbol, Dim]:
        pairs = zip(self._axes, place, strict=True)
        return self._start | {axis.loop: self._start[axis.loop] + steps * axis.gap for axis, steps in pairs}

    def spreading(self, lanes: int) -> Nest:
        """Also leaves a doubt to add to each output: NaN if its window's pixels differ too much, or else zero."""
        (image,) = substitute_in([self._of.image], {axis.tap: 0 for axis in self._axes})
        positions = {place: self._position(self._within(place, SHARED_TAPS - 1)) for place in self._places(POINTS)}
        pixels = {place: substitute_in([image], position)[0] for place, position in positions.items()}
        squares = {place: self._sum_of_squares(pixel, lanes) for place, pixel in pixels.items()}
        counted = {place: self._unless_padding(square, positions[place]) for place, square in squares.items()}
        points = functools.reduce(_spread_along, range(len(self._axes)), pixels)
        stores = [_stored(self._spread(place), point) for place, point in points.items()]
        stores += [_stored(self._doubts(place), self._doubt(place, squares, counted)) for place in self._places(2)]
        return Nest((self._patch, *self._image_groups, self._of.channel), tuple(stores))

    def _sum_of_squares(self, pixel: Node, lanes: int) -> Node:
        channel = Symbol(f"{self._of.channel}q", extent=self._of.channel.extent)
        factors = substitute_in([pixel, pixel], {self._of.channel: channel.dim})
        return Reduce.of(SUM, [channel], *factors).changed(lanes=lanes)

    def _unless_padding(self, square: Node, position: Mapping[Symbol, Dim]) -> Node:
        """A pixel of zeros on the image's edge does not count as a small one."""
        centres = [(position[axis.loop] - axis.gap, extent_of(axis.loop)) for axis in self._axes]
        margin = functools.reduce(dims.minimum, (each for at, size in centres for each in (at, size - 1 - at)))
        is_padding = apply("logical_and", _is("less_than", IndexValue(INT64, (), (margin,))), _is("equal", square))
        return apply("where", is_padding, constant(math.inf, FLOAT32), square)

    def _doubt(self, output: Index, squares: Grid, counted: Grid) -> Node:
        window = [tuple(map(sum, zip(output, tap, strict=True))) for tap in self._places(SHARED_TAPS)]
        least, whole = _all("minimum", map(counted.__getitem__, window)), _all("add", map(squares.__getitem__, window))
        excess = apply("subtract", whole, apply("multiply", least, constant(_WIDEST_RANGE, FLOAT32)))
        return apply("where", _is("less_equal", excess), constant(0, FLOAT32), constant(math.nan, FLOAT32))

    def multiplying(self) -> tuple[Nest, Reduce]:
        """Its first loops read the weight as if that had a tap for each point, which its packing must make true."""
        weight, points = self._of.weight, {axis.tap: Symbol(f"{axis.tap}p", extent=POINTS) for axis in self._axes}
        offset = dims.substitute(weight.dims[0], {tap: point.dim for tap, point in points.items()})
        at_point = Load.of(replace(weight.buffer, size=2 * weight.buffer.size), offset)
        place = tuple(point.dim for point in points.values())
        total = Reduce.of(SUM, [self._of.channel], self._spread(place), at_point)
        loops = (*points.values(), *self._of.groups, self._patch, self._of.vector)
        return Nest(loops, (_stored(self._products(place), total),)), total

    def joining(self, lanes: int, packings: list[Packing]) -> Nest:
        """With the nest's own epilogue. The output that a patch takes twice is stored twice."""
        outputs = tuple(Symbol(f"{axis.loop}s", extent=2) for axis in self._axes)
        place = self._within(tuple(output.dim for output in outputs), 0)
        quick = apply("add", self._joined(place, ()), self._doubts(place))
        total = Retry(FLOAT32, (quick, self._term_by_term(lanes, packings)), ())
        stores = substitute_in(self._of.nest.replacing({self._of.total: total}).stores, self._position(place))
        return Nest((self._patch, *outputs, *self._of.groups, self._of.vector), stores)

    def _joined(self, output: Index, points: Index) -> Node:
        """Along an axis, the first output is m0 + m1 + m2, and the second is m3 + m1 - m2."""
        if len(points) == len(output):
            return self._products(points)
        step = output[len(points)]
        end, second, third = (self._joined(output, (*points, point)) for point in (3 * step, 1, 2))
        sign = apply("cast", IndexValue(INT64, (), (1 - 2 * step,)), dtype=FLOAT32)
        return _all("add", [second, apply("multiply", third, sign), end])

    def _term_by_term(self, lanes: int, packings: list[Packing]) -> Node:
        total, depth = self._of.total, (*(axis.tap for axis in self._axes), self._of.channel)
        layout = PanelLayout(self._of.groups, depth, self._of.vector, lanes)
        packed, _ = packed_panel(self._of.weight, layout, 0, self._kernel, packings)
        return summed_along(depth, total, [total.changed(operands=(self._of.image, packed))])[0]


def _spread_along(values: Grid, axis: int) -> Grid:
    def at(place: Index) -> Node:
        function, *pixels = _SPREAD[int(place[axis])]
        return apply(function, *(values[replaced(place, axis, pixel)] for pixel in pixels))

    return {place: at(place) for place in values}


def _stored(at: Load, value: Node) -> Store:
    return Store.of(at.buffer, at.dims[0], value)


def _all(function: ScalarFunction, nodes: Iterable[Node]) -> Node:
    return functools.reduce(functools.partial(apply, function), nodes)


def _is(comparison: ScalarFunction, node: Node) -> Node:
    """Compares with zero."""
    return apply(comparison, node, constant(0, node.dtype), dtype=BOOL)
