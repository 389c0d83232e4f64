"""Ordering elements, finding them, and picking them by index."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...ir.core.inference import normal_axis, replaced
from ...ir.core.types import kind_of
from ...ir.dims import broadcast
from ...ir.errors import ShapeError
from ..tracing import Tensor, Traced, apply, as_tensor, cast, dims_of, rule
from .promotion import promoted
from .shapes import flattened, reshaped


@rule(np.argmax)
def argmax(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return apply("argmax", a, axis=axis or 0, flatten=axis is None, keepdims=keepdims)


@rule(np.argmin)
def argmin(a: Tensor, axis: int | None = None, *, keepdims: bool = False) -> Tensor:
    return apply("argmin", a, axis=axis or 0, flatten=axis is None, keepdims=keepdims)


def _sorted(a: Traced, axis: int | None) -> tuple[Traced, Traced]:
    """Always stable, which serves for every `kind`."""
    return apply("argsort", flattened(a) if axis is None else a, axis=axis or 0)


rule(np.sort)(lambda a, axis=-1, kind=None, *, stable=None: _sorted(a, axis)[0])
rule(np.argsort)(lambda a, axis=-1, kind=None, *, stable=None: _sorted(a, axis)[1])
rule(np.unique)(lambda ar: apply("unique", ar)[0])
rule(np.argwhere)(lambda a: apply("nonzero", a))
rule(np.flatnonzero)(lambda a: nonzero(flattened(a))[0])


@rule(np.nonzero)
def nonzero(a: Tensor) -> tuple[Traced, ...]:
    return apply("unbind", apply("nonzero", a), axis=1)


@rule(np.searchsorted)
def searchsorted(a: Tensor, v: Any, side: str = "left") -> Traced:
    if side not in ("left", "right"):
        raise ShapeError(f"side must be 'left' or 'right', not {side!r}")
    return apply("searchsorted", *promoted(a, as_tensor(v)), right=side == "right")


@rule(np.take)
def take(a: Tensor, indices: Any, axis: int | None = None) -> Tensor:
    a = as_tensor(a)
    a, axis = flattened(a) if axis is None or not a.ndim else a, normal_axis(axis or 0, a.ndim)
    indices = as_tensor(indices)
    indices = cast(indices, np.int64) if kind_of(indices.dtype) == "b" else indices
    picked = apply("gather", a, flattened(indices), axis=axis)
    return reshaped(picked, replaced(dims_of(a), axis, *dims_of(indices)))


@rule(np.take_along_axis)
def take_along_axis(arr: Tensor, indices: Tensor, axis: int | None = -1) -> Tensor:
    """The other axes broadcast."""
    arr, indices = as_tensor(arr), as_tensor(indices)
    arr, axis = (flattened(arr), 0) if axis is None else (arr, normal_axis(axis, arr.ndim))
    if arr.ndim != indices.ndim:
        raise ShapeError(f"the indices must have the array's rank of {arr.ndim}, not {indices.ndim}")
    common = list(map(broadcast, *(replaced(dims_of(x), axis, 1) for x in (arr, indices))))
    stretched = (apply("expand", x, shape=replaced(common, axis, dims_of(x)[axis])) for x in (arr, indices))
    return apply("take_along_axis", *stretched, axis=axis)
