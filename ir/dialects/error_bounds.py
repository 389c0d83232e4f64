"""Interval arithmetic, from which each primitive builds the bounds that a right kernel must stay within.

Most primitives are rounded correctly, so every right kernel gives the same bits. Only sums, products and transcendental
functions have any freedom, and it is carried through later ops as an interval for each element. Rounding is monotonic,
so those ops need no slack of their own: they run on the ends of the intervals.

An element is *unbounded*, and may be anything of its type, where its operands' intervals hold a pole or a jump.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .. import dims
from ..core.builder import Builder
from ..core.operations import Operation, Value, map_leaves
from ..core.types import BOOL, FLOAT32, FLOAT64, extreme_of, kind_of
from ..dims import Dim

_FUNCTION_ULPS = 8  # a compiled function and the library's are each within 4 of the truth
SHORTEST_BLOCK = 128  # of a long sum of products; each block adds one rounding on the way to the total
SHARED_TAPS, FEWEST_SHARING_CHANNELS = 3, 16  # of a convolution whose taps may round together


class Summation(NamedTuple):
    """How a target's contractions add up their products."""

    longest_chain: int  # the most that go into one accumulator
    shares_taps: bool = False  # whether its float32 convolutions may use Winograd's transform

    def shared_taps(self, taps: Sequence[int], dtype: np.dtype) -> Sequence[int]:
        return taps if self.shares_taps and dtype == FLOAT32 else ()


class Bounds(NamedTuple):
    """What the library kernels give, and the ends of its interval. Both ends are NaN where it can only be NaN."""

    value: Value
    low: Value
    high: Value

    @classmethod
    def exactly(cls, value: Value) -> Bounds:
        return cls(value, value, value)

    @property
    def is_exact(self) -> bool:
        return self.low is self.high


IntervalRule = Callable[[Builder, Operation, Sequence[Bounds]], Bounds]


def applied(b: Builder, op: Operation, operands: Iterable[Value]) -> Value:
    """The same op, on other operands."""
    remaining = iter(operands)
    return b.create(op.definition, *map_leaves(lambda _: next(remaining), op.arguments), **op.attributes)


def value_of(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Value:
    return applied(b, op, (operand.value for operand in operands))


def in_float64(b: Builder, op: Operation, operands: Iterable[Value]) -> Value:
    return applied(b, op, (b.cast(operand, FLOAT64) for operand in operands))


def is_integer(op: Operation) -> bool:
    return kind_of(op.result.dtype) in "iu"


def inexact(operands: Sequence[Bounds]) -> list[Bounds]:
    return [operand for operand in operands if not operand.is_exact]


def is_in_doubt(x: Bounds) -> Value:
    return x.low < x.high


def may_be_zero(x: Bounds) -> Value:
    return (x.low <= 0) & (x.high >= 0)


def unbounded_floats(b: Builder, operands: Sequence[Bounds]) -> list[Value]:
    """For each inexact float operand, where it is unbounded. There it may be NaN, which lies between no two ends."""
    floats = (x for x in inexact(operands) if kind_of(x.value.dtype) == "f")
    return [b.equal(x.low, -np.inf) & b.equal(x.high, np.inf) for x in floats]


def width_of(b: Builder, x: Bounds) -> Value:
    return b.where(is_in_doubt(x), x.high - x.low, 0)


def magnitude_of(b: Builder, x: Bounds) -> Value:
    return b.abs(x.value) if x.is_exact else b.maximum(b.abs(x.low), b.abs(x.high))


def unbounded_where(b: Builder, x: Bounds, conditions: Sequence[Value]) -> Bounds:
    if not conditions:
        return x
    condition, dtype = functools.reduce(operator.or_, conditions), x.value.dtype
    lowest, highest = (b.full((), extreme_of(dtype, highest=side), dtype) for side in (False, True))
    return Bounds(x.value, b.where(condition, lowest, x.low), b.where(condition, highest, x.high))


def hull(b: Builder, value: Value, ends: Sequence[Value], jumps: Sequence[Value]) -> Bounds:
    """The least interval that holds all of `ends`. It is unbounded where any of `jumps` holds."""
    if kind_of(value.dtype) != "f":
        low, high = functools.reduce(b.minimum, ends), functools.reduce(b.maximum, ends)
        return unbounded_where(b, Bounds(value, low, high), jumps)
    low, high = functools.reduce(b.fmin, ends), functools.reduce(b.maximum, ends)  # only `fmin` skips NaN
    return unbounded_where(b, Bounds(value, low, high), [*jumps, b.not_equal(b.isnan(low), b.isnan(high))])


def at_ends(b: Builder, op: Operation, operands: Sequence[Bounds]) -> list[Value]:
    """The op's results for every choice of an end of each operand's interval."""
    ends = [dict.fromkeys([operand.low, operand.high]) for operand in operands]
    return [applied(b, op, choice) for choice in itertools.product(*ends)]


def monotonic(b: Builder, op: Operation, operands: Sequence[Bounds], jumps: Sequence[Value] = ()) -> Bounds:
    """The rule for an op that is rounded correctly, and only rises or only falls in each operand but at `jumps`."""
    value = value_of(b, op, operands)
    if not inexact(operands):
        return Bounds.exactly(value)
    return hull(b, value, at_ends(b, op, operands), [*jumps, *unbounded_floats(b, operands)])


def jumps_where_equal(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    """The rule for a test of whether two operands meet, which they may do between the ends of their intervals."""
    x, y = operands
    overlaps = [(x.low <= y.high) & (y.low <= x.high) & is_in_doubt(each) for each in inexact(operands)]
    return monotonic(b, op, operands, overlaps)


def jumps_at_zero(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    """The rule for an op that may take numbers as booleans. Only zero is false, and it may lie between two ends."""
    numbers = [x for x in inexact(operands) if x.value.dtype != BOOL and op.result.dtype == BOOL]
    return monotonic(b, op, operands, [may_be_zero(x) & is_in_doubt(x) for x in numbers])


def with_either_zero(b: Builder, x: Bounds) -> Bounds:
    """The larger of 0 and -0 may be either. The ends are equal, but later ops must not take the value for exact."""
    return Bounds(x.value, x.low, b.assign(x.high)) if x.is_exact and kind_of(x.value.dtype) == "f" else x


def approximated(b: Builder, x: Bounds) -> Bounds:
    """Widened by the error of a transcendental function. An infinite end moves too: the truth may be just finite."""
    limits = np.finfo(x.value.dtype)

    def slack(end: Value) -> Value:
        return b.abs(end) * (_FUNCTION_ULPS * limits.eps) + _FUNCTION_ULPS * limits.smallest_subnormal

    low, high = b.minimum(x.low, limits.max), b.maximum(x.high, limits.min)
    return Bounds(x.value, low - slack(low), high + slack(high))


def exact_if_certain(
    b: Builder, op: Operation, operands: Sequence[Bounds], reach: Callable[[Value], Value] = lambda marks: marks
) -> Bounds:
    """The rule for an op of which nothing is known unless its operands are certain, as for integers that may wrap.

    `reach` turns marks on an operand's elements into marks on the results that may depend on them.
    """
    doubts = [reach(is_in_doubt(x)) for x in inexact(operands)]
    return unbounded_where(b, Bounds.exactly(value_of(b, op, operands)), doubts)


def selected(b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
    """The rule for an op each of whose results is one of the operands' elements, or a constant."""
    if not inexact(operands):
        return Bounds.exactly(value_of(b, op, operands))
    return Bounds(*(applied(b, op, side) for side in zip(*operands, strict=True)))


def extreme(b: Builder, op: Operation, x: Bounds, reach: Callable[[Value], Value]) -> Bounds:
    """The rule for the largest or smallest of some elements. `reach` is as for `exact_if_certain`."""
    return with_either_zero(b, unbounded_where(b, selected(b, op, [x]), list(map(reach, unbounded_floats(b, [x])))))


def summed(
    b: Builder, op: Operation, operands: Sequence[Bounds], terms: Dim, roundings: Dim, taps: Sequence[int] = ()
) -> Bounds:
    """The rule for a sum of so many `terms`, none of which is rounded more often than `roundings` on its way.

    The error is in proportion to the sizes of the terms, however small cancellation makes their total. `taps` are
    the axes of the last operand that a convolution may slide along.
    """
    centre, sizes = in_float64(b, op, (x.value for x in operands)), [magnitude_of(b, x) for x in operands]
    # A term that is not finite decides the total in any order, unless the others overflow, and then so does this.
    *others, last = (b.where(b.isfinite(size), size, 0) for size in sizes)
    magnitude = b.cast(applied(b, op, [*others, with_shared_taps(b, last, taps, terms)]), FLOAT64)
    count, dtype = b.full((), terms, FLOAT64), op.result.dtype
    radius = magnitude * relative_error(count, b.full((), dims.minimum(terms, roundings), FLOAT64), dtype)
    radius += underflow(count, dtype)
    for position, x in enumerate(operands):
        if not x.is_exact:
            radius += b.cast(applied(b, op, [*sizes[:position], width_of(b, x), *sizes[position + 1 :]]), FLOAT64)
    return around(b, centre, radius, dtype)


def with_shared_taps(b: Builder, sizes: Value, taps: Iterable[int], terms: Dim) -> Value:
    """In Winograd's transform a pixel meets all three taps of an axis, so each counts with their mean size besides."""
    axes = [axis for axis in taps if sizes.shape[axis] == SHARED_TAPS]
    if not axes or not dims.at_most(FEWEST_SHARING_CHANNELS * SHARED_TAPS ** len(axes), terms):
        return sizes
    return sizes + b.mean(sizes, axes, keepdim=True)


def relative_error(terms: Value, roundings: Value, dtype: np.dtype) -> Value:
    """The error of a kernel that rounds so often in `dtype`, with that of the float64 it is compared with."""
    return (roundings + 2) * (float(np.finfo(dtype).eps) / 2) + terms * float(np.finfo(FLOAT64).eps)


def underflow(terms: Value, dtype: np.dtype) -> Value:
    return terms * float(np.finfo(dtype).smallest_subnormal)


def around(b: Builder, centre: Value, radius: Value, dtype: np.dtype) -> Bounds:
    value, low, high = (b.cast(number, dtype) for number in (centre, centre - radius, centre + radius))
    return unbounded_where(b, Bounds(value, low, high), [b.logical_not(b.isfinite(radius))])
