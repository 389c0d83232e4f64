"""The table of how to trace each NumPy function. `frontend/numpy` fills it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from ...ir.errors import UnsupportedError

NumpyRule = TypeVar("NumpyRule", bound=Callable[..., Any])

RULES: dict[Any, Callable[..., Any]] = {}

_signature = functools.cache(inspect.signature)


def rule(*functions: Any) -> Callable[[NumpyRule], NumpyRule]:
    """Trace these functions by this one. It has NumPy's names for the arguments it handles; others are refused."""

    def register(implementation: NumpyRule) -> NumpyRule:
        RULES.update(dict.fromkeys(functions, implementation))
        return implementation

    return register


def call_rule(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if function not in RULES:
        raise UnsupportedError(f"{full_name(function)} cannot be traced")
    try:
        _signature(RULES[function]).bind(*arguments, **keywords)
    except TypeError as error:
        raise UnsupportedError(f"{full_name(function)} cannot be traced with these arguments: {error}") from None
    return RULES[function](*arguments, **keywords)


def full_name(function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{full_name(owner)}.{name}"
    if isinstance(function, np.ufunc) and getattr(np, name, None) is not function:
        return name
    holder = getattr(function, "__objclass__", owner if isinstance(owner, type) else type(owner))
    module = getattr(function, "__module__", None) or holder.__module__
    return f"{module.partition('._')[0]}.{getattr(function, '__qualname__', name)}".removeprefix("builtins.")
