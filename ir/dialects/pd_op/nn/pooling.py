"""Pools, which are reductions over windows."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Literal

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, replaced, require_kind
from ....core.operations import Value
from ....core.types import INT32, Shape, TensorType, extreme_of, size_of
from ....dims import Dim
from ....errors import ShapeError, UnsupportedError
from ..data_formats import DataFormat, spatial_axes
from .windows import PaddingAlgorithm, Slide, padded, padded_windows, slid_shape, slides


@dataclass(frozen=True)
class Pooling:
    """The attributes of a pool, and what follows from them."""

    kernel_size: Dims
    strides: Ints
    paddings: Ints
    ceil_mode: bool
    exclusive: bool
    data_format: str
    pooling_type: str
    global_pooling: bool
    adaptive: bool
    padding_algorithm: str

    @property
    def is_fixed(self) -> bool:
        return all(isinstance(size, int) for size in self.kernel_size)

    def bins(self, rank: int) -> dict[int, Dim] | None:
        """How many equal parts each axis is pooled into, or None if a window slides."""
        axes = spatial_axes(self.data_format, rank)
        if len(axes) != len(self.kernel_size):
            raise ShapeError(f"kernel_size does not fit {len(axes)} spatial axes")
        if self.global_pooling:
            return dict.fromkeys(axes, 1)
        return dict(zip(axes, self.kernel_size, strict=True)) if self.adaptive else None

    def slides(self, shape: Shape) -> list[Slide]:
        return [slide.with_lone_window() for slide in self.declared_slides(shape)]

    def declared_slides(self, shape: Shape) -> list[Slide]:
        ones = (1,) * len(self.kernel_size)
        moves = slides(
            shape, self.data_format, self.kernel_size, self.strides, ones, self.paddings, self.padding_algorithm
        )
        return [slide.with_partial_window() for slide in moves] if self.ceil_mode else moves

    def counted_range(self, slide: Slide) -> tuple[Dim, Dim]:
        """The positions that count towards an average's divisor. Paddle lets the leading padding stand for both."""
        return (0, slide.extent) if self.exclusive else (-slide.before, slide.extent + slide.before)


def _pool(
    check: Inference,
    x: TensorType,
    *,
    kernel_size: Dims,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: DataFormat = "NCHW",
    pooling_type: Literal["max", "avg"] = "max",
    global_pooling: bool = False,
    adaptive: bool = False,
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
) -> TensorType:
    pool = Pooling(
        *(kernel_size, strides, paddings, ceil_mode, exclusive),
        *(data_format, pooling_type, global_pooling, adaptive, padding_algorithm),
    )
    require_kind(x, "f")
    if (bins := pool.bins(x.rank)) is None:
        for slide in pool.declared_slides(x.shape):
            check.at_most(1, slide.size, "a window has at least one element")
            check.at_most(
                slide.reach - slide.step + 1, slide.padded_extent, "a window may overhang by less than a step"
            )
        return x.with_shape(slid_shape(check, x.shape, pool.slides(x.shape)))
    for count in bins.values():
        check.at_most(1, count, "a pool has at least one bin")
    return x.with_shape(check.sizes(bins.get(axis, size) for axis, size in enumerate(x.shape)))


def _reduce_windows(b: Builder, x: Value, *, attributes: dict[str, Any]) -> Value | None:
    pool = Pooling(**attributes)
    if (bins := pool.bins(x.rank)) is not None:
        return _reduce_bins(b, x, pool, bins)
    if not pool.is_fixed:
        return None
    moves, declared, is_max = pool.slides(x.shape), pool.declared_slides(x.shape), pool.pooling_type == "max"
    fill, window_axes = -math.inf if is_max else 0, range(x.rank, x.rank + len(moves))
    is_plain_mean = all(each.before == each.after == 0 and dims.at_most(each.size, each.extent) for each in declared)
    if x.rank == 4 and (is_max or is_plain_mean):
        data_format = "NCHW" if moves[0].axis == 2 else "NHWC"
        return b.cinn.pool2d(padded(b, x, moves, fill), pool.kernel_size, pool.strides, pool.pooling_type, data_format)
    if is_max:
        return b.cinn.reduce_max(padded_windows(b, x, moves, fill), window_axes)
    total = b.cinn.reduce_sum(padded_windows(b, x, moves, fill), window_axes)
    return total / math.prod(_counted(b, pool, slide, total) for slide in declared)


def _counted(b: Builder, pool: Pooling, slide: Slide, total: Value) -> Any:
    """How many of the elements of each window along this axis count towards its average."""
    if slide.before == slide.after == 0:
        return dims.minimum(slide.size, slide.extent)
    low, high = pool.counted_range(slide)
    windows = b.cinn.iota(replaced((1,) * total.rank, slide.axis, total.shape[slide.axis]), slide.axis)
    start = windows * slide.step - slide.before
    return b.cast(b.minimum(start + slide.size, high) - b.maximum(start, low), total.dtype)


def _reduce_bins(b: Builder, x: Value, pool: Pooling, bins: dict[int, Dim]) -> Value | None:
    """Bins that differ in size are left to the library."""
    if any(x.shape[axis] % count != 0 for axis, count in bins.items()):
        return None
    shape, inner_axes = [], []
    for axis, size in enumerate(x.shape):
        if axis in bins:
            inner_axes.append(len(shape) + 1)
        shape += [bins[axis], size // bins[axis]] if axis in bins else [size]
    return b.create("max" if pool.pooling_type == "max" else "mean", b.cinn.reshape(x, shape), inner_axes)


for _name in ("pool2d", "pool3d"):
    pd_op.define(name=_name)(_pool).decomposition(_reduce_windows)


def max_pool(attributes: dict[str, Any]) -> Pooling:
    """The pool that one with indices amounts to."""
    fixed = {"exclusive": True, "data_format": "NCHW", "pooling_type": "max", "padding_algorithm": "EXPLICIT"}
    return Pooling(**attributes, **fixed)


def _pool_with_index(
    check: Inference,
    x: TensorType,
    *,
    kernel_size: Dims,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
) -> tuple[TensorType, TensorType]:
    """An index counts within its own plane. It is that of the first largest element, or -1 in a window of padding."""
    geometry: dict[str, Any] = {"kernel_size": kernel_size, "strides": strides, "paddings": paddings}
    pooled = _pool(check, x, **geometry, global_pooling=global_pooling, adaptive=adaptive, ceil_mode=ceil_mode)
    return pooled, pooled.with_dtype(INT32)


def _search_windows(b: Builder, x: Value, *, attributes: dict[str, Any]) -> list[Value] | None:
    pool = max_pool(attributes)
    if pool.bins(x.rank) is not None or not pool.is_fixed:
        return None
    moves, nowhere = pool.slides(x.shape), extreme_of(INT32, highest=True)
    numbers = b.cinn.reshape(b.cinn.iota([size_of(x.shape[2:])], 0, INT32), [1, 1, *x.shape[2:]])
    values, places = padded_windows(b, x, moves, -math.inf), padded_windows(b, numbers, moves, nowhere)
    window_axes = range(x.rank, values.rank)
    peak = b.cinn.reduce_max(values, window_axes, keepdim=True)
    first = b.cinn.reduce_min(b.where(b.equal(values, peak) | b.isnan(values), places, nowhere), window_axes)
    return [b.cinn.reshape(peak, first.shape), b.where(first < nowhere, first, -1)]


for _name in ("max_pool2d_with_index", "max_pool3d_with_index"):
    pd_op.define(name=_name)(_pool_with_index).decomposition(_search_windows)


@pd_op.define()
def lp_pool2d(
    check: Inference,
    x: TensorType,
    *,
    kernel_size: Ints,
    norm_type: float,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    ceil_mode: bool = False,
    data_format: DataFormat = "NCHW",
    global_pooling: Literal[False] = False,
    adaptive: Literal[False] = False,
    padding_algorithm: PaddingAlgorithm = "EXPLICIT",
) -> TensorType:
    """The root of each window's sum of powers. As in Paddle, the elements keep their signs, so inf gives a max pool."""
    if not norm_type or not norm_type > -math.inf:
        raise UnsupportedError(f"attribute norm_type cannot be {norm_type}; it must be inf, or finite and not 0")
    geometry: dict[str, Any] = {"kernel_size": kernel_size, "strides": strides, "paddings": paddings}
    return _pool(
        check, x, **geometry, ceil_mode=ceil_mode, data_format=data_format, padding_algorithm=padding_algorithm
    )


def power_slides(shape: Shape, attributes: dict[str, Any]) -> list[Slide]:
    settings = {name: setting for name, setting in attributes.items() if name != "norm_type"}
    return Pooling(**settings, exclusive=True, pooling_type="avg").slides(shape)


@lp_pool2d.decomposition
def _(b: Builder, x: Value, *, norm_type: float, attributes: dict[str, Any]) -> Value:
    moves = power_slides(x.shape, attributes)
    window_axes = range(x.rank, x.rank + len(moves))
    if norm_type == math.inf:
        return b.cinn.reduce_max(padded_windows(b, x, moves, -math.inf), window_axes)
    return b.pow(b.cinn.reduce_sum(padded_windows(b, b.pow(x, norm_type), moves, 0), window_axes), 1 / norm_type)
