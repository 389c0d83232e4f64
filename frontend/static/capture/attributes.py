"""The attributes of objects and classes, global variables and the cells of closures, as the traced function sees them.

Tracing changes none of them. A write is kept here, and each call makes it after its run.
"""

from __future__ import annotations

import keyword
import types
from typing import Any, NamedTuple

from ...tracing.storage import Doubt
from .inputs import Capture
from .kinds import MISSING


class AttributeKey(NamedTuple):
    owner: int  # the id of an object, a class, a cell, or the dict of a module's globals
    name: str


class Attributes:
    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.written: dict[AttributeKey, Any] = {}
        self.owners: dict[int, Any] = {}
        self.first: dict[AttributeKey, Any] = {}  # what has been read from outside

    def read(self, owner: Any, name: str) -> Any:
        """What the owner itself holds under the name, or `MISSING`. No class or descriptor has a say in it."""
        self.owners[id(owner)], key = owner, AttributeKey(id(owner), name)
        value = self.written[key] if key in self.written else self.original(key)
        if isinstance(value, Doubt):
            raise value.error()
        return value

    def write(self, owner: Any, name: str, value: Any) -> None:
        self.owners[id(owner)], self.written[AttributeKey(id(owner), name)] = owner, value

    def is_outside(self, owner: Any) -> bool:
        """Whether it was there before the call. The function made any other."""
        return isinstance(owner, dict | type) or id(owner) in self.capture.objects

    def original(self, key: AttributeKey) -> Any:
        if key not in self.first:
            owner = self.owners[key.owner]
            self.first[key] = self._captured(owner, key.name) if self.is_outside(owner) else MISSING
        return self.first[key]

    def _captured(self, owner: Any, name: str) -> Any:
        guards = self.capture.guards
        if isinstance(owner, dict | type):
            namespace, path = (owner, name) if isinstance(owner, dict) else (vars(owner), f"{owner.__name__}_{name}")
            if name in namespace:
                return self.capture.read(f"{guards.constant(namespace)}[{name!r}]", path)
            guards.require(f"{name!r} not in {guards.constant(namespace)}")
            return MISSING
        origin = self.capture.origin_of(owner)
        assert origin is not None
        variable, is_cell = origin.variable, isinstance(owner, types.CellType)
        if is_cell or isinstance(getattr(type(owner), name, None), types.MemberDescriptorType):
            if not _is_set(owner, name):
                guards.require(f"not {guards.constant(_is_set)}({variable}, {name!r})")
                return MISSING
            expression = f"{variable}.{name}"
        elif name in getattr(owner, "__dict__", ()):
            # A guard must not run the user's `__getattr__`.
            is_plain = name.isidentifier() and not keyword.iskeyword(name) and not hasattr(type(owner), "__getattr__")
            expression = f"{variable}.{name}" if is_plain else f"{variable}.__dict__[{name!r}]"
        else:
            if hasattr(owner, "__dict__"):
                guards.require(f"{name!r} not in {variable}.__dict__")
            return MISSING
        path = origin.path if is_cell else f"{origin.path}_{name}"
        return self.capture.read(expression, path, is_argument=origin.is_argument)


def _is_set(owner: Any, name: str) -> bool:
    try:
        object.__getattribute__(owner, name)
    except (AttributeError, ValueError):
        return False
    return True
