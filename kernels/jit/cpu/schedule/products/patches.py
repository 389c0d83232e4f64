"""Finds the convolutions for which Winograd's transform pays, and cuts their outputs into patches.

A patch is two outputs, a tap apart, along each axis that has three taps.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ......ir import dims
from ......ir.analysis.indices import extent_of, trip_count
from ......ir.core.types import FLOAT32, index_at
from ......ir.dialects.error_bounds import FEWEST_SHARING_CHANNELS, SHARED_TAPS
from ......ir.dims import Dim, Symbol, estimate
from ....loops.analysis import Loops, accesses, stride_of
from ....loops.nests import Nest
from ....loops.nodes import Load, Reduce
from ..vectors import is_repackable
from .panels import panel_and_stream

POINTS = 4  # the products that give a patch's two outputs, along one axis
_TYPICAL_SIDE = 512  # of an image whose size is not known, before any layer shrinks it
_SPREADING, _JOINING, _READING_A_WEIGHT = 10, 12, 20  # in multiply-adds, for one number at one point
_LEAST_GAIN = 1.3  # for which it is worth compiling more, and keeping more weights


class TapAxis(NamedTuple):
    """One more of `tap` reads what `gap` more of `loop` does."""

    loop: Symbol
    tap: Symbol
    gap: int

    @property
    def patches(self) -> Dim:
        extent, pair = extent_of(self.loop), 2 * self.gap
        if self.gap == 1:  # the same number, in a form that indices simplify with
            return dims.ceil_divide(extent, 2)
        return extent // pair * self.gap + dims.minimum(extent % pair, self.gap)

    def start_of(self, patch: Dim) -> Dim:
        return patch + patch // self.gap * self.gap

    def steps_within(self, start: Dim, steps: Dim, reach: int) -> Dim:
        """A patch whose second output lies beyond the end takes the first for it, which reads `reach` steps further."""
        if extent_of(self.loop) % (2 * self.gap) == 0 or dims.at_most(steps, reach):
            return steps
        return dims.select(extent_of(self.loop) - 1 - start - self.gap, steps, reach)


@dataclass(frozen=True)
class Convolution:
    """A nest around the contraction of an image and a weight."""

    nest: Nest
    total: Reduce
    image: Load
    weight: Load
    axes: tuple[TapAxis, ...]
    channel: Symbol
    vector: Symbol

    @property
    def pixels(self) -> dict[Symbol, Dim]:
        """The loops that share the weight, with their extents."""
        return {loop: extent_of(loop) for loop in self.nest.loops if loop not in self.weight.free}

    @property
    def patches(self) -> dict[Symbol, Dim]:
        return self.pixels | {axis.loop: axis.patches for axis in self.axes}

    @property
    def groups(self) -> Loops:
        return tuple(loop for loop in self.nest.loops if loop in self.weight.free and loop != self.vector)

    def start_of(self, patch: Dim) -> dict[Symbol, Dim]:
        """The first output of the patch with this number."""
        start = dict(zip(self.patches, index_at(patch, tuple(self.patches.values())), strict=True))
        return start | {axis.loop: axis.start_of(start[axis.loop]) for axis in self.axes}

    def likely(self, counts: Mapping[Symbol, Dim]) -> int:
        """A guess at the product, which takes an unknown batch for one image."""
        sliding = {axis.loop for axis in self.axes}
        return math.prod(max(estimate(n, _TYPICAL_SIDE if loop in sliding else 1), 1) for loop, n in counts.items())

    @property
    def gain(self) -> float:
        """Weights are read while the products go on, so the two costs partly hide each other."""
        patches, axes = self.likely(self.patches), len(self.axes)
        transforms = _SPREADING / trip_count([self.vector]) + _JOINING / trip_count([self.channel])
        directly = math.hypot(self.likely(self.pixels), _READING_A_WEIGHT) * SHARED_TAPS**axes
        return directly / ((math.hypot(patches, _READING_A_WEIGHT) + patches * transforms) * POINTS**axes)


def convolution_in(nest: Nest, total: Reduce, vector: Symbol) -> Convolution | None:
    """Returns None unless it is one for which the transform pays."""
    weight, image = panel_and_stream(total, vector)
    if not (isinstance(weight, Load) and isinstance(image, Load) and weight.dtype == image.dtype == FLOAT32):
        return None
    if not _can_be_packed(weight) or vector in image.free or not weight.free & image.free >= {*total.loops}:
        return None
    if any(access.buffer.role == "scratch" for access in accesses(nest.stores)):  # in strips, a thread has its own
        return None
    pixels = [loop for loop in nest.loops if loop not in weight.free]
    axes = {axis.loop: axis for tap in total.loops if (axis := _axis_of(tap, image.dims[0], pixels))}.values()
    channels = [loop for loop in total.loops if all(loop != axis.tap for axis in axes)]
    if len(axes) not in (1, 2) or len(channels) != 1 or trip_count(channels) < FEWEST_SHARING_CHANNELS:
        return None
    convolution = Convolution(nest, total, image, weight, tuple(axes), channels[0], vector)
    return convolution if convolution.gain >= _LEAST_GAIN else None


def _can_be_packed(weight: Load) -> bool:
    numbers = [dims.substitute(weight.dims[0], dict.fromkeys(weight.free, 0))]
    numbers += [each for loop in weight.free for each in (loop.extent, stride_of(weight.dims[0], loop))]
    is_fixed = all(isinstance(number, int) for number in numbers)
    return weight.buffer.role == "weight" and is_fixed and is_repackable(weight)


def _axis_of(tap: Symbol, offset: Dim, loops: list[Symbol]) -> TapAxis | None:
    if tap.extent != SHARED_TAPS or (step := stride_of(offset, tap)) is None:
        return None
    strides = {loop: stride for loop in loops if (stride := stride_of(offset, loop)) is not None and stride != 0}
    gaps = {loop: step // stride for loop, stride in strides.items() if step % stride == 0}
    axes = [TapAxis(loop, tap, gap) for loop, gap in gaps.items() if isinstance(gap, int) and gap > 0]
    return min(axes, key=lambda axis: axis.gap, default=None)
