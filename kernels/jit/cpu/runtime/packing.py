"""Lays a weight out in the order in which a contraction reads it."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .....ir.core.weights import Weight
from .....ir.dialects.error_bounds import SHARED_TAPS
from .....scope.buffers import aligned_bytes

_WIDEST_RANGE, _FEWEST_LARGE = 256, 1 / 32  # so large a share of a filter must lie within that range of its largest


class Packing(NamedTuple):
    """The last of `extents` is cut into blocks of `lanes`, and filled out with zeros.

    At each place of the first `batches` extents, each block has a panel, which holds it at each place of the others.

    Where `bundle` is above one, the last `run` of those others count as one, and are filled out with zeros to whole
    bundles. Each lane then holds so many consecutive elements side by side.

    The first `spread` extents are the four points of Winograd's transform, and the weight has three taps along each.
    """

    source: int  # the number of the operand
    start: int
    lanes: int
    batches: int
    extents: tuple[int, ...]
    strides: tuple[int, ...]
    bundle: int = 1
    run: int = 0
    spread: int = 0

    @classmethod
    def of(cls, *fields: Any) -> Packing:
        return cls._make(tuple(each) if isinstance(each, list) else each for each in fields)

    def shared(self, weight: Weight) -> np.ndarray:
        """One copy for all tapes. If it holds the whole weight, and little else, it takes the original's place."""
        copies, layout = weight.storage.copies, (self._replace(source=0), weight.dtype)
        if (packed := copies.get(layout)) is None:
            packed = copies[layout] = self.apply(weight.array())
            if self._is_permutation_of(size := math.prod(weight.shape)) and packed.size <= 2 * size:
                weight.storage.let_go(functools.partial(self.undo, packed))
        return packed

    def apply(self, weight: np.ndarray) -> np.ndarray:
        packed = _aligned(self._shape, weight.dtype)
        np.moveaxis(packed, self.batches, 0)[-1:, ..., (self.extents[-1] - 1) % self.lanes + 1 :] = 0
        for part, panel in self._panels(weight, packed):
            panel[...] = _transformed(part, self.spread) if self.spread else part
        if self.bundle == 1:
            return packed
        outer, length, lanes = self._runs(packed).shape
        bundled = _aligned((outer, -(-length // self.bundle), lanes, self.bundle), packed.dtype)
        bundled[:, length // self.bundle :] = 0
        for part, places in self._bundles(packed, bundled):
            places[...] = part
        return bundled

    def undo(self, packed: np.ndarray) -> np.ndarray:
        """The weight's elements in a row, if `packed` holds each of them once."""
        if self.bundle > 1:
            bundled, packed = packed, np.empty(self._shape, packed.dtype)
            for part, places in self._bundles(packed, bundled):
                part[...] = places
        weight = np.empty(math.prod(self.extents), packed.dtype)
        for part, panel in self._panels(weight, packed):
            part[...] = panel
        return weight

    @property
    def _shape(self) -> tuple[int, ...]:
        """That of the panels, before any bundling."""
        *inner, width = self.extents
        return (*inner[: self.batches], -(-width // self.lanes), *inner[self.batches :], self.lanes)

    def _panels(self, weight: np.ndarray, packed: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each block's elements, as a view of either array."""
        strides = [stride * weight.itemsize for stride in self.strides]
        extents = (*[SHARED_TAPS] * self.spread, *self.extents[self.spread :])
        view = np.lib.stride_tricks.as_strided(weight.reshape(-1)[self.start :], extents, strides)
        for number, panel in enumerate(np.moveaxis(packed, self.batches, 0)):
            part = view[..., number * self.lanes : (number + 1) * self.lanes]
            yield part, panel[..., : part.shape[-1]]

    def _runs(self, packed: np.ndarray) -> np.ndarray:
        outer, run = packed.shape[: -1 - self.run], packed.shape[-1 - self.run : -1]
        return packed.reshape(math.prod(outer), math.prod(run), self.lanes)

    def _bundles(self, packed: np.ndarray, bundled: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The elements at each place of a bundle, as a view of either array."""
        for number in range(self.bundle):
            part = self._runs(packed)[:, number :: self.bundle]
            yield part, bundled[:, : part.shape[1], :, number]

    def _is_permutation_of(self, size: int) -> bool:
        reached = 1
        for stride, extent in sorted(zip(map(abs, self.strides), self.extents, strict=True)):
            if extent != 1 and stride != reached:
                return False
            reached *= extent
        return reached == size


@np.errstate(all="ignore")
def _transformed(panel: np.ndarray, axes: int) -> np.ndarray:
    """A filter whose outliers would drown its other weights becomes NaN, so that kernels sum it term by term.

    The panel has so many axes of taps first, and ends with its channels and its filters.
    """
    sizes = np.abs(panel.swapaxes(-1, -2), order="C")  # NumPy is quick to reduce a long last axis
    sizes = sizes.reshape(-1, *sizes.shape[axes:])
    of_taps = sizes.max(-1, keepdims=True)
    least = of_taps.max(0) / _WIDEST_RANGE
    has_small_tap = ((of_taps > 0) & (of_taps < least)).any((0, -1))
    has_outliers = has_small_tap | ((sizes >= least).mean((0, -1), np.float32) < _FEWEST_LARGE)
    panel = np.where(has_outliers[..., None, :], np.nan, panel) if has_outliers.any() else np.ascontiguousarray(panel)
    return functools.reduce(_at_points, range(axes), panel)


def _at_points(weight: np.ndarray, axis: int) -> np.ndarray:
    first, middle, last = np.moveaxis(weight, axis, 0)
    ends = first + last
    return np.stack([first, (ends + middle) / 2, (ends - middle) / 2, last], axis)


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    return aligned_bytes(math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)
