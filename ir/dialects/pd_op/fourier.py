"""Discrete Fourier transforms: complex to complex, real to complex, and back.

`normalization` names the direction that divides by the number of points; with "ortho" each divides by its root.
"""

from __future__ import annotations

from typing import Literal

from ...core.attributes import Ints
from ...core.definition import pd_op
from ...core.inference import Inference, normal_axes, replaced, require_kind
from ...core.types import TensorType, real_type
from ...dims import Dim
from ...errors import ShapeError
from .elementwise.complex_numbers import complex_type

Normalization = Literal["backward", "forward", "ortho"]


def _last_axis(check: Inference, x: TensorType, axes: Ints) -> int:
    """The last of `axes`, which is the one that a transform of real numbers halves."""
    if not axes or not x.rank:
        raise ShapeError("a Fourier transform needs at least one axis")
    for axis in normal_axes(axes, x.rank):
        check.at_most(1, x.shape[axis], "a Fourier transform needs at least one point")
    return axes[-1] % x.rank


@pd_op.define()
def fft_c2c(
    check: Inference, x: TensorType, *, axes: Ints, normalization: Normalization = "backward", forward: bool = True
) -> TensorType:
    _last_axis(check, x, axes)
    return require_kind(x, "c")


@pd_op.define()
def fft_r2c(
    check: Inference,
    x: TensorType,
    *,
    axes: Ints,
    normalization: Normalization = "backward",
    forward: bool = True,
    onesided: bool = True,
) -> TensorType:
    """`onesided` leaves out the negative frequencies, which mirror the others."""
    axis = _last_axis(check, x, axes)
    return complex_type(x.with_shape(replaced(x.shape, axis, x.shape[axis] // 2 + 1)) if onesided else x)


@pd_op.define()
def fft_c2r(
    check: Inference,
    x: TensorType,
    *,
    axes: Ints,
    normalization: Normalization = "backward",
    forward: bool = False,
    last_dim_size: Dim = 0,
) -> TensorType:
    """A `last_dim_size` of 0 asks for the even number of points that has as many frequencies as `x`."""
    axis = _last_axis(check, require_kind(x, "c"), axes)
    points = 2 * (x.shape[axis] - 1) if last_dim_size == 0 else last_dim_size
    check.at_most(1, points, "a Fourier transform needs at least one point")
    return TensorType(replaced(x.shape, axis, points), real_type(x.dtype))
