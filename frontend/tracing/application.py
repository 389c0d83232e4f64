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
from ...ir.dims import Dim, Expr
from ...scope.buffers import in_native_order
from ...scope.device import adopted, is_foreign, is_on_device, to_host
from .eager import run_now
from .live import Live
from .rules import call_rule
from .sizes import Size, to_dim
from .trace import Trace, active_trace
from .traced import Traced

Tensor: TypeAlias = Any  # a CuPy array, a NumPy array or what converts to one; under `to_static`, a traced value

_HOST_COPIES: WeakKeyDictionary[Trace, dict[Hashable, np.ndarray]] = WeakKeyDictionary()


def apply(op: str, *operands: Any, **attributes: Any) -> Any:
    """An operand is a tensor, None, or a tuple of tensors. Several results come in a tuple."""
    if trace := active_trace():
        definition = find_definition(op)
        attributes = {name: _attribute(given, definition.hints[name]) for name, given in attributes.items()}
        with trace.locating(definition.name):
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
    if isinstance(given, Live):
        return given.pinned()
    if not isinstance(given, Traced):
        return on_host(given)
    return as_dim(given) if not given.ndim and given.dtype.kind in "iu" and _takes_dims(hint) else given.value


def as_dim(number: Any) -> Dim:
    """An integer as a dim. All uses of one traced integer share a symbol, so that `x[:i]` is as long as `y[:i]`."""
    if not isinstance(number, Traced):
        return to_dim(number)
    if number.known is not None:
        return int(number)
    return number.formula() if number.formula else read_dim(number)


def read_dim(number: Traced) -> Dim:
    trace, value = number.trace, number.value
    if value.contents is not None:
        return value.contents.item()
    if value not in trace.dims_read or trace.dims_read[value][0] not in trace.open_blocks:
        with trace.locating("builtin.read_dims"):
            trace.dims_read[value] = trace.builder.block, trace.builder.builtin.read_dims(value).contents.item()
    return trace.dims_read[value][1]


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
    if isinstance(x, Live):
        return cast(x, np.asarray(x.today).dtype)
    if isinstance(x, list | tuple) and any(
        isinstance(leaf, Traced | Size | Live) or is_on_device(leaf) or is_foreign(leaf) for leaf in flatten(x)
    ):
        return call_rule(np.stack, x)
    return _as_array(x)


def cast(x: Any, dtype: DTypeLike) -> Tensor:
    """`x` itself, if it already has that type."""
    dtype = element_type(np.dtype(dtype))
    if isinstance(x, Size | Expr):
        return apply("full", shape=(), value=x, dtype=dtype)
    if isinstance(x, Live):
        return Traced(x.source.feed_number(x, dtype), x.trace)
    if type(x) in (bool, int, float, complex):
        with np.errstate(over="ignore"):
            return np.asarray(x, dtype)
    x = as_tensor(x)
    if isinstance(x, Traced) and x.weak:
        x = _in_range(Traced(x.value, x.trace), dtype) if x.weak is int else Traced(x.value, x.trace)
    if x.dtype == dtype:
        return x
    return apply("cast", x, dtype=dtype) if isinstance(x, Traced) else run_now("cast", (x,), {"dtype": dtype})


def _in_range(number: Traced, dtype: np.dtype) -> Traced:
    """NumPy refuses a Python integer that its type cannot hold."""
    if dtype.kind not in "iu" or dtype == INT64:
        return number
    low, high = np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(INT64).max)
    return provided((number >= low) & (number <= high), number, f"a Python integer fits in {dtype}")


def provided(condition: Tensor, x: Tensor, what: str) -> Traced:
    """`x`, in a run that fails unless `condition` holds in every element.

    The check is an integer division by the condition, because that fuses, can be saved, and runs on every target.
    """
    trace = active_trace()
    assert trace is not None
    with trace.locating(f"the check that {what}"):
        is_checked = apply("floor_divide", np.ones((), INT64), cast(condition, INT64))
        return apply("where", cast(is_checked, bool), x, np.zeros((), x.dtype))


def dims_of(x: Tensor) -> Shape:
    """The shape in the IR's own dims, which compare without guarding the trace."""
    return x.type.shape if isinstance(x, Traced) else x.shape
