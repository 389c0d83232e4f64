"""One recording of a function: the program so far, and what it assumes about the sizes of the arguments."""

from __future__ import annotations

import contextlib
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from ...ir import Builder
from ...ir.core.locations import Location
from ...ir.core.operations import Block, Value
from ...ir.core.weights import sealed
from ...ir.dims import Atom, Dim, Symbol, evaluate, substitute, symbols_in
from ...ir.errors import ShapeError, TracingError

_ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)

# `pg.full` has no operand to say whether it is being traced, so the trace belongs to the thread.
active_trace = _ACTIVE.get


class Guard(NamedTuple):
    """A comparison of sizes that steered the Python code, and how it came out."""

    compare: Callable[[int, int], bool]
    difference: Dim
    outcome: bool

    def holds(self, sizes: dict[Atom, int]) -> bool:
        return self.compare(evaluate(self.difference, dict(sizes)), 0) == self.outcome

    def at(self, sizes: Mapping[Atom, int]) -> Guard:
        return self._replace(difference=substitute(self.difference, dict[Atom, Dim](sizes)))


class Trace:
    def __init__(self, dispatch: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]) -> None:
        self.builder = Builder()
        self.dispatch = dispatch  # traces one call of a function of NumPy's, given its arguments and keywords
        self.is_in_rule = False  # whether it is our own code that is working on the stand-ins, and not the user's
        self.is_printing = False  # whether text is being made that no result can depend on
        self.site: str | None = None  # the user's line, unless that is on Python's own stack
        self.known: dict[Value, np.ndarray] = {}  # small constants
        self.dims_read: dict[Value, tuple[Block, Dim]] = {}  # of integers that serve as sizes or bounds
        self.selections: dict[Value, Any] = {}  # for each `x[mask]`, the array and the mask
        self.journals: dict[Block, dict[Any, Any]] = {}  # what the arrays that a block writes held before it
        self.host_results: dict[Any, Any] = {}  # what earlier runs have shown of the results of host calls
        self.host_calls = 0
        self.has_guessed_sizes = self.doubts_host_sizes = False  # of the results of host calls
        self.sizes: dict[Atom, int] = {}  # of the arguments' dynamic dims, in the call that is being traced
        self.pinned: dict[Atom, int] = {}  # those that the code has used as Python numbers
        # Each with the user's line, and in order: one may make sense only if those before it hold.
        self.guards: dict[Guard, str] = {}
        self.open_blocks: list[Block] = []
        self._constants: dict[int, tuple[np.ndarray, Value]] = {}

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        """Take ops into the block where the builder stands. What is made there is usable only until this ends."""
        token = _ACTIVE.set(self)
        self.open_blocks.append(self.builder.block)
        try:
            yield
        finally:
            self.open_blocks.pop()
            _ACTIVE.reset(token)

    @contextlib.contextmanager
    def in_rule(self, is_in_rule: bool = True) -> Iterator[None]:
        outer, self.is_in_rule = self.is_in_rule, is_in_rule
        try:
            yield
        finally:
            self.is_in_rule = outer

    @property
    def text_matters(self) -> bool:
        """Whether text that is made of a stand-in now may reach a result. Then it must be what Python would make."""
        return active_trace() is self and not self.is_in_rule and not self.is_printing

    def locating(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Gives the ops that are made within this name and the user's line."""
        if self.builder.location:
            return contextlib.nullcontext()
        return self.builder.at(Location(name, self.site or _running_line()))

    def constant(self, array: np.ndarray) -> Value:
        """A copy of the array as it is now, shared with its last use unless it has changed since."""
        if not array.ndim and array.dtype.kind != "c" and array.dtype != np.uint64:
            with self.locating("pd_op.full"):
                return self.builder.full((), array.item(), array.dtype)
        copy, value = self._constants.get(id(array), (None, None))
        if copy is None or value is None or not _is_identical(copy, array):
            copy = sealed(np.array(array, order="C"))
            with self.builder.inside(self.builder.program.block):
                value = self.builder.constant(copy)
            self._constants[id(array)] = copy, value
        return value

    def knows(self, dim: Dim) -> bool:
        return self._symbols_behind(dim) <= self.sizes.keys()

    def pin(self, dim: Dim) -> int:
        if not self.knows(dim):
            raise TracingError(
                f"the size {dim} is used as a Python number, but has no value yet: it depends on the data, or the "
                "function has not been called. np.zeros, slices, `range`, `if` and `while` take such sizes"
            )
        self.pinned.update({symbol: self.sizes[symbol] for symbol in self._symbols_behind(dim)})
        return evaluate(dim, with_named_dims(self.sizes, self.builder.named_dims))

    def decide(self, compare: Callable[[int, int], bool], difference: Dim) -> bool:
        outcome = compare(evaluate(difference, with_named_dims(self.sizes, self.builder.named_dims)), 0)
        self.guards[Guard(compare, difference, outcome)] = self.site or _running_line()
        return outcome

    def _symbols_behind(self, dim: Dim) -> set[Symbol]:
        """The symbols of a dim, where any that only shortens another dim is replaced by the symbols of that one."""
        symbols = set(symbols_in(dim))
        for name, meaning in reversed(self.builder.named_dims.items()):
            if name in symbols:
                symbols = symbols - {name} | symbols_in(meaning)
        return symbols


def _running_line() -> str:
    """The innermost line on the stack that is not ours."""
    package = __name__.partition(".")[0]
    frames = (frame for frame, _ in traceback.walk_stack(None))
    frame = next((each for each in frames if each.f_globals.get("__name__", "").partition(".")[0] != package), None)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "an unknown place"


def with_named_dims(sizes: Mapping[Atom, int], named_dims: Mapping[Symbol, Dim]) -> dict[Atom, int]:
    """`sizes`, and the values of the symbols that stand for long dims of those."""
    known = dict(sizes)
    for name, meaning in named_dims.items():
        if symbols_in(meaning) <= known.keys():
            with contextlib.suppress(ShapeError):  # it divides by zero, so an earlier guard fails at these sizes
                known[name] = evaluate(meaning, known)
    return known


def _is_identical(first: np.ndarray, second: np.ndarray) -> bool:
    return (first.shape, first.dtype) == (second.shape, second.dtype) and first.tobytes() == second.tobytes()
