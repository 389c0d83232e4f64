"""The values of a program's symbols, and whatever has been worked out from them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from ...ir.core import limits
from ...ir.core.definition import Trait
from ...ir.core.operations import Operation, Value
from ...ir.core.types import Shape, TensorType
from ...ir.dialects.pd_op.shape.reshape import RANK_GUESS
from ...ir.dims import Atom, Constraint, Dim, Expr, Symbol, evaluate, symbols_in
from ...ir.errors import Error, LimitError, ShapeError

_MOST_BINDINGS = 64


class Room(NamedTuple):
    """A tensor must be within the limits, even one that is never stored: kernels count its elements in 64 bits."""

    shape: Shape
    itemsize: int

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*map(symbols_in, self.shape))


Demand = Constraint | Room


class WrongGuess(Error):
    """At these sizes the program must be built with other ranks. An `Executor` does that, and runs it."""

    def __init__(self, message: str, guess: Constraint) -> None:
        super().__init__(message, guess)
        self.guess = guess

    def __str__(self) -> str:
        return self.args[0]


class Sizes:
    """Never changes its numbers, so all threads share it. `bound` is where each step keeps its work for these sizes."""

    __slots__ = ("_known", "bound", "symbols")

    def __init__(self, symbols: Mapping[Atom, int]) -> None:
        self.symbols = symbols
        self._known = dict(symbols)
        self.bound: dict[object, Any] = {}

    def with_symbols(self, more: Mapping[Symbol, int]) -> Sizes:
        return Sizes({**self.symbols, **more})

    def evaluate(self, dim: Dim) -> int:
        return evaluate(dim, self._known)

    def concrete(self, attribute: Any) -> Any:
        if isinstance(attribute, dict):
            return {name: self.concrete(each) for name, each in attribute.items()}
        if isinstance(attribute, tuple):
            return tuple(map(self.concrete, attribute))
        return self.evaluate(attribute) if isinstance(attribute, Expr) else attribute

    def check(self, demands: Mapping[Demand, str]) -> None:
        for demand, location in demands.items():
            try:
                if isinstance(demand, Room):
                    limits.check_shape([evaluate(dim, self._known) for dim in demand.shape], demand.itemsize)
                elif not (actual := demand.at(self._known)).is_proved():
                    raise WrongGuess(str(actual), demand) if demand.reason == RANK_GUESS else ShapeError(str(actual))
            except (ShapeError, LimitError) as error:
                raise ShapeError(f"{error}\n  in {location}") from None


class SizesCache(dict[Hashable, Sizes]):
    """Bounded: OCR sees a new width on nearly every call."""

    def add(self, key: Hashable, sizes: Sizes) -> Sizes:
        # Another thread may be evicting too, and then there is nothing left to do.
        with contextlib.suppress(KeyError, RuntimeError):
            while len(self) >= _MOST_BINDINGS:
                del self[next(iter(self))]
        self[key] = sizes
        return sizes


def demands_of(ops: Iterable[Operation]) -> dict[Demand, str]:
    """The constraints of these ops and of the ops fused into them, each with the user's op that it comes from."""
    demands: dict[Demand, str] = {}
    for op in ops:
        for inner in op.walk() if op.has(Trait.ISOLATED) else [op]:
            for constraint in inner.constraints:
                demands.setdefault(constraint, inner.location)
            for type in (result.type for result in inner.results if inner is not op):
                if isinstance(type, TensorType) and not type.is_static:
                    demands.setdefault(_room_for(type), inner.location)
    return demands


def _room_for(type: TensorType) -> Room:
    """Fixed axes are folded into the size of an element, so that few of these are distinct."""
    fixed = math.prod(dim or 1 for dim in type.shape if isinstance(dim, int))
    return Room(tuple(dim for dim in type.shape if isinstance(dim, Expr)), fixed * type.dtype.itemsize)


class Revealer:
    """Gives the symbols of an op their values, from the arrays that it produced."""

    def __init__(self, symbols: Sequence[Symbol], values: Sequence[Value], cache: SizesCache) -> None:
        self._symbols, self._cache = symbols, cache
        places: dict[Dim, tuple[int, int, bool]] = {}
        for number, value in enumerate(values):
            if isinstance(value.type, TensorType):
                places |= {dim: (number, axis, False) for axis, dim in enumerate(value.shape)}
        for number, value in enumerate(values):
            for position, element in enumerate(() if value.contents is None else value.contents.flat):
                places.setdefault(element, (number, position, True))
        self._places = [places[symbol.dim] for symbol in symbols]

    def __call__(self, sizes: Sizes, arrays: Sequence[Any]) -> Sizes:
        if not self._places:
            return sizes
        numbers = tuple(
            arrays[number].item(position) if is_element else arrays[number].shape[position]
            for number, position, is_element in self._places
        )
        key = (sizes, self, numbers)
        known = self._cache.get(key)
        return known or self._cache.add(key, sizes.with_symbols(dict(zip(self._symbols, numbers, strict=True))))
