"""Decides what each call is: the user's code to go into, a library's function to trace, or plain Python to run."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import logging
import operator
import re
import types
import warnings
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ....ir.errors import TracingError
from ...numpy.scalars import as_python
from ...tracing import STAND_INS, Live, Traced, python_type
from ...tracing.rules import RULES, full_name
from ...tracing.trees import leaves_of, map_tree
from ..capture import kinds
from ..control.state import FunctionState, Holder, is_unchanged, reachable
from ..library.dispatch import plain
from ..library.draws import Draws, is_maker, method_of
from .builtins import BUILTINS, truth
from .objects import ObjectRules
from .sequences import Counted

# These only hold on to what they are given, so that may be any object.
_HOLDING = {list, tuple, dict, zip, enumerate, reversed, next, slice, functools.partial, collections.OrderedDict}
_HOLDING_METHODS = {"append", "extend", "insert", "pop", "popitem", "clear", "copy", "reverse", "_replace", "_asdict"}
_HOLDING_METHODS |= {"get", "items", "keys", "values", "update", "setdefault"}
# These call one of their arguments: the first, or `key`.
_CALLING = {map, filter, functools.reduce, itertools.starmap, itertools.takewhile, collections.defaultdict}
_PURE = {sorted, min, max, set, frozenset, str, repr, format, chr, ord, bin, hex, int, float, complex, round, divmod}
_PURE |= {pow, issubclass, bytes, collections.deque, collections.Counter, contextlib.nullcontext, object}
_PURE |= {logging.getLogger, warnings.catch_warnings}
_NOT_PURE = re.compile(
    r"numpy\.(random|ctypeslib|testing|ma\b|load|save|genfromtxt|from(file|regex|buffer)|memmap|set(err|_print|buf)"
    r"|(may_)?shares?_memory|nditer|datetime|lib\.(npyio|format|stride_tricks\.as_strided))"
    r"|scipy\.(io|datasets)\b|scipy\..*(rvs|rand|sample|bootstrap|permutation_test|monte_carlo|kmeans|qmc)"
)
_LOGGING = {"debug", "info", "warning", "warn", "error", "critical", "log", "exception"}
_LOGGING |= {"simplefilter", "filterwarnings"}
_OPERATOR_NAMES = "add sub mul truediv floordiv mod pow matmul neg pos abs invert and_ or_ xor lt le gt ge eq ne"
_OPERATORS = frozenset(getattr(operator, name) for name in _OPERATOR_NAMES.split())


class CallRules(ObjectRules):
    def __init__(self, state: FunctionState) -> None:
        super().__init__(state)
        self.draws = Draws(self.capture)

    def call_users(self, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        raise NotImplementedError

    def call(self, function: Any, arguments: Any = (), keywords: dict[str, Any] | None = None) -> Any:
        with self.trace.in_rule(False):
            for argument in arguments:
                self.check_iterator(argument)
            return self.born(self._call(function, tuple(arguments), keywords or {}))

    def _call(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if isinstance(function, functools.partial):
            return self._call(function.func, (*function.args, *arguments), function.keywords | keywords)
        if isinstance(owner := getattr(function, "__self__", None), STAND_INS):
            self._refuse_objects(function, arguments, keywords)
            return self.natively(function, *arguments, **keywords)
        if drawn := method_of(function):
            return self.draws.draw(*drawn, arguments, keywords)
        if is_maker(function):
            return self.draws.make(function, arguments, keywords)
        if isinstance(function, types.MethodType) and (
            self.is_object(owner) or not kinds.is_library(function.__func__)
        ):
            return self._call(function.__func__, (owner, *arguments), keywords)
        handler = BUILTINS[function] if _is_among(function, BUILTINS) else None
        if handler and (result := handler(self, *arguments, **keywords)) is not NotImplemented:
            return result
        if isinstance(function, Holder) or (
            isinstance(function, types.FunctionType) and not kinds.is_library(function)
        ):
            return self.call_users(function, arguments, keywords)
        if isinstance(function, type) and (not kinds.is_library(function) or issubclass(function, BaseException)):
            return self.instantiate(function, arguments, keywords)
        if method := self.special(function, "__call__"):
            return self._call(method, arguments, keywords)
        return self._call_library(function, arguments, keywords)

    def _call_library(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        package = _package_behind(function)
        if is_output(function):
            with self.printing():
                # An object that the function has made has no attributes yet, so its own code cannot show it.
                function(*(f"<{type(x).__name__}>" if self._is_unmade(x) else x for x in arguments), **keywords)
            return None
        if self.is_object(function) or not callable(function):
            raise TracingError(
                f"a {python_type(function).__name__} cannot be called here; call it outside the function"
            )
        if package == kinds.PACKAGE:
            return self._call_ours(function, arguments, keywords)
        if package in kinds.NUMERICAL:
            function = function if isinstance(function, Hashable) else function.__call__
            return self._call_numerical(function, arguments, keywords)
        if function is operator.getitem:
            return self.get_item(*arguments)
        if function is operator.setitem:
            return self.set_item(*arguments)
        if _is_among(function, _OPERATORS):
            return self.operate(function, *arguments)
        return self._call_plain(function, arguments, keywords)

    def _is_unmade(self, value: Any) -> bool:
        return any(self.is_object(leaf) and not self.attributes.is_outside(leaf) for leaf in leaves_of(value))

    @contextlib.contextmanager
    def printing(self) -> Iterator[None]:
        """Within it, a stand-in may become text."""
        outer, self.trace.is_printing = self.trace.is_printing, True
        try:
            yield
        finally:
            self.trace.is_printing = outer

    def _callback(self, function: Any) -> Any:
        return None if function is None else lambda *arguments, **keywords: self.call(function, arguments, keywords)

    def _call_ours(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """Eager mode gives arrays and never scalars, so its functions do here too."""

        def prepared(leaf: Any) -> Any:
            if callable(leaf) and not isinstance(leaf, type):
                return functools.partial(self._call_without_effects, leaf)
            return plain(leaf) if isinstance(leaf, Live) else leaf

        self._refuse_objects(function, arguments, keywords)
        given, named = map_tree(prepared, (arguments, keywords))
        with self.trace.in_rule():
            result = self.natively(function, *given, **named)
        return map_tree(self._as_array, result)

    def _as_array(self, leaf: Any) -> Any:
        if not isinstance(leaf, Traced) or not leaf.is_scalar:
            return self.natively(lambda: leaf)
        leaf = Traced(leaf.value, self.trace)
        leaf.is_scalar = False
        return leaf

    def _call_without_effects(self, function: Any, *arguments: Any) -> Any:
        """`pg.cond` and `pg.while_loop` trace their functions whether or not a run would call them."""
        captured, count = self.capture.containers, len(self.capture.containers)
        roots = [*self.state.calls, *self.attributes.first.values(), *self.attributes.written.values()]
        saved = [(each, each.copy()) for each in reachable(roots) if isinstance(each, list | dict | set)]
        written = dict(self.attributes.written)
        result = self.call(function, arguments)
        changed = (key for key, value in self.attributes.written.items() if written.get(key, self) is not value)
        is_outside = any(
            self.attributes.is_outside(self.attributes.owners[key.owner]) or key in written for key in changed
        )
        if is_outside or not all(is_unchanged(*pair) for pair in saved + captured[count:]):
            raise TracingError(
                "a function of pg.cond or pg.while_loop changes something outside it; "
                "return the new value, or use Python's own `if` or `while`"
            )
        return result

    def _call_numerical(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        name = full_name(function)
        if _NOT_PURE.match(name) or (name.endswith(".rvs") and "numpy" not in name):
            raise TracingError(f"{name} is not a pure function of its arguments; call it outside the traced function")
        if function is np.errstate and not {"raise", "call"}.isdisjoint(keywords.values()):
            raise TracingError("a compiled program raises no floating-point errors; test with np.isfinite instead")
        self._refuse_objects(function, arguments, keywords)

        def prepared(leaf: Any) -> Any:
            if isinstance(leaf, Counted | Iterator):
                return list(leaf)
            if not callable(leaf) or isinstance(leaf, type | np.ufunc) or _package_behind(leaf) in kinds.NUMERICAL:
                return leaf
            if not _is_among(function, RULES):
                raise TracingError(
                    f"{name} cannot call back into a traced function; write the loop out, or call it outside"
                )
            return self._callback(leaf)

        given, named = map_tree(prepared, (arguments, keywords))
        stand_ins = [leaf for leaf in leaves_of((given, named)) if isinstance(leaf, STAND_INS)]
        return self.natively(lambda *_: self.trace.dispatch(function, given, named), *stand_ins)

    def _refuse_objects(self, function: Any, *given: Any) -> None:
        for leaf in leaves_of(given):
            if self.is_object(leaf):
                raise TracingError(
                    f"{full_name(function)} cannot be traced on a {type(leaf).__name__}; give it arrays and numbers"
                )

    def _call_plain(self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        owner = getattr(function, "__self__", None)
        owner = (
            getattr(function, "__objclass__", None) if owner is None or isinstance(owner, types.ModuleType) else owner
        )
        is_method = (
            owner is not None and not self.is_object(owner) and (kinds.is_library(owner) or isinstance(owner, tuple))
        )
        if is_method:
            return self._call_method(function, owner, arguments, keywords)
        is_blind = _is_among(function, _HOLDING | _CALLING) or _package_behind(function) == "itertools"
        if not is_blind and not _is_among(function, _PURE):
            raise TracingError(
                f"{full_name(function)} may have effects, or give another answer in each call, so it cannot be traced; "
                "call it outside, and pass in what it gives"
            )
        if function in (functools.partial, slice):
            return function(*arguments, **keywords)
        if function in (str, repr, format) and self.trace.is_printing and self._is_unmade(arguments):
            return f"<{type(arguments[0]).__name__}>"
        if function not in (str, repr, format):
            arguments = tuple(self.iterate(each) if self.special(each, "__iter__") else each for each in arguments)
        position = 0 if function in _CALLING else 1 if function is itertools.accumulate else None
        arguments = tuple(self._callback(each) if number == position else each for number, each in enumerate(arguments))
        keywords = keywords if function in _HOLDING else self._with_callbacks(keywords)
        if not self.trace.is_printing:
            is_blind = is_blind or keywords.get("key") is not None
            self._refuse_objects(function, [each for each in arguments if not is_blind or self.is_object(each)])
        return self.natively(function, *arguments, **keywords)

    def _with_callbacks(self, keywords: dict[str, Any]) -> dict[str, Any]:
        return {name: self._callback(given) if name in ("key", "func") else given for name, given in keywords.items()}

    def _call_method(self, method: Any, owner: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        """A method of one of Python's own values, such as a list."""
        name = method.__name__
        if isinstance(owner, dict) and name in ("get", "pop", "setdefault") and arguments:
            arguments = (self._key(owner, arguments[0]), *arguments[1:])
        if name in ("extend", "update") and arguments and self.is_object(arguments[0]):
            arguments = (list(self.iterate(arguments[0])),)
        if name == "sort":
            keywords = self._with_callbacks(keywords)
        if name not in _HOLDING_METHODS and not keywords.get("key") and not self.trace.is_printing:
            self._refuse_objects(method, owner, arguments, keywords)
        return self.natively(method, *arguments, **keywords)

    def _key(self, container: Any, key: Any) -> Any:
        """An object that is a key of a dict goes by its identity."""
        for leaf in filter(self.is_object, leaves_of(key)):
            if type(leaf).__hash__ is not object.__hash__ or not isinstance(container, dict | set):
                raise TracingError(f"a {type(leaf).__name__} cannot serve as a key or an index here")
            if origin := self.capture.origin_of(leaf):
                self.guards.require_identical(origin.variable)
        if isinstance(container, Traced):
            return map_tree(lambda leaf: list(leaf) if isinstance(leaf, Counted | range) else leaf, key)
        return map_tree(plain, key) if _has_stand_ins(key) else key

    def get_item(self, container: Any, key: Any) -> Any:
        if method := self.special(container, "__getitem__"):
            return self.call(method, [key])
        self._refuse_objects(operator.getitem, *[container] * self.is_object(container))
        if type(container) in (list, tuple) and isinstance(key, Traced) and key.known is None and not key.ndim:
            return self._element_at(container, key)
        if kinds.package_of(container) in kinds.NUMERICAL and not isinstance(container, tuple | type):
            return self._call_numerical(container.__getitem__, (key,), {})
        return self.natively(operator.getitem, container, self._key(container, key))

    def _element_at(self, sequence: Any, index: Traced) -> Any:
        found = {python_type(element) for element in sequence}
        if len(found) != 1 or not issubclass(kind := found.pop(), int | float | np.number):
            raise TracingError("a list is indexed by a traced value; make it an array first, with np.array or np.stack")
        element = self.call(np.array, [sequence])[index]
        with self.trace.in_rule():
            return element if issubclass(kind, np.number) else as_python(element)

    def set_item(self, container: Any, key: Any, value: Any) -> None:
        """`MISSING` deletes it."""
        given = [] if value is kinds.MISSING else [value]
        if method := self.special(container, "__setitem__" if given else "__delitem__"):
            return self.call(method, [key, *given])
        self._refuse_objects(operator.setitem, *[container] * self.is_object(container))
        if isinstance(container, Traced):
            self._refuse_objects(operator.setitem, value)
        return self.natively(
            operator.setitem if given else operator.delitem, container, self._key(container, key), *given
        )

    def contains(self, container: Any, element: Any) -> Any:
        if method := self.special(container, "__contains__"):
            return truth(self, self.call(method, [element]))
        if isinstance(container, Traced):
            return truth(self, self.call(np.any, [container == element]))
        if isinstance(container, list | tuple) or (isinstance(container, set | range) and isinstance(element, Traced)):
            tests = (each is element or self.operate(operator.eq, element, each) for each in container)
            return self.call(any, [tests])
        self._refuse_objects(operator.contains, *[container] * self.is_object(container))
        return self.natively(operator.contains, container, self._key(container, element))


def _has_stand_ins(tree: Any) -> bool:
    return any(isinstance(leaf, STAND_INS) for leaf in leaves_of(tree))


def _is_among(function: Any, table: Any) -> bool:
    with contextlib.suppress(TypeError):  # it may not be hashable
        return function in table
    return False


def _package_behind(function: Any) -> str:
    """That of the object, for a bound method."""
    owner = getattr(function, "__self__", None)
    if owner is not None and not isinstance(owner, types.ModuleType):
        return kinds.package_of(owner)
    module = getattr(getattr(function, "__objclass__", function), "__module__", None)
    return module.partition(".")[0] if isinstance(module, str) else kinds.package_of(function)


def is_output(function: Any) -> bool:
    if function is print:
        return True
    is_logging = _package_behind(function) in kinds.OUTPUT and callable(function)
    return is_logging and getattr(function, "__name__", "") in _LOGGING
