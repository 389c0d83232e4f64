"""Lays a weight out in the order in which a contraction reads it."""

from __future__ import annotations

import math
import weakref
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .....scope.buffers import aligned_bytes


class Packing(NamedTuple):
    """The last of `extents` is cut into blocks of `lanes`.

    At each place of the first `batches` extents, each block has a panel, which holds it at each place of the others.
    """

    source: int  # the number of the operand
    start: int
    lanes: int
    batches: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]

    @classmethod
    def of(cls, source: int, start: int, lanes: int, batches: int, *lists: Iterable[int]) -> Packing:
        return cls(source, start, lanes, batches, *map(tuple, lists))

    def shared(self, weight: np.ndarray) -> np.ndarray:
        """One copy, for as long as some tape, which also holds the weight, uses it."""
        key = (self, id(weight))
        if (array := _PACKED.get(key)) is None:
            array = _PACKED[key] = self.apply(weight)
        return array

    def apply(self, weight: np.ndarray) -> np.ndarray:
        strides = [stride * weight.itemsize for stride in self.strides]
        view = np.lib.stride_tricks.as_strided(weight.reshape(-1)[self.start :], self.extents, strides, writeable=False)
        *inner, width = self.extents
        shape = (*inner[: self.batches], -(-width // self.lanes), *inner[self.batches :], self.lanes)
        packed = aligned_bytes(math.prod(shape) * weight.itemsize).view(weight.dtype).reshape(shape)
        for number, panel in enumerate(np.moveaxis(packed, self.batches, 0)):
            part = view[..., number * self.lanes : (number + 1) * self.lanes]
            panel[..., : part.shape[-1]] = part
        return packed


_PACKED: weakref.WeakValueDictionary[tuple[Packing, int], np.ndarray] = weakref.WeakValueDictionary()
