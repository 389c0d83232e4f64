"""Chooses the order of axes in memory for tensors that only fusions see.

A kernel is fastest when it writes along the axis that it naturally runs along: the weights' output channels for a
contraction, and otherwise whichever axis its largest input is contiguous in. That axis goes last. So a network becomes
channels-last at its first convolution and stays so, with no rule for any one op. The transposes that this adds are
views inside the kernels, and cost nothing.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...analysis.indices import LoopNamer
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.operations import Block, Operation, Value
from ...core.types import Index
from ...dialects import builtin, cinn_op
from ...dialects.primitive import inner_extents, operand_indices
from ...dims import estimate, loop_variables

_FULL_VECTOR = 8  # elements


class Read(NamedTuple):
    value: Value
    at: Index
    is_contracted: bool


def choose_layouts(program: Program) -> None:
    _lay_out(program.builder, program.block, {})


def _lay_out(b: Builder, block: Block, values: dict[Value, Value]) -> None:
    pinned = {value for op in block.ops if op.definition is not cinn_op.fusion for value in op.reads()}
    moved: dict[Value, int] = {}  # for each value that is laid out anew, the axis that went last
    ops, block.ops = block.ops, []
    for op in ops:
        if op.definition is cinn_op.fusion:
            for number, result in enumerate(op.results):
                axis = None if result in pinned else _natural_axis(op, number, moved)
                if axis is not None and axis != _last_axis(result):
                    moved[result] = axis
            if not moved.keys().isdisjoint((*op.operands, *op.results)):
                with b.inside(block), b.at(op.location):
                    _rebuild(b, op, moved, values)
                continue
        op.replace_operands(values)
        for region in op.regions if not op.has(Trait.ISOLATED) else ():
            _lay_out(b, region, values)
        block.ops.append(op)


def _last_axis(value: Value) -> int | None:
    return max((axis for axis, size in enumerate(value.shape) if size != 1), default=None)


def _natural_axis(fusion: Operation, number: int, moved: dict[Value, int]) -> int | None:
    result = fusion.body.yielded[number]
    index = LoopNamer().outer(result.shape)
    reads = list(_reads(fusion, result, index))
    for value, at, source, fewest in _candidates(reads, moved):
        axes = [axis for axis, dim in enumerate(index) if loop_variables([dim]) & loop_variables([at[source]])]
        if len(axes) == 1 and min(estimate(result.shape[axes[0]]), estimate(value.shape[source])) >= fewest:
            return axes[0]
    return None


def _candidates(reads: list[Read], moved: dict[Value, int]) -> Iterator[tuple[Value, Index, int, int]]:
    """Axes of operands that the kernel would like to run along, best first, with the least size that is worth it."""
    contracted = [read for read in reads if read.is_contracted]
    weights = [read for read in contracted if read.value.made_by(builtin.parameter)]
    for value, at, _ in weights[:1]:
        for axis in sorted(range(value.rank), key=lambda axis: -estimate(value.shape[axis])):
            yield value, at, axis, _FULL_VECTOR
    if reads and (weights or not contracted):
        value, at, _ = max(contracted or reads, key=lambda read: estimate(read.value.tensor.size))
        if (axis := moved.get(value, _last_axis(value))) is not None:
            yield value, at, axis, _FULL_VECTOR // 2


def _reads(fusion: Operation, result: Value, index: Index) -> Iterator[Read]:
    """The operands behind one result, each with one index that it is read at."""
    (body,), namer = fusion.regions, LoopNamer()
    wanted = {result: (index, False)}
    for op in reversed(body.ops_before_yield):
        if op.result in wanted:
            at, is_contracted = wanted[op.result]
            indices = operand_indices(op, at, namer.inner(inner_extents(op), at))
            for operand, operand_index in zip(op.operands, indices, strict=True):
                short, _ = namer.shortened(operand.shape, operand_index)
                wanted.setdefault(operand, (short, is_contracted or op.has(Trait.CONTRACTION)))
    for operand, argument in zip(fusion.operands, body.arguments, strict=True):
        if argument in wanted:
            yield Read(operand, *wanted[argument])


def _rebuild(b: Builder, fusion: Operation, moved: dict[Value, int], values: dict[Value, Value]) -> None:
    body = fusion.body

    def order(value: Value) -> list[int]:
        return sorted(range(value.rank), key=lambda axis: axis == moved[value])

    def laid_out(*arguments: Value) -> list[Value]:
        inside = {
            old: b.transpose(new, [order(operand).index(axis) for axis in range(new.rank)]) if operand in moved else new
            for operand, old, new in zip(fusion.operands, body.arguments, arguments, strict=True)
        }
        for op in body.ops_before_yield:
            b.copy(op, inside)
        pairs = zip(fusion.results, body.yielded, strict=True)
        return [
            b.transpose(inside[value], order(result)) if result in moved else inside[value] for result, value in pairs
        ]

    operands = [values.get(operand, operand) for operand in fusion.operands]
    results = b.cinn.fusion(operands, regions=[b.region([operand.type for operand in operands], laid_out)])
    values.update(zip(fusion.results, results, strict=True))
