"""The values of a program's symbols, and whatever has been worked out from them."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from ...ir.core import limits
from ...ir.core.locations import Location
from ...ir.core.operations import Value
from ...ir.core.types import TensorType
from ...ir.dialects.pd_op.shape.reshape import RANK_GUESS
from ...ir.dims import Atom, Dim, Expr, Symbol, evaluate
from ...ir.errors import LimitError, ShapeError
from .demands import Demand, SizeLimit, WrongGuess

_MOST_BINDINGS = 64


class Sizes:
    """The values of symbols in one run. They never change, so threads share them.

    `bound` is where each step keeps what it has worked out for these sizes.
    """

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

    def check(self, demands: Mapping[Demand, Location]) -> None:
        for demand, location in demands.items():
            try:
                if isinstance(demand, SizeLimit):
                    limits.check_shape([evaluate(dim, self._known) for dim in demand.shape], demand.itemsize)
                elif not (actual := demand.at(self._known)).is_proved():
                    is_guess = demand.reason == RANK_GUESS
                    raise WrongGuess(str(actual), demand) if is_guess else ShapeError(str(actual))
            except (ShapeError, LimitError) as error:
                raise ShapeError(f"{error}\n  in {location}") from None


class SizesCache(dict[Hashable, Sizes]):
    """The sizes of the latest runs. It is bounded, since an OCR model sees a new width on nearly every call."""

    def add(self, key: Hashable, sizes: Sizes) -> Sizes:
        # Another thread may be evicting too, and then there is nothing left to do.
        with contextlib.suppress(KeyError, RuntimeError):
            while len(self) >= _MOST_BINDINGS:
                del self[next(iter(self))]
        self[key] = sizes
        return sizes


class SymbolBinder:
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
