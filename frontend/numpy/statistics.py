"""Statistics, and filters along a signal."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.core.inference import normal_axis
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Tensor, Traced, apply, as_dim, as_tensor, cast, dims_of, rule
from .promotion import promoted
from .searching import take
from .shapes import as_axes, as_shape, read_only

_MOST_TAPS = 32  # A longer filter is better done by NumPy, on the host.


@rule(np.average)
def average(a: Tensor, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Tensor:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    raise UnsupportedError("NumPy raises an exception for weights that sum to zero")


def _ignoring_nan(extreme: Any, neutral: float) -> Any:
    def reduce(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Tensor:
        if a.dtype.kind != "f":
            return extreme(a, axis, keepdims=keepdims)
        found = extreme(np.where(np.isnan(a), neutral, a), axis, keepdims=keepdims)
        return np.where(np.isnan(a).all(axis, keepdims=keepdims), np.nan, found)

    return reduce


rule(np.nanmax)(_ignoring_nan(np.max, -np.inf))
rule(np.nanmin)(_ignoring_nan(np.min, np.inf))


@rule(np.bincount)
def bincount(x: Tensor, weights: Any = None, minlength: Any = 0) -> Tensor:
    if (x := as_tensor(x)).dtype.kind not in "biu" or x.ndim != 1:
        raise ShapeError("bincount takes a vector of integers")
    weights = None if weights is None else cast(weights, np.float64)
    return apply("bincount", cast(x, np.int64), weights, minlength=as_dim(minlength))


@rule(np.cov)
def cov(m: Traced, *, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Tensor:
    if m.ndim != 2 or not isinstance(dims_of(m)[not rowvar], int) or dims_of(m)[0] == 1:
        raise UnsupportedError("only the covariance of a fixed number of variables has ops")
    rows = cast(m if rowvar else m.T, np.float64)
    centred = rows - rows.mean(1, keepdims=True)
    freedom = cast(dims_of(rows)[1] - (int(not bias) if ddof is None else ddof), np.float64)
    return np.squeeze(centred @ centred.T / np.maximum(freedom, 0))


@rule(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(x: Traced, window_shape: Any, axis: Any = None) -> Traced:
    windows, axes = x, as_axes(None, x.ndim) if axis is None else [normal_axis(each, x.ndim) for each in as_shape(axis)]
    if len(axes) != len(as_shape(window_shape)):
        raise ShapeError("sliding_window_view needs a window's size for each axis")
    for number, size in zip(axes, as_shape(window_shape), strict=True):
        if not windows.shape[number] >= size:
            raise ShapeError("a window cannot be larger than its axis")
        starts = apply("arange", start=0, end=dims_of(windows)[number] - size + 1)
        windows = np.moveaxis(
            take(windows, starts[:, None] + apply("arange", start=0, end=size), number), number + 1, -1
        )
    return read_only(windows.copy(), x, "sliding_window_view")


@rule(np.correlate)
def correlate(a: Tensor, v: Tensor, mode: str = "valid") -> Tensor:
    """A short filter is a sum of shifted copies of the signal, which fuses."""
    a, v = promoted(as_tensor(a), as_tensor(v))
    taps = dims_of(v)[0] if a.ndim == v.ndim == 1 and a.dtype.kind in "iuf" else 0
    if not isinstance(taps, int) or not 0 < taps <= _MOST_TAPS or not isinstance(dims_of(a)[0], int):
        raise UnsupportedError("only a short filter on a signal of fixed length has ops")
    if mode != "valid" or a.shape[0] < taps:  # Padding with zeros would make NaN of an infinite tap.
        raise UnsupportedError("only the valid part has ops")
    count = a.shape[0] - taps + 1
    return sum((a[tap : tap + count] * v[tap] for tap in range(1, taps)), a[:count] * v[0])


rule(np.convolve)(lambda a, v, mode="full": correlate(a, as_tensor(v)[::-1] if np.ndim(v) else v, mode))
