"""Lists of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ......ir import Builder
from ......ir.core.operations import Value
from ......ir.core.types import INT64
from ......ir.dialects.pd_op.structure.control_flow import build_while
from ......ir.dims import Dim
from ......ir.errors import ShapeError
from .rule import rename

# From an element of each sequence and the states, to the outputs and the next states.
Step = Callable[[Sequence[Value], Sequence[Value]], tuple[Sequence[Value], Sequence[Value]]]

rename("write_to_array", "array_write", "=Out X I")
rename("read_from_array", "array_read", "X I")
rename("lod_array_length", "array_length")
rename("tensor_array_to_tensor", "array_to_tensor")


def sliced_array(b: Builder, array: Value, start: Dim, end: Dim) -> Value:
    """Python's `array[start:end]`, copied an element at a time."""
    length = b.array_length(array)
    first, last = (b.full([1], bound, INT64) for bound in (start, end))
    first, last = (b.minimum(b.maximum(b.where(n < 0, n + length, n), 0), length) for n in (first, last))

    def copy_one(position: Value, copy: Value) -> list[Value]:
        following = position + 1
        return [following < last, following, b.array_write(copy, b.array_read(array, position), position - first)]

    return build_while(b, first < last, [first, b.create_array()], copy_one)[1]


def build_scan(
    b: Builder, sequences: Sequence[Value], states: Sequence[Value], count: int, step: Step, is_reversed: bool
) -> list[Value]:
    """Run `step` along the first axis of the sequences, and stack each of its `count` outputs in their order."""
    if not sequences or not sequences[0].rank:
        raise ShapeError(f"{b.location} needs a sequence to run along")
    length = sequences[0].shape[0]

    def trip(done: Value, *carried: Value) -> list[Value]:
        position, following = length - 1 - done if is_reversed else done, done + 1
        outputs, later = step([b.gather(each, position) for each in sequences], carried[count:])
        arrays = [b.array_write(array, each, position) for array, each in zip(carried, outputs, strict=False)]
        return [following < length, following, *arrays, *later]

    none = b.full((), 0, INT64)
    _, *results = build_while(b, none < length, [none, *(b.create_array() for _ in range(count)), *states], trip)
    stacks = (b.array_to_tensor(array, use_stack=True) for array in results[:count])
    return [b.cinn.reshape(stack, (length, *stack.shape[1:])) for stack in stacks]
