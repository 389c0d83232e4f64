"""One recording of a function: the program so far, and what it assumes about the sizes of the arguments."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from ...ir import Builder
from ...ir.core.operations import Block, Value
from ...ir.core.weights import sealed
from ...ir.dims import Atom, Dim, Symbol, evaluate, symbols_in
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


class Trace:
    def __init__(self) -> None:
        self.builder = Builder()
        self.sizes: dict[Atom, int] = {}  # of the arguments' dynamic dims, in the call that is being traced
        self.pinned: dict[Atom, int] = {}  # those that the code has used as Python numbers
        self.guards: dict[Guard, None] = {}  # in order: one may make sense only if those before it hold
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

    def constant(self, array: np.ndarray) -> Value:
        """A copy of the array as it is now, shared with its last use unless it has changed since."""
        if not array.ndim:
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
                "function has not been called. pg.zeros, pg.arange, pg.cond and pg.while_loop take such sizes"
            )
        self.pinned.update({symbol: self.sizes[symbol] for symbol in self._symbols_behind(dim)})
        return evaluate(dim, with_named_dims(self.sizes, self.builder.named_dims))

    def decide(self, compare: Callable[[int, int], bool], difference: Dim) -> bool:
        outcome = compare(evaluate(difference, with_named_dims(self.sizes, self.builder.named_dims)), 0)
        self.guards[Guard(compare, difference, outcome)] = None
        return outcome

    def _symbols_behind(self, dim: Dim) -> set[Symbol]:
        """The symbols of a dim, where any that only shortens another dim is replaced by the symbols of that one."""
        symbols = set(symbols_in(dim))
        for name, meaning in reversed(self.builder.named_dims.items()):
            if name in symbols:
                symbols = symbols - {name} | symbols_in(meaning)
        return symbols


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
