"""Resizing. Any axes may change, one at a time, each by a weighted sum of a few neighbours."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ......ir import dims
from ......ir.core.attributes import Ints
from ......ir.core.inference import normal_axes, replaced
from ......ir.core.operations import Value
from ......ir.core.types import BOOL, FLOAT32, FLOAT64, INT64, kind_of
from ......ir.dims import Dim
from ......ir.errors import ShapeError, UnsupportedError
from ...folding import FoldingBuilder
from ...operands import FloatsOrValue, converted, on_axis, picked, positions, reshaped, size_in, sizes_in, widened
from ...rules import rule

Mode = Literal["nearest", "linear", "cubic"]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Transformation = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]

_FINEST_EXACT_SCALE = 256  # up to this denominator, float32 holds the product of a scale and any real image's size
_ROUNDINGS: dict[str, Callable[[FoldingBuilder, Value], Value]] = {
    "round_prefer_floor": lambda b, place: b.ceil(place - 0.5),
    "round_prefer_ceil": lambda b, place: b.floor(place + 0.5),
    "floor": lambda b, place: b.floor(place),
    "ceil": lambda b, place: b.ceil(place),
}
# With a whole scale, each of these repeats every element.
_REPEATING = {("asymmetric", "floor"), ("tf_half_pixel_for_nn", "floor")} | {
    (transformation, rounding)
    for transformation in ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel")
    for rounding in ("round_prefer_floor", "round_prefer_ceil")
}


@dataclass(frozen=True)
class _Change:
    """One axis, from `extent` elements to `count`. A `scale` sets the sampling step even where `count` is rounded."""

    axis: int
    extent: Dim
    count: Dim
    scale: float | Value | None = None

    @property
    def whole_scale(self) -> int | None:
        if self.scale is None:
            times = self.count // self.extent if self.extent != 0 else 0
            return times if isinstance(times, int) and times and times * self.extent == self.count else None
        return int(self.scale) if isinstance(self.scale, float) and self.scale.is_integer() else None


def cubic_weight(b: FoldingBuilder, distance: Value, a: float) -> Value:
    """Keys' kernel has one polynomial up to a distance of 1, and another up to 2."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return b.where(distance <= 1, near, b.where(distance < 2, far, 0))


@dataclass(frozen=True)
class _Resampling:
    b: FoldingBuilder
    mode: str
    transformation: str
    rounding: str
    cubic_coeff_a: float = -0.75
    antialias: bool = False
    exclude_outside: bool = False
    extrapolation_value: float = 0.0

    def resized(self, x: Value, changes: Sequence[_Change], roi: Value | None = None) -> Value:
        b, is_cropping = self.b, self.transformation == "tf_crop_and_resize"
        if (repeated := self._repeated(x, changes)) is not None:
            return repeated
        y = x if self.mode == "nearest" else widened(b, x) if kind_of(x.dtype) == "f" else b.cast(x, FLOAT64)
        outside = []
        for number, change in reversed(list(enumerate(changes))):
            if is_cropping:
                place = self._places_in_box(change, roi, number, len(changes))
                outside.append(on_axis(b, (place < 0) | (place > change.extent - 1), change.axis, x.rank))
            elif change.whole_scale == 1:
                continue
            else:  # which neighbour is nearest must not depend on rounding
                place = self._places(change, FLOAT64 if self.mode == "nearest" else y.dtype)
            y = self._resampled(y, change, place)
        for marks in outside:
            y = b.where(marks, b.full((), self.extrapolation_value, y.dtype), y)
        if kind_of(y.dtype) != kind_of(x.dtype):
            y = b.clip(b.rint(y), np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
        return converted(b, y, x.dtype)

    def _repeated(self, x: Value, changes: Sequence[_Change]) -> Value | None:
        """The commonest resize needs no lookups."""
        times = [1] * x.rank
        for change in changes:
            times[change.axis] = change.whole_scale or 0
        if self.mode != "nearest" or (self.transformation, self.rounding) not in _REPEATING or 0 in times:
            return None
        for axis, count in enumerate(times):
            x = x if count == 1 else self.b.repeat_interleave(x, count, axis)
        return x

    def _places(self, change: _Change, dtype: np.dtype) -> Value:
        """Where on the old axis each new element lies."""
        b, extent, count, scale = self.b, change.extent, change.count, change.scale
        index = positions(b, count, dtype=dtype)
        if self.transformation == "align_corners":
            return index * (extent - 1) / dims.maximum(count - 1, 1)
        scale = converted(b, scale, dtype) if isinstance(scale, Value) else scale
        index = index if self.transformation == "asymmetric" else index + 0.5
        place = index * extent / count if scale is None else index / scale
        if self.transformation in ("asymmetric", "tf_half_pixel_for_nn"):
            return place
        if self.transformation == "pytorch_half_pixel":
            return (place - 0.5) * dims.clamp(count - 1, 0, 1)
        if self.transformation == "half_pixel_symmetric" and scale is not None:
            return place - 0.5 + (extent - b.full((), count, dtype) / scale) / 2
        return place - 0.5

    def _places_in_box(self, change: _Change, roi: Value | None, number: int, axes: int) -> Value:
        if roi is None or roi.tensor.size == 0:
            raise ShapeError("tf_crop_and_resize needs a region of interest")
        b, span = self.b, change.extent - 1
        start, end = (converted(b, picked(b, roi, 0, each), FLOAT64) for each in (number, axes + number))
        spread = positions(b, change.count, dtype=FLOAT64) * (end - start) * span / dims.maximum(change.count - 1, 1)
        is_lone = b.full((), dims.select(1 - change.count, 1, 0), BOOL)
        return b.where(is_lone, (end - start) * span / 2, spread) + start * span

    def _resampled(self, x: Value, change: _Change, place: Value) -> Value:
        b = self.b
        if self.mode == "nearest":
            return self._taken(x, change, _ROUNDINGS[self.rounding](b, place))
        if self.antialias:
            return self._filtered(x, change, converted(b, place, x.dtype))
        place = converted(b, place, x.dtype)
        taps = [b.floor(place) + offset for offset in ((0, 1) if self.mode == "linear" else (-1, 0, 1, 2))]
        weights = [self._weight(change, tap, b.abs(place - tap)) for tap in taps]
        if self.exclude_outside:
            total = sum(weights[1:], weights[0])
            weights = [weight / b.where(b.equal(total, 0), 1, total) for weight in weights]
        terms = [
            self._taken(x, change, t) * on_axis(b, w, change.axis, x.rank) for t, w in zip(taps, weights, strict=True)
        ]
        return sum(terms[1:], terms[0])

    def _filtered(self, x: Value, change: _Change, place: Value) -> Value:
        """When shrinking, the kernel is stretched over the old axis. A further axis runs over its many taps."""
        b, scale, radius = self.b, change.scale, 1 if self.mode == "linear" else 2
        if isinstance(scale, Value):
            raise UnsupportedError(
                "with antialias the scales must be constant, and not be fed or computed during the run"
            )
        if scale is None:
            reach = dims.ceil_divide(radius * change.extent, dims.maximum(change.count, 1))
            shrinking = b.minimum(b.full((), change.count, x.dtype) / change.extent, 1)
        else:
            reach, shrinking = math.ceil(radius / scale), min(scale, 1)
        reach, place = dims.maximum(reach, radius), b.unsqueeze(place, 1)
        taps = b.floor(place) + (positions(b, 2 * reach, 1, 2, x.dtype) - (reach - 1))
        weights = self._weight(change, taps, b.abs(place - taps) * shrinking)
        weights = reshaped(
            b, weights / b.sum(weights, 1, keepdim=True), replaced((1,) * x.rank, change.axis, *taps.shape)
        )
        return b.sum(self._taken(x, change, taps) * weights, change.axis + 1)

    def _weight(self, change: _Change, tap: Value, distance: Value) -> Value:
        b = self.b
        weight = b.maximum(1 - distance, 0) if self.mode == "linear" else cubic_weight(b, distance, self.cubic_coeff_a)
        return b.where((tap >= 0) & (tap < change.extent), weight, 0) if self.exclude_outside else weight

    def _taken(self, x: Value, change: _Change, tap: Value) -> Value:
        """Outside the image are copies of its edge."""
        return self.b.cinn.gather(x, [self.b.clip(self.b.cast(tap, INT64), 0, change.extent - 1)], change.axis)


def _scaled(b: FoldingBuilder, axis: int, extent: Dim, scale: float | Value) -> _Change:
    """The new size is the floor of a float32 product."""
    if not isinstance(scale, Value):
        if not 0 < scale < math.inf:
            raise ShapeError(f"a scale must be positive, not {scale}")
        numerator, denominator = scale.as_integer_ratio()
        if denominator <= _FINEST_EXACT_SCALE:
            return _Change(axis, extent, extent * numerator // denominator, scale)
    count = size_in(b, b.cast(b.full((), extent, FLOAT32) * scale, INT64))
    return _Change(axis, extent, dims.maximum(count, 0), scale)


def _by_scales(b: FoldingBuilder, x: Value, axes: Sequence[int], scales: FloatsOrValue) -> list[_Change]:
    each: Sequence[Any] = scales or ()  # pyright: ignore[reportAssignmentType]
    if isinstance(scales, Value):
        known = b.array_of(scales)
        each = b.unbind(converted(b, scales, FLOAT32)) if known is None else known.astype(FLOAT64).ravel().tolist()
    if len(each) != len(axes):
        raise ShapeError(f"there must be a scale or a size for each of {len(axes)} axes")
    return [_scaled(b, axis, x.shape[axis], scale) for axis, scale in zip(axes, each, strict=True)]


def _by_sizes(b: FoldingBuilder, x: Value, axes: Sequence[int], sizes: Value, policy: str) -> list[_Change]:
    if len(counts := sizes_in(b, sizes)) != len(axes):
        raise ShapeError(f"there must be a scale or a size for each of {len(axes)} axes")
    changes = [_Change(axis, x.shape[axis], dims.maximum(count, 0)) for axis, count in zip(axes, counts, strict=True)]
    if policy == "stretch":
        return changes
    ratios = b.stack([b.full((), change.count, FLOAT64) / change.extent for change in changes])
    scale = b.min(ratios) if policy == "not_larger" else b.max(ratios)
    counts = [dims.maximum(size_in(b, b.cast(scale * change.extent + 0.5, INT64)), 0) for change in changes]
    common = scale if (known := b.array_of(scale)) is None else known.item()
    return [_Change(change.axis, change.extent, count, common) for change, count in zip(changes, counts, strict=True)]


@rule("Upsample", "Resize")
def resize_by_scales(
    b: FoldingBuilder, x: Value, scales: FloatsOrValue, *, mode: Mode | Literal["bilinear"] = "nearest"
) -> Value:
    """Until opset 11 the nearest element is the one before when growing, and the one after when shrinking."""
    for change in reversed(_by_scales(b, x, range(x.rank), scales)):
        if mode == "nearest" and isinstance(change.scale, Value):
            grown, shrunk = (_Resampling(b, mode, "asymmetric", way).resized(x, [change]) for way in ("floor", "ceil"))
            x = b.where(change.scale < 1, shrunk, grown)
        else:
            rounding = "ceil" if isinstance(change.scale, float) and change.scale < 1 else "floor"
            x = _Resampling(b, mode.removeprefix("bi"), "asymmetric", rounding).resized(x, [change])
    return x


@rule("Resize", since=11)
def resize(
    b: FoldingBuilder,
    x: Value,
    roi: Value | None = None,
    scales: Value | None = None,
    sizes: Value | None = None,
    *,
    antialias: bool = False,
    axes: Ints = (),
    coordinate_transformation_mode: Transformation = "half_pixel",
    cubic_coeff_a: float = -0.75,
    exclude_outside: bool = False,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
    mode: Mode = "nearest",
    nearest_mode: Rounding = "round_prefer_floor",
) -> Value:
    axes = normal_axes(axes or range(x.rank), x.rank)
    if sizes and sizes.tensor.size != 0:
        changes = _by_sizes(b, x, axes, sizes, keep_aspect_ratio_policy)
    else:
        changes = _by_scales(b, x, axes, scales)
    settings = (cubic_coeff_a, antialias, exclude_outside, extrapolation_value)
    return _Resampling(b, mode, coordinate_transformation_mode, nearest_mode, *settings).resized(x, changes, roi)
