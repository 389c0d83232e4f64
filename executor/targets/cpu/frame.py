"""The state of one call on the CPU."""

from __future__ import annotations

from typing import Any

from ..frame import Frame, FrameLayout


class CpuFrame(Frame):
    __slots__ = ("native",)

    def __init__(self, layout: FrameLayout) -> None:
        super().__init__(layout)
        self.native: Any = None  # the replay loop's view of this frame, once a tape has run
