"""Spells each `cinn_op` primitive in `pd_op` ops again. No result changes, but for the order of a sum's terms."""

from __future__ import annotations

import itertools
import string
from collections.abc import Sequence

from ... import dims
from ...core.builder import Builder
from ...core.definition import Trait
from ...core.inference import normal_axes, normal_axis, replaced
from ...core.operations import Operation, Program, Value
from ...core.types import BOOL, FLOAT64, INT64, extreme_of
from ...dialects import cinn_op
from ...dims import Dim
from ...rewriting import RuleSet, rewrite

_rules = RuleSet("convert_to_pd")


def convert_to_pd(program: Program) -> None:
    """The bodies of groups and fusions stay as they are, since the JIT reads them."""
    holders = [op for op in program.block.walk() if op.has(Trait.ISOLATED)]
    fused = {inner for holder in holders for inner in holder.walk()}
    rewrite(program, lambda op: [] if op in fused else _rules.rules_for(op))


def _reshaped(b: Builder, x: Value, shape: Sequence[Dim]) -> Value:
    return x if x.shape == tuple(shape) else b.reshape(x, shape, exact=True)


def _picked(b: Builder, x: Value, index: Value, axis: int) -> Value:
    """`x` with one axis replaced by those of `index`."""
    picks = b.index_select(x, _reshaped(b, index, [index.tensor.size]), axis)
    return _reshaped(b, picks, replaced(x.shape, axis, *index.shape))


def _progression(b: Builder, start: Dim, step: Dim, count: Dim) -> Value:
    return _reshaped(b, b.arange(0, count), [count]) * step + start


@_rules.rule(cinn_op.iota)
def iota_to_arange(op: Operation, b: Builder) -> Value:
    shape, axis = op.result.shape, op["axis"]
    line = _reshaped(b, b.arange(0, shape[axis]), replaced((1,) * len(shape), axis, shape[axis]))
    return b.expand(b.cast(line, op.result.dtype), shape, exact=True)


@_rules.rule(cinn_op.reshape)
def reshape_to_reshape(op: Operation, b: Builder) -> Value:
    return b.reshape(op.input, op["shape"], exact=True)


@_rules.rule(cinn_op.broadcast)
def broadcast_to_expand(op: Operation, b: Builder) -> Value:
    return b.expand(op.input, op["shape"], exact=True)


@_rules.rule(cinn_op.slice_)
def slice_to_strided_slices(op: Operation, b: Builder) -> Value:
    x = op.input
    for axis, (start, step, count) in enumerate(zip(op["starts"], op["steps"], op["shape"], strict=True)):
        if (start, step, count) != (0, 1, x.shape[axis]):
            x = _reshaped(b, _stepped(b, x, axis, start, step, count), replaced(x.shape, axis, count))
    return x


def _stepped(b: Builder, x: Value, axis: int, start: Dim, step: Dim, count: Dim) -> Value:
    if not isinstance(step, int) or not step:
        return _picked(b, x, _progression(b, start, step, count), axis)
    if step < 0:  # an end before the first element would count from the back
        x, start, step = b.flip(x, axis), x.shape[axis] - 1 - start, -step
    return b.strided_slice(x, [start], [start + count * step], [step], [axis])


@_rules.rule(cinn_op.reverse)
def reverse_to_flip(op: Operation, b: Builder) -> Value:
    return b.flip(op.input, op["axis"])


@_rules.rule(cinn_op.windows)
def windows_to_index_selects(op: Operation, b: Builder) -> Value:
    x, axes = op.input, normal_axes(op["axes"], op.input.rank)
    for axis, size, step, dilation in zip(axes, op["sizes"], op["steps"], op["dilations"], strict=True):
        count = op.result.shape[axis]
        starts = _reshaped(b, _progression(b, 0, step, count), [count, 1])
        x = _picked(b, x, starts + _progression(b, 0, dilation, size), axis)
        x = b.transpose(x, [*replaced(range(x.rank), axis + 1), axis + 1])
    return x


@_rules.rule(cinn_op.concat)
def concat_to_concat(op: Operation, b: Builder) -> Value:
    return b.concat(op.operands, op["axis"])


@_rules.rule(cinn_op.pad)
def pad_to_pad(op: Operation, b: Builder) -> Value:
    return _padded(b, op.input, op["before"], op["after"], op["value"])


def _padded(b: Builder, x: Value, before: Sequence[Dim], after: Sequence[Dim], value: float) -> Value:
    return b.pad(x, pad_value=value, paddings=[*itertools.chain(*zip(before, after, strict=True))])


@_rules.rule(cinn_op.gather)
def gather_to_index_select_or_gather_nd(op: Operation, b: Builder) -> Value:
    x, indices = op.arguments
    axis = normal_axis(op["axis"], x.rank)
    if len(indices) == 1:
        return _picked(b, x, indices[0], axis)
    coordinates = b.stack([b.cast(index, INT64) for index in indices], -1)
    picks = b.gather_nd(_runs_swapped(b, x, axis, len(indices)), coordinates)
    return _runs_swapped(b, picks, indices[0].rank, axis)


def _runs_swapped(b: Builder, x: Value, first: int, second: int) -> Value:
    """`x` with its `first` leading axes behind the `second` that follow them."""
    return b.transpose(x, [*range(first, first + second), *range(first), *range(first + second, x.rank)])


@_rules.rule(cinn_op.scale)
def scale_to_scale(op: Operation, b: Builder) -> Value:
    return b.scale(op.input, b.full([1], op["scale"], FLOAT64), op["bias"], op["bias_after_scale"])


@_rules.rule(cinn_op.logical_right_shift)
def logical_right_shift_to_bitwise(op: Operation, b: Builder) -> Value:
    x, count = op.operands
    return b.bitwise_right_shift(x, b.bitwise_and(count, 63), is_arithmetic=False)


@_rules.rule(cinn_op.reduce_sum)
def reduce_sum_to_sum(op: Operation, b: Builder) -> Value:
    return b.sum(op.input, op["axis"], op.input.dtype, op["keepdim"])


@_rules.rule(cinn_op.reduce_prod)
def reduce_prod_to_prod(op: Operation, b: Builder) -> Value:
    return b.prod(op.input, op["axis"], op["keepdim"])


@_rules.rule(cinn_op.reduce_max, cinn_op.reduce_min)
def reduce_extreme_to_max_or_min(op: Operation, b: Builder) -> Value:
    """Paddle's ops refuse an empty axis, so one that may be empty gets an element that never wins."""
    x, is_min = op.input, op.definition is cinn_op.reduce_min
    if x.dtype == BOOL:
        return (b.all if is_min else b.any)(x, op["axis"], op["keepdim"])
    axes = cinn_op.reduced_axes(op["axis"], x.rank)
    extra = [int(axis in axes and not dims.at_most(1, size)) for axis, size in enumerate(x.shape)]
    if any(extra):
        x = _padded(b, x, [0] * x.rank, extra, extreme_of(x.dtype, highest=is_min))
    return (b.min if is_min else b.max)(x, op["axis"], op["keepdim"])


@_rules.rule(cinn_op.contract)
def contract_to_einsum(op: Operation, b: Builder) -> Value:
    """A contraction's labels are any characters, and those of `einsum` are letters."""
    parts = cinn_op.split_equation(op["equation"])
    letters = dict(zip(dict.fromkeys("".join(parts)), string.ascii_letters, strict=False))
    left, right, result = ("".join(letters[label] for label in part) for part in parts)
    operands = [b.cast(operand, op["dtype"]) if op["dtype"] else operand for operand in op.operands]
    return b.einsum(operands, f"{left},{right}->{result}")
