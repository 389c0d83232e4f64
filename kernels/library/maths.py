"""Functions of one number."""

from __future__ import annotations

import functools
import importlib
import math

import numpy as np

from ...ir.core.types import is_inexact, kind_of, widest_type
from .registry import Array, ArrayModule, by_array_function, is_cupy, kernel

_ERF_KNOTS_PER_UNIT, _ERF_SATURATES_AT, _ERF_TERMS = 32, 6, 10

by_array_function(abs="abs", square="square", sign="sign")


def as_real(xp: ArrayModule, x: Array) -> Array:
    return x if is_inexact(x.dtype) else x.astype(xp.float32)


def real_functions(**functions: str) -> None:
    for op, name in functions.items():
        kernel(op)(functools.partial(_apply_to_real, name))


def _apply_to_real(name: str, xp: ArrayModule, x: Array) -> Array:
    return getattr(xp, name)(as_real(xp, x))


def _whole_at_powers(name: str, xp: ArrayModule, x: Array) -> Array:
    """The logarithm is taken in float64: on AVX-512, NumPy's float32 `log10(100)` is 2.0000002."""
    return getattr(xp, name)(x.astype(widest_type(x.dtype), copy=False)).astype(as_real(xp, x).dtype, copy=False)


def _round_with(name: str, xp: ArrayModule, x: Array) -> Array:
    return getattr(xp, name)(x) if kind_of(x.dtype) == "f" else x


real_functions(exp="exp", expm1="expm1", log="log", log1p="log1p", sqrt="sqrt", tanh="tanh")
real_functions(sin="sin", cos="cos", tan="tan", asin="arcsin", acos="arccos", atan="arctan")
real_functions(reciprocal="reciprocal")
for _name in ("log2", "log10"):
    kernel(_name)(functools.partial(_whole_at_powers, _name))
for _name in ("floor", "ceil", "trunc", "rint"):
    kernel(_name)(functools.partial(_round_with, _name))


@kernel()
def rsqrt(xp: ArrayModule, x: Array) -> Array:
    return 1 / xp.sqrt(as_real(xp, x))


@kernel()
def round_(xp: ArrayModule, x: Array, *, decimals: int) -> Array:
    if kind_of(x.dtype) != "f":
        return x
    # CuPy's `round` scales in float64, and so decides some near ties otherwise.
    power = x.dtype.type(np.float64(10) ** abs(decimals))
    rounded = xp.rint(x * power) / power if decimals >= 0 else xp.rint(x / power) * power
    return xp.where(xp.isfinite(rounded), rounded, x) if decimals > 0 else rounded


@kernel()
def logit(xp: ArrayModule, x: Array, *, eps: float) -> Array:
    x = xp.clip(x, eps, 1 - eps) if eps else x
    return xp.log(x) - xp.log1p(-x)


@functools.cache
def _erf_series() -> np.ndarray:
    """Taylor coefficients at each knot: the derivatives of erf are Hermite polynomials times a Gaussian."""
    knots = np.arange(_ERF_SATURATES_AT * _ERF_KNOTS_PER_UNIT + 1) / _ERF_KNOTS_PER_UNIT
    hermite = np.polynomial.hermite.hermvander(-knots, _ERF_TERMS - 2).T
    factorials = np.array([[math.factorial(order)] for order in range(1, _ERF_TERMS)])
    derivatives = hermite * (2 / math.sqrt(math.pi) * np.exp(-knots * knots))
    return np.vstack([[math.erf(knot) for knot in knots], derivatives / factorials])


@kernel()
def erf(xp: ArrayModule, x: Array) -> Array:
    """NumPy has no erf."""
    x = as_real(xp, x)
    if is_cupy(xp):
        return importlib.import_module("cupyx.scipy.special").erf(x)
    size = xp.minimum(xp.abs(x.astype(xp.float64)), _ERF_SATURATES_AT)
    knot = xp.rint(xp.nan_to_num(size) * _ERF_KNOTS_PER_UNIT).astype(xp.intp)
    offset, total = size - knot / _ERF_KNOTS_PER_UNIT, 0.0
    for coefficients in _erf_series()[::-1]:
        total = total * offset + coefficients[knot]
    return xp.copysign(total, x).astype(x.dtype)
