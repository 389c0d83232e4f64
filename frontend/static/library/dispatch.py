"""Decides what becomes of a call of a library's function: a constant, our ops, or a call on the host."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir.core.types import SHORT_NAMES
from ....ir.errors import TracingError, UnsupportedError
from ...numpy.scalars import as_python
from ...numpy.ufuncs import special_rule
from ...tracing import STAND_INS, Live, Size, Trace, Traced, active_trace, as_tensor, call_rule, python_type, to_value
from ...tracing.rules import RULES, full_name
from ...tracing.storage import always, never
from ...tracing.trees import leaves_of, map_tree
from .host import call_on_host
from .masks import note_selection, without_selecting
from .mixed_types import check_mixed_types

_MOST_KNOWN = 4096  # the elements of a constant that is still computed with while tracing
_NUMBERS = (bool, int, float, complex, np.generic)
_WRITERS = frozenset([operator.setitem, np.copyto, np.fill_diagonal, np.put, np.place, np.putmask, np.put_along_axis])
_FILLERS = frozenset([np.zeros, np.ones, np.empty, np.full, np.ndarray, np.eye, np.identity, np.arange])
_GIVE_ARRAYS = _FILLERS | {np.where, np.array, np.asarray, np.copy, np.zeros_like, np.ones_like, np.empty_like}
_GIVE_ARRAYS |= {np.full_like, np.tensordot, np.select, np.broadcast_to}
_GO_BY_LAYOUT = frozenset([np.reshape, np.ravel, np.ascontiguousarray])  # in giving a view or a copy
_KEEP_KIND = frozenset([np.astype, np.reshape, np.squeeze])
# These take a changing number as data. For other functions it may be an axis or a size, and so is pinned.
_TAKE_NUMBERS = frozenset([operator.getitem, operator.setitem, np.copyto, np.where, np.clip, np.array, np.full])
_TAKE_NUMBERS |= {np.full_like, np.isclose, np.allclose, np.fill_diagonal, np.asarray}
_GIVE_PYTHON = frozenset([np.allclose, np.array_equal])
# Their rules are right for complex operands. Other functions of complex numbers run on the host.
_TAKE_COMPLEX = _WRITERS | _GIVE_ARRAYS | _KEEP_KIND | {operator.getitem, np.transpose, np.ravel, np.swapaxes}
_TAKE_COMPLEX |= {np.add, np.subtract, np.multiply, np.divide, np.matmul, np.equal, np.not_equal, np.sum, np.stack}
_TAKE_COMPLEX |= {np.concatenate, np.expand_dims, np.moveaxis, np.flip, np.shape, np.ndim, np.size, np.iscomplexobj}
_TAKE_COMPLEX |= {np.isrealobj, np.isscalar, np.result_type, np.ndarray.item, np.real, np.imag, np.ascontiguousarray}
_TAKE_COMPLEX |= {np.absolute, np.conjugate, np.angle, np.power, np.fft.fft, np.fft.fft2, np.fft.fftn, np.fft.ifft}
_TAKE_COMPLEX |= {np.fft.ifft2, np.fft.ifftn, np.dot, complex, operator.add, operator.sub, operator.mul}
# The first argument of any other function is an array, though it may be given as a list or a number.
_TAKE_OTHERS_FIRST = _FILLERS | _WRITERS | {np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack, np.select}
_TAKE_OTHERS_FIRST |= {np.array, np.asarray, np.asanyarray, np.einsum, np.fromfunction, np.result_type, np.isscalar}
_UNKNOWN = object()


def dispatch(function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if (trace := active_trace()) is None:
        raise TracingError("a traced value is used outside the function, branch or loop body that made it")
    is_users = not trace.is_in_rule
    with trace.in_rule():
        if isinstance(function, np.ufunc) and len(arguments) > function.nin:
            arguments, keywords = arguments[: function.nin], keywords | {"out": arguments[function.nin :]}
        if function in _GO_BY_LAYOUT and any(type(x) is str and x in "KA" for x in (*arguments, *keywords.values())):
            raise TracingError("an order that depends on the layout of memory cannot be traced; use 'C' or 'F'")
        keywords = dict(keywords)
        out = keywords.pop("out", None)
        mask = keywords.pop("where", True) if isinstance(function, np.ufunc) else True
        result = (_users_call if is_users else _traced)(trace, function, arguments, keywords)
        if is_users and out is None and "dtype" not in keywords:
            check_mixed_types(function, arguments, result)
        return result if out is None else _written_to(out, result, mask, keywords.get("casting"))


def _written_to(out: Any, result: Any, mask: Any, casting: str | None) -> Any:
    if isinstance(out, tuple):
        pairs = zip(out, result if isinstance(result, tuple) else [result], strict=True)
        written = [each if target is None else _written_to(target, each, mask, casting) for target, each in pairs]
        return tuple(written) if len(written) > 1 else written[0]
    result = as_tensor(result).astype(out.dtype) if casting == "unsafe" else result
    call_rule(np.copyto, out, result if mask is True else call_rule(np.where, mask, result, out))
    return out


def _is_writer(function: Any) -> bool:
    return function in _WRITERS or (
        isinstance(getattr(function, "__self__", None), np.ufunc) and function.__name__ == "at"
    )


def _users_call(trace: Trace, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    leaves = leaves_of((arguments, keywords))
    lives = [leaf for leaf in leaves if isinstance(leaf, Live)]
    if lives and not keywords and _gives_number(function) and all(isinstance(x, (Live, *_NUMBERS)) for x in arguments):
        return lives[0].source.derive(function, *arguments)
    if function is np.fromfunction:
        return _recorded(trace, function, arguments, keywords)
    is_symbolic = function in _FILLERS or any(isinstance(leaf, Traced) for leaf in leaves)
    if is_symbolic and any(isinstance(leaf, Size | Live) for leaf in leaves):
        return _recorded(trace, function, arguments, keywords)
    if _is_large_filler(function, arguments) or (known := _folded(trace, function, arguments, keywords)) is _UNKNOWN:
        return _recorded(trace, function, arguments, keywords)
    return known


def _gives_number(function: Any) -> bool:
    """Whether it does so when it is given numbers."""
    is_conversion = isinstance(function, type) and function is not np.ndarray
    return is_conversion or isinstance(function, np.ufunc) or _module_of(function) in ("math", "builtins")


def _module_of(function: Any) -> str | None:
    return getattr(function, "__module__", None)


def _is_large_filler(function: Any, arguments: tuple[Any, ...]) -> bool:
    if function not in _FILLERS or not arguments:
        return False
    sizes = leaves_of(arguments[:2] if function is np.arange else arguments[0])
    count = math.prod(int(size) or 1 for size in sizes if isinstance(size, int | np.integer))
    return count ** (2 if function in (np.eye, np.identity) else 1) > _MOST_KNOWN


def _is_known(leaf: Any) -> bool:
    if isinstance(leaf, Traced):
        return leaf.known is not None
    return not isinstance(leaf, Size) or leaf.trace.knows(leaf.dim)


def plain(leaf: Any) -> Any:
    """What Python would have for a stand-in whose value is known. That may pin it."""
    if isinstance(leaf, Traced):
        known = np.asarray(leaf)
        return known.item() if leaf.weak else known[()] if leaf.is_scalar else known
    return int(leaf) if isinstance(leaf, Size) else leaf.pinned() if isinstance(leaf, Live) else leaf


def _folded(trace: Trace, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    """Calls the function now, if its operands are the same in every run."""
    leaves = leaves_of((arguments, keywords))
    if not all(map(_is_known, leaves)):
        return _UNKNOWN
    if not isinstance(function, np.ufunc) and function in (np.empty, np.ndarray, np.empty_like):
        function = np.zeros_like if function is np.empty_like else np.zeros
    given, named = map_tree(plain, (arguments, keywords))
    if _is_writer(function) and isinstance(target := arguments[0] if arguments else None, Traced):
        function(changed := given[0].copy(), *given[1:], **named)
        target.storage.write(constant(trace, changed).value)
        return None
    result = function(*given, **named)
    arrays = [leaf for leaf in leaves_of(result) if isinstance(leaf, np.ndarray)]
    operands = [leaf.known for leaf in leaves if isinstance(leaf, Traced) and not leaf.is_scalar]
    may_share = bool(operands) and function in _GO_BY_LAYOUT
    if not may_share and not any(
        array is operand or np.may_share_memory(array, operand) for array in arrays for operand in operands
    ):
        return map_tree(lambda leaf: constant(trace, leaf) if isinstance(leaf, np.ndarray) else leaf, result)
    views = _recorded(trace, function, arguments, keywords)
    if isinstance(views, Traced) and isinstance(result, np.ndarray):
        trace.known[views.value] = result
    return views


def constant(trace: Trace, array: np.ndarray) -> Traced:
    """Every array that the function makes is traced, so that traced values can index it and be written to it."""
    if type(array) is not np.ndarray or array.dtype.name not in SHORT_NAMES:
        what = f"an array of {array.dtype}" if type(array) is np.ndarray else f"a {type(array).__name__}"
        raise TracingError(f"{what} cannot be traced; use a plain array of numbers")
    bits = array.tobytes() if array.size <= _MOST_KNOWN else None
    is_uniform = bits and bits == bits[: array.itemsize] * array.size and array.dtype.kind in "bif"
    with trace.locating("pd_op.full"):
        value = trace.builder.full(array.shape, array.flat[0].item(), array.dtype) if is_uniform else to_value(array)
    traced = Traced(value, trace)
    traced.is_scalar, traced.storage.is_contiguous = False, always if array.flags.c_contiguous else never
    if bits is not None:
        trace.known[value] = known = array.copy("K")
        known.flags.writeable = False
    return traced


def _recorded(trace: Trace, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if not isinstance(function, np.ufunc) and function not in _TAKE_NUMBERS and _module_of(function) != "_operator":
        arguments, keywords = map_tree(lambda leaf: _setting(leaf, function), (arguments, keywords))
    special_rule(function)
    is_listed = arguments and (type(arguments[0]) in (list, tuple) or isinstance(arguments[0], np.generic))
    if is_listed and function in RULES and function not in _TAKE_OTHERS_FIRST and not isinstance(function, np.ufunc):
        arguments = (
            (call_rule(np.array, arguments[0]), *arguments[1:]) if _module_of(function) == "numpy" else arguments
        )
    if not keywords and (result := without_selecting(function, arguments)) is not NotImplemented:
        return result
    result = _traced(trace, function, arguments, keywords)
    if not keywords and isinstance(result, Traced):
        note_selection(function, arguments, result)
    operands = [leaf for leaf in leaves_of((arguments, keywords)) if isinstance(leaf, Traced)]
    if function in _GIVE_PYTHON:
        return as_python(result)
    if isinstance(result, Traced) and not any(result is operand for operand in operands):
        _describe(result, function, operands, keywords)
        result.origin = (function, *map_tree(lambda leaf: leaf, (arguments, keywords)))
    for number, part in enumerate(result if isinstance(result, list | tuple) else ()):
        if isinstance(part, Traced) and part.storage.view:
            part.origin = (
                functools.partial(_part_of, function),
                (number, *map_tree(lambda leaf: leaf, (arguments, keywords))),
                {},
            )
    return result


def _part_of(function: Any, number: int, arguments: Any, keywords: dict[str, Any]) -> Any:
    return function(*arguments, **keywords)[number]


def _setting(leaf: Any, function: Any) -> Any:
    if isinstance(leaf, Live) and (function in RULES or not isinstance(leaf.today, float)):
        return leaf.pinned()
    return leaf


def _describe(result: Traced, function: Any, operands: list[Traced], keywords: dict[str, Any]) -> None:
    """Whether NumPy gives an array or a scalar, and whether it lays that out row by row."""
    if function in _GIVE_ARRAYS or (function in _KEEP_KIND and operands and not operands[0].is_scalar):
        result.is_scalar = False
    if function in _FILLERS and function in RULES and keywords.get("order", "C") == "C":
        result.storage.is_contiguous = always
    elif not result.storage.view and (isinstance(function, np.ufunc) or function in _GIVE_ARRAYS) and result.ndim > 1:
        layouts = [operand.storage.is_contiguous for operand in operands if operand.ndim > 1]
        result.storage.is_contiguous = lambda: "order" not in keywords and all(layout() for layout in layouts)


def _traced(trace: Trace, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if function in RULES and (function in _TAKE_COMPLEX or not any(map(_is_complex, leaves_of(arguments)))):
        try:
            return call_rule(function, *arguments, **keywords)
        except UnsupportedError:
            if function in (operator.getitem, operator.setitem):
                raise
    if any(name.startswith("overwrite") and given is not False for name, given in keywords.items()):
        raise TracingError(f"{full_name(function)} may not overwrite its operands here; leave that keyword out")
    arguments, keywords = map_tree(as_operand, (arguments, keywords))
    if _is_writer(function):
        changed = call_on_host(trace, full_name(function), _on_a_copy(function), arguments, keywords)
        return call_rule(np.copyto, arguments[0], changed)
    if isinstance(function, np.ufunc) and not keywords:
        arguments = tuple(_ufunc_operand(each) for each in arguments)
    return call_on_host(trace, full_name(function), function, arguments, keywords)


def _is_complex(leaf: Any) -> bool:
    return (
        leaf.dtype.kind == "c" if isinstance(leaf, Traced | np.ndarray | np.generic) else python_type(leaf) is complex
    )


def _ufunc_operand(operand: Any) -> Any:
    return as_python(operand) if type(operand) in (int, float) and abs(operand) < 2**63 else operand


def as_operand(leaf: Any) -> Any:
    """An argument for a host call. Integers are pinned where they can be, since they often decide a result's shape."""
    if not isinstance(leaf, STAND_INS) or isinstance(leaf, Traced):
        return leaf
    if issubclass(python_type(leaf), int | np.integer) and _is_known(leaf):
        return plain(leaf)
    return as_tensor(leaf) if issubclass(python_type(leaf), np.generic) else as_python(leaf)


def _on_a_copy(writer: Callable[..., Any]) -> Callable[..., np.ndarray]:
    def call(target: np.ndarray, *arguments: Any, **keywords: Any) -> np.ndarray:
        writer(changed := target.copy(), *arguments, **keywords)
        return changed

    return call
