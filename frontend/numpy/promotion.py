"""NumPy's type promotion. Our ops take operands of one element type, so the casts are made here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...ir.core.types import FLOAT32, is_half, kind_of
from ...ir.errors import ShapeError
from ..tracing import Tensor, as_tensor, cast, python_type


def is_weak(operand: Any) -> bool:
    """A Python number takes its width from the arrays beside it. A size stands for a Python int."""
    return python_type(operand) in (int, float, complex)


def _tensor_or_number(operand: Any) -> Any:
    return operand if is_weak(operand) else as_tensor(operand)


def _type_of(operand: Any) -> Any:
    return python_type(operand) if is_weak(operand) else operand.dtype


def result_type(*operands: Any) -> np.dtype:
    types = [_type_of(_tensor_or_number(operand)) for operand in operands]
    return np.result_type(*(each if isinstance(each, np.dtype) else each() for each in types))


def promoted(*operands: Any) -> tuple[Tensor, ...]:
    operands = tuple(map(_tensor_or_number, operands))
    dtype = result_type(*operands)
    return tuple(cast(operand, dtype) for operand in operands)


def for_ufunc(ufunc: np.ufunc, operands: tuple[Any, ...], dtype: Any = None) -> list[Tensor]:
    """The operands in the types of the loop that NumPy would choose."""
    operands = tuple(map(as_tensor if all(map(is_weak, operands)) else _tensor_or_number, operands))
    outputs = (None,) * ufunc.nout
    fixed: Any = {} if dtype is None else {"signature": (None,) * ufunc.nin + (np.dtype(dtype),) * ufunc.nout}
    try:
        types = ufunc.resolve_dtypes((*map(_type_of, operands), *outputs), **fixed)
    except TypeError as error:
        raise ShapeError(f"{ufunc.__name__} cannot take these element types: {error}") from None
    return [cast(operand, type) for operand, type in zip(operands, types, strict=False)]


def rounding_once(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A formula of several ops, for floats of one type. Like a single op, it computes on halves in float32."""

    def compute(*operands: Tensor) -> Tensor:
        dtype = operands[0].dtype
        return cast(formula(*(cast(x, FLOAT32) if is_half(dtype) else x for x in operands)), dtype)

    return compute


def without_bfloat16(x: Tensor, stand_in: np.dtype) -> Tensor:
    """The type to compute in, for those of NumPy's functions that have no loop for bfloat16."""
    return cast(x, stand_in) if x.dtype.name == "bfloat16" else x


def floating(x: Tensor) -> Tensor:
    """Statistics of integers are float64."""
    return x if kind_of(x.dtype) in "fc" else cast(x, np.float64)
