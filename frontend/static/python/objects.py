"""Python's rules for attributes and special methods, applied so that none of the user's code runs unseen."""

from __future__ import annotations

import dataclasses
import enum
import functools
import inspect
import operator
import types
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....ir.errors import Error, TracingError
from ...tracing import STAND_INS, Traced, python_type
from ..capture import kinds
from ..capture.kinds import MISSING
from ..control.failures import Raised
from ..control.state import FunctionState
from ..library.dispatch import constant, plain

_OF_ANY_NUMBER = ("dtype", "shape", "ndim", "size")


@dataclasses.dataclass
class Super:
    after: type
    instance: Any


class ObjectRules:
    def __init__(self, state: FunctionState) -> None:
        self.state, self.trace, self.attributes = state, state.trace, state.attributes
        self.capture, self.guards = self.attributes.capture, self.attributes.capture.guards

    def call(self, function: Any, arguments: Any = (), keywords: dict[str, Any] | None = None) -> Any:
        raise NotImplementedError

    def raised(self, exception: BaseException) -> Raised:
        return Raised(exception, self.trace.site)

    def natively(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        """Lets Python do it. An exception is the user's own only if no stand-in can have caused it."""
        try:
            result = function(*arguments, **keywords)
        except (Error, Raised):
            raise
        except Exception as error:
            given = (*arguments, *keywords.values(), getattr(function, "__self__", None))
            if any(isinstance(each, STAND_INS) for each in given) and not isinstance(error, ZeroDivisionError):
                raise TracingError(f"this cannot be traced ({type(error).__name__}: {error})") from error
            raise self.raised(error) from None
        return constant(self.trace, result) if isinstance(result, np.ndarray) else result

    def is_object(self, value: Any) -> bool:
        """Whether Python itself would run the user's code, or read unguarded state, in working with it."""
        if isinstance(value, (*STAND_INS, type, types.ModuleType, types.FunctionType, BaseException, enum.Enum)):
            return False
        if id(value) in self.capture.objects or type(value) in (types.SimpleNamespace, kinds.GrowingList):
            return True
        is_compiled = "cython_function" in type(value).__name__
        return not kinds.is_library(type(value)) and not isinstance(value, tuple) and not is_compiled

    def class_attribute(self, kind: type, name: str, after: type | None = None) -> Any:
        classes = kind.__mro__[kind.__mro__.index(after) + 1 :] if after else kind.__mro__
        for each in classes:
            is_fixed = kinds.is_written_in_c(each) or kinds.is_library(each)
            if is_fixed or (name.startswith("__") and name not in vars(each)):
                found = vars(each).get(name, MISSING)
            else:
                found = self.attributes.read(each, name)
            if found is not MISSING:
                return found
        return MISSING

    def special(self, value: Any, name: str) -> Any:
        """A special method that the user's class defines, bound to the value; or None."""
        if not self.is_object(value) and not kinds.is_named_tuple(value):
            return None
        found = self.class_attribute(type(value), name)
        return types.MethodType(found, value) if isinstance(found, types.FunctionType) else None

    def get_attribute(self, value: Any, name: str) -> Any:
        if (found := self.find_attribute(value, name)) is MISSING:
            raise self.raised(AttributeError(f"{python_type(value).__name__!r} object has no attribute {name!r}"))
        return found

    def find_attribute(self, value: Any, name: str) -> Any:
        if isinstance(value, kinds.GrowingList):
            if name not in ("append", "extend"):
                raise TracingError("the list is read as well as added to")
            return getattr(value.added, name)
        if name == "__class__":
            return python_type(value)
        if name in ("__dict__", "__globals__", "__closure__"):
            raise TracingError(f"{name} cannot be traced; name the attributes or the variables themselves")
        if isinstance(value, STAND_INS):
            return self._of_stand_in(value, name)
        if isinstance(value, Super):
            owner = value.instance if isinstance(value.instance, type) else type(value.instance)
            return self._bound(self.class_attribute(owner, name, value.after), value.instance, owner)
        if isinstance(value, kinds.GENERATORS) and callable(getattr(value, name, None)):
            return getattr(value, name)
        if isinstance(value, types.ModuleType) and not kinds.is_library(value):
            found = self.attributes.read(vars(value), name)
            return (
                self.capture.adopt(getattr(value, name), name) if found is MISSING and hasattr(value, name) else found
            )
        if isinstance(value, type) and not (
            kinds.is_library(value) or issubclass(value, enum.Enum) or name[:2] == "__"
        ):
            return self._bound(self.class_attribute(value, name), None, value)
        is_function = isinstance(value, types.FunctionType) and id(value) in self.capture.objects
        if self.is_object(value) or kinds.is_named_tuple(value) or (is_function and not name.startswith("__")):
            return self._of_instance(value, name)
        return self._of_plain(value, name)

    def _of_plain(self, value: Any, name: str) -> Any:
        found = getattr(value, name, MISSING)
        if isinstance(value, enum.Enum) and found is not MISSING:
            return self.capture.adopt(found, name)
        return constant(self.trace, found) if isinstance(found, np.ndarray) else found

    def _of_stand_in(self, value: Any, name: str) -> Any:
        if not hasattr(python_type(value), name):
            return MISSING
        if not isinstance(value, Traced):
            return getattr(np.asarray(value.today) if name in _OF_ANY_NUMBER else plain(value), name)
        if name == "trace":
            return functools.partial(np.trace, value)
        if value.weak and name in ("real", "imag"):
            return getattr(np, name)(value).item()
        if (name.startswith("__") and name not in vars(Traced)) or not hasattr(np.ndarray, name):
            raise TracingError(f"the attribute {name} of a traced value cannot be traced")
        return self.natively(getattr, value, name)

    def _of_instance(self, value: Any, name: str) -> Any:
        kind = type(value)
        if self.special(value, "__getattribute__"):
            raise TracingError(f"a {kind.__name__} has its own __getattribute__, which cannot be traced")
        is_own = name in getattr(value, "__dict__", ()) and not hasattr(kind, name)
        found = MISSING if is_own else self.class_attribute(kind, name)
        if isinstance(found, types.MemberDescriptorType):
            found = MISSING
        if isinstance(found, property) or self.special(found, "__set__"):
            return self._bound(found, value, kind)
        if (own := self.attributes.read(value, name)) is not MISSING:
            return own
        if found is not MISSING:
            return self._bound(found, value, kind)
        fallback = self.special(value, "__getattr__")
        return self.unless(AttributeError, lambda: self.call(fallback, [name])) if fallback else MISSING

    def unless(self, kind: type[BaseException], action: Callable[[], Any]) -> Any:
        """`MISSING` if the user's code raises that kind of exception."""
        try:
            return action()
        except Raised as raised:
            if isinstance(raised.exception, kind):
                return MISSING
            raise

    def _bound(self, found: Any, instance: Any, kind: type) -> Any:
        def part(name: str) -> Any:
            return self.capture.adopt(getattr(found, name), kind.__name__)

        if isinstance(found, staticmethod | classmethod):
            return types.MethodType(part("__func__"), kind) if isinstance(found, classmethod) else part("__func__")
        if instance is None or found is MISSING:
            return found
        if isinstance(found, property):
            return self.call(part("fget"), [instance])
        if isinstance(found, functools.cached_property):
            self.attributes.write(instance, str(found.attrname), value := self.call(part("func"), [instance]))
            return value
        if getter := self.special(found, "__get__"):
            return self.call(getter, [instance, kind])
        if isinstance(found, types.FunctionType | types.WrapperDescriptorType) and self.is_object(instance):
            return types.MethodType(found, instance)
        if not hasattr(type(found), "__get__"):
            return found
        if isinstance(instance, tuple):
            return found.__get__(instance, kind)
        raise TracingError(f"what a {kind.__name__} holds cannot be traced; read it outside the function")

    def set_attribute(self, value: Any, name: str, new: Any, *, is_direct: bool = False) -> None:
        """`MISSING` deletes it. `is_direct` is for `object.__setattr__`."""
        if isinstance(value, Traced) and name == "shape" and self._can_reshape(value):
            return value.take_shape(new)
        if isinstance(value, types.ModuleType | type) and not kinds.is_library(value):
            return self.attributes.write(value if isinstance(value, type) else vars(value), name, new)
        is_function = isinstance(value, types.FunctionType) and id(value) in self.capture.objects
        if (not self.is_object(value) and not is_function) or (name.startswith("__") and name.endswith("__")):
            instead = "; use reshape, astype or `x[...] = value`" * isinstance(value, Traced)
            raise TracingError(f"the attribute {name} of a {python_type(value).__name__} cannot be set here{instead}")
        if not is_direct and dataclasses.is_dataclass(value) and vars(type(value))["__dataclass_params__"].frozen:
            raise self.raised(dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}"))
        given = [] if new is MISSING else [new]
        if not is_direct and (setter := self.special(value, "__setattr__" if given else "__delattr__")):
            return self.call(setter, [name, *given])
        found = self.class_attribute(type(value), name) if hasattr(type(value), name) else MISSING
        if isinstance(found, property) and (accessor := found.fset if given else found.fdel):
            return self.call(self.capture.adopt(accessor, name), [value, *given])
        if setter := self.special(found, "__set__" if given else "__delete__"):
            return self.call(setter, [value, *given])
        is_slot = isinstance(found, types.MemberDescriptorType)
        if not is_slot and (hasattr(type(found), "__set__") or not hasattr(value, "__dict__")):
            raise self.raised(AttributeError(f"the attribute {name!r} of a {type(value).__name__} cannot be set"))
        return self.attributes.write(value, name, new)

    def _can_reshape(self, array: Traced) -> bool:
        """Only an array that the function has made, since no later write or merge could pass its new shape on."""
        is_own = self.capture.origin_of(array) is None and not array.is_scalar and not array.storage.twins
        return is_own and array.storage.block is self.trace.builder.block and array.storage.is_contiguous()

    def instantiate(self, kind: type, arguments: Any, keywords: dict[str, Any]) -> Any:
        if issubclass(kind, BaseException | enum.Enum) or (issubclass(kind, tuple) and "_fields" in vars(kind)):
            return self.natively(kind, *arguments, **keywords)
        if kind.__new__ is not object.__new__ or type(kind).__call__ is not type.__call__:
            raise TracingError(f"a {kind.__name__} cannot be made in a traced function; make it outside")
        instance = self.natively(object.__new__, kind)
        code = getattr(kind.__init__, "__code__", None)
        if dataclasses.is_dataclass(kind) and code and code.co_filename == "<string>":
            self._fill_dataclass(instance, arguments, keywords)
        elif initialize := self.special(instance, "__init__"):
            self.call(initialize, arguments, keywords)
        return instance

    def _fill_dataclass(self, instance: Any, arguments: Any, keywords: dict[str, Any]) -> None:
        """Does what the `__init__` that `dataclasses` wrote would do."""
        given = self.natively(inspect.signature(type(instance)).bind, *arguments, **keywords).arguments
        is_frozen = instance.__dataclass_params__.frozen
        for field in dataclasses.fields(instance):
            value = given.pop(field.name, MISSING)
            if value is MISSING and field.default_factory is not dataclasses.MISSING:
                value = self.call(self.capture.adopt(field.default_factory, field.name))
            elif value is MISSING and field.default is not dataclasses.MISSING:
                value = self.capture.adopt(field.default, field.name)
            if value is not MISSING:
                self.set_attribute(instance, field.name, value, is_direct=is_frozen)
        if finish := self.special(instance, "__post_init__"):
            self.call(finish, list(given.values()))

    def is_identical(self, first: Any, second: Any) -> Any:
        origins = [self.capture.origin_of(each) for each in (first, second)]
        if origins[0] and origins[1]:
            return self.guards.decide(f"{origins[0].variable} is {origins[1].variable}")
        if first is not second and python_type(first) is python_type(second) is bool:
            return first == second
        for one, other in ((first, second), (second, first)):
            if isinstance(one, Traced) and isinstance(other, Traced) and other.storage in one.storage.twins:
                raise one.storage.twins[other.storage].error()
        return first is second

    def operate(self, function: Any, *operands: Any) -> Any:
        """Applies a function of the `operator` module, such as `add`, `iadd` or `lt`."""
        if not any(self.is_object(each) or kinds.is_named_tuple(each) for each in operands):
            return self.natively(function, *operands)
        name = function.__name__.rstrip("_")
        stem = name[1:] if name.startswith("i") and name != "invert" else name
        attempts = [(operands, name), (operands, stem), (operands[::-1], _MIRRORED.get(stem, f"r{stem}"))]
        for (first, *others), method in attempts[name == stem :]:
            special = self.special(first, f"__{method}__")
            if special and (result := self.call(special, others)) is not NotImplemented:
                return result
        if not any(map(self.is_object, operands)):
            return self.natively(function, *operands)
        objects = [type(each) for each in operands if self.is_object(each)]
        has_own_test = any(each.__eq__ is not object.__eq__ or each is kinds.GrowingList for each in objects)
        if function in (operator.eq, operator.ne) and not has_own_test and not any(map(_is_array, operands)):
            return self.is_identical(*operands) == (function is operator.eq)
        described = " and ".join(f"a {python_type(each).__name__}" for each in operands)
        raise TracingError(f"the operator `{name}` cannot be traced on {described}; use plain arrays and numbers")

    def iterate(self, value: Any) -> Iterator[Any]:
        if method := self.special(value, "__iter__"):
            value = self.call(method)
        if advance := self.special(value, "__next__"):
            return _until_missing(lambda: self.unless(StopIteration, lambda: self.call(advance)))
        if self.is_object(value):
            raise TracingError(f"a {type(value).__name__} cannot be iterated over here; pass a list or an array")
        self.check_iterator(value)
        return self.born(self.natively(iter, value))

    def born(self, value: Any) -> Any:
        """An iterator cannot be put back as it was, so only the branch or the trip that made it may advance it."""
        if isinstance(value, Iterator):
            self.state.iterators.setdefault(id(value), (value, self.trace.builder.block))
        return value

    def check_iterator(self, value: Any) -> None:
        if id(value) in self.state.iterators and self.state.iterators[id(value)][1] is not self.trace.builder.block:
            raise TracingError("an iterator is advanced in a branch or a loop that depends on the data; index instead")


_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}


def _is_array(value: Any) -> bool:
    return isinstance(value, Traced)


def _until_missing(advance: Callable[[], Any]) -> Iterator[Any]:
    while (element := advance()) is not MISSING:
        yield element
