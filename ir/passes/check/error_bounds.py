"""Builds, for a primitive, the ops that compute its result and the bounds within which a right kernel must stay.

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
from typing import NamedTuple, TypeVar

import numpy as np

from ... import dims
from ...analysis.indices import inner_extents
from ...core.builder import Builder
from ...core.definition import OpDefinition, Trait, find_definition
from ...core.inference import normal_axis
from ...core.operations import Operation, Value, map_leaves
from ...core.types import BOOL, FLOAT64, extreme_of, kind_of, size_of
from ...dialects import cinn_op
from ...dialects.pd_op.elementwise.cast import cast
from ...dialects.pd_op.elementwise.logic import where
from ...dims import Dim

_FUNCTION_ULPS = 8  # a compiled function and the library's are each within 4 of the truth
# Kernels add in blocks, which limits how many roundings lie between a term and the total.
_DEEPEST_SUM, _SHORTEST_BLOCK = 1024, 128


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


Operands = Sequence[Bounds]
Rule = TypeVar("Rule", bound=Callable[[Builder, Operation, Operands], Bounds])

ELEMENTWISE_RULES: dict[OpDefinition, Callable[[Builder, Operation, Operands], Bounds]] = {}


def bounds_of(b: Builder, op: Operation, operands: Operands, longest_chain: int) -> Bounds:
    """`longest_chain` is the most products that the target's contractions add into one accumulator."""
    if op.definition is cinn_op.contract and op["dtype"]:
        operands = [_widened(b, operand, op["dtype"]) for operand in operands]
        op = b.cinn.contract(*(operand.value for operand in operands), op["equation"]).producer
    if kind_of(op.result.dtype) in "iu" and _may_wrap(op):
        return _integers(b, op, operands)
    if op.has(Trait.ELEMENTWISE):
        return ELEMENTWISE_RULES[op.definition](b, op, operands)
    if op.definition is cinn_op.reduce_prod:
        return _product(b, op, operands)
    if op.definition in (cinn_op.reduce_sum, cinn_op.contract):
        return _sum(b, op, operands, longest_chain)
    chosen = _chosen(b, op, operands)
    return _with_either_zero(b, chosen) if op.has(Trait.REDUCTION) else chosen


def _widened(b: Builder, x: Bounds, dtype: str) -> Bounds:
    wide = {end: b.cast(end, dtype) for end in dict.fromkeys(x)}
    return Bounds(*map(wide.__getitem__, x))


def _may_wrap(op: Operation) -> bool:
    is_arithmetic = op.has(Trait.ELEMENTWISE, Trait.CONTRACTION) and op.definition is not where
    return is_arithmetic or op.definition in (cinn_op.reduce_sum, cinn_op.reduce_prod)


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def add(rule: Rule) -> Rule:
        ELEMENTWISE_RULES.update(dict.fromkeys(map(find_definition, names), rule))
        return rule

    return add


def _apply(b: Builder, op: Operation, operands: Iterable[Value]) -> Value:
    remaining = iter(operands)
    return b.create(op.definition, *map_leaves(lambda _: next(remaining), op.arguments), **op.attributes)


def _value(b: Builder, op: Operation, operands: Operands) -> Value:
    return _apply(b, op, (operand.value for operand in operands))


def _inexact(operands: Operands) -> list[Bounds]:
    return [operand for operand in operands if not operand.is_exact]


def _is_doubtful(x: Bounds) -> Value:
    return x.low < x.high


def _may_be_zero(x: Bounds) -> Value:
    return (x.low <= 0) & (x.high >= 0)


def _unbounded_floats(b: Builder, operands: Operands) -> list[Value]:
    """These may be NaN, which lies between no two ends."""
    return [
        b.equal(x.low, -np.inf) & b.equal(x.high, np.inf) for x in _inexact(operands) if kind_of(x.value.dtype) == "f"
    ]


def _width(b: Builder, x: Bounds) -> Value:
    return b.where(_is_doubtful(x), x.high - x.low, 0)


def _unbounded_where(b: Builder, x: Bounds, conditions: Sequence[Value]) -> Bounds:
    if not conditions:
        return x
    condition, dtype = functools.reduce(operator.or_, conditions), x.value.dtype
    lowest, highest = (b.full((), extreme_of(dtype, highest=side), dtype) for side in (False, True))
    return Bounds(x.value, b.where(condition, lowest, x.low), b.where(condition, highest, x.high))


def _hull(b: Builder, value: Value, ends: Sequence[Value], jumps: Sequence[Value]) -> Bounds:
    if kind_of(value.dtype) != "f":
        low, high = functools.reduce(b.minimum, ends), functools.reduce(b.maximum, ends)
        return _unbounded_where(b, Bounds(value, low, high), jumps)
    low, high = functools.reduce(b.fmin, ends), functools.reduce(b.maximum, ends)  # only `fmin` skips NaN
    return _unbounded_where(b, Bounds(value, low, high), [*jumps, b.not_equal(b.isnan(low), b.isnan(high))])


def _corners(b: Builder, op: Operation, operands: Operands) -> list[Value]:
    ends = [dict.fromkeys([operand.low, operand.high]) for operand in operands]
    return [_apply(b, op, corner) for corner in itertools.product(*ends)]


@_rule("add", "subtract", "multiply", "sqrt", "cinn_op.scale", "floor", "ceil", "trunc", "rint")
@_rule("less_than", "less_equal", "greater_than", "greater_equal")
@_rule("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")  # of booleans
def _monotonic(b: Builder, op: Operation, operands: Operands, jumps: Sequence[Value] = ()) -> Bounds:
    """In each operand, apart from where `jumps` say otherwise."""
    value = _value(b, op, operands)
    if not _inexact(operands):
        return Bounds.exactly(value)
    return _hull(b, value, _corners(b, op, operands), [*jumps, *_unbounded_floats(b, operands)])


def _with_either_zero(b: Builder, x: Bounds) -> Bounds:
    """The larger of 0 and -0 may be either. The ends are equal, but later ops must not take the value for exact."""
    return Bounds(x.value, x.low, b.assign(x.high)) if x.is_exact and kind_of(x.value.dtype) == "f" else x


@_rule("maximum", "minimum")
def _extreme(b: Builder, op: Operation, operands: Operands) -> Bounds:
    return _with_either_zero(b, _monotonic(b, op, operands))


@_rule("where")
def _where(b: Builder, op: Operation, operands: Operands) -> Bounds:
    """An operand that is certainly not chosen does not count, even if it is unbounded."""
    value = _value(b, op, operands)
    return _hull(b, value, _corners(b, op, operands), ()) if _inexact(operands) else Bounds.exactly(value)


@_rule("abs")
def _abs(b: Builder, op: Operation, operands: Operands) -> Bounds:
    (x,) = operands
    if x.is_exact:
        return _monotonic(b, op, operands)
    ends = [*_corners(b, op, operands), b.where(_may_be_zero(x), 0, b.abs(x.low))]
    return _hull(b, b.abs(x.value), ends, _unbounded_floats(b, operands))


@_rule("cast", "logical_and", "logical_or", "logical_xor", "logical_not")
def _conversion(b: Builder, op: Operation, operands: Operands) -> Bounds:
    """Only zero is false, and it may lie between two ends that are true."""
    numbers = [x for x in _inexact(operands) if x.value.dtype != BOOL and op.result.dtype == BOOL]
    return _monotonic(b, op, operands, [_may_be_zero(x) & _is_doubtful(x) for x in numbers])


@_rule("equal", "not_equal")
def _equality(b: Builder, op: Operation, operands: Operands) -> Bounds:
    x, y = operands
    overlaps = [(x.low <= y.high) & (y.low <= x.high) & _is_doubtful(each) for each in _inexact(operands)]
    return _monotonic(b, op, operands, overlaps)


@_rule("divide", "floor_divide")
def _quotient(b: Builder, op: Operation, operands: Operands) -> Bounds:
    return _monotonic(b, op, operands, [_may_be_zero(divisor) for divisor in _inexact(operands[1:])])


@_rule("remainder")
def _remainder(b: Builder, op: Operation, operands: Operands) -> Bounds:
    if not _inexact(operands):
        return _monotonic(b, op, operands)
    floor_divide = b.floor_divide(*(operand.value for operand in operands)).producer
    quotient = _quotient(b, floor_divide, operands)
    is_small = b.abs(quotient.value) < 1 / np.finfo(op.result.dtype).eps  # larger ones may differ, and round alike
    return _monotonic(b, op, operands, [_is_doubtful(quotient), b.logical_not(is_small)])


def _approximated(b: Builder, x: Bounds) -> Bounds:
    """An infinite end moves too: the truth may be just short of overflowing."""
    limits = np.finfo(x.value.dtype)

    def slack(end: Value) -> Value:
        return b.abs(end) * (_FUNCTION_ULPS * limits.eps) + _FUNCTION_ULPS * limits.smallest_subnormal

    low, high = b.minimum(x.low, limits.max), b.maximum(x.high, limits.min)
    return Bounds(x.value, low - slack(low), high + slack(high))


@_rule("exp", "expm1", "log", "log1p", "tanh", "erf", "atan")
def _rising_function(b: Builder, op: Operation, operands: Operands) -> Bounds:
    return _approximated(b, _monotonic(b, op, operands))


@_rule("sin", "cos")
def _wave(b: Builder, op: Operation, operands: Operands) -> Bounds:
    """Its slope is at most 1."""
    result = _approximated(b, Bounds.exactly(_value(b, op, operands)))
    if not _inexact(operands):
        return result
    width = _width(b, operands[0])
    return _hull(b, result.value, [result.low - width, result.high + width], [b.isinf(width)])


@_rule("tan")
def _tangent(b: Builder, op: Operation, operands: Operands) -> Bounds:
    poles = [(_width(b, x) > 1) | (b.tan(x.low) > b.tan(x.high)) for x in _inexact(operands)]
    return _approximated(b, _monotonic(b, op, operands, poles))


@_rule("atan2")
def _angle(b: Builder, op: Operation, operands: Operands) -> Bounds:
    y, x = operands
    cuts = [_may_be_zero(y) & (x.low <= 0)] if _inexact(operands) else []
    return _approximated(b, _monotonic(b, op, operands, cuts))


@_rule("elementwise_pow")
def _power(b: Builder, op: Operation, operands: Operands) -> Bounds:
    """It turns or jumps at a base of zero, and of a negative base only the whole powers are numbers."""
    base, exponent = operands
    jumps = [_may_be_zero(x) & (_is_doubtful(x) | (exponent.low < 0)) for x in _inexact([base])]
    jumps += [(base.low <= 0) & _is_doubtful(y) for y in _inexact([exponent])]
    return _approximated(b, _monotonic(b, op, operands, jumps))


def _reached(b: Builder, op: Operation, marks: Sequence[Value]) -> list[Value]:
    """The results that may depend on the marked elements of operands."""
    if op.has(Trait.ELEMENTWISE):
        return list(marks)
    return [b.cinn.reduce_max(mark, **op.attributes) if op.has(Trait.REDUCTION) else b.any(mark) for mark in marks]


def _integers(b: Builder, op: Operation, operands: Operands) -> Bounds:
    """Integers wrap around, so nothing is known of a result unless its operands are certain."""
    value = _value(b, op, operands)
    doubtful = _inexact(operands)
    if op.definition is cast and kind_of(op.input.dtype) == "f":
        doubtful = [Bounds(x.value, b.trunc(x.low), b.trunc(x.high)) for x in doubtful]
    return _unbounded_where(b, Bounds.exactly(value), _reached(b, op, list(map(_is_doubtful, doubtful))))


def _chosen(b: Builder, op: Operation, operands: Operands) -> Bounds:
    """Each result is one of the operands' elements, or a constant."""
    if not _inexact(operands):
        return Bounds.exactly(_value(b, op, operands))
    indices = operands[1:] if op.definition is cinn_op.gather else []
    sources = [*operands[: len(operands) - len(indices)], *(Bounds.exactly(index.value) for index in indices)]
    result = Bounds(*(_apply(b, op, side) for side in zip(*sources, strict=True)))
    if op.has(Trait.REDUCTION):
        return _unbounded_where(b, result, _reached(b, op, _unbounded_floats(b, operands)))
    return _unbounded_where(b, result, [_along_result(b, op, _is_doubtful(index)) for index in _inexact(indices)])


def _along_result(b: Builder, gather: Operation, mark: Value) -> Value:
    later_axes = gather.result.rank - normal_axis(gather["axis"], gather.input.rank) - mark.rank
    return b.cinn.reshape(mark, [*mark.shape, *[1] * later_axes])


def _size(b: Builder, x: Bounds) -> Value:
    return b.abs(x.value) if x.is_exact else b.maximum(b.abs(x.low), b.abs(x.high))


def _in_float64(b: Builder, op: Operation, operands: Iterable[Value]) -> Value:
    return _apply(b, op, (b.cast(operand, FLOAT64) for operand in operands))


def _relative_error(b: Builder, op: Operation, roundings: Dim) -> Value:
    """Of a kernel that rounds so often on the way from any one term, and of the float64 that it is compared with."""
    own = b.full((), roundings + 2, FLOAT64) * (float(np.finfo(op.result.dtype).eps) / 2)
    return own + _term_count(b, op) * float(np.finfo(FLOAT64).eps)


def _term_count(b: Builder, op: Operation) -> Value:
    return b.full((), size_of(inner_extents(op)), FLOAT64)


def _underflow(b: Builder, op: Operation) -> Value:
    return _term_count(b, op) * float(np.finfo(op.result.dtype).smallest_subnormal)


def _around(b: Builder, op: Operation, centre: Value, radius: Value) -> Bounds:
    value, low, high = (b.cast(number, op.result.dtype) for number in (centre, centre - radius, centre + radius))
    return _unbounded_where(b, Bounds(value, low, high), [b.logical_not(b.isfinite(radius))])


def _sum(b: Builder, op: Operation, operands: Operands, longest_chain: int) -> Bounds:
    """The error is in proportion to the sizes of the terms, however small cancellation makes their total."""
    centre, sizes = _in_float64(b, op, (x.value for x in operands)), [_size(b, x) for x in operands]
    count = size_of(inner_extents(op))
    depth = longest_chain + count // _SHORTEST_BLOCK if op.has(Trait.CONTRACTION) else _DEEPEST_SUM
    # A term that is not finite decides the total in any order, unless the others overflow, and then so does this.
    magnitude = b.cast(_apply(b, op, (b.where(b.isfinite(size), size, 0) for size in sizes)), FLOAT64)
    radius = magnitude * _relative_error(b, op, dims.minimum(count, depth)) + _underflow(b, op)
    for position, x in enumerate(operands):
        if not x.is_exact:
            radius += b.cast(_apply(b, op, [*sizes[:position], _width(b, x), *sizes[position + 1 :]]), FLOAT64)
    return _around(b, op, centre, radius)


def _product(b: Builder, op: Operation, operands: Operands) -> Bounds:
    (x,) = operands
    centre, size = _in_float64(b, op, [x.value]), _size(b, x)
    growth = b.cast(_apply(b, op, [b.maximum(size, 1)]), FLOAT64)  # the most that any order reaches on its way
    largest = _in_float64(b, op, [size if x.is_exact else b.abs(x.value) + _width(b, x)])
    rounding = largest * b.expm1(_relative_error(b, op, 2 * size_of(inner_extents(op))))
    return _around(b, op, centre, largest - b.abs(centre) + rounding + growth * _underflow(b, op))
