"""The kinds of thing that a function can reach, as far as tracing tells them apart."""

from __future__ import annotations

import collections
import enum
import functools
import random
import sys
import types
from typing import Any

import numpy as np

PACKAGE = __name__.partition(".")[0]
# We take their functions to be pure, and their modules never to change.
NUMERICAL = frozenset(["numpy", "scipy", "math", "cmath", "ml_dtypes"])
OUTPUT = frozenset(["logging", "warnings", "_warnings"])  # what these do is outside the contract
_PLAIN = frozenset(["builtins", "collections", "contextlib", "itertools"])
_PLAIN |= {"functools", "_functools", "operator", "_operator"}
_OTHER_LIBRARIES = frozenset([PACKAGE, "copy", "dataclasses", "numbers", "random", "typing"])

_IMMUTABLE_TYPE = 1 << 8

NUMBERS = (int, float, complex)
IMMUTABLE = (type(None), bool, str, bytes, range, type(...), type(NotImplemented), np.str_)
MUTABLE_CONTAINERS = (list, dict, set, collections.OrderedDict, collections.defaultdict)
GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
DESCRIPTORS = (property, staticmethod, classmethod, functools.cached_property, types.MemberDescriptorType)
MISSING: Any = type("Missing", (), {"__repr__": lambda self: "nothing"})()


class Inlined:
    """A callable that a traced function sees through, to its `__wrapped__`."""


class GrowingList:
    """A list that the function has so far only added to, as to a log. Its elements and its length need no guards."""

    def __init__(self) -> None:
        self.added: list[Any] = []


def package_of(thing: Any) -> str:
    """The top-level package that defines a module, a class, a function, or the class of any other object."""
    if isinstance(thing, types.ModuleType):
        return thing.__name__.partition(".")[0]
    if isinstance(thing, types.FunctionType):
        return str(thing.__globals__.get("__name__", "__main__")).partition(".")[0]
    if not isinstance(thing, type | types.BuiltinFunctionType) or thing.__module__ is None:
        return package_of(type(thing))
    if isinstance(thing, type) and thing.__module__ == "builtins" and not is_written_in_c(thing):
        return "__main__"  # It was made by `exec`.
    return str(thing.__module__).partition(".")[0]


def is_written_in_c(kind: type) -> bool:
    return bool(kind.__flags__ & _IMMUTABLE_TYPE)


def is_library(thing: Any) -> bool:
    package = package_of(thing)
    is_standard = isinstance(thing, types.ModuleType) and package in sys.builtin_module_names and package != "sys"
    return package in NUMERICAL | OUTPUT | _PLAIN | _OTHER_LIBRARIES or is_standard


def is_named_tuple(value: Any) -> bool:
    return isinstance(value, tuple) and hasattr(type(value), "_fields")


def is_constant(value: Any) -> bool:
    return type(value) in IMMUTABLE + NUMBERS or isinstance(value, np.generic | np.dtype | enum.Enum)
