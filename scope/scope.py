"""Variables by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

from ..ir.errors import NotFoundError
from ..ir.forking import Lock


class MissingVariableError(NotFoundError, KeyError):
    def __str__(self) -> str:
        return self.args[0]  # KeyError would put quotes around the message


class Scope(MutableMapping[str, Any]):
    """A mapping from names to arrays. A read falls back on the parent; a write stays in this scope."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.parent = parent
        self.lock = Lock()  # held by each run that reads or writes state here
        self._variables: dict[str, Any] = {}

    def new_scope(self) -> Scope:
        """A child, which lives for as long as someone holds it."""
        return Scope(self)

    def __getitem__(self, name: str) -> Any:
        scope: Scope | None = self
        while scope is not None:
            if name in scope._variables:
                return scope._variables[name]
            scope = scope.parent
        raise MissingVariableError(f"there is no variable {name!r}; there are: {', '.join(self) or 'none'}")

    def __setitem__(self, name: str, value: Any) -> None:
        self._variables[name] = value

    def __delitem__(self, name: str) -> None:
        if self._variables.pop(name, self) is self:
            raise MissingVariableError(f"this scope has no variable {name!r} of its own")

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._variables, *(self.parent if self.parent is not None else ())]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return f"Scope({', '.join(self)})"

    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]

    def publish(self, variables: Mapping[str, Any]) -> None:
        """Write several variables in one step: another thread sees none of them or all."""
        self._variables.update(variables)
