"""The elements of small tensors, where they follow from the program and its dims.

This is how `shape -> slice -> stack -> reshape` comes to need no kernel.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..dims import Expr
from .definition import Trait
from .operations import Operation, Value, map_leaves
from .types import UINT32, UINT64, TensorType, kind_of

MOST_ELEMENTS = 32


def objects(elements: Any) -> np.ndarray:
    return np.asarray(elements, dtype=object)


def attach_contents(op: Operation) -> None:
    has_rule = op.definition.find_contents or op.definition.fold
    if not has_rule or not all(map(is_small, op.results)) or (found := _found_contents(op)) is None:
        return
    for result, elements in zip(op.results, found if len(op.results) > 1 else [found], strict=True):
        stored = [as_element(element, result.dtype) for element in objects(elements).flat]
        if None not in stored:
            result.contents = objects(stored).reshape(tuple(map(int, result.shape)))


def _found_contents(op: Operation) -> Any:
    if find := op.definition.find_contents:
        return find(op)
    if (fold := op.definition.fold) and all(operand.contents is not None for operand in op.operands):
        return fold(op, *map_leaves(lambda operand: operand.contents, op.arguments))
    return None


def is_small(value: Value) -> bool:
    """Whether it may have contents. Those become attributes, and no attribute is a complex number."""
    type = value.type
    if not isinstance(type, TensorType) or kind_of(type.dtype) == "c":
        return False
    return type.is_static and int(type.size) <= MOST_ELEMENTS


def as_element(number: Any, dtype: np.dtype) -> Any:
    """`number` as a tensor of this type would hold it, or None for a dim that the type might not hold."""
    if number is None:
        return None
    if isinstance(number, Expr):
        return number if kind_of(dtype) == "b" or (dtype.itemsize >= 4 and kind_of(dtype) != "u") else None
    if isinstance(number, float) and dtype in (UINT32, UINT64):  # NumPy leaves one that does not fit to the processor
        number = int(number) if -(2**63) < number < 2 ** (63 + (dtype == UINT64)) else -(2**63)
    if isinstance(number, int) and not isinstance(number, bool) and kind_of(dtype) in "iu":
        number = np.uint64(number % 2**64)
    with np.errstate(all="ignore"):
        return np.asarray(number).astype(dtype).item()


def uniform_value(value: Value) -> Any:
    """The number that every element of `value` is known to be, or None."""
    if value.contents is not None and value.contents.size:
        first = value.contents.flat[0]
        return first if all(repr(element) == repr(first) for element in value.contents.flat) else None
    if value.producer and value.producer.has(Trait.FILL) and kind_of(value.dtype) != "c":
        return as_element(value.producer["value"], value.dtype)
    return None
