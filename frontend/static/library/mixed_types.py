"""A number whose type depends on the path, such as `max(x.sum(), 0)`, has the wider of its two types.

That must not decide the type of an array, which would then differ from NumPy's on one of the paths.
"""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from ....ir.errors import TracingError
from ...numpy.promotion import is_weak
from ...tracing import STAND_INS, Traced, python_type
from ...tracing.storage import blaming

_PROMOTING = (np.where, np.clip)


def check_mixed_types(function: Any, arguments: tuple[Any, ...], result: Any) -> None:
    """Refuses a result whose type depends on the path, unless it is a number again."""
    mixed = [each for each in arguments if isinstance(each, Traced) and each.other_type]
    is_promoting = isinstance(function, np.ufunc) or function in _PROMOTING
    if not mixed or not isinstance(result, Traced) or result.dtype == bool:
        return
    if (not is_promoting and getattr(function, "__module__", None) != "_operator") or function is operator.getitem:
        return
    operands = arguments[function is np.where :]
    others = [_type_of(each) for each in operands if isinstance(each, (*STAND_INS, np.generic, int, float, complex))]
    if not any(isinstance(each, np.dtype) for each in others):
        result.other_type = mixed[0].other_type if result.is_scalar else None
    elif _result_type(function, others) != result.dtype:
        error = TracingError(
            "the type of this result depends on the data, since an operand is a Python number on one path and another "
            "kind of number on the other. Give that one type, as in `np.float64(total)` or `float(total)`"
        )
        raise blaming(error, mixed[0].other_type and mixed[0].other_type[1])


def _type_of(operand: Any) -> Any:
    """On the path where it is a Python number."""
    if isinstance(operand, Traced):
        return operand.other_type[0] if operand.other_type else operand.weak or operand.dtype
    return python_type(operand) if is_weak(operand) else np.dtype(python_type(operand))


def _result_type(function: Any, types: list[Any]) -> np.dtype:
    types = [np.dtype(bool) if each is bool else each for each in types]
    if isinstance(function, np.ufunc) and len(types) == function.nin:
        return function.resolve_dtypes((*types, *[None] * function.nout))[-1]
    return np.result_type(*(each if isinstance(each, np.dtype) else each() for each in types))
