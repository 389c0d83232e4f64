"""Builds branches and loops whose values need not have one type on every path.

A legacy variable has no type of its own. On one path it may be unset, or hold the placeholder that Paddle's converter
puts in a Python variable that has no value yet, while on the other it holds any tensor.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence, Set

import numpy as np

from .....ir import Builder
from .....ir.core.contents import uniform_value
from .....ir.core.operations import Block, Value
from .....ir.core.types import FLOAT64, ArrayType, TensorType, Type
from .....ir.dialects.pd_op.structure.control_flow import build_while, if_
from .....ir.dims import Dim, is_nonnegative, symbols_in

Values = Sequence[Value | None]  # None is a variable that is unset
Trip = Callable[[Values], tuple[Value, Values]]  # gives the next condition, and the next values

_PLACEHOLDERS = (float(np.float32(1.77113e27)), 1.77113e27, 1.77113e279)


def build_branch(b: Builder, condition: Value, if_true: Callable[[], Values], if_false: Callable[[], Values]) -> Values:
    outer_symbols, regions, sides = set(b.symbol_names), (Block(), Block()), []
    for region, build in zip(regions, (if_true, if_false), strict=True):
        with b.inside(region):
            sides.append(list(build()))
    numbers = [number for number, pair in enumerate(zip(*sides, strict=True)) if any(pair)]
    for number in numbers:
        pair = [values[number] for values in sides]
        weaker = 0 if pair[0] is None or (pair[1] and _is_placeholder(pair[0])) else 1
        for side in (weaker, 1 - weaker):
            with b.inside(regions[side]):
                sides[side][number] = _fitted(b, pair[side], sides[1 - side][number].type, outer_symbols)
    for region, values in zip(regions, sides, strict=True):
        with b.inside(region):
            b.create("cf.yield", tuple(values[number] for number in numbers))
    return _scattered(numbers, b.create(if_, condition, regions=regions), len(sides[0]))


class _Misfit(Exception):
    """A loop's body has shown that some of its values must start in another form."""

    def __init__(self, later: dict[int, Type]) -> None:
        self.later = later


def build_loop(b: Builder, condition: Value, initial: Values, trip: Trip) -> Values:
    outer_symbols, initial = set(b.symbol_names), list(initial)
    while True:
        numbers = [number for number, value in enumerate(initial) if value]
        body = functools.partial(_checked_trip, trip, initial, numbers)
        try:
            return _scattered(numbers, build_while(b, condition, list(filter(None, initial)), body), len(initial))
        except _Misfit as misfit:
            for number, later in misfit.later.items():
                first = initial[number]
                is_number = first is not None and not _is_placeholder(first)
                initial[number] = b.cinn.reshape(first, ()) if is_number else _filler(b, later, outer_symbols)


def _checked_trip(trip: Trip, initial: Values, numbers: list[int], *now: Value) -> list[Value]:
    again, following = trip(_scattered(numbers, now, len(initial)))
    later = {number: value.type for number, value in enumerate(following) if value}
    if misfits := {number: type for number, type in later.items() if _must_change(initial[number], type)}:
        raise _Misfit(misfits)
    return [again, *(following[number] or value for number, value in zip(numbers, now, strict=True))]


def _must_change(first: Value | None, later: Type) -> bool:
    """Whether a loop cannot start from this value. A lone number can take on any rank, once it is 0-d."""
    if first is None or not isinstance(first.type, TensorType):
        return first is None
    if _is_placeholder(first):
        return not _can_join(first.type, later)
    return isinstance(later, TensorType) and first.shape == (1,) and later.rank != 1


def _scattered(numbers: Sequence[int], values: Sequence[Value], count: int) -> Values:
    return list(map(dict(zip(numbers, values, strict=True)).get, range(count)))


def _is_placeholder(value: Value) -> bool:
    """In the earlier releases of Paddle 2, a result that had not been returned yet was a zero in float64."""
    if not isinstance(value.type, TensorType) or value.type.size != 1:
        return False
    number = uniform_value(value)
    return number in _PLACEHOLDERS or (number == 0 and value.dtype == FLOAT64 and value.rank == 1)


def _can_join(first: TensorType, second: Type) -> bool:
    return isinstance(second, TensorType) and (first.dtype, first.rank) == (second.dtype, second.rank)


def _fitted(b: Builder, value: Value | None, other: Type, outer_symbols: Set[str]) -> Value:
    """`value` in a form that can share a type with `other`, if it has one, and otherwise as it is."""
    if value is None or (_is_placeholder(value) and not _can_join(value.tensor, other)):
        return _filler(b, other, outer_symbols)
    if isinstance(value.type, TensorType) and isinstance(other, TensorType) and value.type.size == other.size == 1:
        return b.cinn.reshape(value, other.shape) if (value.rank, other.rank) == (0, 1) else value
    return value


def _filler(b: Builder, type: Type, outer_symbols: Set[str]) -> Value:
    """It has the other path's sizes where they are known here, so that they stay known after the paths meet."""
    if isinstance(type, ArrayType):
        return b.create_array()

    def is_known(size: Dim) -> bool:
        return is_nonnegative(size) and all(symbol.name in outer_symbols for symbol in symbols_in(size))

    return b.full([size if is_known(size) else 0 for size in type.shape], 0, type.dtype)
