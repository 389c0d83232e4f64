"""Lays a weight out in the order in which a contraction reads it."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .....ir.core.weights import Weight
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

    def shared(self, weight: Weight) -> np.ndarray:
        """One copy for all tapes. If it holds the whole weight, and little else, it takes the original's place."""
        copies, layout = weight.storage.copies, (self._replace(source=0), weight.dtype)
        if (packed := copies.get(layout)) is None:
            packed = copies[layout] = self.apply(weight.array())
            if self._is_permutation_of(size := math.prod(weight.shape)) and packed.size <= 2 * size:
                weight.storage.let_go(functools.partial(self._undo, packed))
        return packed

    def apply(self, weight: np.ndarray) -> np.ndarray:
        *inner, width = self.extents
        shape = (*inner[: self.batches], -(-width // self.lanes), *inner[self.batches :], self.lanes)
        packed = aligned_bytes(math.prod(shape) * weight.itemsize).view(weight.dtype).reshape(shape)
        for part, panel in self._panels(weight, packed):
            panel[...] = part
        return packed

    def _undo(self, packed: np.ndarray) -> np.ndarray:
        weight = np.empty(math.prod(self.extents), packed.dtype)
        for part, panel in self._panels(weight, packed):
            part[...] = panel
        return weight

    def _panels(self, weight: np.ndarray, packed: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each block's elements, as a view of either array."""
        strides = [stride * weight.itemsize for stride in self.strides]
        view = np.lib.stride_tricks.as_strided(weight.reshape(-1)[self.start :], self.extents, strides)
        for number, panel in enumerate(np.moveaxis(packed, self.batches, 0)):
            part = view[..., number * self.lanes : (number + 1) * self.lanes]
            yield part, panel[..., : part.shape[-1]]

    def _is_permutation_of(self, size: int) -> bool:
        reached = 1
        for stride, extent in sorted(zip(map(abs, self.strides), self.extents, strict=True)):
            if extent != 1 and stride != reached:
                return False
            reached *= extent
        return reached == size
