"""Casts in the loop IR. A target converts halves to and from float32 alone; the other casts are made of those."""

from __future__ import annotations

import numpy as np

from ....ir.core.types import BOOL, FLOAT32, FLOAT64, INT64, float_limits, is_half
from .nodes import Node, apply, constant

_DIGITS = 53  # of float64
_SPARE_BITS = 64 - _DIGITS


def converted(x: Node, dtype: np.dtype) -> Node:
    """Rounded once, as NumPy does it."""
    if x.dtype == dtype:
        return x
    if is_half(dtype) and x.dtype != FLOAT32 and x.dtype.itemsize >= 4:  # or float32 would round first
        x = _rounded_to(dtype, _in_float64(x))
    if is_half(x.dtype) or is_half(dtype):
        x = apply("cast", x, dtype=FLOAT32)
    return apply("cast", x, dtype=dtype)


def _with(function: str, x: Node, number: float, dtype: np.dtype | None = None) -> Node:
    return apply(function, x, constant(number, x.dtype), dtype=dtype)


def _is_within(x: Node, limit: float) -> Node:
    return _with("less_than", apply("abs", x), limit, BOOL)


def _in_float64(x: Node) -> Node:
    """The bits of an int64 that may not fit are gathered into one, which still tells a tie from a number beside it."""
    if x.dtype == INT64:
        low = (1 << _SPARE_BITS) - 1
        carried = _with("add", _with("bitwise_and", x, low), low)
        gathered = _with("bitwise_and", apply("bitwise_or", x, carried), ~low)
        x = apply("where", _is_within(x, 1 << _DIGITS), x, gathered)
    return apply("cast", x, dtype=FLOAT64)


def _rounded_to(half: np.dtype, x: Node) -> Node:
    """Still a float64. Veltkamp's split keeps the leading digits, and subnormals have a fixed spacing."""
    limits = float_limits(half)
    spread = _with("multiply", x, 2.0 ** (_DIGITS - limits.nmant - 1) + 1)
    normal = apply("subtract", spread, apply("subtract", spread, x))
    spacing = float(limits.smallest_subnormal)
    subnormal = _with("multiply", apply("rint", _with("multiply", x, 1 / spacing)), spacing)
    large = apply("where", _is_within(x, 2.0**limits.maxexp), normal, x)
    return apply("where", _is_within(x, 2.0**limits.minexp), subnormal, large)
