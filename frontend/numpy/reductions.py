"""Reductions and running totals."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core.types import INT64, SHORT_NAMES, element_type, kind_of, size_of
from ..tracing import Tensor, Traced, apply, as_tensor, cast, dims_of, rule
from .promotion import floating
from .shapes import as_axes, flattened, reshaped


def _reduce(op: str, x: Tensor, axis: Any, keepdims: bool) -> Tensor:
    """An empty `axis` means no axis to NumPy, but every axis to our ops."""
    if axes := as_axes(axis, x.ndim):
        return apply(op, x, axis=axes, keepdim=keepdims)
    return apply("assign", x)


def _count(x: Tensor, axis: Any) -> Any:
    return size_of(dims_of(x)[number] for number in as_axes(axis, x.ndim))


def accumulator(x: Tensor, dtype: Any) -> Tensor:
    """NumPy totals integers in 64 bits."""
    x = as_tensor(x)
    if dtype is None:
        return x if kind_of(x.dtype) in "fc" else cast(x, np.uint64 if x.dtype.kind == "u" else INT64)
    return cast(x, element_type(dtype) if dtype in SHORT_NAMES else dtype)  # NumPy may not know bfloat16 by name yet


@rule(np.sum)
def sum_(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True) -> Tensor:
    a = accumulator(a, dtype)
    a = a if where is True else np.where(apply("expand", as_tensor(where), shape=dims_of(a)), a, a.dtype.type(0))
    return cast(_reduce("sum", a, axis, keepdims), a.dtype)


@rule(np.prod)
def prod(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("prod", accumulator(a, dtype), axis, keepdims)


@rule(np.max, np.amax)
def max_(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("max", a, axis, keepdims)


@rule(np.min, np.amin)
def min_(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("min", a, axis, keepdims)


@rule(np.any)
def any_(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("any", cast(a, bool), axis, keepdims)


@rule(np.all)
def all_(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("all", cast(a, bool), axis, keepdims)


@rule(np.ptp)
def ptp(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return max_(a, axis, keepdims=keepdims) - min_(a, axis, keepdims=keepdims)


@rule(np.count_nonzero)
def count_nonzero(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return sum_(cast(a, bool), axis, keepdims=keepdims)


@rule(np.mean)
def mean(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Tensor:
    return _reduce("mean", floating(as_tensor(a)) if dtype is None else cast(a, dtype), axis, keepdims)


@rule(np.var)
def var(a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Tensor:
    a = floating(as_tensor(a)) if dtype is None else cast(a, dtype)
    wide = cast(a, np.promote_types(a.dtype, np.float32))  # float16 could not even hold the count
    deviations = apply("subtract", wide, mean(wide, axis, keepdims=True))
    total = _reduce("sum", apply("square", deviations), axis, keepdims)
    freedom = cast(_count(a, axis) - ddof, wide.dtype)
    return cast(apply("divide", total, freedom.clip(0) if ddof else freedom), a.dtype)


@rule(np.std)
def std(a: Tensor, axis: Any = None, dtype: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Tensor:
    return apply("sqrt", var(a, axis, dtype, ddof=ddof, keepdims=keepdims))


@rule(np.nansum)
def nansum(a: Tensor, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Traced:
    return sum_(np.where(np.isnan(a), 0, a), axis, dtype, keepdims=keepdims)


@rule(np.nanmean)
def nanmean(a: Tensor, axis: Any = None, *, keepdims: bool = False) -> Traced:
    total = nansum(floating(a), axis, keepdims=keepdims)
    return cast(total / sum_(~np.isnan(a), axis, keepdims=keepdims), total.dtype)


@rule(np.trace)
def trace(a: Traced, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Traced:
    return sum_(a.diagonal(offset, axis1, axis2), -1, dtype)


@rule(np.cumsum)
def cumsum(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    a = accumulator(a, dtype)
    return apply("cumsum", a, axis=axis or 0, flatten=axis is None or not a.ndim)


@rule(np.cumprod)
def cumprod(a: Tensor, axis: int | None = None, dtype: Any = None) -> Tensor:
    a = accumulator(a, dtype)
    return apply("cumprod", flattened(a) if axis is None or not a.ndim else a, dim=axis or 0)


def _along_first_axis(function: Callable[..., Any]) -> Callable[..., Any]:
    """A ufunc's own methods start from another default."""
    return lambda array, axis=0, *, keepdims=False: function(array, axis, keepdims=keepdims)


def _outer(ufunc: np.ufunc) -> Callable[..., Any]:
    def outer(x: Tensor, y: Tensor) -> Tensor:
        x, y = as_tensor(x), as_tensor(y)
        return ufunc(reshaped(x, dims_of(x) + (1,) * y.ndim), y)

    return outer


for _ufunc, _reduction in [
    (np.add, sum_),
    (np.multiply, prod),
    (np.maximum, max_),
    (np.minimum, min_),
    (np.logical_or, any_),
    (np.logical_and, all_),
]:
    rule(_ufunc.reduce)(_along_first_axis(_reduction))
for _ufunc in {
    each for each in vars(np).values() if isinstance(each, np.ufunc) and each.nin == 2 and not each.signature
}:
    rule(_ufunc.outer)(_outer(_ufunc))
rule(np.add.accumulate)(lambda array, axis=0: cumsum(array, axis))
rule(np.multiply.accumulate)(lambda array, axis=0: cumprod(array, axis))
