"""The decorator, and the caches that make a repeated call cheap."""

from __future__ import annotations

import functools
import inspect
import re
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any, overload

from ...executor import Executor
from ...ir import Program
from ...ir.core.types import CPU, check_place
from ...ir.errors import Error, FeedError, KernelError, TracingError
from ...ir.forking import Lock
from ..tracing import active_trace
from ..tracing.trees import take_apart
from .capture.generalization import History
from .capture.guards import MISS
from .capture.kinds import Inlined
from .control.failures import RaisedInRun
from .library.host import HostResultsChanged
from .recording import Invocation, TracedCall, also_ours
from .spec import InputSpec

KEPT_TRACES = 32
_MOST_SURPRISES = 32  # in one call, at what its host calls return
_PORTABLE = "._portable"


class StaticFunction(Inlined):
    """A function under `to_static`. Many threads may call it at once."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any], use_cinn: bool, place: str) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function, self._input_spec, self._use_cinn, self._place = function, input_spec, use_cinn, place
        self._portable, self._lock, self._history = _portable_form(function), Lock(), History()
        self._traces: list[TracedCall] = []  # the newest first; the list is replaced, so it is read without the lock
        self._latest: tuple[tuple[Any, ...], dict[str, Any]] = (), {}  # the arguments through which weights were found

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
        if len(args) < len(self._input_spec):
            args, kwargs = self._with_all_specs(args, kwargs)
        traced = None
        try:
            for traced in self._traces:
                if (result := traced.call(args, kwargs)) is not MISS:
                    if traced.has_weights:
                        self._latest = args, kwargs
                    return result
        except HostResultsChanged:
            self._forget(traced)
        except KernelError as error:
            raise _as_raised(error) from error.__cause__
        return self._call_anew(args, kwargs)

    def _with_all_specs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """An array that has a spec is fed even when it is given by name, or is a parameter's default."""
        bound = inspect.signature(self._function).bind(*args, **kwargs)
        bound.apply_defaults()
        if len(self._input_spec) > len(bound.args):
            raise FeedError(f"input_spec describes {len(self._input_spec)} arguments, but there are {len(bound.args)}")
        return bound.args, bound.kwargs

    def _call_anew(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if active_trace():
            raise TracingError("a function under to_static is called by code that to_static cannot see into")
        for remaining in reversed(range(_MOST_SURPRISES)):
            traced = self._trace_for(args, kwargs)
            try:
                if (result := traced.call(args, kwargs)) is not MISS:
                    return result
            except HostResultsChanged as error:
                self._forget(traced)
                if not remaining:
                    raise TracingError(str(error)) from None
            except KernelError as error:
                raise _as_raised(error) from error.__cause__
        raise TracingError("what the function reads keeps changing while it is traced")

    def _trace_for(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> TracedCall:
        with self._lock:  # Another thread may have made the trace meanwhile.
            if (traced := next((each for each in self._traces if each.accepts(args, kwargs)), None)) is None:
                compile = functools.partial(Executor, place=self._place, use_cinn=self._use_cinn)
                traced = TracedCall(Invocation(self._function, self._input_spec, args, kwargs), self._history, compile)
                self._traces = [traced, *self._traces[: KEPT_TRACES - 1]]
            self._latest = (args, kwargs) if traced.has_weights else self._latest
            return traced

    def _forget(self, traced: TracedCall | None) -> None:
        with self._lock:
            self._traces = [each for each in self._traces if each is not traced]

    @property
    def program(self) -> Program:
        """The program of the latest trace, with the arrays that it reads now as its weights.

        Before the first call it is traced from `input_spec`.
        """
        if not self._traces:
            self._trace_for(self._arguments_from_specs(), {})
        traced, latest = self._traces[0], self._latest
        return (self._trace_for(*latest) if traced.has_weights else traced).snapshot(*latest)

    def _arguments_from_specs(self) -> tuple[Any, ...]:
        try:
            if None not in take_apart(self._input_spec)[0]:
                inspect.signature(self._function).bind(*self._input_spec)
                return tuple(self._input_spec)
        except TypeError:
            pass
        raise Error("there is no program yet: call the function first, or give an input_spec for every argument")


def _as_raised(error: KernelError) -> BaseException:
    """The function's own exception, if that is what stopped the run."""
    if check := re.search(r"in the check that (.*)", str(error)):  # It failed by dividing by zero, which is no news.
        return KernelError(f"the run has failed the check that {check[1]}")
    if not isinstance(cause := error.__cause__, RaisedInRun):
        return error
    exception = also_ours(cause.args[0])
    exception.add_note(str(error).rpartition("\n")[2])
    return exception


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
