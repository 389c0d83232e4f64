"""Brings an attribute to the one form that its annotation names, or refuses it."""

from __future__ import annotations

import sys
import types
import typing
from typing import Any, Literal

import numpy as np

from ..dims import Dim, Expr
from ..errors import UnsupportedError
from . import limits
from .types import name_of

Ints = tuple[int, ...]
Floats = tuple[float, ...]
Scalar = bool | int | float | Expr
Dims = tuple[Dim, ...]

_REFUSED = object()


def conform(name: str, value: Any, hint: Any) -> Any:
    conformed = _conform(_plain(value), hint)
    if conformed is _REFUSED:
        choices = [repr(choice) for choice in typing.get_args(hint)] if typing.get_origin(hint) is Literal else []
        expected = f"one of {', '.join(choices)}" if choices else getattr(hint, "__name__", hint)
        raise UnsupportedError(f"attribute {name} cannot be {value!r:.200}; it must be {expected}")
    if isinstance(conformed, tuple) and hint != tuple[Scalar, ...]:  # those are a tensor's elements, however many
        limits.LIST.check(len(conformed))
    return conformed


def _plain(value: Any) -> Any:
    if isinstance(value, int):
        return value if -limits.INTEGER.most <= value <= limits.INTEGER.most else _as_float(value)
    if isinstance(value, Expr):
        limits.check_dim(value)
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, complex):
        raise UnsupportedError(f"an attribute cannot be the complex number {value}; make it a constant tensor")
    if isinstance(value, np.dtype):
        return name_of(value)
    return tuple(map(_plain, value)) if isinstance(value, list | tuple | range) else value


def _as_float(integer: int) -> float:
    """No integer type holds it, but a float may."""
    if abs(integer) > sys.float_info.max:
        limits.INTEGER.check(abs(integer))
    return float(integer)


def _conform(value: Any, hint: Any) -> Any:
    if hint is Any or type(value) is hint:
        return value
    origin, options = typing.get_origin(hint), typing.get_args(hint)
    if origin is tuple:
        elements = [_conform(element, options[0]) for element in (value if isinstance(value, tuple) else (value,))]
        return _REFUSED if any(element is _REFUSED for element in elements) else tuple(elements)
    if origin in (typing.Union, types.UnionType):
        return _conform_to_any(value, options)
    if origin is Literal:
        return next((option for option in options if option == value), _REFUSED)
    if isinstance(value, tuple) and len(value) == 1:  # Paddle passes a scalar as a tensor of one element
        return _conform(value[0], hint)
    if hint in (bool, int, float) and isinstance(value, int | float):
        is_exact = hint is float or (abs(value) <= limits.INTEGER.most and hint(value) == value)
        return hint(value) if is_exact else _REFUSED
    return _REFUSED


def _conform_to_any(value: Any, options: tuple[Any, ...]) -> Any:
    lone = value[0] if isinstance(value, tuple) and len(value) == 1 else value
    if type(lone) in options:
        return lone
    conformed = (_conform(value, option) for option in options)
    return next((result for result in conformed if result is not _REFUSED), _REFUSED)
