"""Ops that give the same elements another shape."""

from __future__ import annotations

import numpy as np

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axis, replaced
from ....core.operations import Operation, Value
from ....core.types import TensorType, size_of
from ....dims import Constraint, Dim, Expr
from ....errors import ShapeError
from ... import cinn_op

RANK_GUESS = "the rank of a squeeze was settled before this size was known"


def by_sign(entry: Dim, positive: Dim, zero: Dim, negative: Dim) -> Dim:
    """A size computed from other sizes is taken as it is; only a number, or data, can carry a special meaning."""
    if not isinstance(entry, int) and not any(symbol.signed for symbol in entry.symbols):
        return entry
    return dims.select(entry - 1, positive, dims.select(entry, zero, negative))


@pd_op.define()
def reshape(check: Inference, x: TensorType, *, shape: Dims, exact: bool = False) -> TensorType:
    """A 0 copies the size of that axis, unless `x` is empty, and one -1 takes what is left.

    With `exact`, which Paddle lacks, every entry is a size: a computed one that turns out to be 0 must not copy.
    """
    if exact:
        return cinn_op.reshape.infer(check, x, shape=shape)
    if shape.count(-1) > 1 or any(isinstance(entry, int) and entry < -1 for entry in shape):
        raise ShapeError(f"{list(shape)} is not a shape to reshape to")
    copied = [x.shape[axis] if axis < x.rank and x.size != 0 else 0 for axis in range(len(shape))]
    given = [by_sign(entry, dims.maximum(entry, 1), copy, 1) for entry, copy in zip(shape, copied, strict=True)]
    known = size_of(given)
    is_open = any(by_sign(entry, entry, entry, -2) != entry for entry in shape)
    rest = x.size // known if is_open else 0
    result = [by_sign(entry, size, size, rest) for entry, size in zip(shape, given, strict=True)]
    check.equal(x.size, size_of(result), "a reshape keeps the number of elements")
    return x.with_shape(check.sizes(result))


@pd_op.define()
def flatten(x: TensorType, *, start_axis: int = 0, stop_axis: int = -1) -> TensorType:
    start, stop = normal_axis(start_axis, x.rank), normal_axis(stop_axis, x.rank) + 1
    if start >= stop:
        raise ShapeError("start_axis comes after stop_axis")
    return x.with_shape([*x.shape[:start], size_of(x.shape[start:stop]), *x.shape[stop:]])


@pd_op.define()
def squeeze(check: Inference, x: TensorType, *, axis: Ints = ()) -> TensorType:
    """Drops the named axes, or all, where their size is 1. For an unknown size the rank rests on a guess."""
    named, guesses = {normal_axis(number, x.rank) for number in axis}, rank_guesses(x, axis)
    for guess in guesses.values():
        check.require(guess)
    dropped = {number for number, size in enumerate(x.shape) if size == 1 or (named and number in guesses)}
    return x.with_shape(size for number, size in enumerate(x.shape) if number not in dropped & (named or dropped))


def rank_guesses(x: TensorType, axis: Ints) -> dict[int, Constraint]:
    """By axis. As in Paddle, an unknown size is taken for 1 if its axis is named. A rebuild mends a wrong guess."""
    named = {normal_axis(number, x.rank) for number in axis}
    unknown = {number: size for number, size in enumerate(x.shape) if isinstance(size, Expr)}
    if named:
        return {
            number: Constraint(unknown[number], "equal", 1, RANK_GUESS) for number in sorted(named & unknown.keys())
        }
    distances = {number: dims.maximum(size - 1, 1 - size) for number, size in unknown.items()}
    return {number: Constraint(1, "be at most", distance, RANK_GUESS) for number, distance in distances.items()}


@pd_op.define()
def unsqueeze(x: TensorType, *, axis: Ints) -> TensorType:
    shape = x.shape
    for number in axis:
        position = normal_axis(number, len(shape) + 1)
        shape = (*shape[:position], 1, *shape[position:])
    return x.with_shape(shape)


def _as_reshape(b: Builder, x: Value, *, result: TensorType) -> Value:
    return b.cinn.reshape(x, result.shape)


def _same_elements(op: Operation, x: np.ndarray) -> np.ndarray:
    return x


for _definition in (reshape, flatten, squeeze, unsqueeze, cinn_op.reshape):
    _definition.folding(_same_elements)
for _definition in (reshape, flatten, squeeze, unsqueeze):
    _definition.to_cinn(_as_reshape)


def along_axis(b: Builder, vector: Value, axis: int, rank: int) -> Value:
    """A vector, shaped to broadcast along one axis of a tensor of this rank."""
    return b.cinn.reshape(vector, replaced((1,) * rank, axis, vector.tensor.size))
