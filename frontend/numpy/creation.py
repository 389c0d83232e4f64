"""New arrays, and conversions to arrays."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core.types import SHORT_NAMES, element_type
from ...ir.errors import UnsupportedError
from ..tracing import Tensor, Traced, apply, as_dim, as_tensor, cast, python_type, rule, to_value
from ..tracing.storage import always
from .elements import filled
from .shapes import with_rank


@rule(np.full)
def full(shape: Any, fill_value: Any, dtype: Any = None, order: str = "C") -> Tensor:
    return filled(shape, fill_value, as_tensor(fill_value).dtype if dtype is None else dtype)


def _filler(value: int) -> Callable[..., Tensor]:
    return lambda shape, dtype=None, order="C": filled(shape, value, np.dtype(dtype))


rule(np.zeros, np.empty, np.ndarray)(_filler(0))
rule(np.ones)(_filler(1))


@rule(np.eye)
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Tensor:
    return cast(arange(N)[:, None] + k == arange(N if M is None else M), np.dtype(dtype))


rule(np.identity)(lambda n, dtype=None: eye(n, dtype=dtype))


@rule(np.arange)
def arange(start: Any, stop: Any = None, step: Any = 1, dtype: Any = None) -> Tensor:
    start, stop = (0, start) if stop is None else (start, stop)
    if any(python_type(bound) not in (int, np.int64) for bound in (start, stop, step)):
        raise UnsupportedError("only a range of integers has an op")
    numbers = apply("arange", start=as_dim(start), end=as_dim(stop), step=as_dim(step), dtype=np.dtype(np.int64))
    return numbers if dtype is None else cast(numbers, dtype)


def _as_traced(x: Tensor) -> Traced:
    return x if isinstance(x, Traced) else apply("assign", x)


@rule(np.array)
def array(object: Any, dtype: Any = None, *, copy: bool | None = True, ndmin: int = 0) -> Traced:
    x = _as_traced(as_tensor(object) if dtype is None else cast(object, dtype))
    if x is object and (copy or x.is_scalar):
        x = Traced(to_value(x), x.trace)
    return with_rank(x, ndmin)


rule(np.asarray, np.asanyarray)(lambda a, dtype=None, *, copy=None: array(a, dtype, copy=copy))


@rule(np.ascontiguousarray)
def _(a: Any, dtype: Any = None) -> Traced:
    x = array(a, dtype, copy=None, ndmin=1)
    if x.storage.is_contiguous():
        return x
    result = x.view_or_copy(x.copy())
    result.storage.is_contiguous = always
    return result


@rule(np.fromfunction)
def _(function: Callable[..., Any], shape: Any, *, dtype: Any = float) -> Tensor:
    return function(*(cast(grid, dtype) for grid in apply("meshgrid", tuple(arange(size) for size in shape))))


for _name in SHORT_NAMES.keys() - {"bfloat16"}:
    rule(element_type(_name).type)(lambda x, _name=_name: Traced(to_value(y := _as_traced(cast(x, _name))), y.trace))
