"""Gives the traced function its own form of each value that it reaches, and guards what that form takes for granted."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ....ir.core.types import is_half
from ....ir.errors import FeedError, TracingError
from ....scope.device import adopted, is_foreign, is_on_device
from ...tracing import Traced
from ...tracing.trees import branches_of
from ..spec import InputSpec
from . import kinds
from .feeds import FeedList
from .generalization import Lessons
from .overlap import memory_of, owner_of, view_of_memory


class Origin(NamedTuple):
    """Where each call finds a value."""

    variable: str
    path: str
    is_argument: bool = False


class Capture:
    """Arrays become feeds and containers are copied. Other objects stay as they are, and are read when asked."""

    def __init__(self, feeds: FeedList, lessons: Lessons, growing: dict[str, bool]) -> None:
        self.growing, self.logs = growing, list[kinds.GrowingList]()
        self.feeds, self.guards, self._lessons = feeds, feeds.guards, lessons
        self.containers: list[tuple[Any, Any]] = []  # each of our copies, and a copy of that as it was at first
        self.objects: dict[int, Any] = {}  # those whose attributes are read through guards
        self._origins: dict[int, tuple[Any, Origin]] = {}  # by the id of our form
        self._forms: dict[int, tuple[Any, str]] = {}  # by the id of the value, where identity matters
        self._memories: dict[int, tuple[Traced, str]] = {}

    def origin_of(self, form: Any) -> Origin | None:
        return self._origins[id(form)][1] if id(form) in self._origins else None

    def adopt(self, value: Any, path: str) -> Any:
        """Our form of a value that is the same object in every call."""
        return self.read(self.guards.constant(value), path)

    def read(self, expression: str, path: str, *, is_argument: bool = False, spec: Any = None) -> Any:
        origin = Origin(self.guards.read(expression), path, is_argument)
        value = self.guards.today[origin.variable]
        if id(value) in self._forms:
            form, variable = self._forms[id(value)]
            self.guards.require(f"{origin.variable} is {variable}")
            return form
        if isinstance(spec, InputSpec):
            return self._array(value, origin, lambda: self.feeds.declared(origin.variable, path, spec))
        if spec is not None and (branches_of(value) or {}).keys() != (branches_of(spec) or {}).keys():
            raise FeedError(f"an argument of type {type(value).__name__} is not nested like its input_spec, {spec}")
        if type(value) in (tuple, frozenset, *kinds.MUTABLE_CONTAINERS) or kinds.is_named_tuple(value):
            return self._container(value, origin, branches_of(spec) or {})
        return self._leaf(value, origin)

    def _remember(self, form: Any, origin: Origin, *, has_identity: bool) -> Any:
        self._origins.setdefault(id(form), (form, origin))
        if has_identity:
            self._forms[id(self.guards.today[origin.variable])] = form, origin.variable
        return form

    def _require_type(self, variable: str) -> None:
        self.guards.require(f"type({variable}) is {self.guards.constant(type(self.guards.today[variable]))}")

    def _leaf(self, value: Any, origin: Origin) -> Any:
        variable, path, is_argument = origin
        if type(value) is np.ndarray or is_on_device(value):
            return self._array(value, origin, lambda: self._fed(variable, origin))
        if type(value) in kinds.NUMBERS or _is_numpy_number(value):
            return self._number(value, origin)
        if type(value) in (str, bytes, range, np.str_) or isinstance(value, np.dtype):
            self.guards.require_same(variable)
            return value
        if isinstance(value, np.ndarray) or kinds.package_of(type(value)) in ("pandas", "xarray", "polars"):
            raise TracingError(
                f"{path} is a {type(value).__name__}, which does not behave as a plain array does; "
                "convert it first, with np.asarray or .filled()"
            )
        if not isinstance(value, type) and is_foreign(value):
            self._require_type(variable)
            converted = self.guards.read(f"{self.guards.constant(adopted)}({variable})")
            return self._array(value, origin, lambda: self._fed(converted, origin))
        if (parts := self._from_parts(value, origin)) is not None:
            return self._remember(parts, origin, has_identity=False)
        if _is_fixed(value):
            self.guards.require_identical(variable)
            return value
        self._require_type(variable)
        self.objects[id(value)] = value
        if isinstance(value, types.FunctionType):
            code, namespace = map(self.guards.constant, (value.__code__, value.__globals__))
            self.guards.require(f"{variable}.__code__ is {code} and {variable}.__globals__ is {namespace}")
        is_record = is_argument and dataclasses.is_dataclass(value) and path != "self"
        return self._remember(value, origin._replace(is_argument=is_record), has_identity=True)

    def _number(self, value: Any, origin: Origin) -> Any:
        if isinstance(value, np.generic) and origin.is_argument and not self._lessons.is_exact:
            self.feeds.generalizer.has_generalized = True
            return self.feeds.array(origin.variable, origin.path, is_argument=True)
        if self.feeds.generalizer.is_changing(origin.path, value):
            return self.feeds.live(origin.variable)
        self.guards.require_same(origin.variable)
        return value

    def _array(self, value: Any, origin: Origin, feed: Callable[[], Traced]) -> Traced:
        return self._remember(feed(), origin, has_identity=id(value) in self._lessons.repeated)

    def _fed(self, variable: str, origin: Origin) -> Traced:
        guards = self.guards
        if (owner := id(owner_of(guards.today[variable]))) not in self._lessons.overlapping:
            return self.feeds.array(variable, origin.path, is_argument=origin.is_argument)
        self._require_type(variable)
        found = guards.read(f"{guards.constant(owner_of)}({variable})")
        if owner not in self._memories:
            memory = guards.read(f"{guards.constant(memory_of)}({variable})")
            self._memories[owner] = self.feeds.array(memory, f"{origin.path}_memory", is_argument=False), found
        guards.require(f"{found} is {self._memories[owner][1]}")
        return view_of_memory(self.feeds, self._memories[owner][0], variable, origin.path)

    def _from_parts(self, value: Any, origin: Origin) -> Any:
        """A slice, a bound method or a wrapper is made anew from our forms of its parts."""

        def part(name: str, path: str = "") -> Any:
            self._require_type(origin.variable)
            return self.read(f"{origin.variable}.{name}", path or f"{origin.path}_{name.strip('_')}")

        if isinstance(value, kinds.Inlined):
            return part("__wrapped__", origin.path)
        if type(value) is slice:
            return slice(part("start"), part("stop"), part("step"))
        if type(value) is functools.partial:
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        owner = (
            getattr(value, "__self__", None) if isinstance(value, types.MethodType | types.BuiltinMethodType) else None
        )
        is_users = isinstance(value, types.MethodType) and not kinds.is_library(value.__func__)
        if is_users and not isinstance(owner, kinds.GENERATORS):
            return types.MethodType(part("__func__"), part("__self__", "self"))
        if owner is None or isinstance(owner, types.ModuleType):
            return None
        self.guards.require(f"{origin.variable}.__name__ == {value.__name__!r}")
        return getattr(part("__self__"), value.__name__)

    def _container(self, value: Any, origin: Origin, specs: dict[Any, Any]) -> Any:
        variable, guards = origin.variable, self.guards
        self._require_type(variable)

        if type(value) is list and self.growing.get(origin.path) and not specs:
            self.logs.append(log := kinds.GrowingList())
            self.containers.append((log.added, []))
            self._remember(log.added, origin, has_identity=False)
            return self._remember(log, origin, has_identity=True)

        def element(key: Any) -> Any:
            expression, path = f"{variable}[{guards.constant(key)}]", f"{origin.path}_{key}"
            return self.read(expression, path, is_argument=origin.is_argument, spec=specs.get(key))

        if isinstance(value, list | tuple):
            guards.require(f"len({variable}) == {len(value)}")
        else:
            guards.require(f"{guards.constant(_keys_of)}({variable}) == {guards.constant(_keys_of(value))}")
            if not all(map(_is_plain_key, value)):
                raise TracingError(f"the keys of {origin.path} must be strings, numbers, classes or tuples of those")
        if isinstance(value, tuple):
            form = tuple.__new__(type(value), map(element, range(len(value))))
            return self._remember(form, origin, has_identity=False) if form else form
        if isinstance(value, frozenset):
            return value
        form = self._remember(value.copy(), origin, has_identity=True)
        if isinstance(value, collections.defaultdict):
            guards.require_identical(guards.read(f"{variable}.default_factory"))
            if value.default_factory not in (None, list, dict, set, int, float):
                raise TracingError(f"{origin.path} has a default_factory that cannot be traced; use a plain dict")
        for key in () if isinstance(value, set) else range(len(value)) if isinstance(value, list) else value:
            form[key] = element(key)
        self.containers.append((form, form.copy()))
        return form


def _keys_of(container: Any) -> list[Any]:
    return [*container, *map(type, container)]


def _is_plain_key(key: Any) -> bool:
    return all(map(_is_plain_key, key)) if isinstance(key, tuple) else kinds.is_constant(key) or isinstance(key, type)


def _is_numpy_number(value: Any) -> bool:
    """To NumPy a bfloat16 is no number."""
    return isinstance(value, np.number | np.bool_) or (isinstance(value, np.generic) and is_half(value.dtype))


def _is_fixed(value: Any) -> bool:
    """Whether its identity says all that a trace needs to know of it. Classes and modules are read through guards."""
    if type(value) in kinds.IMMUTABLE or isinstance(value, type | types.ModuleType | enum.Enum | np.ufunc):
        return True
    if isinstance(value, (*kinds.DESCRIPTORS, np.finfo, np.iinfo)) or type(value).__name__ == "_tuplegetter":
        return True
    if isinstance(value, types.FunctionType):
        return kinds.is_library(value)
    if isinstance(value, types.BuiltinFunctionType) or "cython_function" in type(value).__name__:
        return True
    if kinds.package_of(value) not in kinds.NUMERICAL:
        return kinds.package_of(value) in kinds.OUTPUT
    # Such as `np.sum`, `np.mgrid` and `scipy.stats.norm`. Any other object of theirs may have state.
    homes = (getattr(value, "__module__", ""), "numpy", "scipy.stats")
    return any(value is each for home in homes if home in sys.modules for each in vars(sys.modules[home]).values())
