"""Runs a function whose source we cannot use: one typed at a prompt or made by `exec`, or a generator.

Python runs its code, but every object that it can reach is a proxy that goes through the same rules as in any other
function. Only its branches and loops are out of our hands, so those cannot depend on the data.
"""

from __future__ import annotations

import contextlib
import dis
import operator
import types
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....ir.errors import Error, TracingError
from ...tracing import STAND_INS
from ...tracing.trees import leaves_of, map_tree
from ..capture.kinds import MISSING, is_constant
from ..control.failures import Raised
from ..control.state import Variables
from .objects import ObjectRules
from .scopes import Names
from .syntax import codes_in

_UNSEEN = {
    "PUSH_EXC_INFO": "`try` or `with`",
    "STORE_GLOBAL": "an assignment to a global",
    "DELETE_GLOBAL": "`del` of a global",
    "IMPORT_NAME": "`import`",
    "LOAD_BUILD_CLASS": "`class`",
    "MATCH_CLASS": "a class pattern",
}


class OpaqueGlobals(dict[str, Any]):
    """The globals of the function, and of any that it defines."""

    def __init__(self, runner: OpaqueRunner, names: Names) -> None:
        super().__init__(__name__=names.function.__globals__.get("__name__", "__main__"))
        self.runner, self.names = runner, names

    def __missing__(self, name: str) -> Any:
        return self.runner.exposed(self.names.load(name))


class _Proxy:
    def __init__(self, runner: OpaqueRunner, target: Any) -> None:
        vars(self).update(_runner=runner, _target=target)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array") or name in ("__dlpack__", "__cuda_array_interface__"):
            raise AttributeError(name)
        return self._runner.apply(getattr, (self, name), {})

    def __setattr__(self, name: str, value: Any) -> None:
        self._runner.apply(setattr, (self, name, value), {})

    def __delattr__(self, name: str) -> None:
        self._runner.apply(delattr, (self, name), {})

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._runner.apply(self._target, arguments, keywords)

    def __eq__(self, other: object) -> Any:
        return self._runner.apply(operator.eq, (self, other), {})

    def __hash__(self) -> int:
        return id(self._target)

    def __bool__(self) -> bool:
        return bool(self._runner.apply(bool, (self,), {}))

    def __len__(self) -> int:
        return operator.index(self._runner.apply(len, (self,), {}))

    def __iter__(self) -> Iterator[Any]:
        return map(self._runner.exposed, self._runner.rules.iterate(self._target))

    def __getitem__(self, key: Any) -> Any:
        return self._runner.apply(operator.getitem, (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        self._runner.apply(operator.setitem, (self, key, value), {})

    def __repr__(self) -> str:
        return self._runner.apply(repr, (self,), {})


class OpaqueRunner:
    def __init__(self, rules: ObjectRules) -> None:
        self.rules = rules
        self._proxies: dict[int, _Proxy] = {}

    def _needs_proxy(self, value: Any) -> bool:
        if isinstance(value, type):  # These must go on serving as element types.
            return value not in (bool, int, float, complex) and not issubclass(value, np.generic | BaseException)
        is_data = is_constant(value) or isinstance(value, (*STAND_INS, slice, set, frozenset, Iterator, BaseException))
        return self.rules.is_object(value) or not (is_data or isinstance(value, _Proxy) or is_own_function(value))

    def exposed(self, value: Any) -> Any:
        leaves = [leaf for leaf in leaves_of(value) if self._needs_proxy(leaf)]
        if not leaves:
            return value
        if leaves[0] is not value and type(value) is tuple:
            return tuple(map(self.exposed, value))
        return self._proxies.setdefault(id(value), _Proxy(self, value))

    def apply(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        keywords = {name: _unwrapped(value) for name, value in keywords.items()}
        return self.exposed(self.rules.call(function, [_unwrapped(each) for each in arguments], keywords))

    def run(self, function: types.FunctionType, names: Names | None, arguments: Any, keywords: dict[str, Any]) -> Any:
        """`names` is None for a function that another opaque one has defined."""
        builder = self.rules.trace.builder
        if names is None and builder.block is not builder.program.block and _rebinds(function):
            raise TracingError(f"{function.__name__} assigns to an outer variable in a branch or a loop")
        arguments, keywords = list(map(self.exposed, arguments)), {k: self.exposed(v) for k, v in keywords.items()}
        with self._running(function, (arguments, keywords)):
            result = (function if names is None else self._rebuilt(function, names))(*arguments, **keywords)
        return self._resuming(function, result) if isinstance(result, types.GeneratorType) else _unwrapped(result)

    def _resuming(self, function: types.FunctionType, generator: Iterator[Any]) -> Iterator[Any]:
        while True:
            with self._running(function, ()):
                element = next(generator, MISSING)
            if element is MISSING:
                return
            yield _unwrapped(element)

    @contextlib.contextmanager
    def _running(self, function: types.FunctionType, given: Any) -> Iterator[None]:
        """A stand-in may be the cause of any exception in such code, so none of them reaches the user's `except`."""
        state, trace = self.rules.state, self.rules.trace
        site, trace.site = trace.site, None
        state.calls.append(Variables(given=given))
        try:
            with trace.in_rule(False):
                yield
        except Raised:
            raise
        except Exception as error:
            trace.site = _last_site(error, function)
            if isinstance(error, Error):
                raise
            if isinstance(error.__cause__, Error):  # NumPy hides why it could not store a traced value in an array
                raise error.__cause__ from None
            raise TracingError(f"{function.__name__} raised {type(error).__name__}: {error}") from error
        finally:
            state.calls.pop()
        trace.site = site

    def _rebuilt(self, function: types.FunctionType, names: Names) -> types.FunctionType:
        _check(function)
        cells = [_cell(self, names, name) for name in function.__code__.co_freevars]
        defaults, keyword_defaults = defaults_of(self.rules, function)
        rebuilt = types.FunctionType(
            function.__code__, OpaqueGlobals(self, names), None, tuple(map(self.exposed, defaults)), tuple(cells)
        )
        rebuilt.__kwdefaults__ = {name: self.exposed(value) for name, value in keyword_defaults.items()}
        return rebuilt


def is_own_function(value: Any) -> bool:
    return isinstance(value, types.FunctionType) and isinstance(value.__globals__, OpaqueGlobals)


def defaults_of(rules: ObjectRules, function: types.FunctionType) -> tuple[tuple[Any, ...], dict[str, Any]]:
    origin = rules.capture.origin_of(function)
    assert origin is not None

    def read(name: str) -> Any:
        is_set = getattr(function, name)
        return is_set and rules.capture.read(f"{origin.variable}.{name}", f"{function.__name__}_{name.strip('_')}")

    return read("__defaults__") or (), read("__kwdefaults__") or {}


def _cell(runner: OpaqueRunner, names: Names, name: str) -> types.CellType:
    value = runner.rules.unless(NameError, lambda: names.load(name))
    return types.CellType() if value is MISSING else types.CellType(runner.exposed(value))


def _unwrapped(value: Any) -> Any:
    if not any(isinstance(leaf, _Proxy) for leaf in leaves_of(value)):
        return value
    return map_tree(lambda leaf: leaf._target if isinstance(leaf, _Proxy) else leaf, value)


def _rebinds(function: types.FunctionType) -> bool:
    free = function.__code__.co_freevars
    instructions = (each for code in codes_in(function.__code__) for each in dis.get_instructions(code))
    return any(each.opname in ("STORE_DEREF", "DELETE_DEREF") and each.argval in free for each in instructions)


def _check(function: types.FunctionType) -> None:
    names = {each.opname for code in codes_in(function.__code__) for each in dis.get_instructions(code)}
    found = [what for name, what in _UNSEEN.items() if name in names] + ["`nonlocal`"] * _rebinds(function)
    if found:
        raise TracingError(
            f"{function.__name__} has {found[0]}, and to_static cannot see into it: its source is not to be found, or "
            "it holds `yield`, `class` or `match`. Define it without those, in a file or a notebook"
        )


def _last_site(error: BaseException, function: types.FunctionType) -> str | None:
    site, entry = None, error.__traceback__
    while entry:
        if isinstance(entry.tb_frame.f_globals, OpaqueGlobals):
            site = f"{entry.tb_frame.f_code.co_filename}:{entry.tb_lineno}"
        entry = entry.tb_next
    return site or f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"
