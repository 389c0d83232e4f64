"""The state of one running call. Frames are reused, but never by two calls at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plan.sizes import Sizes


class Frame:
    __slots__ = ("areas", "device", "native", "sizes", "values")

    def __init__(self, values: list[Any]) -> None:
        self.values = values  # by register
        self.areas: dict[int, Any] = {}  # arenas and scratch memory, by register; they outlive the call
        self.sizes = Sizes({})
        self.native: Any = None  # the JIT's view of this frame
        self.device: Any = None  # on a GPU, a `DeviceCall`


Step = Callable[[Frame], None]
