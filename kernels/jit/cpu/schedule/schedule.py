"""All that has been decided about one nest. The renderer asks, and spells out the answers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import size_of
from .....ir.dims import Dim, Symbol
from ...loops.nests import Nest
from ...loops.nodes import LANE, Call, Reduce
from .prefetching import UNROLLED_STEPS

_LONGEST_WRITTEN_OUT = 5  # trips of a reduction's loop, such as a row of a convolution's taps


class Unrolling(NamedTuple):
    """A reduction's innermost loop runs `turns` times over `steps` trips, and the `rest` of its trips follow."""

    steps: int
    turns: Dim
    rest: Dim


@dataclass(frozen=True)
class Schedule:
    nest: Nest
    vector: Symbol | None
    lanes: int
    parallel: int  # how many of the outermost loops are shared among threads
    work: Dim  # in cycles, roughly
    width: int  # the lanes in one of the processor's own vectors

    @property
    def stages(self) -> Sequence[Schedule]:
        """A `StripSchedule` has several."""
        return [self]

    def trips(self, loop: Symbol) -> Dim:
        return dims.ceil_divide(extent_of(loop), self.lanes) if loop == self.vector else extent_of(loop)

    @property
    def units(self) -> Dim:
        return size_of(map(self.trips, self.nest.loops[: self.parallel]))

    def tail_lanes(self, lanes: int) -> int:
        """The lanes of the masked vectors that end a loop of unknown length, which runs so many at a time."""
        return min(self.width, lanes)

    def accumulator_lanes(self, node: Reduce) -> list[int]:
        """For a reduction that runs on the lanes: a narrow accumulator takes its tail, and a wide one the rest."""
        return sorted({self.tail_lanes(node.lanes), node.lanes})

    def unrolling(self, node: Reduce, count: Dim) -> Unrolling:
        """For a reduction that does not run on the lanes. A short loop is all written out."""
        steps = UNROLLED_STEPS if node.is_contraction else 1
        is_short = isinstance(count, int) and count < max(_LONGEST_WRITTEN_OUT + 1, 2 * steps)
        return Unrolling(steps, 0, count) if is_short else Unrolling(steps, count // steps, count % steps)

    def of_routine(self, call: Call, lanes: int) -> Schedule:
        """Panels are filled out with zeros, so the last of them can take the routine for whole vectors."""
        lanes = min(-(-lanes // self.width) * self.width, self.lanes)
        return Schedule(Nest((LANE,), call.routine, last_count=lanes), LANE, lanes, 0, 0, self.width)

    def __str__(self) -> str:
        return f"# {self.parallel} parallel loops, {self.vector} on {self.lanes} lanes\n{self.nest}"
