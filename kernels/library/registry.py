"""Finds and calls an op's kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...ir.core.definition import OpDefinition, accepted_by, find_definition
from ...ir.core.locations import Location
from ...ir.core.operations import flatten, map_leaves
from ...ir.core.types import FLOAT32, is_half, kind_of
from ...ir.errors import KernelError, UnsupportedError

Array = Any  # of the array module in use
ArrayModule = Any
LibraryKernel = TypeVar("LibraryKernel", bound=Callable[..., Any])

KERNEL_FAILURES = (KernelError, ArithmeticError, LookupError, MemoryError, ValueError)  # that data can cause

KERNELS: dict[OpDefinition, Callable[..., Any]] = {}
_HOST_ONLY: set[Callable[..., Any]] = set()
_KEEP_HALVES: set[Callable[..., Any]] = set()


def is_cupy(xp: ArrayModule) -> bool:
    """For the few kernels that must get round a function which CuPy lacks, or in which it differs from NumPy."""
    return xp is not np


def kernel(*names: str) -> Callable[[LibraryKernel], LibraryKernel]:
    """Register `function(xp, *operands, **attributes)` for these ops, or for the op of the function's own name.

    It declares the attributes it needs, with dims as plain numbers. It may also ask for `result`, the type of its first
    result, unless running it is what reveals that, and for `attributes`, all of them in a dict. It returns an array,
    or a flat list with an entry for each result.
    """

    def register(function: LibraryKernel) -> LibraryKernel:
        for name in names or [function.__name__.rstrip("_")]:
            KERNELS[find_definition(name)] = function
        return function

    return register


def host_only(function: LibraryKernel) -> LibraryKernel:
    """Marks a kernel that is only ever given NumPy: it prints, or its Python loops turn on the data."""
    _HOST_ONLY.add(function)
    return function


def keeps_halves(function: LibraryKernel) -> LibraryKernel:
    """Marks a kernel that is given float16 and bfloat16 as they are: it only moves them, or rounds by itself."""
    _KEEP_HALVES.add(function)
    return function


def runs_on_cupy(definition: OpDefinition) -> bool:
    return definition in KERNELS and KERNELS[definition] not in _HOST_ONLY


def find_kernel(definition: OpDefinition) -> Callable[..., Any]:
    if definition not in KERNELS:
        raise UnsupportedError(f"{definition.name} has no library kernel")
    return KERNELS[definition]


def run_kernel(
    definition: OpDefinition, operands: Sequence[Any], attributes: dict[str, Any], result: Any, xp: ArrayModule = np
) -> list[Any]:
    """The operands are arrays of `xp`, but for a draw's key, which may be on the host."""
    function = find_kernel(definition)
    with np.errstate(all="ignore"):  # NaN and infinity are results like any other
        if function in _KEEP_HALVES or not _touches_halves(operands, result):
            return _call(function, xp, operands, attributes, result)
        return _call_in_float32(function, xp, operands, attributes, result)


def _call(
    function: Callable[..., Any], xp: ArrayModule, operands: Sequence[Any], attributes: dict[str, Any], result: Any
) -> list[Any]:
    results = function(
        xp, *operands, **accepted_by(function, attributes | {"result": result, "attributes": attributes})
    )
    # NumPy hands back a scalar where we need a 0-d array.
    return [
        np.asarray(r) if isinstance(r, np.generic) else r for r in (results if type(results) is list else [results])
    ]


def _touches_halves(operands: Sequence[Any], result: Any) -> bool:
    return (result is not None and is_half(result.dtype)) or any(is_half(x.dtype) for x in flatten(operands))


def _call_in_float32(
    function: Callable[..., Any], xp: ArrayModule, operands: Sequence[Any], attributes: dict[str, Any], result: Any
) -> list[Any]:
    """An op's float results have one type: that of its first result, or failing that of its first float operand."""
    narrow = next(x.dtype for x in flatten([result, operands]) if kind_of(x.dtype) == "f")
    operands = map_leaves(lambda x: x.astype(FLOAT32) if is_half(x.dtype) else x, operands)
    if result is not None and is_half(result.dtype):
        result = result.with_dtype(FLOAT32)
        halves = [name for name in attributes if name.endswith("dtype") and attributes[name] in ("float16", "bfloat16")]
        attributes = attributes | dict.fromkeys(halves, FLOAT32.name)
    results = _call(function, xp, operands, attributes, result)
    return [r.astype(narrow, copy=False) if r.dtype == FLOAT32 else r for r in results]


def by_array_function(**functions: str) -> None:
    """Register ops whose kernel is one function of the array module: `op="function"`."""
    for op, name in functions.items():
        kernel(op)(_forward_to(name))


def _forward_to(name: str) -> Callable[..., Any]:
    return lambda xp, *operands: getattr(xp, name)(*operands)


def failure_at(location: Location, error: Exception) -> KernelError:
    """One of `KERNEL_FAILURES`, as the user should see it."""
    return KernelError(f"{'there is not enough memory: ' * isinstance(error, MemoryError)}{error}\n  in {location}")
