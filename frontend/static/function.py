"""The decorator, and the caches that make a repeated call cheap."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
import types
from collections.abc import Callable, Hashable, Sequence
from typing import Any, overload

from numpy import ndarray

from ...executor import Executor
from ...ir import Program
from ...ir.core.types import CPU, check_place
from ...ir.errors import Error, UnsupportedError
from ...ir.forking import Lock
from ...scope.device import is_on_device
from ..tracing import active_trace
from ..tracing.trees import take_apart
from .arguments import Arguments, fixed_key, is_simple
from .generalization import generalize
from .recording import TracedCall
from .spec import InputSpec

KEPT_TRACES = 32
_KEPT_SHAPES = 1024
_PORTABLE = "._portable"


class _Compiled:
    def __init__(self, key: Hashable, recording: TracedCall, executor: Executor) -> None:
        self.key, self.recording, self.executor = key, recording, executor
        self.numbered_names = list(enumerate(executor.program.feed_names))


class StaticFunction:
    """A function under `to_static`. Many threads may call it at once."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any], use_cinn: bool, place: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._signature = function, inspect.signature(function)
        self._input_spec, self._use_cinn, self._place = input_spec, use_cinn, place
        self._portable, self._lock = _portable_form(function), Lock()
        self._traces: list[_Compiled] = []  # the oldest first
        self._by_shapes: dict[Hashable, _Compiled] = {}  # shortcuts to them, read without the lock

    def __reduce__(self) -> tuple[Any, ...]:
        """The function travels, and is traced again where it arrives."""
        function = self._portable if _named_like(self._function) is self else self._function
        return _restored, (function, self._input_spec, self._use_cinn, self._place)

    def __set_name__(self, owner: type, name: str) -> None:
        if self._input_spec:
            self._input_spec = (None, *self._input_spec)  # a method's specs leave out `self`

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if active_trace():  # called from another traced function, whose program this becomes part of
            return self._function(*args, **kwargs)
        shortcut, arrays, return_numpy = (), [], True
        for argument in args:
            if type(argument) is ndarray:
                shortcut += (argument.shape, argument.dtype)
                arrays.append(argument)
            elif is_simple(argument):
                shortcut += (fixed_key(argument),)
            elif is_on_device(argument):
                shortcut += (argument.shape, argument.dtype)
                arrays.append(argument)
                return_numpy = False
            else:
                return self._call_in_general(args, kwargs, None)
        if kwargs or (compiled := self._by_shapes.get(shortcut)) is None:
            return self._call_in_general(args, kwargs, None if kwargs else shortcut)
        feed = {}
        for position, name in compiled.numbered_names:  # quicker than dict(zip(...))
            feed[name] = arrays[position]
        return compiled.recording.arrange(compiled.executor.run(feed, None, return_numpy))

    @property
    def program(self) -> Program:
        """The program of the latest trace. Before the first call it is traced from `input_spec`."""
        with self._lock:
            return (self._traces[-1] if self._traces else self._trace(self._arguments_from_specs())).recording.program

    def _arguments_from_specs(self) -> Arguments:
        try:
            if None not in take_apart(self._input_spec)[0]:
                bound = self._signature.bind(*self._input_spec)
                return Arguments(bound, self._input_spec)
        except TypeError:
            pass
        raise Error("there is no program yet: call the function first, or give an input_spec for every argument")

    def _call_in_general(self, args: tuple[Any, ...], kwargs: dict[str, Any], shortcut: Hashable | None) -> Any:
        arguments = Arguments(self._signature.bind(*args, **kwargs), self._input_spec)
        arrays = [feed.array for feed in arguments.feeds]
        key = arguments.key, tuple([array.shape for array in arrays])
        # A spec may make a feed of a number or of a default, which a shortcut would not pass on.
        has_shortcut = shortcut is not None and len(arrays) == sum(not is_simple(argument) for argument in args)
        if (compiled := self._by_shapes.get(key)) is None or has_shortcut:
            with self._lock:
                compiled = self._find(*key) or self._trace(arguments)
                if len(self._by_shapes) >= _KEPT_SHAPES:
                    self._by_shapes = {}
                self._by_shapes[shortcut if has_shortcut else key] = compiled
        feed = {name: arrays[position] for position, name in compiled.numbered_names}
        return compiled.recording.arrange(compiled.executor.run(feed, None, not any(map(is_on_device, arrays))))

    def _find(self, key: Hashable, shapes: Sequence[tuple[int, ...]]) -> _Compiled | None:
        return next((each for each in self._traces if each.key == key and each.recording.accepts(shapes)), None)

    def _trace(self, arguments: Arguments) -> _Compiled:
        recording = self._record(arguments)
        executor = Executor(recording.program, self._place, self._use_cinn)
        self._traces.append(_Compiled(arguments.key, recording, executor))
        if len(self._traces) > KEPT_TRACES:
            oldest = self._traces.pop(0)
            self._by_shapes = {key: each for key, each in self._by_shapes.items() if each is not oldest}
        return self._traces[-1]

    def _record(self, arguments: Arguments) -> TracedCall:
        earlier = next((each.recording.specs for each in reversed(self._traces) if each.key == arguments.key), None)
        general, exact = generalize(arguments, earlier), generalize(arguments, None)
        if general != exact:
            # Some ops need a fixed size. A call that would have worked as the first must work as a later one too.
            with contextlib.suppress(UnsupportedError):
                return TracedCall(self._function, arguments, general)
        return TracedCall(self._function, arguments, exact)


def _portable_form(function: Any) -> Any:
    """Pickle finds a function by its name, which a decorator takes over. This copy has a name under that one."""
    if not isinstance(function, types.FunctionType):
        return function
    copy = types.FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    vars(copy).update(vars(function))
    copy.__kwdefaults__, copy.__module__ = function.__kwdefaults__, function.__module__
    copy.__name__, copy.__qualname__ = function.__name__, function.__qualname__ + _PORTABLE
    return copy


def _named_like(function: Any) -> Any:
    """What the function's name means in its module, or None."""
    found: Any = sys.modules.get(getattr(function, "__module__", ""))
    for part in getattr(function, "__qualname__", "").removesuffix(_PORTABLE).split("."):
        found = getattr(found, part, None)
    return found


def _restored(function: Any, *options: Any) -> StaticFunction:
    """A worker that has the decorated function uses that, so each task finds the traces of those before it."""
    owner = _named_like(function)
    is_owner = isinstance(owner, StaticFunction) and owner._portable is function
    return owner if is_owner else StaticFunction(function, *options)


@overload
def to_static(
    function: Callable[..., Any], input_spec: Sequence[Any] | None = None, *, use_cinn: bool = True, place: str = CPU
) -> StaticFunction: ...
@overload
def to_static(
    function: None = None, input_spec: Sequence[Any] | None = None, *, use_cinn: bool = True, place: str = CPU
) -> Callable[[Callable[..., Any]], StaticFunction]: ...
def to_static(
    function: Callable[..., Any] | None = None,
    input_spec: Sequence[Any] | None = None,
    *,
    use_cinn: bool = True,
    place: str = CPU,
) -> Any:
    """Compile a function of NumPy code and piragua's ops. Use it bare, `@pg.to_static`, or with options.

    The function is traced when it is first called, and again only for arguments that no earlier trace covers.
    `input_spec` has an `InputSpec` for each leading argument, nested as that is, or None to leave one undeclared.
    `use_cinn` and `place` are as for `Executor`. On a GPU the results are CuPy arrays if any argument is one.
    """
    if function is None:
        return functools.partial(to_static, input_spec=input_spec, use_cinn=use_cinn, place=place)
    if not callable(function):
        raise Error(f"to_static takes a function, not a {type(function).__name__}; pass specs as input_spec=")
    input_spec = () if input_spec is None else input_spec
    is_spec = (leaf is None or isinstance(leaf, InputSpec) for leaf in take_apart(input_spec)[0])
    if not isinstance(input_spec, list | tuple) or not all(is_spec):
        raise Error(f"input_spec must be a list of InputSpec, or of tuples, lists and dicts of them, not {input_spec}")
    return StaticFunction(function, tuple(input_spec), use_cinn, check_place(place))
