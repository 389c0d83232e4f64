"""The variables of the calls in progress, and the functions that are defined during a trace."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable
from types import FunctionType
from typing import Any

from ...tracing.storage import Doubt
from ..capture.attributes import Attributes
from ..capture.kinds import MISSING
from ..control.failures import Raised
from ..control.state import Holder, Variables
from .syntax import FunctionNode


class Names(Variables):
    """The variables of a call or a comprehension. Other names belong to its parents, and then to `function`."""

    def __init__(
        self,
        attributes: Attributes,
        function: FunctionType,
        node: Any,  # the function's syntax tree, if it is to be had
        own: Collection[str],
        *,
        declared_global: Collection[str] = (),
        parent: Names | None = None,
    ) -> None:
        super().__init__()
        self.attributes, self.function, self.node = attributes, function, node
        self.own, self.declared_global, self.outer = own, declared_global, parent
        self.parent = parent

    def nested(self, own: Collection[str]) -> Names:
        return Names(self.attributes, self.function, self.node, own, parent=self)

    def _home_of(self, name: str) -> tuple[Any, str]:
        """What holds the variable, and under which name."""
        if name in self.own:
            return self, name
        if self.outer is not None and name not in self.declared_global:
            return self.outer._home_of(name)
        if name in (free := self.function.__code__.co_freevars) and name not in self.declared_global:
            capture = self.attributes.capture
            origin = capture.origin_of(self.function)
            assert origin is not None
            return capture.read(f"{origin.variable}.__closure__[{free.index(name)}]", name), "cell_contents"
        return self.function.__globals__, name

    def load(self, name: str) -> Any:
        home, key = self._home_of(name)
        value = home.get(key, MISSING) if isinstance(home, Names) else self.attributes.read(home, key)
        if value is MISSING and home is self.function.__globals__:
            value = self.function.__builtins__.get(name, MISSING)
        if value is MISSING:
            kind = UnboundLocalError if isinstance(home, Names) else NameError
            raise Raised(kind(f"name {name!r} is not defined"), self.attributes.capture.feeds.trace.site)
        if isinstance(value, Doubt):
            raise value.error()
        return value

    def store(self, name: str, value: Any) -> None:
        home, key = self._home_of(name)
        if isinstance(home, Names):
            home[key] = value
        else:
            self.attributes.write(home, key, value)


class Closure(Holder):
    """A `def` or a `lambda` inside a traced function."""

    def __init__(
        self, node: FunctionNode, names: Names, signature: inspect.Signature, call: Callable[..., Any]
    ) -> None:
        self.node, self.names, self.signature, self._call = node, names, signature, call
        self.__name__ = getattr(node, "name", "<lambda>")

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._call(self, arguments, keywords)

    def held(self) -> Iterable[Any]:
        return [self.names, *(parameter.default for parameter in self.signature.parameters.values())]
