"""Arithmetic on single elements, as nodes.

A target converts halves to and from float32 and does nothing else with them; all else is made of those two casts.
"""

from __future__ import annotations

from typing import get_args

import numpy as np

from ....ir.core.contents import as_element
from ....ir.core.types import BOOL, FLOAT32, FLOAT64, INT64, UINT32, UINT64, float_limits, is_half, kind_of
from ....ir.dialects.scalars import Comparison, Division, ScalarFunction
from ....ir.dims import Dim, Expr
from .nodes import Checked, IndexValue, Node, apply, constant

_ON_BOOLEANS = ("logical_and", "logical_or", "logical_xor", "logical_not")
_DIGITS = 53  # of float64
_SPARE_BITS = 64 - _DIGITS


class NodeArithmetic:
    """The `Arithmetic` that primitives compute their elements with. A failed check reports the op at `position`."""

    def __init__(self, position: int) -> None:
        self._position = position

    def number(self, number: float | Dim, dtype: np.dtype) -> Node:
        if isinstance(number, Expr):
            return converted(IndexValue(INT64, (), (number,)), dtype)
        return constant(as_element(number, dtype), dtype)

    def cast(self, x: Node, dtype: np.dtype) -> Node:
        return converted(x, dtype)

    def apply(self, function: ScalarFunction, *operands: Node | float) -> Node:
        dtype = next(each.dtype for each in reversed(operands) if isinstance(each, Node))
        nodes = [each if isinstance(each, Node) else self.number(each, dtype) for each in operands]
        if function in _ON_BOOLEANS:
            return apply(function, *(converted(node, BOOL) for node in nodes))
        if is_half(dtype):  # a `where`, since all else was widened before
            return converted(apply(function, nodes[0], *(converted(x, FLOAT32) for x in nodes[1:])), dtype)
        if function in get_args(Division) and kind_of(dtype) != "f":
            nodes[1] = Checked(dtype, (nodes[1],), (), self._position)
        return apply(function, *nodes, dtype=BOOL if function in get_args(Comparison) else dtype)


def converted(x: Node, dtype: np.dtype) -> Node:
    """Rounded once, as NumPy does it."""
    if x.dtype == dtype:
        return x
    if is_half(dtype) and x.dtype != FLOAT32 and x.dtype.itemsize >= 4:  # or float32 would round first
        x = _rounded_to(dtype, _in_float64(x))
    if is_half(x.dtype) or is_half(dtype):
        x = apply("cast", x, dtype=FLOAT32)
    if kind_of(x.dtype) == "f" and dtype in (UINT32, UINT64):
        x = apply("cast", _with_top_bit_as_sign(x) if dtype == UINT64 else x, dtype=INT64)
    return apply("cast", x, dtype=dtype)


def as_index(x: Node) -> Node:
    """An int64. A uint64 that is too large for one stays out of range, and does not count from the end."""
    return converted(_with("minimum", x, 2**63 - 1) if x.dtype == UINT64 else x, INT64)


def _with_top_bit_as_sign(x: Node) -> Node:
    """A float of the upper half of uint64's range becomes the negative one whose int64 has the same bits."""
    is_high = apply("logical_and", _with("greater_equal", x, 2.0**63, BOOL), _with("less_than", x, 2.0**64, BOOL))
    return apply("where", is_high, _with("subtract", x, 2.0**64), x)


def _with(function: ScalarFunction, x: Node, number: float, dtype: np.dtype | None = None) -> Node:
    return apply(function, x, constant(number, x.dtype), dtype=dtype)


def _is_within(x: Node, limit: float) -> Node:
    return _with("less_than", apply("abs", x), limit, BOOL)


def _in_float64(x: Node) -> Node:
    """The bits of an integer that may not fit are gathered into one, which still tells a tie from a near one."""
    if x.dtype in (INT64, UINT64):
        low = (1 << _SPARE_BITS) - 1
        carried = _with("add", _with("bitwise_and", x, low), low)
        gathered = _with("bitwise_and", apply("bitwise_or", x, carried), as_element(~low, x.dtype))
        x = apply("where", _is_within(x, 1 << _DIGITS), x, gathered)
    return apply("cast", x, dtype=FLOAT64)


def _rounded_to(half: np.dtype, x: Node) -> Node:
    """`x` rounded to a half, as a float64. Veltkamp's split keeps the leading digits; subnormals are evenly spaced."""
    limits = float_limits(half)
    spread = _with("multiply", x, 2.0 ** (_DIGITS - limits.nmant - 1) + 1)
    normal = apply("subtract", spread, apply("subtract", spread, x))
    spacing = float(limits.smallest_subnormal)
    subnormal = _with("multiply", apply("rint", _with("multiply", x, 1 / spacing)), spacing)
    large = apply("where", _is_within(x, 2.0**limits.maxexp), normal, x)
    return apply("where", _is_within(x, 2.0**limits.minexp), subnormal, large)
