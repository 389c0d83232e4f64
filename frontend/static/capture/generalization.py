"""What earlier traces have taught: which sizes and numbers change, and what cannot be traced in general."""

from __future__ import annotations

import enum
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from ..spec import InputSpec


@dataclass
class History:
    """It lasts as long as the function. Inputs go by their paths, such as `self_w`."""

    shapes: dict[Any, tuple[Any, ...]] = field(default_factory=dict)
    numbers: dict[tuple[str, type], str | None] = field(default_factory=dict)  # None for one that has changed
    growing: dict[str, bool] = field(default_factory=dict)  # lists that were added to; False if also read
    host_results: dict[Any, Any] = field(default_factory=dict)


class LoopForm(enum.IntEnum):
    """The ways to trace a loop, in the order in which they are tried."""

    WHOLE = 0
    PEELED = 1  # the first trip stands apart, so it may set new variables and change their types
    PAIRED = 2  # two trips at a time, after which arrays that trade places are back in their own
    UNROLLED = 3


@dataclass
class Lessons:
    """What failed attempts at one trace have shown."""

    loops: dict[Any, LoopForm] = field(default_factory=dict)
    is_exact: bool = False  # whether sizes and numbers are all taken as they are in this call
    unrolls_all: bool = False
    doubts_host_sizes: bool = False  # whether the sizes that a trial of a host call gave have led to an error
    repeated: set[int] = field(default_factory=set)  # the ids of written arrays that are reached by several paths
    overlapping: set[int] = field(default_factory=set)  # the ids of the owners of memory that written arrays share


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(name + "_", taken) if name in taken else name


class Generalizer:
    """Takes the sizes and numbers that all calls so far have had in common as fixed, and the others as changing."""

    def __init__(self, history: History, lessons: Lessons, declared: Collection[InputSpec]) -> None:
        self._history, self._is_exact = history, lessons.is_exact
        self._taken = {dim for spec in declared for dim in spec.shape if isinstance(dim, str)}
        self._changes: dict[tuple[object, int], str] = {}
        self._seen = History()
        self.has_generalized = False

    def remember(self) -> None:
        if not self._is_exact:
            self._history.shapes.update(self._seen.shapes)
            self._history.numbers.update(self._seen.numbers)

    def is_changing(self, path: str, number: Any) -> bool:
        key, text = (path, type(number)), repr(number)
        is_changing = not self._is_exact and self._history.numbers.get(key, text) != text
        self._seen.numbers[key] = None if is_changing else text
        self.has_generalized |= is_changing
        return is_changing

    def declared_spec(self, name: str, spec: InputSpec) -> InputSpec:
        shape = [self._new_dim(name, axis) if dim is None else dim for axis, dim in enumerate(spec.shape)]
        return InputSpec(shape, spec.dtype, name)

    def spec_for(self, name: str, array: Any) -> InputSpec:
        """Dims that have always changed together share a name."""
        key = name, array.dtype, array.ndim
        earlier: Any = array.shape if self._is_exact else self._history.shapes.get(key, array.shape)
        shape = []
        for axis, (before, size) in enumerate(zip(earlier, array.shape, strict=True)):
            if before != size and (before, size) not in self._changes:
                self._changes[before, size] = self._new_dim(name, axis)
            shape.append(self._changes.get((before, size), size))
        self._seen.shapes[key] = tuple(shape)
        self.has_generalized |= tuple(shape) != array.shape
        return InputSpec(shape, array.dtype, name)

    def _new_dim(self, name: str, axis: int) -> str:
        dim = unused_name(re.sub(r"\W|^(?=\d)", "_", f"{name}_{axis}", flags=re.ASCII), self._taken)
        self._taken.add(dim)
        return dim
