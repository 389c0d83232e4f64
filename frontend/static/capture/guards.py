"""The Python code that starts each call. It reads what the trace read, and tests that the trace is still right."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

MISS = object()  # what a call returns if a guard fails


class Guards:
    """Each line runs as it is added, so the trace sees exactly what later calls will test.

    A line has no effects, and one that raises an exception counts as a failed guard.
    """

    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.today: dict[str, Any] = {"args": args, "kwargs": kwargs}  # each variable, in the call being traced
        self._constants: dict[str, Any] = {"MISS": MISS}
        self._names: dict[int | str, str] = {}
        self._lines: dict[str, None] = {}
        self._numbers = itertools.count()

    def constant(self, value: Any) -> str:
        if id(value) not in self._names:
            self._names[id(value)] = name = f"c{next(self._numbers)}"
            self._constants[name] = value
        return self._names[id(value)]

    def read(self, expression: str, *, anew: bool = False) -> str:
        """The variable that holds the expression's value."""
        if anew or expression not in self._names:
            today = eval(expression, self._constants, self.today)
            self._names[expression] = name = f"v{next(self._numbers)}"
            self.today[name], self._lines[f"{name} = {expression}"] = today, None
        return self._names[expression]

    def require(self, condition: str) -> None:
        self._lines[f"if not ({condition}): return MISS"] = None

    def decide(self, condition: str) -> bool:
        outcome = bool(eval(condition, self._constants, self.today))
        self.require(condition if outcome else f"not ({condition})")
        return outcome

    def require_same(self, variable: str) -> None:
        """Equality is not enough: 1 == 1.0 == True and 0.0 == -0.0, yet each traces differently."""
        value = self.today[variable]
        name, kind = self.constant(value), self.constant(type(value))
        is_equal = f"{variable} == {name}" if value == value and value != 0 else f"repr({variable}) == {repr(value)!r}"
        if isinstance(value, complex):
            is_equal = f"repr({variable}) == {repr(value)!r}"
        self.require(f"{variable} is {name} or type({variable}) is {kind} and {is_equal}")

    def require_identical(self, variable: str) -> None:
        self.require(f"{variable} is {self.constant(self.today[variable])}")

    def function(self, body: Sequence[str]) -> Callable[[tuple[Any, ...], dict[str, Any]], Any]:
        """A function of a call's `args` and `kwargs`, which goes on to `body` if every guard holds."""
        lines = ["try:", *(f"    {line}" for line in self._lines), "except Exception:", "    return MISS", *body]
        source = "\n    ".join(["def call(args, kwargs):", *lines])
        exec(compile(source, "<to_static>", "exec"), namespace := dict(self._constants))
        return namespace["call"]
