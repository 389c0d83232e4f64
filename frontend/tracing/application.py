"""Applies one op: at once on its library kernel, or, while a function is being traced, by recording it."""

from __future__ import annotations

from typing import Any, TypeAlias, get_args

import numpy as np
from numpy.typing import DTypeLike

from ...executor.generator import SHARED
from ...ir import Builder
from ...ir.core import Value, flatten, map_leaves
from ...ir.definition import Trait, find_definition
from ...ir.dims import Expr
from ...ir.errors import KernelError
from ...ir.types import INT64, Shape, TensorType, element_type
from ...kernels.library import run_kernel
from .rules import call_rule
from .sizes import Size
from .trace import Trace, active_trace
from .traced import Traced

Tensor: TypeAlias = Any  # a NumPy array or what converts to one; under `to_static`, a traced value


def apply(op: str, *operands: Any, **attributes: Any) -> Any:
    """An operand is a tensor, None, or a tuple of tensors. Several results come in a tuple."""
    if trace := active_trace():
        hints = find_definition(op).hints
        attributes = {name: _attribute(given, hints[name]) for name, given in attributes.items()}
        results = trace.builder.create(op, *map_leaves(to_value, operands), **attributes)
        return map_leaves(lambda value: Traced(value, trace), results)
    return _run(op, map_leaves(np.asarray, operands), attributes)


def _run(name: str, arrays: tuple[Any, ...], attributes: dict[str, Any]) -> Any:
    b = Builder()
    values = map_leaves(lambda array: Value(TensorType(array.shape, array.dtype), b), arrays)
    layout = b.create(name, *values, **attributes)
    op = b.block.ops[-1]
    operands = (*map_leaves(_native, arrays), *op.arguments[len(arrays) :])  # those left out are None
    if op.has(Trait.RANDOM):
        operands += (SHARED.next_key(),)
    try:
        results = iter(run_kernel(op.definition, operands, op.attributes, op.results[0].type))
    except (KernelError, ArithmeticError, LookupError, ValueError) as error:
        raise KernelError(f"{error}\n  in {op.location}") from error
    return map_leaves(lambda _: _owned(next(results), arrays), layout)


def _native(array: np.ndarray) -> np.ndarray:
    return array.astype(element_type(array.dtype), copy=False)


def _owned(result: np.ndarray, operands: tuple[Any, ...]) -> np.ndarray:
    """A kernel may return a view of an operand, or a broadcast. The caller gets an array to keep or change."""
    is_shared = any(np.may_share_memory(result, operand) for operand in flatten(operands))
    return result.copy() if is_shared or not result.flags.writeable else result


def _attribute(given: Any, hint: Any) -> Any:
    """A size stays symbolic if the op allows that, and is pinned if it does not."""
    if isinstance(given, list | tuple):
        return tuple(_attribute(element, hint) for element in given)
    if isinstance(given, Size):
        return given.dim if _takes_dims(hint) else int(given)
    return given.value if isinstance(given, Traced) else given


def _takes_dims(hint: Any) -> bool:
    return hint is Expr or any(map(_takes_dims, get_args(hint)))


def to_value(x: Tensor) -> Value:
    x, trace = as_tensor(x), active_trace()
    if isinstance(x, Traced):
        return x.value
    assert isinstance(trace, Trace)
    return trace.constant(_native(x))


def as_tensor(x: Any) -> Tensor:
    """An array or a traced value, with the element type that `np.asarray` would choose."""
    if isinstance(x, Traced):
        return x
    if isinstance(x, Size | Expr):
        return cast(x, INT64)
    if isinstance(x, list | tuple) and any(isinstance(leaf, Traced | Size) for leaf in flatten(x)):
        return call_rule(np.stack, x)
    return np.asarray(x)


def cast(x: Any, dtype: DTypeLike) -> Tensor:
    """`x` itself, if it already has that type."""
    dtype = element_type(np.dtype(dtype))
    if isinstance(x, Size | Expr):
        return apply("full", shape=(), value=x, dtype=dtype)
    if type(x) in (bool, int, float):
        with np.errstate(over="ignore"):
            return np.asarray(x, dtype)
    x = as_tensor(x)
    if x.dtype == dtype:
        return x
    return apply("cast", x, dtype=dtype) if isinstance(x, Traced) else _run("cast", (x,), {"dtype": dtype})


def dims_of(x: Tensor) -> Shape:
    """The shape in the IR's own dims, which compare without guarding the trace."""
    return x.type.shape if isinstance(x, Traced) else x.shape
