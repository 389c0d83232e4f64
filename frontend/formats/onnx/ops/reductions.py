"""Reductions and running sums."""

from __future__ import annotations

from collections.abc import Callable

from .....ir.core.attributes import Ints
from .....ir.core.inference import normal_axes
from .....ir.core.operations import Value
from .....ir.core.types import FLOAT64, INT64, kind_of, size_of
from .....ir.dialects.pd_op.elementwise.cast import cast
from .....ir.dialects.pd_op.maths import exp
from .....ir.dialects.pd_op.reduce.reduction import sum_
from ..folding import FoldingBuilder
from ..operands import IntsOrValue, converted, known_number, known_numbers, widened
from ..rules import rule

Reducer = Callable[[FoldingBuilder, Value, Ints, bool], Value]


def _sum(b: FoldingBuilder, x: Value, axes: Ints, keep: bool) -> Value:
    return b.sum(x, axes, x.dtype, keep)


def _mean(b: FoldingBuilder, x: Value, axes: Ints, keep: bool) -> Value:
    if kind_of(x.dtype) == "f":
        return b.mean(x, axes, keep)
    return _sum(b, converted(b, x, INT64), axes, keep) / size_of(x.shape[axis] for axis in axes)


def _real(b: FoldingBuilder, x: Value) -> Value:
    return x if kind_of(x.dtype) == "f" else b.cast(x, FLOAT64)


_REDUCERS: dict[str, Reducer] = {
    "ReduceL1": lambda b, x, *how: _sum(b, b.abs(x), *how),
    "ReduceL2": lambda b, x, *how: b.sqrt(_sum(b, b.square(_real(b, x)), *how)),
    "ReduceLogSum": lambda b, x, *how: b.log(_sum(b, _real(b, x), *how)),
    "ReduceLogSumExp": lambda b, x, *how: b.logsumexp(_real(b, x), *how),
    # Paddle's `max` and `min` refuse an empty axis, where the primitives give the limit of the type, as ONNX does.
    "ReduceMax": lambda b, x, *how: b.cinn.reduce_max(x, *how),
    "ReduceMin": lambda b, x, *how: b.cinn.reduce_min(x, *how),
    "ReduceMean": _mean,
    "ReduceProd": lambda b, x, *how: b.prod(x, *how),
    "ReduceSum": _sum,
    "ReduceSumSquare": lambda b, x, *how: _sum(b, b.square(x), *how),
}


def _declare_reduction(op: str, reduce: Reducer) -> None:
    @rule(op)
    def _(
        b: FoldingBuilder,
        x: Value,
        axes: IntsOrValue = None,
        *,
        keepdims: bool = True,
        noop_with_empty_axes: bool = False,
    ) -> Value:
        numbers = normal_axes(known_numbers(b, axes, "the axes"), x.rank)
        if not numbers and noop_with_empty_axes:  # each element is reduced by itself
            return converted(b, reduce(b, b.unsqueeze(widened(b, x), 0), (0,), False), x.dtype)
        return converted(b, reduce(b, widened(b, x), numbers or tuple(range(x.rank)), keepdims), x.dtype)


for _op, _reduce in _REDUCERS.items():
    _declare_reduction(_op, _reduce)


def log_of_summed_exponentials(b: FoldingBuilder, x: Value, axes: Ints, keep: bool) -> Value:
    """After a softmax's shift the largest term is 1. The others are summed apart, or rounding would lose small ones."""
    is_zero = b.equal(x, 0)
    ones, others = (_sum(b, terms, axes, keep) for terms in (b.cast(is_zero, x.dtype), b.where(is_zero, 0, b.exp(x))))
    return b.where(ones > 0, b.log1p(others + (ones - 1)), b.log(others))


@rule("Log")
def logarithm(b: FoldingBuilder, x: Value) -> Value:
    """This is how a model that spells out its log-softmax ends it."""
    total = _before_widening(x).made_by(sum_)
    terms = total and _before_widening(total.input).made_by(exp)
    if not total or not terms:
        return b.log(x)
    return converted(
        b, log_of_summed_exponentials(b, widened(b, terms.input), total["axis"], total["keepdim"]), x.dtype
    )


def _before_widening(x: Value) -> Value:
    """Looks through the casts around a reduction of halves, which are at the place of that one node."""
    op = x.made_by(cast)
    return op.input if op and op.location.op == "onnx.ReduceSum" else x


@rule("CumSum")
def cumulative_sum(
    b: FoldingBuilder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    return b.cumsum(x, known_number(b, axis, "the axis"), exclusive=exclusive, reverse=reverse)


@rule("CumProd")
def cumulative_product(
    b: FoldingBuilder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False
) -> Value:
    return b.cumprod(x, known_number(b, axis, "the axis"), exclusive=exclusive, reverse=reverse)
