"""Computes a product of products a strip of rows at a time, so that what lies between them is never whole in memory.

Attention is the case that matters: its scores grow with the square of the sequence. It is found by the index maps of
the primitives alone, so any spelling of the softmax and any mask will do.
"""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ... import dims
from ...analysis.fusability import fused_ops, is_fusable
from ...analysis.indices import LoopNamer
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.inference import replaced
from ...core.operations import Operation, Value, map_leaves
from ...core.types import BOOL, INT64
from ...dialects import builtin
from ...dialects.pd_op.structure.control_flow import build_while
from ...dialects.primitive import inner_extents, operand_indices
from ...dims import estimate, loop_variables
from ...rewriting import rewrite
from ..canonicalize.cleanup import drop_dead_ops
from ..canonicalize.simplification import simplify
from ..decompose.decomposition import make_broadcasts_explicit
from .long_rows import MOST_WHOLE_ROWS, are_long

MOST_ROWS = 192  # in a strip. Each strip packs the other operands again, which so many rows pay for.
_LEAST_GROWTH = 4  # of the first product's result over its operands, when unknown sizes are large
_LARGE_SIZE = 1 << 12


def compute_in_strips(program: Program) -> None:
    readers: dict[Value, list[Operation]] = defaultdict(list)
    for op in program.block.walk():
        for operand in op.operands:
            readers[operand].append(op)
    fused = fused_ops(program)
    products = (op for op in program.block.walk() if op.has(Trait.CONTRACTION) and op not in fused)
    chains = {
        op: chain
        for op in products
        if (chain := _chain_ending_at(op, readers)) and are_long(op.result.shape[chain.axis], program)
    }
    if chains:
        rewrite(program, lambda op: [functools.partial(_in_strips, chains[op])] if op in chains else [])
        for tidy in (make_broadcasts_explicit, simplify, drop_dead_ops):
            tidy(program)


class _Chain(NamedTuple):
    """The ops from one contraction to the next, all of which compute each row from that row alone."""

    ops: frozenset[Operation]
    axis: int  # of the last result, along which the rows run


def _size(value: Value) -> int:
    return estimate(value.tensor.size, _LARGE_SIZE)


def _chain_ending_at(last: Operation, readers: Mapping[Value, list[Operation]]) -> _Chain | None:
    wide = max(last.operands, key=_size)
    if not is_fusable(last) or _size(wide) < _LEAST_GROWTH * _size(last.result):
        return None
    for axis, rows in enumerate(last.result.shape):
        if not dims.at_most(rows, MOST_WHOLE_ROWS) and (ops := _ops_along(last, wide, axis)):
            is_private = all(reader in ops for op in ops - {last} for reader in readers[op.result])
            return _Chain(ops, axis) if is_private else None
    return None


def _ops_along(last: Operation, wide: Value, axis: int) -> frozenset[Operation]:
    """The ops from the contractions that grow into `wide` up to `last`. There are none unless all keep rows apart."""

    @functools.cache
    def behind(value: Value, axis: int) -> frozenset[Operation]:
        op = value.producer
        if op is None or not is_fusable(op) or (axes := _operand_axes(op, axis)) is None:
            return frozenset()
        varying = [(operand, own) for operand, own in zip(op.operands, axes, strict=True) if own is not None]
        if op.has(Trait.CONTRACTION) and op is not last:
            grows = _size(value) >= _LEAST_GROWTH * max(map(_size, op.operands)) and _size(value) >= _size(wide)
            return frozenset([op] if grows and len(varying) == 1 and not _has_weights(op) else [])
        if op is last and [operand for operand, _ in varying] != [wide]:
            return frozenset()
        ops = frozenset().union(*itertools.starmap(behind, varying))
        return ops | {op} if ops else ops

    return frozenset() if _has_weights(last) else behind(last.result, axis)


def _is_square(value: Value) -> bool:
    """Whether it may be long on two sides."""
    return sum(not dims.at_most(size, MOST_ROWS) for size in value.shape[-2:]) == 2


def _has_weights(op: Operation) -> bool:
    """Then what it makes or takes has one side of a fixed length, and grows only in proportion to the rows."""
    return any(operand.made_by(builtin.parameter) for operand in op.operands)


def _operand_axes(op: Operation, axis: int) -> list[int | None] | None:
    """For each operand, its axis that goes with this one of the result, if any. None if the op mixes rows."""
    namer, rows = LoopNamer(), op.result.shape[axis]
    index = namer.outer(op.result.shape)
    if op.has(Trait.HASH) or (op.has(Trait.GENERATOR, Trait.SCAN) and op.attributes.get("axis") == axis):
        return None
    axes: list[int | None] = []
    for operand, at in zip(op.operands, operand_indices(op, index, namer.inner(inner_extents(op), index)), strict=True):
        moving = [
            number for number, position in enumerate(at) if loop_variables([position]) & loop_variables([index[axis]])
        ]
        if len(moving) > 1 or any((at[number], operand.shape[number]) != (index[axis], rows) for number in moving):
            return None
        axes.append(moving[0] if moving else None)
    return axes


def _in_strips(chain: _Chain, op: Operation, b: Builder) -> Value:
    """The strips are of one height, and the last overlaps the one before it if that leaves a remainder."""
    rows, order = op.result.shape[chain.axis], sorted(range(op.result.rank), key=lambda axis: axis != chain.axis)
    count = dims.ceil_divide(rows, MOST_ROWS)
    height = dims.ceil_divide(rows, dims.maximum(count, 1))

    def body(number: Value, result: Value) -> list[Value]:
        picks = b.minimum(number * height, rows - height) + b.cinn.iota([height])
        strip = _Strip(b, chain, picks).rows_of(op.result, chain.axis)
        return [number + 1 < count, number + 1, b.scatter(result, picks, b.transpose(strip, order))]

    start, blank = b.full((), 0, INT64), b.full([op.result.shape[axis] for axis in order], 0, op.result.dtype)
    _, result = build_while(b, b.full((), dims.minimum(count, 1), BOOL), [start, blank], body)
    return b.transpose(result, [order.index(axis) for axis in range(len(order))])


class _Strip:
    """Builds, in the body of the loop, the rows of values that `picks` names."""

    def __init__(self, b: Builder, chain: _Chain, picks: Value) -> None:
        self._b, self._chain, self._picks = b, chain, picks
        self.rows_of, self._at_hand = functools.cache(self._rows_of), functools.cache(self._copied_in)

    def _rows_of(self, value: Value, axis: int) -> Value:
        """A mask that is made from indices is made for the strip alone, as the chain's own values are."""
        op, b = value.producer, self._b
        is_cheap = op is not None and is_fusable(op) and op.has(Trait.VIEW, Trait.GENERATOR, Trait.ELEMENTWISE)
        is_rebuilt = op in self._chain.ops or (is_cheap and _is_square(value))
        if op is None or not is_rebuilt or (axes := _operand_axes(op, axis)) is None:
            return b.cinn.gather(self._at_hand(value), [self._picks], axis)
        operands = iter(
            [
                self._at_hand(x) if own is None else self.rows_of(x, own)
                for x, own in zip(op.operands, axes, strict=True)
            ]
        )
        shape = {"shape": replaced(value.shape, axis, self._picks.shape[0])} if "shape" in op.attributes else {}
        with b.at(op.location):
            strip = b.create(
                op.definition, *map_leaves(lambda _: next(operands), op.arguments), **op.attributes | shape
            )
        strip.producer.constraints += op.constraints
        return strip

    def _copied_in(self, value: Value) -> Value:
        """A view or a generator costs nothing inside a kernel, but outside the loop it would be stored."""
        if (op := value.producer) is None or not (is_fusable(op) and op.has(Trait.VIEW, Trait.GENERATOR)):
            return value
        return self._b.copy(op, {operand: self._at_hand(operand) for operand in op.operands}).result
