"""The Python code that ends each call: it makes the function's writes, and puts its results together.

All of it comes after the run, so a call that fails has changed nothing.
"""

from __future__ import annotations

import collections
import itertools
import types
from typing import Any

import numpy as np

from ...ir.errors import TracingError
from ...scope.device import is_on_device, load_cupy, to_host
from ..tracing import Live, Size, Traced, to_value
from ..tracing.storage import Doubt
from ..tracing.trees import branches_of, leaves_of
from .capture import kinds
from .capture.attributes import AttributeKey
from .capture.generalization import unused_name
from .control.state import is_unchanged, reachable
from .python.objects import ObjectRules


class Effects:
    """Writes the lines that follow the run. They find its fetches in the list `fetched`."""

    def __init__(self, rules: ObjectRules, *, is_on_device: bool) -> None:
        self._rules, self._trace, self._is_on_device = rules, rules.trace, is_on_device
        self._capture, self._attributes, self._constant = rules.capture, rules.attributes, rules.guards.constant
        self._building: list[str] = []
        self._writing: list[str] = []
        self._variables: dict[int, tuple[Any, str]] = {}
        self._numbers, self.needed_fetches = itertools.count(), list[str]()
        self._changed = [form for form, first in self._capture.containers if not is_unchanged(form, first)]
        self._shared_roots: set[Any] = {feed.storage for feed in self._capture.feeds.feeds}

    def lines(self, result: Any) -> list[str]:
        escaping = reachable([result, *self._changed, *self._attributes.written.values()])
        roots = collections.Counter(each.storage.root for each in escaping if isinstance(each, Traced))
        self._shared_roots |= {root for root, count in roots.items() if count > 1}
        returned = self._expression(result, "out")
        self._write_arrays()
        self._note_growth()
        for form in self._changed:
            self._write_container(form)
        for key, value in self._attributes.written.items():
            owner = self._attributes.owners[key.owner]
            if self._attributes.is_outside(owner) and value is not self._attributes.first.get(key, self):
                self._write_attribute(owner, key, value)
        return [*self._building, *self._writing, f"return {returned}"]

    @property
    def has_writes(self) -> bool:
        outside = (
            key for key in self._attributes.written if self._attributes.is_outside(self._attributes.owners[key.owner])
        )
        return bool(self._changed) or any(outside) or any(feed.is_written for feed in self._capture.feeds.feeds)

    def _note_growth(self) -> None:
        """A list that grows would fail its guards in every call, so the next trace tries to do without them."""
        for form, first in self._capture.containers:
            if type(form) is list and len(form) > len(first) and is_unchanged(form[: len(first)], first):
                origin = self._capture.origin_of(form)
                self._capture.growing.setdefault(origin.path if origin else "", True)

    def _fetch(self, value: Any, name: str, *, is_needed: bool = True) -> str:
        name = unused_name(name, self._trace.builder.program.fetch_names)
        self._trace.builder.fetch(value, name)
        self.needed_fetches += [name] * is_needed
        return f"fetched[{len(self.needed_fetches) - 1}]"

    def _fetch_for_snapshot(self, value: Any, name: str) -> None:
        """A call needs no fetch of an array that it has already. A program that stands alone returns them all."""
        if isinstance(value, Traced) and name.startswith("out"):
            self._fetch(value.value, name, is_needed=False)
        for key, branch in (branches_of(value) or {}).items():
            self._fetch_for_snapshot(branch, f"{name}_{key}")

    def _write_arrays(self) -> None:
        guards = self._capture.guards
        for feed in self._capture.feeds.feeds:
            if feed.storage is None or not feed.is_written:
                continue
            array = guards.today[feed.variable]
            if isinstance(array, np.ndarray) and not guards.decide(f"{feed.variable}.flags.writeable"):
                raise TracingError(f"the function writes to {feed.name}, which is read-only; pass a .copy()")
            fetched = self._fetch(feed.storage.read(), f"new_{feed.name}")
            if self._is_on_device:
                self._writing.append(f"{self._constant(_copy_across)}({feed.variable}, {fetched})")
            else:
                self._writing.append(f"{feed.variable}[...] = {fetched}")

    def _keep_distinct(self, form: Any, others: list[Any]) -> str:
        """A write to one object is no write to another, so later calls must not give one object for both."""
        variables = [origin.variable for each in [form, *others] if (origin := self._capture.origin_of(each))]
        for variable in variables[1:]:
            if variable != variables[0]:
                self._capture.guards.require(f"{variables[0]} is not {variable}")
        return variables[0]

    def _write_container(self, form: Any) -> None:
        variable = self._keep_distinct(form, [each for each, _ in self._capture.containers if type(each) is type(form)])
        origin = self._capture.origin_of(form)
        contents = self._contents(form, f"new_{origin and origin.path}")
        if any(log.added is form for log in self._capture.logs):
            self._writing.append(f"{variable}.extend({contents})")
        elif isinstance(form, list):
            self._writing.append(f"{variable}[:] = {contents}")
        else:
            self._writing += [f"{variable}.clear()", f"{variable}.update({contents})"]

    def _write_attribute(self, owner: Any, key: AttributeKey, value: Any) -> None:
        if isinstance(owner, dict | type):
            target = self._constant(owner)
        else:
            target = self._keep_distinct(owner, [x for x in self._capture.objects.values() if type(x) is type(owner)])
        self._writing.append(self._assignment(owner, target, key.name, value, f"new_{key.name}"))

    def _assignment(self, owner: Any, target: str, name: str, value: Any, label: str) -> str:
        if isinstance(owner, dict):
            return (
                f"{target}.pop({name!r}, None)"
                if value is kinds.MISSING
                else f"{target}[{name!r}] = {self._expression(value, label)}"
            )
        base = "type" if isinstance(owner, type) else "object"
        if value is kinds.MISSING:
            return f"{self._constant(_delete)}({base}, {target}, {name!r})"
        return f"{base}.__setattr__({target}, {name!r}, {self._expression(value, label)})"

    def _expression(self, value: Any, name: str) -> str:
        """The code for what plain Python would have in place of the value. `name` is for any fetch that it needs."""
        if isinstance(value, Doubt):
            raise value.error()
        if origin := self._capture.origin_of(value):
            self._fetch_for_snapshot(value, name)
            return origin.variable
        if isinstance(value, Live):
            return value.variable
        if kinds.is_constant(value) or isinstance(value, type | types.ModuleType | np.ufunc):
            return self._constant(value)
        if id(value) in self._variables:
            self._fetch_for_snapshot(value, name)
        else:
            variable = f"r{next(self._numbers)}"
            if self._rules.is_object(value):
                self._variables[id(value)] = value, variable
                self._build_object(value, variable, name)
            else:
                self._building.append(f"{variable} = {self._built(value, name)}")
                self._variables[id(value)] = value, variable
        return self._variables[id(value)][1]

    def _build_object(self, value: Any, variable: str, name: str) -> None:
        kind = self._constant(type(value))
        self._building.append(f"{variable} = {kind}.__new__({kind})")
        for key, attribute in self._attributes.written.items():
            if key.owner == id(value) and attribute is not kinds.MISSING:
                self._building.append(self._assignment(value, variable, key.name, attribute, f"{name}_{key.name}"))

    def _built(self, value: Any, name: str) -> str:
        if isinstance(value, Size):
            return f"int({self._fetch(to_value(value), name)})"
        if isinstance(value, Traced):
            return self._array(value, name)
        if type(value) is slice:
            return f"slice(*{self._expression((value.start, value.stop, value.step), name)})"
        if type(value) in (list, dict, set):
            return self._contents(value, name)
        if type(value) in (tuple, frozenset, collections.OrderedDict):
            return f"{self._constant(type(value))}({self._contents(value, name)})"
        if kinds.is_named_tuple(value):
            return f"tuple.__new__({self._constant(type(value))}, {self._contents(value, name)})"
        raise TracingError(
            f"a traced function cannot return a {type(value).__name__} that it has made, or leave one in an object"
        )

    def _contents(self, container: Any, name: str) -> str:
        if isinstance(container, dict):
            pairs = (f"{self._expression(k, name)}: {self._expression(v, f'{name}_{k}')}" for k, v in container.items())
            return f"{{{', '.join(pairs)}}}"
        elements = ", ".join(self._expression(each, f"{name}_{number}") for number, each in enumerate(container))
        return f"set([{elements}])" if isinstance(container, set) else f"[{elements}]"

    def _array(self, array: Traced, name: str) -> str:
        """A view of an array that the caller has too is taken again from that one, and so shares its memory."""
        if array.origin and array.storage.view and array.storage.root in self._shared_roots and not self._is_on_device:
            function, arguments, keywords = array.origin
            if any(isinstance(leaf, Traced) and leaf.has_new_shape for leaf in leaves_of(arguments)):
                raise TracingError(
                    "an array whose shape was assigned leaves the function beside a view of it; use reshape"
                )
            self._fetch_for_snapshot(array, name)
            given, named = self._expression(list(arguments), "base"), self._expression(keywords, "base")
            return f"{self._constant(function)}(*{given}, **{named})"
        fetched = self._fetch(array.value, name)
        if array.weak:
            return f"{fetched}.item()"
        return f"{fetched}[()]" if array.is_scalar else fetched


def _copy_across(target: Any, source: Any) -> None:
    if not is_on_device(target):
        target[...] = to_host(source)
    elif is_on_device(source):
        target[...] = source
    else:
        with target.device:
            target[...] = load_cupy().asarray(source)


def _delete(base: Any, owner: Any, name: str) -> None:
    if name in getattr(owner, "__dict__", [name]):
        base.__delattr__(owner, name)
