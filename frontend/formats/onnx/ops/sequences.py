"""Sequences and optional values.

A sequence whose length is known while the model is read is a tuple of values, and costs nothing. Any other is a tensor
array, whose tensors have one rank. An optional value is the value itself, or None.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .....ir.core import limits
from .....ir.core.inference import fixed_sizes
from .....ir.core.operations import Value
from .....ir.core.types import BOOL, INT64
from .....ir.errors import ShapeError, UnsupportedError
from ..folding import FoldingBuilder
from ..operands import axis_of, known_number, reshaped, size_in, sizes_in
from ..rules import rule

TensorSequence = tuple[Value, ...] | Value


def as_value(b: FoldingBuilder, given: Any) -> Value:
    """What a branch or a loop can hand on: a tensor, or a tensor array."""
    if isinstance(given, Value):
        return given
    if not isinstance(given, tuple):
        raise UnsupportedError("a branch or a loop cannot hand on an empty optional, or elements of a narrow type")
    array = b.create_array()
    for number, element in enumerate(given):
        array = b.array_write(array, element, b.full((), number, INT64))
    return array


def _place(b: FoldingBuilder, position: Value | None, default: int, length: int, places: int) -> int:
    place = known_number(b, position, "the position", default)
    if not -length <= place < places:
        raise ShapeError(f"position {place} is out of range for a sequence of {length}")
    return place + length if place < 0 else place


@rule("SequenceEmpty")
def empty(b: FoldingBuilder, *, dtype: int = 1) -> TensorSequence:
    return ()


@rule("SequenceConstruct")
def construct(b: FoldingBuilder, *xs: Value) -> TensorSequence:
    return xs


@rule("SequenceLength")
def length(b: FoldingBuilder, xs: TensorSequence) -> Value:
    return b.full((), len(xs), INT64) if isinstance(xs, tuple) else reshaped(b, b.array_length(xs), ())


@rule("SequenceAt")
def element_at(b: FoldingBuilder, xs: TensorSequence, position: Value) -> Value:
    if isinstance(xs, tuple) and b.array_of(position) is not None:
        return xs[_place(b, position, 0, len(xs), len(xs))]
    return b.array_read(as_value(b, xs), position)


@rule("SequenceInsert")
def insert(b: FoldingBuilder, xs: TensorSequence, x: Value, position: Value | None = None) -> TensorSequence:
    if isinstance(xs, tuple):
        limits.LIST.check(len(xs) + 1)
        place = _place(b, position, len(xs), len(xs), len(xs) + 1)
        return (*xs[:place], x, *xs[place:])
    if position:
        raise UnsupportedError("a sequence whose length only a run decides can grow only at its end")
    return b.array_write(xs, x, b.array_length(xs))


@rule("SequenceErase")
def erase(b: FoldingBuilder, xs: TensorSequence, position: Value | None = None) -> TensorSequence:
    if not isinstance(xs, tuple):
        return b.array_pop(xs, known_number(b, position, "the position", -1))[0]
    place = _place(b, position, -1, len(xs), len(xs))
    return xs[:place] + xs[place + 1 :]


@rule("ConcatFromSequence")
def join(b: FoldingBuilder, xs: TensorSequence, *, axis: int, new_axis: bool = False) -> Value:
    if isinstance(xs, tuple):
        return b.stack(xs, axis) if new_axis else b.concat(xs, axis)
    return b.array_to_tensor(xs, axis, new_axis)


@rule("SplitToSequence")
def split(
    b: FoldingBuilder, x: Value, sizes: Value | None = None, *, axis: int = 0, keepdims: bool = True
) -> TensorSequence:
    """A lone size is that of every part but the last."""
    if sizes and sizes.rank:
        return tuple(b.split(x, sizes_in(b, sizes), axis))
    extent, each = fixed_sizes(
        [x.shape[axis_of(axis, x)], size_in(b, sizes) if sizes else 1], "what is split, and each part,"
    )
    if each < 1:
        raise ShapeError("a part has at least one element")
    limits.LIST.check(extent // each)
    if not extent or not (sizes or keepdims):
        return tuple(b.unbind(x, axis))
    return tuple(b.split(x, [min(each, extent - start) for start in range(0, extent, each)], axis))


@rule("SequenceMap")
def map_(
    b: FoldingBuilder, xs: TensorSequence, *others: Any, body: Callable[..., list[Any]], outputs: int
) -> list[Any]:
    """A tensor among the inputs is given to every call."""
    if not isinstance(xs, tuple):
        raise UnsupportedError("only a sequence whose length is known before the run can be mapped")
    columns = [each if isinstance(each, tuple) else (each,) * len(xs) for each in (xs, *others)]
    rows = [body(*arguments) for arguments in zip(*columns, strict=True)]
    return [tuple(row[number] for row in rows) for number in range(outputs)]


@rule("Optional")
def optional(b: FoldingBuilder, x: Any = None, *, type: Any = None) -> Any:
    return x


@rule("OptionalHasElement")
def has_element(b: FoldingBuilder, x: Any = None) -> Value:
    return b.full((), x is not None, BOOL)


@rule("OptionalGetElement")
def get_element(b: FoldingBuilder, x: Any) -> Any:
    if x is None:
        raise ShapeError("the optional value is empty")
    return x
