"""Writes what is particular to one attention: the functions through which the template reads, scores and writes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from .....ir.analysis.indices import extent_of
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol
from ...loops.nodes import Node
from ..schedule.attention import SIDE, Attention
from ..schedule.teams import Sweep
from .points import Point
from .sweeps import clamped, points_at, unflatten
from .values import Values


def write_attention(attention: Attention, values: Values) -> None:
    writer, keys, (depth,) = values.writer, attention.last.loops[0], attention.first.loops
    batch, tile = unflatten(writer, writer.below(size_of(attention.extents), "blockIdx.x"), attention.extents)
    (corner,) = points_at(writer, Sweep(attention.batch), batch)

    @contextlib.contextmanager
    def function(name: str, *loops: Symbol, more: str = "") -> Iterator[Point]:
        """Its first two arguments are positions on these loops, which may lie beyond their ends."""
        with writer.block(f"const auto {name} = [&](Index line, Index place{more})", ";"):
            positions = [
                writer.below(extent_of(loop) + SIDE, each) for loop, each in zip(loops, ("line", "place"), strict=True)
            ]
            yield corner | _within(values, dict(zip(loops, positions, strict=True)))

    def give(node: Node, point: Point, otherwise: str) -> None:
        writer.line(f"return {point.condition} ? {values.of(node, [point])[0]} : {otherwise};")

    operands = {"query": (attention.row, depth), "key": (keys, depth), "value": (keys, attention.column)}
    for (name, loops), node in zip(operands.items(), (attention.query, attention.key, attention.value), strict=True):
        with function(name, *loops) as point:
            give(node, point, "0.0f")
    with function("score", attention.row, keys, more=", f32 product") as point:
        values.remember(attention.first, [point], ["product"])
        give(attention.score, point, "__uint_as_float(0xff800000u)")
    with function("write", attention.row, attention.column, more=", f32 total") as point:
        values.remember(attention.last, [point], ["total"])
        values.store(attention.nest.stores, [point])
    arguments = [writer.index(tile * SIDE), writer.index(extent_of(keys)), *operands, "score", "write"]
    writer.line(f"attend<{', '.join(map(str, attention.sides))}>({', '.join(arguments)});")


def _within(values: Values, positions: dict[Symbol, Dim]) -> Point:
    point = Point()
    for loop, position in positions.items():
        position, guards = clamped(values.writer, position, extent_of(loop))
        point |= Point({loop: position}, guards)
    return point
