"""Writes the loops in which a thread accumulates its share of some sibling reductions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from .....ir import dims
from .....ir.core.types import FLOAT32, FLOAT64, kind_of
from .....ir.dialects.scalars import SUM
from ...loops.nodes import Node, Reduce
from ...loops.traversal import unguarded
from ..schedule.teams import Sweep
from . import scalars
from .points import Point
from .scalars import type_name
from .sweeps import Share, run_through
from .writer import SourceWriter


class Speller(Protocol):
    """What spells the terms of a reduction. Those may be reductions in their turn."""

    writer: SourceWriter

    def of(self, root: Node, points: Sequence[Point]) -> list[str]: ...


Totals = Mapping[Reduce, list[str]]  # a variable for each point

_LONGEST_CHAIN = 128  # float32 additions into one accumulator
_LOADS_IN_FLIGHT = 4


def reduce_alone(values: Speller, siblings: Sequence[Reduce], points: Sequence[Point]) -> Totals:
    return reduce_shares(values, siblings, points, [Share(Sweep((loop,))) for loop in siblings[0].loops])


def reduce_shares(
    values: Speller, siblings: Sequence[Reduce], points: Sequence[Point], shares: Sequence[Share]
) -> Totals:
    """`shares` are nested, the first outermost. A long float32 sum is done as short ones, added up in float64."""
    return _Accumulation(values, siblings, points, shares).run()


class _Accumulation:
    def __init__(
        self, values: Speller, siblings: Sequence[Reduce], points: Sequence[Point], shares: Sequence[Share]
    ) -> None:
        self._values, self._writer = values, values.writer
        self._siblings, self._points, self._shares = siblings, points, shares
        self._blocked, self._block_trips = _where_to_block(shares)
        sums = [node for node in siblings if (node.combiner, node.dtype) == (SUM, FLOAT32)]
        self._long_sums = [] if self._blocked is None else sums

    def run(self) -> Totals:
        totals = {node: self._start(node, is_wide=node in self._long_sums) for node in self._siblings}
        self._enter(0, totals, self._points)
        narrowed = {
            node: [self._writer.define("f32", f"(f32){sum}") for sum in totals[node]] for node in self._long_sums
        }
        return totals | narrowed

    def _start(self, node: Reduce, *, is_wide: bool = False) -> list[str]:
        dtype = FLOAT64 if is_wide else node.dtype
        identity = scalars.literal(node.combiner.identity(dtype), dtype)
        return [self._writer.variable(type_name(dtype), identity) for _ in self._points]

    def _enter(self, depth: int, totals: Totals, points: Sequence[Point]) -> None:
        self._hoist(depth, points)
        share = self._shares[depth]
        if depth != self._blocked or not self._long_sums:
            return self._loop(depth, share, totals, points)
        count, leap = share.sweep.count, share.step * self._block_trips
        with self._writer.loop(share.first, count, leap, count, unrolling=1) as first:
            parts = {node: self._start(node) for node in self._long_sums}
            block = replace(share, first=first, stop=dims.minimum(first + leap, count))
            self._loop(depth, block, {**totals, **parts}, points)
            for node in parts:
                for total, part in zip(totals[node], parts[node], strict=True):
                    self._writer.line(f"{total} += {part};")

    def _hoist(self, depth: int, points: Sequence[Point]) -> None:
        """NVRTC moves arithmetic out of a loop by itself, but not another loop."""
        known = points[0].variables.keys() - {loop for share in self._shares[depth:] for loop in share.sweep.loops}
        for node in unguarded(operand for sibling in self._siblings for operand in sibling.operands):
            if isinstance(node, Reduce) and node.free <= known:
                self._values.of(node, points)

    def _loop(self, depth: int, share: Share, totals: Totals, points: Sequence[Point]) -> None:
        is_innermost = depth == len(self._shares) - 1
        unrolling = _LOADS_IN_FLIGHT if is_innermost and share.most_trips is None else None
        with run_through(self._writer, share, unrolling) as places:
            inner = [point | place for place in places for point in points]
            if is_innermost:
                self._accumulate(totals, inner, [place for place in places for _ in points])
            else:
                self._enter(depth + 1, totals, inner)

    def _accumulate(self, totals: Totals, points: Sequence[Point], places: Sequence[Point]) -> None:
        for node, own in totals.items():
            operands = zip(*(self._values.of(operand, points) for operand in node.operands), strict=True)
            for number, (place, terms) in enumerate(zip(places, operands, strict=True)):
                total = own[number % len(own)]
                statement = f"{total} = {_updated(node, total, terms)};"
                self._writer.line(f"if ({place.condition}) {statement}" if place.guards else statement)


def _updated(node: Reduce, total: str, terms: Sequence[str]) -> str:
    if not node.is_contraction:
        return scalars.call(node.function, node.dtype, [total, *terms])
    if kind_of(node.dtype) == "f":
        return scalars.call("fma", node.dtype, [*terms, total])
    return scalars.call("add", node.dtype, [total, f"({scalars.call('multiply', node.dtype, terms)})"])


def _where_to_block(shares: Sequence[Share]) -> tuple[int | None, int]:
    """The innermost loop that may make a chain too long, and how many of its trips do not."""
    chain = 1
    for depth, share in reversed(list(enumerate(shares))):
        chain *= share.sweep.lanes
        if share.most_trips is None or chain * share.most_trips > _LONGEST_CHAIN:
            return depth, max(_LONGEST_CHAIN // chain, 1)
        chain *= max(share.most_trips, 1)
    return None, 0
