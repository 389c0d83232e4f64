"""Lists of tensors."""

from __future__ import annotations

from ......ir import Builder
from ......ir.core.operations import Value
from ......ir.core.types import INT64
from ......ir.dialects.pd_op.structure.control_flow import build_while
from ......ir.dims import Dim
from .rule import rename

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
