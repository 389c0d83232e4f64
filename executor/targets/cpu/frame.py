"""The state of one call on the CPU."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ....scope.buffers import Area
from ..frame import Frame, FrameLayout, Step

_RUNS_BETWEEN_TRIMS = 8  # so one large input costs memory for at most twice as many


class CpuFrame(Frame):
    __slots__ = ("_runs", "areas", "native")

    def __init__(self, layout: FrameLayout) -> None:
        super().__init__(layout)
        self.areas: dict[int, Area] = defaultdict(Area)  # arenas and scratch, by register; they outlive the call
        self.native: Any = None  # the replay loop's view of this frame, once a tape has run
        self._runs = 0

    def run(self, steps: Iterable[Step], taken: list[int], return_numpy: bool) -> dict[str, Any]:
        self._runs += 1
        if not self._runs % _RUNS_BETWEEN_TRIMS:
            for area in self.areas.values():
                area.trim()
        return Frame.run(self, steps, taken, return_numpy)
