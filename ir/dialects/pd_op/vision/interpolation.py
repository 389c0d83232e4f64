"""Resizing. Every method resamples one spatial axis at a time, as a weighted sum of a few neighbours."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, get_args

from .... import dims
from ....core.attributes import Dims, Floats
from ....core.builder import Builder
from ....core.definition import OpDefinition, pd_op
from ....core.inference import Inference, require_kind
from ....core.operations import Value, flatten
from ....core.types import BOOL, FLOAT32, FLOAT64, INT64, Shape, TensorType, size_of
from ....dims import Dim
from ....errors import ShapeError, UnsupportedError
from ..data_formats import spatial_axes
from ..elementwise.arithmetic import clamped
from ..shape.expand import repeated
from ..shape.reshape import along_axis

Method = Literal["nearest", "linear", "bilinear", "trilinear", "bicubic"]
Layout = Literal["NCHW", "NHWC", "NCDHW", "NDHWC", "NCW", "NWC"]

CUBIC_SHARPNESS = -0.75
_FINEST_EXACT_SCALE = 2**16  # up to this denominator, a size times a scale is exact in float64


@dataclass(frozen=True)
class Stretch:
    """One axis, from `extent` elements to `count`. A `scale` sets the sampling step even where `count` is rounded."""

    axis: int
    extent: Dim
    count: Dim
    scale: float | None


def _scaled(extent: Dim, scale: float, unknown: Callable[[], Dim]) -> Dim:
    """Paddle truncates a float64 product, so 0.7 makes 7 of 10 but 62 of 90, and no dim can say that."""
    if isinstance(extent, int):
        return int(extent * scale)
    numerator, denominator = scale.as_integer_ratio()
    return extent * numerator // denominator if denominator <= _FINEST_EXACT_SCALE else unknown()


def stretches(shape: Shape, attributes: dict[str, Any], unknown: Callable[[], Dim] = int) -> list[Stretch]:
    """Paddle has five ways to give the new size; the first that is present counts."""
    axes = spatial_axes(attributes["data_format"], len(shape))
    scales = () if attributes["size_tensor"] else attributes["scale_tensor"] or attributes["scale"]
    scales = scales * len(axes) if len(scales) == 1 else scales
    if not 1 <= len(axes) <= 3 or len(scales) not in (0, len(axes)) or min(scales, default=1) <= 0:
        raise ShapeError("an image has one to three spatial axes, and a positive scale for each or for none")
    counts = (
        attributes["size_tensor"]
        or attributes["out_size"]
        or [_scaled(shape[axis], scale, unknown) for axis, scale in zip(axes, scales, strict=False)]
        or [attributes[name] for name in ("out_d", "out_h", "out_w")[-len(axes) :]]
    )
    if len(counts) != len(axes):
        raise ShapeError(f"the new size needs an entry for each of {len(axes)} spatial axes")
    fields = zip(axes, counts, scales or [None] * len(axes), strict=True)
    return [Stretch(axis, shape[axis], count, scale) for axis, count, scale in fields]


def has_half_pixel_centres(method: str, align_corners: bool, align_mode: int) -> bool:
    return not align_corners and method != "nearest" and (method == "bicubic" or align_mode == 0)


def resizing_rule(method: Method, methods: tuple[Method, ...] = get_args(Method)) -> Callable[..., TensorType]:
    """The shape rule of an op that resizes by `method`, unless it is told another of `methods`."""

    def infer(
        check: Inference,
        x: TensorType,
        *,
        out_size: Dims = (),
        size_tensor: Dims = (),
        scale_tensor: Floats = (),
        data_format: Layout = "NCHW",
        out_d: int = -1,
        out_h: int = -1,
        out_w: int = -1,
        scale: Floats = (),
        interp_method: Method = method,
        align_corners: bool = False,
        align_mode: Literal[0, 1] = 0,
    ) -> TensorType:
        if interp_method not in methods:
            raise UnsupportedError(f"attribute interp_method cannot be {interp_method!r}; it must be one of {methods}")
        sizes = {"out_size": out_size, "size_tensor": size_tensor, "out_d": out_d, "out_h": out_h, "out_w": out_w}
        shape = list(require_kind(x, "iuf" if interp_method == "nearest" else "f").shape)
        scales = {"scale_tensor": scale_tensor, "scale": scale, "data_format": data_format}
        for stretch in stretches(x.shape, sizes | scales, check.unknown):
            check.at_most(1, stretch.extent, "an empty image cannot be resized")
            check.at_most(1, stretch.count, "a resized image has at least one element along each axis")
            shape[stretch.axis] = stretch.count
        return x.with_shape(shape)

    return infer


def _define(method: Method) -> None:
    definition = pd_op.define(name=f"{method}_interp")(resizing_rule(method))
    definition.decomposition(_resample)
    definition.unknown_floats(functools.partial(_with_computed_scale, definition, method))


@pd_op.define()
def interp_by_scale(
    check: Inference,
    x: TensorType,
    scale: TensorType,
    *,
    data_format: Layout = "NCHW",
    interp_method: Method = "nearest",
    align_corners: bool = False,
    align_mode: Literal[0, 1] = 0,
) -> TensorType:
    """Any of the other ops, with a scale that only a run computes: one for each spatial axis, or one for all."""
    axes = spatial_axes(data_format, require_kind(x, "iuf" if interp_method == "nearest" else "f").rank)
    if not 1 <= len(axes) <= 3:
        raise ShapeError("an image has one to three spatial axes")
    check.stretches(require_kind(scale, "f", "the scale").size, len(axes))
    for axis in axes:
        check.at_most(1, x.shape[axis], "an empty image cannot be resized")
    return x.with_shape([check.unknown() if axis in axes else size for axis, size in enumerate(x.shape)])


def _with_computed_scale(definition: OpDefinition, method: Method, b: Builder, x: Value, **given: Any) -> Value:
    sizes = flatten([given.get("out_size"), given.get("size_tensor")])
    if any(isinstance(size, Value) and size.dtype.kind not in "iu" for size in sizes):
        raise ShapeError("the size of a resized image must be integers")
    scale = given.pop("scale_tensor", None) or given.pop("scale")
    if given.get("size_tensor"):  # which leaves the scale unread
        return b.create(definition, x, **given)
    if given.get("out_size"):
        raise UnsupportedError("give either a size, or a scale that is computed during the run")
    kept = {name: given[name] for name in interp_by_scale.attributes if name in given}
    return b.create(interp_by_scale, x, *flatten([scale]), **{"interp_method": method} | kept)


def _resample(
    b: Builder, x: Value, *, interp_method: str, align_corners: bool, align_mode: int, attributes: dict[str, Any]
) -> Value:
    """As in Paddle, an image or an axis that keeps its size is copied. Only a run may be able to tell that it does."""
    moves = stretches(x.shape, attributes)
    is_centred = has_half_pixel_centres(interp_method, align_corners, align_mode)
    is_image_kept = size_of(map(_keeps_size, moves))
    for stretch in reversed(moves):  # the innermost axis is the dearest to gather, so it goes while the image is small
        if (is_kept := _keeps_size(stretch) if stretch.scale in (None, 1) else is_image_kept) == 1:
            continue
        if interp_method == "nearest" and not align_corners and (times := _whole_scale(stretch)):
            x = repeated(b, x, stretch.axis, times)
            continue
        position = _positions(b, stretch, x, align_corners, is_centred)
        if is_kept != 0:
            position = b.where(b.full((), is_kept, BOOL), b.cinn.iota([stretch.count], 0, position.dtype), position)
        if interp_method == "nearest":
            x = _take(b, x, stretch, b.floor(position + 0.5) if align_corners else position)
        else:
            x = _blend(b, x, stretch, *(_cubic if interp_method == "bicubic" else _linear)(b, position), is_kept)
    return x


def _keeps_size(stretch: Stretch) -> Dim:
    """1 if the axis has as many elements afterwards as before, and otherwise 0. Neither number can be zero."""
    count, extent = stretch.count, stretch.extent
    if dims.at_most(2 * extent, count) or dims.at_most(2 * count, extent):
        return 0
    return dims.select(count - extent, dims.select(extent - count, 1, 0), 0)


def _whole_scale(stretch: Stretch) -> int | None:
    times = stretch.count // stretch.extent if stretch.scale is None else int(stretch.scale)
    is_whole = isinstance(times, int) and times * stretch.extent == stretch.count and stretch.scale in (None, times)
    return int(times) if is_whole else None


def _positions(b: Builder, stretch: Stretch, x: Value, align_corners: bool, is_centred: bool) -> Value:
    """Where on the old axis each new element lies."""
    dtype = FLOAT64 if x.dtype == FLOAT64 else FLOAT32
    if align_corners:
        step = b.full((), stretch.extent - 1, dtype) / dims.maximum(stretch.count - 1, 1)
    elif stretch.scale:
        step = b.full((), 1 / stretch.scale, dtype)
    else:
        step = b.full((), stretch.extent, dtype) / stretch.count
    if is_centred and x.rank == 4:  # Paddle takes a lone row or column from the image's edge, not from its middle
        step = step * dims.minimum(stretch.count - 1, 1)
    index = b.cinn.iota([stretch.count], 0, dtype)
    return (index + 0.5) * step - 0.5 if is_centred else index * step


def _take(b: Builder, x: Value, stretch: Stretch, position: Value) -> Value:
    return b.cinn.gather(x, [clamped(b, b.cast(position, INT64), 0, stretch.extent - 1)], stretch.axis)


def _blend(b: Builder, x: Value, stretch: Stretch, left: Value, weights: dict[int, Value], is_kept: Dim) -> Value:
    """`weights` are by the distance from `left`. A weight of zero would still pass on a neighbour's NaN to a copy."""
    taps = {distance: _take(b, x, stretch, left + distance) for distance in weights}
    first, *others = (taps[distance] * along_axis(b, weights[distance], stretch.axis, x.rank) for distance in weights)
    total = sum(others, first)
    return total if is_kept == 0 else b.where(b.full((), is_kept, BOOL), taps[0], total)


def _linear(b: Builder, position: Value) -> tuple[Value, dict[int, Value]]:
    position = b.maximum(position, 0)
    left = b.floor(position)
    return left, {0: 1 - (position - left), 1: position - left}


def _cubic(b: Builder, position: Value) -> tuple[Value, dict[int, Value]]:
    """Keys' kernel has one polynomial for the two nearest neighbours, and another for the next two."""
    left, a = b.floor(position), CUBIC_SHARPNESS
    offset = position - left
    near = [((a + 2) * distance - (a + 3)) * distance * distance + 1 for distance in (offset, 1 - offset)]
    far = [((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a for distance in (offset + 1, 2 - offset)]
    return left, dict(enumerate([far[0], *near, far[1]], -1))


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    _define(_method)
