"""Writes the loops in which a thread takes its share of a sweep."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .....ir import dims
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol
from ..schedule.teams import Sweep
from .points import Point
from .writer import SourceWriter


@dataclass(frozen=True)
class Share:
    """Positions `first`, `first + step` and so on, up to `stop` or the end of the sweep."""

    sweep: Sweep
    first: Dim = 0
    step: Dim = 1
    stop: Dim | None = None
    is_unrolled: bool = False

    @property
    def most_trips(self) -> int | None:
        count = self.sweep.count
        return -(-count // self.step) if isinstance(count, int) and isinstance(self.step, int) else None


@contextlib.contextmanager
def run_through(writer: SourceWriter, share: Share, unrolling: int | None = None) -> Iterator[list[Point]]:
    """Gives the points of one trip, or of all trips if they are written out."""
    count = share.sweep.count
    if share.is_unrolled or count == 1 == share.step:
        positions = [share.first + trip * share.step for trip in range(share.most_trips or 0)]
        yield [point for position in positions for point in points_at(writer, share.sweep, position)]
    else:
        stop = count if share.stop is None else share.stop
        with writer.loop(share.first, stop, share.step, count, unrolling) as position:
            yield points_at(writer, share.sweep, position)


def points_at(writer: SourceWriter, sweep: Sweep, position: Dim) -> list[Point]:
    """One for each lane."""
    position, guards = clamped(writer, position, sweep.count)
    variables: dict[Symbol, Dim] = dict(zip(sweep.loops, unflatten(writer, position, sweep.extents), strict=True))
    if sweep.lanes == 1:
        return [Point(variables, guards)]
    last = sweep.loops[-1]
    return [Point({**variables, last: variables[last] * sweep.lanes + lane}, guards) for lane in range(sweep.lanes)]


def clamped(writer: SourceWriter, position: Dim, count: Dim) -> tuple[Dim, tuple[str, ...]]:
    """A position below `count`, which is not zero, and the guards under which it is the one asked for."""
    if dims.at_most(position + 1, count):
        return position, ()
    wanted, last = writer.index(position), writer.index(count - 1)
    return writer.below(count, f"least({wanted}, {last})"), (f"{wanted} <= {last}",)


def unflatten(writer: SourceWriter, position: Dim, extents: Sequence[Dim]) -> list[Dim]:
    index: list[Dim] = []
    for axis in reversed(range(1, len(extents))):
        if isinstance(position, int) and isinstance(extents[axis], int):
            position, rest = position // extents[axis], position % extents[axis]
        else:
            whole, extent = writer.index(position), writer.simple_index(extents[axis])
            position = writer.below(size_of(extents[:axis]), f"quotient({whole}, {extent})")
            rest = writer.below(extents[axis], f"{whole} - {writer.index(position)} * {extent}")
        index.append(rest)
    return [position, *reversed(index)][: len(extents)]
