"""Finds and calls an op's kernel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from ...ir.definition import OpDefinition, accepted_by, find_definition
from ...ir.errors import UnsupportedError

Array = Any  # of the array module in use
ArrayModule = Any
Kernel = TypeVar("Kernel", bound=Callable[..., Any])

KERNELS: dict[OpDefinition, Callable[..., Any]] = {}
_HOST_ONLY: set[Callable[..., Any]] = set()


def kernel(*names: str) -> Callable[[Kernel], Kernel]:
    """Register `function(xp, *operands, **attributes)` for these ops, or for the op of the function's own name.

    It declares the attributes it needs, with dims as plain numbers. It may also ask for `result`, the type of its first
    result, unless running it is what reveals that, and for `attributes`, all of them in a dict. It returns an array,
    or a flat list with an entry for each result.
    """

    def register(function: Kernel) -> Kernel:
        for name in names or [function.__name__.rstrip("_")]:
            KERNELS[find_definition(name)] = function
        return function

    return register


def host_only(function: Kernel) -> Kernel:
    """Marks a kernel that is only ever given NumPy: it prints, or its Python loops turn on the data."""
    _HOST_ONLY.add(function)
    return function


def has_gpu_kernel(definition: OpDefinition) -> bool:
    return definition in KERNELS and KERNELS[definition] not in _HOST_ONLY


def find_kernel(definition: OpDefinition) -> Callable[..., Any]:
    if definition not in KERNELS:
        raise UnsupportedError(f"{definition.name} has no library kernel")
    return KERNELS[definition]


def run_kernel(
    definition: OpDefinition, operands: Sequence[Any], attributes: dict[str, Any], result: Any, xp: ArrayModule = np
) -> list[Any]:
    function = find_kernel(definition)
    keywords = accepted_by(function, attributes | {"result": result, "attributes": attributes})
    with np.errstate(all="ignore"):  # NaN and infinity are results like any other
        results = function(xp, *operands, **keywords)
    # NumPy hands back a scalar where we need a 0-d array.
    return [
        np.asarray(r) if isinstance(r, np.generic) else r for r in (results if type(results) is list else [results])
    ]


def by_array_function(**functions: str) -> None:
    """Register ops whose kernel is one function of the array module: `op="function"`."""
    for op, name in functions.items():
        kernel(op)(_forward_to(name))


def _forward_to(name: str) -> Callable[..., Any]:
    return lambda xp, *operands: getattr(xp, name)(*operands)
