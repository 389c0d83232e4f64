"""One trace of a function: its program, and the Python code that guards, feeds and finishes a call of it."""

from __future__ import annotations

import ast
import functools
import inspect
import linecache
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ...executor import Executor
from ...ir import Program
from ...ir.dims import Atom, Symbol
from ...ir.errors import Error, FeedError, TracingError, UnsupportedError
from ...ir.forking import no_fork
from ...scope.device import is_on_device, to_host
from ..tracing import Trace
from ..tracing.trace import Guard, with_named_dims
from ..tracing.trees import leaves_of
from .capture.attributes import Attributes
from .capture.feeds import FeedList
from .capture.generalization import Generalizer, History, Lessons, LoopForm
from .capture.guards import MISS, Guards
from .capture.inputs import Capture
from .capture.overlap import keep_apart
from .control.complex_parts import split_complex_loops
from .control.failures import Raised
from .control.padding import pad_loops
from .control.state import FunctionState
from .effects import Effects
from .library.dispatch import dispatch
from .library.draws import drawing
from .pinning import with_sizes
from .python.interpreter import CannotUnroll, Interpreter
from .snapshot import standing_alone
from .spec import InputSpec, sizes_of

FedShapes = Sequence[tuple[int, ...]]

_MOST_ATTEMPTS = 48
_KEPT_SHAPES = 1024


class Invocation:
    """A function and the arguments of one call."""

    def __init__(self, function: Any, specs: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.function, self.specs, self.args, self.kwargs = function, specs, args, kwargs

    def paths(self) -> Iterator[str]:
        """A name for each positional argument."""
        try:
            parameters = inspect.signature(self.function).parameters.values()
        except ValueError:
            parameters = []
        named = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "argument")
        return iter([*named, *(f"{rest}_{number}" for number in range(len(self.args)))])


class _Attempt:
    def __init__(self, invocation: Invocation, history: History, lessons: Lessons) -> None:
        self.invocation, self.lessons = invocation, lessons
        self.trace, self.guards = Trace(dispatch), Guards(invocation.args, invocation.kwargs)
        self.trace.host_results, self.trace.doubts_host_sizes = history.host_results, lessons.doubts_host_sizes
        self.generalizer = Generalizer(history, lessons, [spec for spec in leaves_of(invocation.specs) if spec])
        self.feeds = FeedList(self.trace, self.guards, self.generalizer)
        self.capture = Capture(self.feeds, lessons, history.growing)
        self.interpreter = Interpreter(FunctionState(self.trace, Attributes(self.capture)), lessons)
        self.ending: list[str] = []
        self.needed_fetches: list[str] = []

    @property
    def is_on_device(self) -> bool:
        return any(is_on_device(self.guards.today[feed.variable]) for feed in self.feeds.feeds if feed.is_argument)

    def run(self) -> bool:
        """Returns False if arrays turn out to share memory, which the next attempt then allows for."""
        with self.trace.recording():
            try:
                result = self.interpreter.call(self.capture.adopt(self.invocation.function, "function"), *self._given())
            except Raised as raised:
                self.trace.site = raised.site
                raise self._as_the_caller_sees(raised.exception) from None
            except RecursionError:
                raise TracingError("calls or branches nest too deeply to be traced") from None
            if not keep_apart(self.feeds, self.lessons):
                return False
            self.interpreter.state.check_frozen()
            with self.trace.in_rule():
                self.ending = (effects := self._effects()).lines(result)
                self.needed_fetches = effects.needed_fetches
        return True

    def _effects(self) -> Effects:
        has_device = any(is_on_device(self.guards.today[feed.variable]) for feed in self.feeds.feeds)
        return Effects(self.interpreter, is_on_device=has_device)

    def _as_the_caller_sees(self, exception: BaseException) -> BaseException:
        """Plain Python would have made its writes first. We make none, and say so by raising an error of ours."""
        exception.add_note(f"  at {self.trace.site}")
        has_effects = self._effects().has_writes or self.interpreter.draws.variables
        return also_ours(exception) if has_effects else exception

    def _given(self) -> tuple[list[Any], dict[str, Any]]:
        call, read = self.invocation, functools.partial(self.capture.read, is_argument=True)
        self.guards.require(f"len(args) == {len(call.args)}")
        self.guards.require(f"[*kwargs] == {[*call.kwargs]!r}" if call.kwargs else "not kwargs")
        specs = [*call.specs, *[None] * len(call.args)]
        positional = zip(range(len(call.args)), call.paths(), specs, strict=False)
        arguments = [read(f"args[{number}]", path, spec=spec) for number, path, spec in positional]
        keywords = {name: read(f"kwargs[{name!r}]", name) for name in call.kwargs}
        self.feeds.check_declared()
        return arguments, keywords

    def learn_from(self, error: Exception) -> bool:
        """Whether there is another way to trace the call, which may not meet this error."""
        lessons, loop = self.lessons, vars(error).get("loop")
        is_refusal = isinstance(error, TracingError | UnsupportedError)
        if self.capture.logs:
            self.capture.growing.update(dict.fromkeys(self.capture.growing, False))
            return True
        if not is_refusal:
            is_new = self.trace.has_guessed_sizes and not lessons.doubts_host_sizes
            lessons.doubts_host_sizes = True
            return is_new
        if loop is not None and lessons.loops.get(loop, LoopForm.WHOLE) < LoopForm.UNROLLED and not lessons.unrolls_all:
            form = LoopForm(lessons.loops.get(loop, LoopForm.WHOLE) + 1)
            if form is LoopForm.UNROLLED:  # What failed in the loops inside it may have been this one's doing.
                lessons.loops = {each: old for each, old in lessons.loops.items() if each not in ast.walk(loop)}
            lessons.loops[loop] = form
        elif self.generalizer.has_generalized and not lessons.is_exact:
            lessons.is_exact, lessons.loops = True, {}
        elif self.interpreter.has_traced_loops and not lessons.unrolls_all:
            lessons.unrolls_all, lessons.loops = True, {}
        else:
            return False
        return True

    def located(self, error: Exception) -> Exception:
        """Adds the user's line to the message."""
        is_ours = isinstance(error, Error) and not hasattr(error, "__notes__")  # the user's own has it in a note
        if (site := self.trace.site) and is_ours and not isinstance(error, FeedError):
            filename, _, line = site.rpartition(":")
            text = linecache.getline(filename, int(line)).strip()
            error.args = (f"{error}\n  at {site}" + (f": {text}" if text else ""),)
        return error


def also_ours(exception: BaseException) -> BaseException:
    """An exception that is caught both as the user's own and as a `pg.Error`."""
    kind = type(exception)
    if issubclass(kind, Error):
        return exception
    bases: Any = kind, Error
    both = kind.__new__(type(kind.__name__, bases, {"__module__": kind.__module__}))
    both.args = exception.args
    vars(both).update(vars(exception), __notes__=list(getattr(exception, "__notes__", ())))
    return both


def _successful_attempt(invocation: Invocation, history: History) -> _Attempt:
    lessons, errors = Lessons(), list[Exception]()
    for _ in range(_MOST_ATTEMPTS):
        attempt = _Attempt(invocation, history, lessons)
        try:
            if attempt.run():
                attempt.generalizer.remember()
                return attempt
        except Exception as error:
            errors.append(attempt.located(error))
            if not attempt.learn_from(error):
                break
    has_detour = lessons.doubts_host_sizes and isinstance(errors[-1], TracingError | UnsupportedError)
    raise errors[0] if has_detour or any(isinstance(error, CannotUnroll) for error in errors) else errors[-1]


class TracedCall:
    """`call(args, kwargs)` gives the function's result, or `MISS` if this trace is not right for those arguments."""

    def __init__(self, invocation: Invocation, history: History, compile: Callable[[Program], Executor]) -> None:
        attempt = _successful_attempt(invocation, history)
        trace, guards, feeds = attempt.trace, attempt.guards, attempt.feeds.feeds
        self._program = with_sizes(trace.builder.program, trace.pinned) if trace.pinned else trace.builder.program
        _prepare_loops(self._program, trace.sizes)
        self._size_guards = trace.guards
        attempt.feeds.guard_sizes(_SizeTest([feed.spec for feed in attempt.feeds.dynamic], trace))
        run = _LazyRun(_fetching(self._program, attempt.needed_fetches), compile)
        given = f"{{{', '.join(f'{feed.name!r}: {feed.variable}' for feed in feeds)}}}, None"
        given += f", {not attempt.is_on_device}"
        start = f"{guards.constant(run)}.run({given})"
        if generators := attempt.interpreter.draws.variables:
            start = f"{guards.constant(drawing)}({guards.constant(run)}.run, [{', '.join(generators)}], {given})"
        self.call = guards.function([f"fetched = {start}", *attempt.ending])
        weights = (f"{feed.name!r}: {feed.variable}" for feed in feeds if not feed.is_argument)
        self._weights = guards.function([f"return {{{', '.join(weights)}}}"])
        self.has_weights = not all(feed.is_argument for feed in feeds)
        self._dynamic_weights = {feed.name: feed.spec for feed in attempt.feeds.dynamic if not feed.is_argument}
        self._snapshot = None if self.has_weights else self._standing_alone({})

    def accepts(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        return self._weights(args, kwargs) is not MISS

    def snapshot(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Program:
        """The program, with what a call on these arguments would read now as its weights."""
        return self._snapshot or self._standing_alone(self._weights(args, kwargs))

    def _standing_alone(self, weights: dict[str, Any]) -> Program:
        if not weights and not self._size_guards:
            return self._program
        shapes = [weights[name].shape for name in self._dynamic_weights]
        sizes: dict[Atom, int] = {
            Symbol(k): v for k, v in (sizes_of(list(self._dynamic_weights.values()), shapes) or {}).items()
        }
        guards = {guard.at(sizes): site for guard, site in self._size_guards.items()}
        program = with_sizes(self._program, sizes) if sizes else self._program
        return standing_alone(program, {name: to_host(array) for name, array in weights.items()}, guards)


def _prepare_loops(program: Program, sizes: dict[Atom, int]) -> None:
    """Rewrites loops so that they can run with no help from Python. An op that nothing needs must not hinder that."""
    if any(op.regions for op in program.block.ops):
        with no_fork:
            from ...ir.passes.canonicalize.cleanup import drop_dead_ops  # a start from the cache imports no other pass

        drop_dead_ops(program)
        split_complex_loops(program)
        pad_loops(program, sizes)


def _fetching(program: Program, names: Sequence[str]) -> Program:
    """The same program, without its other fetches."""
    fewer, dropped = Program(program.builder), {op for op in program.fetches if op["name"] not in names}
    fewer.block.ops, fewer.weights = [op for op in program.block.ops if op not in dropped], program.weights
    return fewer


class _LazyRun:
    """Compiles when it is first run, so that asking for a program costs only the trace."""

    def __init__(self, program: Program, compile: Callable[[Program], Executor]) -> None:
        self._program, self._compile = program, compile

    @functools.cached_property
    def run(self) -> Callable[..., list[Any]]:
        return self._compile(self._program).run


class _SizeTest:
    """Whether the shapes of the feeds that have dynamic dims are ones that the trace is right for."""

    def __init__(self, specs: Sequence[InputSpec], trace: Trace) -> None:
        self._specs, self._pinned, self._named_dims = specs, trace.pinned, trace.builder.named_dims
        self._guards: list[Guard] = list(trace.guards)
        self._accepted: set[FedShapes] = set()

    def __call__(self, shapes: FedShapes) -> bool:
        if shapes in self._accepted:
            return True
        if (named := sizes_of(self._specs, shapes)) is None:
            return False
        sizes: dict[Atom, int] = {Symbol(name): size for name, size in named.items()}
        known = with_named_dims(sizes, self._named_dims)
        if not self._pinned.items() <= sizes.items() or not all(guard.holds(known) for guard in self._guards):
            return False
        self._accepted = {shapes} if len(self._accepted) >= _KEPT_SHAPES else self._accepted | {shapes}
        return True
