"""What a `for` can go through without being unrolled: a count of trips, and the element of each."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ....ir import dims
from ...numpy.scalars import is_index
from ...tracing import STAND_INS, Live, Size, Traced, active_trace, as_dim, cast, to_value
from ...tracing.sizes import size_or_int
from ..control.merging import joined_leaves
from ..library.dispatch import plain


class Counted:
    """The count may be negative, which means no trips."""

    def __init__(self, count: Any, element: Callable[[Any], Any]) -> None:
        self.count, self.element = count, element

    def __len__(self) -> int:
        return max(operator.index(self.count), 0)

    def __iter__(self) -> Iterator[Any]:
        return map(self.element, range(len(self)))

    def reversed(self) -> Counted:
        return Counted(self.count, lambda trip: self.element(self.count - 1 - trip))


class TracedRange(Counted):
    """A `range` that has a bound which is not the same in every call."""

    def __init__(self, *bounds: Any) -> None:
        start, stop, step = (*(0, *bounds)[-2:], 1) if len(bounds) < 3 else bounds
        start, stop = _whole(start), _whole(stop)
        step = _whole(step) if isinstance(step, Traced) else operator.index(step)
        span = stop if _is(start, 0) else stop - start
        count = span if _is(step, 1) else -span if _is(step, -1) else -(-span // step)
        super().__init__(count, lambda trip: _shifted(trip if _is(step, 1) else trip * step, start))

    def __getitem__(self, key: Any) -> Any:
        return list(self)[key]


def _is(number: Any, constant: int) -> bool:
    return type(number) is int and number == constant


def _shifted(offset: Any, start: Any) -> Any:
    return offset if _is(start, 0) else start + offset


def _whole(bound: Any) -> Any:
    if isinstance(bound, Traced):
        return bound.trace.dispatch(operator.index, (bound,), {})
    if isinstance(bound, Live):
        return bound.source.derive(operator.index, bound)
    return bound if isinstance(bound, Size) else operator.index(bound)


def counted(value: Any) -> Counted | None:
    if isinstance(value, Traced) and value.ndim:
        return Counted(value.shape[0], value.__getitem__)
    if type(value) is range:
        return TracedRange(value.start, value.stop, value.step)
    return value if isinstance(value, Counted) else None


def enumerated(sequence: Counted, start: Any = 0) -> Counted:
    return Counted(sequence.count, lambda trip: (_shifted(trip, start), sequence.element(trip)))


def zipped(*sequences: Counted) -> Counted:
    count = extreme(min, [each.count for each in sequences])
    return Counted(count, lambda trip: tuple(each.element(trip) for each in sequences))


def extreme(function: Any, candidates: Sequence[Any]) -> Any:
    """Python's `min` or `max` of numbers: the first, unless a later one beats it."""
    return functools.reduce(functools.partial(_better, function), candidates)


def _better(function: Any, best: Any, other: Any) -> Any:
    best, other = (
        plain(x) if isinstance(x, Traced) and x.is_scalar and x.known is not None else x for x in (best, other)
    )
    of_dims, trace = dims.minimum if function is min else dims.maximum, active_trace()
    if trace is None or not any(isinstance(each, STAND_INS) for each in (best, other)):
        return function(best, other)
    if all(type(each) in (int, Size) for each in (best, other)):
        return size_or_int(of_dims(as_dim(best), as_dim(other)), trace)
    beats = other < best if function is min else other > best
    if not isinstance(beats, Traced) or (kind := joined_leaves(best, other)) is None or not kind.is_scalar:
        return other if beats else best
    with trace.in_rule():
        chosen = np.where(beats, cast(other, kind.dtype), cast(best, kind.dtype))
        chosen = kind.stand_in(to_value(chosen), trace)
    if is_index(best) and is_index(other):
        chosen.largest = max(getattr(each, "largest", chosen.largest) for each in (best, other))
        chosen.formula = lambda: of_dims(as_dim(best), as_dim(other))
    return chosen
