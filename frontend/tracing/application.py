"""Applies one op: at once on its library kernel, or, while a function is being traced, by recording it."""

from __future__ import annotations

import hashlib
from collections.abc import Hashable
from typing import Any, TypeAlias, get_args
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import DTypeLike

from ...ir.core.definition import find_definition
from ...ir.core.operations import Value, flatten, map_leaves
from ...ir.core.types import INT64, Shape, element_type
from ...ir.core.weights import unmasked
from ...ir.dims import Expr
from ...scope.buffers import in_native_order
from ...scope.device import adopted, is_foreign, is_on_device, to_host
from .eager import run_now
from .rules import call_rule
from .sizes import Size
from .trace import Trace, active_trace
from .traced import Traced

Tensor: TypeAlias = Any  # a CuPy array, a NumPy array or what converts to one; under `to_static`, a traced value

_HOST_COPIES: WeakKeyDictionary[Trace, dict[Hashable, np.ndarray]] = WeakKeyDictionary()


def apply(op: str, *operands: Any, **attributes: Any) -> Any:
    """An operand is a tensor, None, or a tuple of tensors. Several results come in a tuple."""
    if trace := active_trace():
        hints = find_definition(op).hints
        attributes = {name: _attribute(given, hints[name]) for name, given in attributes.items()}
        results = trace.builder.create(op, *map_leaves(to_value, operands), **attributes)
        return map_leaves(lambda value: Traced(value, trace), results)
    return run_now(op, map_leaves(_as_array, operands), {name: on_host(given) for name, given in attributes.items()})


def on_host(given: Any) -> Any:
    """Brings to the host an argument that decides a shape or an attribute, and may be a CuPy array."""
    return to_host(adopted(given)) if is_on_device(given) or is_foreign(given) else given


def _as_array(x: Any) -> Any:
    if not is_on_device(x := adopted(x)):
        return unmasked(x)
    return x if (trace := active_trace()) is None else _captured(x, trace)


def _captured(x: Any, trace: Trace) -> np.ndarray:
    """A program's constants are on the host. A trace shares one between uses if it is given the same array for each."""
    copies, copy = _HOST_COPIES.setdefault(trace, {}), to_host(x)
    return copies.setdefault((copy.shape, copy.dtype, hashlib.blake2b(copy.tobytes()).digest()), copy)


def _attribute(given: Any, hint: Any) -> Any:
    """A size stays symbolic if the op allows that, and is pinned if it does not."""
    if isinstance(given, list | tuple):
        return tuple(_attribute(element, hint) for element in given)
    if isinstance(given, Size):
        return given.dim if _takes_dims(hint) else int(given)
    return given.value if isinstance(given, Traced) else on_host(given)


def _takes_dims(hint: Any) -> bool:
    return hint is Expr or any(map(_takes_dims, get_args(hint)))


def to_value(x: Tensor) -> Value:
    x, trace = as_tensor(x), active_trace()
    if isinstance(x, Traced):
        return x.value
    assert isinstance(trace, Trace)
    return trace.constant(in_native_order(x))


def as_tensor(x: Any) -> Tensor:
    """An array or a traced value, with the element type that `np.asarray` would choose."""
    if isinstance(x, Traced):
        return x
    if isinstance(x, Size | Expr):
        return cast(x, INT64)
    if isinstance(x, list | tuple) and any(
        isinstance(leaf, Traced | Size) or is_on_device(leaf) or is_foreign(leaf) for leaf in flatten(x)
    ):
        return call_rule(np.stack, x)
    return _as_array(x)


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
    return apply("cast", x, dtype=dtype) if isinstance(x, Traced) else run_now("cast", (x,), {"dtype": dtype})


def dims_of(x: Tensor) -> Shape:
    """The shape in the IR's own dims, which compare without guarding the trace."""
    return x.type.shape if isinstance(x, Traced) else x.shape
