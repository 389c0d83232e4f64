"""Gives a variable one type where two paths meet.

A legacy variable has no type of its own. On one path it may be unset, or hold the placeholder that Paddle's converter
puts in a Python variable that has no value yet, while on the other it holds any tensor.
"""

from __future__ import annotations

from collections.abc import Set

import numpy as np

from .....ir import Builder
from .....ir.core.contents import uniform_value
from .....ir.core.operations import Value
from .....ir.core.types import FLOAT64, ArrayType, TensorType, Type
from .....ir.dims import Dim, is_nonnegative, symbols_in

_PLACEHOLDERS = (float(np.float32(1.77113e27)), 1.77113e27, 1.77113e279)


def is_placeholder(value: Value) -> bool:
    """Until Paddle 2.3, a result that had not been returned yet was a zero in float64."""
    if not isinstance(value.type, TensorType) or value.type.size != 1:
        return False
    number = uniform_value(value)
    return number in _PLACEHOLDERS or (number == 0 and value.dtype == FLOAT64 and value.rank == 1)


def fitted(b: Builder, value: Value | None, other: Type, outer_symbols: Set[str]) -> Value:
    """`value` in a form that can share a type with `other`, if it has one; otherwise `value` itself."""
    if value is None or (is_placeholder(value) and not _can_join(value.tensor, other)):
        return _filler(b, other, outer_symbols)
    if isinstance(value.type, TensorType) and isinstance(other, TensorType) and value.type.size == other.size == 1:
        return b.cinn.reshape(value, other.shape) if value.rank < other.rank else value
    return value


def _can_join(first: TensorType, second: Type) -> bool:
    is_number = isinstance(second, TensorType) and (first.dtype, first.rank) == (second.dtype, second.rank)
    return is_number and (first.dtype == FLOAT64 or first == second)


def _filler(b: Builder, type: Type, outer_symbols: Set[str]) -> Value:
    """It has the other path's sizes where they are known here, so that they stay known after the paths meet."""
    if isinstance(type, ArrayType):
        return b.create_array()

    def is_known(size: Dim) -> bool:
        return is_nonnegative(size) and all(symbol.name in outer_symbols for symbol in symbols_in(size))

    return b.full([size if is_known(size) else 0 for size in type.shape], 0, type.dtype)
