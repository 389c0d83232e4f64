"""Keeps `x[mask]` at the size of `x` for as long as it can, as in `x[mask] = f(x[mask])` and `x[mask].mean()`.

The selected elements are always traced as well. Those ops are dropped if nothing comes to need them.
"""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from ....ir.analysis.effects import is_pure
from ....ir.core.operations import Value
from ...numpy.elements import where
from ...tracing import STAND_INS, Traced, cast
from ...tracing.rules import RULES

_DEEPEST = 6  # ops, in comparing two masks


class Selection(NamedTuple):
    """Says of a vector that it has the elements of `whole` where `mask` is true."""

    whole: Value
    mask: Value


def _selection_of(operand: Any) -> Selection | None:
    return operand.trace.selections.get(operand.value) if isinstance(operand, Traced) else None


def _is_mask_of(key: Any, x: Any) -> bool:
    return isinstance(key, Traced) and key.dtype == bool and key.ndim > 0 and key.type.shape == x.type.shape


def _is_number(operand: Any) -> bool:
    return (
        not operand.ndim
        if isinstance(operand, Traced)
        else isinstance(operand, (*STAND_INS, int, float, complex, np.generic))
    )


def _are_equal(first: Value, second: Value, depth: int = _DEEPEST) -> bool:
    """People write a mask twice, as in `x[x > 0] = 1 / x[x > 0]`."""
    one, other = first.producer, second.producer
    if first is second or not depth or one is None or other is None:
        return first is second
    if one.definition is not other.definition or repr(one.attributes) != repr(other.attributes):
        return False
    if not is_pure(one) or one.regions or len(one.results) > 1 or len(one.operands) != len(other.operands):
        return False
    return all(_are_equal(*pair, depth - 1) for pair in zip(one.operands, other.operands, strict=True))


def note_selection(function: Any, arguments: tuple[Any, ...], result: Traced) -> None:
    trace = result.trace
    if function is operator.getitem and _is_mask_of(arguments[1], arguments[0]):
        trace.selections[result.value] = Selection(arguments[0].value, arguments[1].value)
    # The elements that are left out must not make the run fail, as a negative power of an integer would.
    if isinstance(function, np.ufunc) and not function.signature and function in RULES:
        selections = [_selection_of(each) for each in arguments if not _is_number(each)]
        if not selections or (first := selections[0]) is None or (function is np.power and result.dtype.kind in "iu"):
            return
        if all(each and _are_equal(each.mask, first.mask) for each in selections):
            wholes = [Traced(found.whole, trace) if (found := _selection_of(each)) else each for each in arguments]
            trace.selections[result.value] = Selection(function(*wholes).value, first.mask)


def without_selecting(function: Any, arguments: tuple[Any, ...]) -> Any:
    """Makes the call on whole arrays, or returns `NotImplemented`."""
    if not arguments or (selection := _selection_of(arguments[-1])) is None:
        return NotImplemented
    whole, mask = (Traced(value, arguments[-1].trace) for value in selection)
    is_write = function is operator.setitem and _is_mask_of(arguments[1], arguments[0])
    if is_write and _are_equal(arguments[1].value, mask.value):
        return arguments[0].storage.write(where(mask, cast(whole, arguments[0].dtype), arguments[0]).value)
    if len(arguments) == 1 and function is np.sum:
        return np.sum(whole, where=mask)
    if len(arguments) == 1 and function is np.mean and whole.dtype in (np.float32, np.float64):
        return np.sum(whole, where=mask) / cast(mask.sum(), whole.dtype)
    return NotImplemented
