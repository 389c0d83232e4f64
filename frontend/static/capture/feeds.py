"""The arrays and the changing numbers that each call feeds to the program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ....ir.core.operations import Value
from ....ir.core.types import SHORT_NAMES
from ....ir.core.weights import unmasked
from ....ir.dims import Symbol
from ....ir.errors import FeedError, TracingError
from ....scope.device import adopted, is_on_device
from ...tracing import Live, Size, Trace, Traced
from ...tracing.storage import Storage
from ..spec import InputSpec, sizes_of
from .generalization import Generalizer, unused_name
from .guards import Guards


class Feed(NamedTuple):
    variable: str
    spec: InputSpec
    is_argument: bool  # the others are weights in a snapshot of the program
    storage: Storage | None  # None for a number, which nothing can write to
    first: Value

    @property
    def name(self) -> str:
        return str(self.spec.name)

    @property
    def is_written(self) -> bool:
        return self.storage is not None and self.storage.held is not self.first


def as_fed(argument: Any) -> Any:
    """An argument that has a spec may be anything that converts to an array."""
    if type(argument) in (np.ndarray, InputSpec) or is_on_device(argument := adopted(argument)):
        return argument
    return unmasked(argument)


class FeedList:
    def __init__(self, trace: Trace, guards: Guards, generalizer: Generalizer) -> None:
        self.trace, self.guards, self.generalizer = trace, guards, generalizer
        self.feeds: list[Feed] = []
        self._declared: list[tuple[str, InputSpec, tuple[int, ...]]] = []
        self._numbers: dict[tuple[str, np.dtype], Value] = {}

    def declared(self, variable: str, path: str, spec: InputSpec) -> Traced:
        variable, name = self.guards.read(f"{self.guards.constant(as_fed)}({variable})"), self._name(spec.name or path)
        if not isinstance(array := self.guards.today[variable], InputSpec):
            self._declared.append((name, spec, array.shape))
        kinds = (type(array),) if is_on_device(array) else (np.ndarray, InputSpec)
        self.guards.require(f"type({variable}) in {self.guards.constant(kinds)}")
        return self._add(variable, self.generalizer.declared_spec(name, spec), is_argument=True)

    def check_declared(self) -> None:
        if sizes_of([spec for _, spec, _ in self._declared], [shape for _, _, shape in self._declared]) is None:
            facts = (f"{name} must be {list(spec.shape)} and is {list(shape)}" for name, spec, shape in self._declared)
            raise FeedError(f"the arguments do not fit input_spec: {'; '.join(facts)}")

    def array(self, variable: str, path: str, *, is_argument: bool) -> Traced:
        array, constant = self.guards.today[variable], self.guards.constant
        if array.dtype.name not in SHORT_NAMES:
            raise TracingError(f"{path} is an array of {array.dtype}; only arrays of numbers can be traced")
        self.guards.require(
            f"type({variable}) is {constant(type(array))} and {variable}.dtype == {constant(array.dtype)}"
        )
        return self._add(variable, self.generalizer.spec_for(self._name(path), array), is_argument=is_argument)

    def _name(self, path: str) -> str:
        return unused_name(path, [feed.name for feed in self.feeds])

    def _add(self, variable: str, spec: InputSpec, *, is_argument: bool) -> Traced:
        array, builder = self.guards.today[variable], self.trace.builder
        with builder.inside(builder.program.block):
            traced = Traced(first := builder.data(str(spec.name), spec.shape, spec.dtype), self.trace)
        traced.is_scalar = isinstance(array, np.generic)
        if not isinstance(array, InputSpec):
            sizes = zip(spec.shape, array.shape, strict=False)
            self.trace.sizes.update({Symbol(dim): size for dim, size in sizes if isinstance(dim, str)})
            traced.storage.is_contiguous = lambda: self.guards.decide(f"{variable}.flags.c_contiguous")
        self.feeds.append(Feed(variable, spec, is_argument, traced.storage, first))
        return traced

    def live(self, variable: str) -> Live:
        self.guards.require(f"type({variable}) is {self.guards.constant(type(self.guards.today[variable]))}")
        return Live(variable, self.guards.today[variable], self, self.trace)

    def derive(self, function: Callable[..., Any], *operands: Any) -> Any:
        operands = tuple(int(operand) if isinstance(operand, Size) else operand for operand in operands)
        names = [each.variable if isinstance(each, Live) else self.guards.constant(each) for each in operands]
        try:
            variable = self.guards.read(f"{self.guards.constant(function)}({', '.join(names)})")
            if type(result := self.guards.today[variable]) in (bool, int, float, complex) or isinstance(
                result, np.generic
            ):
                return self.live(variable)
        except (ArithmeticError, ValueError, TypeError):
            pass  # Whether it fails depends on the operands, so those are pinned before it is tried again.
        return function(*(each.pinned() if isinstance(each, Live) else each for each in operands))

    def pin(self, number: Live) -> Any:
        self.guards.require_same(number.variable)
        return number.today

    def feed_number(self, number: Live, dtype: np.dtype) -> Value:
        if (key := (number.variable, dtype)) not in self._numbers:
            constant, builder = self.guards.constant, self.trace.builder
            variable = self.guards.read(f"{constant(np.array)}({number.variable}, {constant(dtype)})")
            spec = InputSpec((), dtype, self._name(f"number_{len(self._numbers)}"))
            with builder.inside(builder.program.block):
                self._numbers[key] = builder.data(str(spec.name), (), dtype)
            self.feeds.append(Feed(variable, spec, False, None, self._numbers[key]))
        return self._numbers[key]

    def guard_sizes(self, accepts: Callable[[Sequence[tuple[int, ...]]], bool]) -> None:
        """`accepts` is given the shapes of the feeds that have dynamic dims."""
        for feed in self.feeds:
            if feed.storage and feed not in self.dynamic:
                self.guards.require(f"{feed.variable}.shape == {feed.spec.shape}")
        if self.dynamic:
            shapes = "".join(f"{feed.variable}.shape, " for feed in self.dynamic)
            self.guards.require(f"{self.guards.constant(accepts)}(({shapes}))")

    @property
    def dynamic(self) -> list[Feed]:
        return [feed for feed in self.feeds if not feed.first.tensor.is_static]
