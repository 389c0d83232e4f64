"""Elementwise functions that are not ufuncs, new arrays like others, and questions about a type."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ir.core.types import FLOAT32, float_limits, kind_of
from ...ir.errors import ShapeError, UnsupportedError
from ..tracing import Tensor, Traced, apply, as_tensor, cast, dims_of, rule
from .promotion import promoted, result_type, without_bfloat16
from .shapes import as_shape, read_only

rule(np.shape)(lambda a: as_tensor(a).shape)
rule(np.ndim)(lambda a: as_tensor(a).ndim)
rule(np.size)(lambda a, axis=None: as_tensor(a).size if axis is None else as_tensor(a).shape[axis])
rule(np.isscalar)(lambda element: isinstance(element, Traced) and element.is_scalar)
rule(np.iscomplexobj)(lambda x: as_tensor(x).dtype.kind == "c")
rule(np.isrealobj)(lambda x: as_tensor(x).dtype.kind != "c")


def _type_or_number(given: Any) -> Any:
    return given if not isinstance(given, Traced) else given.weak() if given.weak else given.dtype


@rule(np.result_type)
def _(*arrays_and_dtypes: Any) -> np.dtype:
    return np.result_type(*map(_type_or_number, arrays_and_dtypes))


@rule(np.copy)
def copy(a: Tensor) -> Tensor:
    return Traced(a.value, a.trace) if isinstance(a, Traced) else np.array(a)


@rule(np.astype)
def astype(x: Tensor, dtype: Any, *, copy: bool = True) -> Tensor:
    converted = cast(x, dtype)
    return Traced(converted.value, converted.trace) if copy and isinstance(converted, Traced) else converted


@rule(np.where)
def where(condition: Tensor, x: Any = None, y: Any = None) -> Tensor:
    if x is None and y is None:
        return np.nonzero(condition)
    if x is None or y is None:
        raise ShapeError("where takes both x and y, or neither")
    return apply("where", cast(condition, bool), *promoted(x, y))


@rule(np.select)
def select(condlist: Sequence[Tensor], choicelist: Sequence[Any], default: Any = 0) -> Tensor:
    *choices, result = promoted(*choicelist, default)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = where(condition, choice, result)
    return result


@rule(np.clip)
def _(a: Tensor, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Tensor:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    clipped = clip(a, low, high)
    return clipped if low is None or high is None else without_bfloat16(clipped, FLOAT32)


def clip(a: Tensor, low: Any, high: Any) -> Tensor:
    a, bounds = as_tensor(a), {"maximum": low, "minimum": high}
    bounds = {op: _within_type(bound, a.dtype) for op, bound in bounds.items() if bound is not None}
    result = cast(a, result_type(a, *bounds.values()))
    for op, bound in bounds.items():
        result = apply(op, result, cast(bound, result.dtype))
    return result if bounds else copy(result)


def _within_type(bound: Any, dtype: np.dtype) -> Any:
    if type(bound) is int and kind_of(dtype) in "iu":
        return max(np.iinfo(dtype).min, min(bound, np.iinfo(dtype).max))
    return bound


@rule(np.round, np.around)
def round_(a: Tensor, decimals: int = 0) -> Tensor:
    if kind_of(a.dtype) != "f" and decimals < 0:
        return cast(round_(cast(a, np.float64), decimals), a.dtype)
    return apply("round", a, decimals=decimals)


@rule(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    a, b, _ = promoted(a, b, 1.0)
    close = (a == b) | ((abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b))
    return close | (np.isnan(a) & np.isnan(b)) if equal_nan else close


@rule(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Tensor:
    return isclose(a, b, rtol, atol, equal_nan).all()


@rule(np.array_equal)
def array_equal(a1: Tensor, a2: Tensor) -> Tensor:
    return apply("equal_all", *promoted(a1, a2))


@rule(np.nan_to_num)
def nan_to_num(x: Tensor, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None) -> Tensor:
    if kind_of(x.dtype) != "f":
        return copy(x)
    limits = float_limits(x.dtype)
    stand_ins = [nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf]
    return select([np.isnan(x), x == np.inf, x == -np.inf], [cast(each, x.dtype) for each in stand_ins], x)


def filled(shape: Any, value: Any, dtype: Any) -> Tensor:
    if type(value) in (bool, int, float):
        return apply("full", shape=as_shape(shape), value=value, dtype=np.dtype(dtype))
    return apply("expand", cast(value, dtype), shape=as_shape(shape))


@rule(np.full_like)
def full_like(a: Tensor, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Tensor:
    a = as_tensor(a)
    return filled(dims_of(a) if shape is None else shape, fill_value, a.dtype if dtype is None else dtype)


rule(np.zeros_like, np.empty_like)(lambda a, dtype=None, *, shape=None: full_like(a, 0, dtype, shape=shape))
rule(np.ones_like)(lambda a, dtype=None, *, shape=None: full_like(a, 1, dtype, shape=shape))
rule(np.tril)(lambda m, k=0: apply("tril", _as_matrices(m), diagonal=k))
rule(np.triu)(lambda m, k=0: apply("triu", _as_matrices(m), diagonal=k))


def _as_matrices(m: Tensor) -> Tensor:
    """NumPy takes a vector for each row of a square."""
    return apply("expand", m, shape=dims_of(m) * 2, exact=True) if m.ndim == 1 else m


def _part(op: str, if_real: Callable[[Traced], Traced]) -> Callable[[Any], Traced]:
    """In NumPy a part of a complex array is a view of it."""

    def part(val: Any) -> Traced:
        if (x := as_tensor(val)).dtype.kind != "c":
            return if_real(x)
        return x.view_by(lambda base: apply(op, base), lambda base, view: _with_part(base, op, view))

    return part


def _with_part(x: Traced, op: str, part: Traced) -> Traced:
    return apply("complex", *(part if name == op else apply(name, x) for name in ("real", "imag")))


rule(np.real)(_part("real", lambda x: x))
rule(np.imag)(_part("imag", lambda x: read_only(full_like(x, 0), None, "imag")))
rule(np.angle)(lambda z: np.arctan2(np.imag(z), np.real(z)))


@rule(np.fill_diagonal)
def fill_diagonal(a: Traced, val: Any) -> None:
    if a.ndim != 2 or np.ndim(val):
        raise UnsupportedError("only one number on the diagonal of a matrix has ops")
    rows, columns = (apply("arange", start=0, end=size) for size in dims_of(a))
    a[...] = where(rows[:, None] == columns, cast(val, a.dtype), a)
