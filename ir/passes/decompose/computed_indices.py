"""Turns `x[i]` and `x[i] = v`, for an `i` that the run computes, into gathers and scatters.

Paddle writes both as slices, whose bounds the builder reads into dims. Each new value of a dim takes Python to bind,
where a gather takes its index inside the kernel.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import NamedTuple

from ...core.builder import Builder, Program
from ...core.contents import uniform_value
from ...core.inference import normal_axes
from ...core.operations import Operation, Value
from ...core.types import INT64
from ...dialects import builtin
from ...dialects.pd_op.elementwise.arithmetic import scale
from ...dialects.pd_op.index.set_value import set_value_with_tensor
from ...dialects.pd_op.shape.concat import stack
from ...dialects.pd_op.shape.slice import slice_, sliced
from ...dims import Expr
from ...rewriting import rewrite


def index_by_tensors(program: Program) -> None:
    readings = program.ops_named(builtin.read_dims.name)
    sources = {symbol.dim: _Source(op.input, number) for op in readings for number, symbol in enumerate(op.symbols)}
    rules = {slice_: functools.partial(_read, sources), set_value_with_tensor: functools.partial(_write, sources)}
    if sources:
        rewrite(program, lambda op: [rules[op.definition]] if op.definition in rules else [])


class _Source(NamedTuple):
    """The element of a tensor that a dim is read from."""

    tensor: Value
    position: int

    def element(self, b: Builder) -> Value:
        row = b.cinn.reshape(b.cast(self.tensor, INT64), [self.tensor.tensor.size])
        return sliced(b, row, {0: (self.position, 1, 1)})


def _read(sources: Mapping[Expr, _Source], op: Operation, b: Builder) -> Value | None:
    x, starts, ends = op.input, list(op["starts"]), list(op["ends"])
    dropped = normal_axes(op["decrease_axis"], x.rank)
    for number, axis in enumerate(normal_axes(op["axes"], x.rank)):
        if axis in dropped and starts[number] in sources:
            x = b.cinn.gather(x, [sources[starts[number]].element(b)], axis)
            starts[number], ends[number] = 0, 1
    if x is op.input:
        return None
    op.constraints = ()  # the gathers check their indices, and the new slice demands all the rest
    return b.slice(x, starts, ends, op["axes"], op["decrease_axis"])


def _write(sources: Mapping[Expr, _Source], op: Operation, b: Builder) -> Value | None:
    """A slice that is out of range is empty, and so is `-1:0`. Then a row is written with what it holds already."""
    (x, value), (start, *_), (end, *_) = op.operands, op["starts"] or [0], op["ends"] or [0]
    is_one_row = (op["axes"], op["steps"], op["decrease_axes"], op["none_axes"]) == ((0,), (1,), (0,), ())
    if (
        not is_one_row
        or value.rank >= x.rank
        or not {start, end} <= sources.keys()
        or not _is_next(sources[start], sources[end])
    ):
        return None
    index, size = sources[start].element(b), x.shape[0]
    is_inside = (index >= -size) & (index < size) & b.not_equal(index, -1)
    row = b.where(is_inside, index, 0)
    chosen = b.where(
        b.cinn.reshape(is_inside, [1] * x.rank), b.cinn.broadcast(value, [1, *x.shape[1:]]), b.cinn.gather(x, [row])
    )
    op.constraints = ()  # the broadcast demands what the slice did
    return b.scatter(x, row, chosen)


def _is_next(start: _Source, end: _Source) -> bool:
    """Whether the program computes the end by adding 1 to the start."""
    first, step = _lone_number(start.tensor), _lone_number(end.tensor).made_by(scale)
    if step is None or start.tensor.tensor.size != 1 or first.dtype != INT64:
        return False
    return step.input is first and uniform_value(step.operands[1]) == 1 and step["bias"] == 1


def _lone_number(value: Value) -> Value:
    stacking = value.made_by(stack)
    return stacking.operands[0] if stacking and len(stacking.operands) == 1 else value
