"""Host memory for kernels to write."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir.core.types import element_type

ALIGNMENT = 64  # a cache line, and the widest vector
_RECYCLED_FROM = 1 << 16  # bytes; below this, malloc does as well


def aligned_bytes(count: int) -> np.ndarray:
    raw = np.empty(count + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + count]


class Area:
    """Working memory that serves run after run. It grows at once, and shrinks when it is trimmed."""

    __slots__ = ("_most_needed", "memory")

    def __init__(self) -> None:
        self.memory, self._most_needed = aligned_bytes(0), 0

    def at_least(self, size: int) -> np.ndarray:
        if size > self._most_needed:
            self._most_needed = size
            if size > len(self.memory):
                self.memory = aligned_bytes(size)
        return self.memory

    def trim(self) -> None:
        """Keep only what was needed since the last trim, if that is much less. The contents are lost."""
        if 2 * len(self.memory) > 3 * self._most_needed:
            self.memory = aligned_bytes(self._most_needed)
        self._most_needed = 0


class _Lease:
    """The base of a recycled array. NumPy drops it with the last view, which is when its memory is free again."""

    __slots__ = ("__array_interface__", "_block", "_spare")

    def __init__(self, block: tuple[np.ndarray, int], interface: dict[str, Any], spare: list[Any]) -> None:
        self.__array_interface__ = interface | {"data": (block[1], False)}
        self._block, self._spare = block, spare

    def __del__(self) -> None:
        self._spare.append(self._block)
        del self._spare[:-1]


class Recycler:
    """Makes the arrays of one value, run after run.

    Fresh memory from the system costs a page fault for each 4 KB, which can be more than the kernel that fills it. So
    the memory of a large array is kept once its user has dropped it, and serves a later run.
    """

    def __init__(self) -> None:
        self._spare: list[tuple[np.ndarray, int]] = []

    def maker(self, shape: tuple[int, ...], dtype: np.dtype) -> Callable[[], np.ndarray]:
        size = math.prod(shape) * dtype.itemsize
        if size < _RECYCLED_FROM or dtype.kind == "V":  # the array interface cannot name bfloat16
            return functools.partial(np.empty, shape, dtype)
        return functools.partial(self._lease, size, {"version": 3, "shape": shape, "typestr": dtype.str})

    def release(self) -> None:
        self._spare.clear()

    def _lease(self, size: int, interface: dict[str, Any]) -> np.ndarray:
        try:
            block = self._spare.pop()
        except IndexError:  # asking first would race with other threads
            block = None
        if block is None or not size <= len(block[0]) <= 4 * size:
            memory = aligned_bytes(size)
            block = memory, memory.ctypes.data
        return np.asarray(_Lease(block, interface, self._spare))


def is_whole(array: np.ndarray) -> bool:
    """Whether `array` is no view of another array."""
    return array.base is None or type(array.base) is _Lease


def in_native_order(array: np.ndarray) -> np.ndarray:
    """The array in the machine's own byte order. Raises for an element type that we lack."""
    return array.astype(element_type(array.dtype), copy=False)
