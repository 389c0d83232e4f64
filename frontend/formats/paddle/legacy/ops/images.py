"""Ops that resize, sample or rearrange images."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ......ir import Builder
from ......ir.core.attributes import Dims, Floats
from ......ir.core.operations import Value
from ......ir.core.types import FLOAT32, FLOAT64, INT64
from ......ir.dialects.pd_op.data_formats import spatial_axes
from ......ir.dims import Dim
from ...spelling import Spelling
from .rule import Given, keep, rename, spelled

keep("pixel_shuffle pixel_unshuffle channel_shuffle temporal_shift")
keep("unfold fold", "X", "Y")
keep("affine_grid", "Theta", "Output", output_shape="OutputShape output_shape")
keep("deformable_conv", "Input Offset Filter Mask", "Output")
rename("deformable_conv_v1", "deformable_conv", "Input Offset Filter", "Output")
rename("grid_sampler", "grid_sample", "X Grid", "Output")
rename("shuffle_channel", "channel_shuffle", groups="group")

_FINEST_EXACT_SCALE = 2**8  # up to this denominator, the size of any image times a scale is exact in float32
_RESIZE = {
    "out_size": "OutSize",
    "size_tensor": "SizeTensor",
    "data_format": "data_layout",
    "align_corners": ("align_corners", Given(True)),
    "align_mode": ("align_mode", Given(1)),
}


def _scaled(b: Builder, size: Dim, scale: float | Value) -> Dim | Value:
    """Paddle 2 truncates a product in float32, in which 0.7 makes 7 of 10."""
    if isinstance(scale, float) and abs(scale) < np.inf:
        numerator, denominator = scale.as_integer_ratio()
        if denominator <= _FINEST_EXACT_SCALE:
            return size * numerator // denominator
        if isinstance(size, int):
            return int(np.float32(size) * np.float32(scale))
    return b.cast(b.full((), size, FLOAT32) * scale, INT64)


def _raised(b: Builder, scales: Value, sizes: Sequence[Dim]) -> Value:
    """Scales that a run computes, raised by a hair wherever a product in float64 would give a smaller size."""
    extents, scales = b.stack([b.full((), size, FLOAT64) for size in sizes]), b.flatten(scales)
    counts = b.cast(b.floor(b.cast(extents, FLOAT32) * b.cast(scales, FLOAT32)), FLOAT64)
    exact = b.cast(scales, FLOAT64)
    return b.where(extents * exact < counts, (counts + 1e-9) / extents, exact)


def _resize(target: str, *, steps_by_scale: bool) -> Spelling:
    """The first versions of these ops take only the new size from a scale, and then step by the ratio of the sizes."""

    def spelling(
        b: Builder,
        x: Value,
        tensor: Value | None = None,
        *,
        out_size: Dims = (),
        size_tensor: Dims = (),
        scale: Floats = (),
        data_format: str = "NCHW",
        attributes: Any,
    ) -> Value:
        layout = "NCHW" if data_format == "AnyLayout" else data_format
        sizes = [x.shape[axis] for axis in spatial_axes(layout, x.rank)]
        given = attributes | {"data_format": layout, "interp_method": target.removesuffix("_interp"), "scale": ()}
        given |= {"out_size": out_size, "size_tensor": size_tensor}
        scales = _scales_in(b, tensor) if tensor else [factor for factor in scale if factor > 0]
        if steps_by_scale and tensor and any(isinstance(factor, Value) for factor in scales):
            return b.create(target, x, **given, scale_tensor=_raised(b, tensor, sizes))
        if scales and not out_size and not size_tensor:
            pairs = zip(sizes, scales * len(sizes) if len(scales) == 1 else scales, strict=False)
            given["out_size"] = [_scaled(b, size, factor) for size, factor in pairs]
        return b.create(target, x, **given | {"scale": scales if steps_by_scale else ()})

    return spelling


def _scales_in(b: Builder, tensor: Value) -> list[Any]:
    """Numbers if they are known, and otherwise 0-d tensors."""
    known = [] if tensor.contents is None else list(tensor.contents.flat)
    is_known = known and all(isinstance(number, float) for number in known)
    return known if is_known else list(b.unstack(b.flatten(b.cast(tensor, FLOAT32))))


for _method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"):
    for _ending in ("", "_v2"):
        _spelling = _resize(f"{_method}_interp", steps_by_scale=bool(_ending))
        spelled(f"{_method}_interp{_ending}", "X Scale", "Out", f"{_method}_interp", **_RESIZE)(_spelling)
