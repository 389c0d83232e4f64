"""The functions of Python's own library that must know of stand-ins, or of the user's objects."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
import operator
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir.errors import TracingError
from ...numpy.scalars import as_python
from ...tracing import STAND_INS, Live, Size, Traced, python_type
from ..capture.kinds import MISSING, GrowingList, is_constant, is_named_tuple
from .objects import ObjectRules
from .scopes import Closure
from .sequences import Counted, TracedRange, extreme

BUILTINS: dict[Any, Callable[..., Any]] = {}


def builtin(*functions: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`handler(rules, *arguments)` takes the place of these. It returns `NotImplemented` to leave a call to Python."""
    return lambda handler: BUILTINS.update(dict.fromkeys(functions, handler)) or handler


def truth(rules: ObjectRules, value: Any) -> bool | Traced:
    """What `if value:` goes by."""
    if isinstance(value, Traced) and value.known is None:
        if value.type.size != 1 and value.size != 1:
            raise TracingError("the truth of an array of several elements is ambiguous; use .any() or .all()")
        with rules.trace.in_rule():
            return value if value.weak is bool else as_python(value, bool)
    if isinstance(value, Size | Counted):
        return truth(rules, value != 0 if isinstance(value, Size) else value.count > 0)
    if method := rules.special(value, "__bool__") or rules.special(value, "__len__"):
        return truth(rules, rules.call(method))
    if rules.is_object(value) and any(hasattr(_type_of(value), name) for name in ("__len__", "__bool__")):
        raise TracingError(f"the truth of a {type(value).__name__} cannot be traced; test it outside the function")
    return rules.natively(bool, value)


builtin(bool, operator.truth)(lambda rules, value=False: truth(rules, value))
builtin(type)(lambda rules, value: _type_of(value))
builtin(callable)(lambda rules, value: callable(value))
builtin(hasattr)(lambda rules, value, name: rules.find_attribute(value, name) is not MISSING)
builtin(setattr)(lambda rules, value, name, new: rules.set_attribute(value, name, new))
builtin(delattr)(lambda rules, value, name: rules.set_attribute(value, name, MISSING))
builtin(object.__setattr__)(lambda rules, value, name, new: rules.set_attribute(value, name, new, is_direct=True))
builtin(object.__init__)(lambda rules, value: None)
builtin(iter)(lambda rules, value: rules.iterate(value))
builtin(np.isscalar)(lambda rules, value: value.is_scalar if isinstance(value, Traced) else np.isscalar(_sample(value)))
builtin(np.iterable)(lambda rules, value: bool(value.ndim) if isinstance(value, Traced) else NotImplemented)
builtin(dataclasses.is_dataclass)(lambda rules, value: dataclasses.is_dataclass(value))
builtin(dataclasses.fields)(lambda rules, value: dataclasses.fields(value))


def _type_of(value: Any) -> type:
    return {Closure: types.FunctionType, TracedRange: range, GrowingList: list}.get(type(value)) or python_type(value)


def _sample(value: Any) -> Any:
    return python_type(value)() if isinstance(value, STAND_INS) else value


@builtin(isinstance)
def _(rules: ObjectRules, value: Any, kinds: Any) -> bool:
    if _type_of(value) is not type(value):
        return rules.natively(issubclass, _type_of(value), kinds)
    return rules.natively(isinstance, value, kinds)


@builtin(getattr)
def _(rules: ObjectRules, value: Any, name: str, default: Any = MISSING) -> Any:
    if default is MISSING:
        return rules.get_attribute(value, name)
    return default if (found := rules.find_attribute(value, name)) is MISSING else found


@builtin(len)
def _(rules: ObjectRules, value: Any) -> Any:
    if isinstance(value, Traced):
        if not value.ndim:
            raise rules.raised(TypeError("len() of unsized object"))
        return value.shape[0]
    if isinstance(value, Counted):
        return extreme(max, [value.count, 0])
    method = rules.special(value, "__len__")
    return rules.call(method) if method else NotImplemented if rules.is_object(value) else rules.natively(len, value)


@builtin(range)
def _(rules: ObjectRules, *bounds: Any) -> Any:
    return rules.natively(TracedRange if any(isinstance(bound, STAND_INS) for bound in bounds) else range, *bounds)


def _conversion(function: Any, special: str) -> None:
    @builtin(function)
    def _(rules: ObjectRules, *arguments: Any, **keywords: Any) -> Any:
        if arguments and (method := rules.special(arguments[0], special)):
            return rules.call(method, arguments[1:])
        if arguments and isinstance(arguments[0], Size) and function in (int, round, operator.index):
            return arguments[0] if len(arguments) == 1 else NotImplemented
        if any(isinstance(each, STAND_INS) for each in arguments):
            return rules.natively(rules.trace.dispatch, function, (*arguments, *keywords.values()), {})
        return NotImplemented


for _function in (int, float, complex, round):
    _conversion(_function, f"__{_function.__name__}__")
_conversion(operator.index, "__index__")
builtin(abs)(lambda rules, value: rules.operate(operator.abs, value))
builtin(pow)(lambda rules, *operands: rules.operate(operator.pow, *operands) if len(operands) == 2 else NotImplemented)


def _extreme(function: Any) -> None:
    @builtin(function)
    def _(rules: ObjectRules, *arguments: Any, **keywords: Any) -> Any:
        lone = arguments[0] if len(arguments) == 1 else None
        if isinstance(lone, Traced) and lone.ndim == 1 and not keywords:
            # Python passes over a NaN unless it comes first.
            numbers = np.where(np.isnan(lone), lone[0], lone) if lone.dtype.kind == "f" else lone
            return numbers.min() if function is min else numbers.max()
        if keywords:
            return NotImplemented
        candidates = arguments if lone is None else list(rules.iterate(lone))
        if not candidates or not all(isinstance(each, STAND_INS) or is_constant(each) for each in candidates):
            return rules.call(function, [candidates], {"key": None})  # which leaves it to Python
        if any(isinstance(each, Live) for each in candidates) and not any(isinstance(x, Traced) for x in candidates):
            return next(each for each in candidates if isinstance(each, Live)).source.derive(function, *candidates * 2)
        return rules.natively(extreme, function, candidates)


_extreme(min)
_extreme(max)


@builtin(sum)
def _(rules: ObjectRules, values: Any, start: Any = 0) -> Any:
    if isinstance(values, Traced) and values.ndim and type(start) is int and values.type.shape[0] != 0:
        return start + values.sum(0, dtype=np.result_type(values.dtype, 0))
    return functools.reduce(functools.partial(rules.operate, operator.add), rules.iterate(values), start)


@builtin(math.prod)
def _(rules: ObjectRules, values: Any, *, start: Any = 1) -> Any:
    return functools.reduce(functools.partial(rules.operate, operator.mul), rules.iterate(values), start)


def _quantifier(function: Any, combine: Callable[[Any, Any], Any]) -> None:
    @builtin(function)
    def _(rules: ObjectRules, values: Any) -> Any:
        if isinstance(values, Traced) and values.ndim == 1:
            return truth(rules, values.any() if function is any else values.all())
        so_far: Any = function([])
        for value in rules.iterate(values):
            if (test := truth(rules, value)) is (function is any):
                return test
            so_far = combine(so_far, test)
        return so_far


_quantifier(any, operator.or_)
_quantifier(all, operator.and_)


@builtin(types.SimpleNamespace)
def _(rules: ObjectRules, **fields: Any) -> Any:
    namespace = types.SimpleNamespace()
    for name, value in fields.items():
        rules.set_attribute(namespace, name, value)
    return namespace


@builtin(dataclasses.replace)
def _(rules: ObjectRules, record: Any, /, **changes: Any) -> Any:
    kept = (field.name for field in dataclasses.fields(record) if field.init and field.name not in changes)
    return rules.call(type(record), (), {name: rules.get_attribute(record, name) for name in kept} | changes)


@builtin(copy.copy)
def _(rules: ObjectRules, value: Any) -> Any:
    if isinstance(value, STAND_INS):
        return value.copy("K") if isinstance(value, Traced) and not value.is_scalar else value
    return NotImplemented if rules.is_object(value) else copy.copy(value)


@builtin(copy.deepcopy)
def _(rules: ObjectRules, value: Any) -> Any:
    copies: dict[int, Any] = {}

    def copied(each: Any) -> Any:
        if id(each) not in copies:
            copies[id(each)] = anew(each)
        return copies[id(each)]

    def anew(each: Any) -> Any:
        if type(each) is dict:
            return {key: copied(element) for key, element in each.items()}
        if type(each) in (list, tuple) or is_named_tuple(each):
            return getattr(type(each), "_make", type(each))(map(copied, each))
        if not isinstance(each, STAND_INS) and not is_constant(each):
            raise TracingError(f"a {type(each).__name__} cannot be copied here; copy its arrays with .copy()")
        return rules.call(copy.copy, [each])

    return copied(value)
