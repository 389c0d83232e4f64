"""The state of one call on the CPU."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..frame import Frame, FrameLayout


class CpuFrame(Frame):
    __slots__ = ("areas", "native")

    def __init__(self, layout: FrameLayout) -> None:
        super().__init__(layout)
        self.areas: dict[int, np.ndarray] = {}  # arenas and scratch memory, by register; they outlive the call
        self.native: Any = None  # the replay loop's view of this frame, once a tape has run
