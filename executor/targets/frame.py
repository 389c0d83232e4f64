"""The state of one running call. Frames are used again, but never by two calls at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...scope.buffers import Area, is_whole
from ..plan.sizes import Sizes

Step = Callable[[Any], None]  # takes the frame of a call, which is of its own target's kind
_RUNS_BETWEEN_TRIMS = 8  # so one large input costs memory for at most twice as many


class FrameLayout(NamedTuple):
    """What every frame of one program has in common."""

    blank: list[Any]  # by register: the weights, and None for all else
    feeds: Mapping[int, str | None]  # the place of each, by register
    fetches: Sequence[tuple[str, int]]  # the key in the scope, and the register
    has_state: bool


class Frame:
    """By itself it suits a target whose kernels have finished by the time that they return."""

    __slots__ = ("_runs", "areas", "fetches", "sizes", "values")

    def __init__(self, layout: FrameLayout) -> None:
        self.values, self.fetches, self.sizes = layout.blank.copy(), layout.fetches, Sizes({})
        self.areas: dict[int, Area] = defaultdict(Area)  # host arenas and scratch, by register; they outlive a call
        self._runs = 0

    def run(self, steps: Iterable[Step], taken: list[int], return_numpy: bool) -> dict[str, Any]:
        """The fetches, by their keys. `taken` has the ids of the feeds: the caller must own all that it gets."""
        if self.areas:
            self._trim_now_and_then()
        for step in steps:
            step(self)
        fetched = {}
        for key, register in self.fetches:
            array = self.values[register]
            if id(array) in taken or not is_whole(array):
                array = array.copy()
            taken.append(id(array))
            fetched[key] = array
        return fetched

    def _trim_now_and_then(self) -> None:
        self._runs += 1
        if not self._runs % _RUNS_BETWEEN_TRIMS:
            for area in self.areas.values():
                area.trim()

    def received(self, array: Any) -> Any:
        """An array from outside the call, ready for its kernels. It is on the host, or on their place already."""
        return array

    def check(self) -> None:
        """Raise if a kernel that was started has failed."""

    def drain(self) -> None:
        """Wait for all that was started."""
