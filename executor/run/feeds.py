"""Takes what a caller feeds, and says exactly what is wrong with it if it cannot."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...ir import Program
from ...ir.core.locations import Location
from ...ir.core.types import TensorType, kind_of
from ...ir.dims import Atom, Constraint, Expr, Symbol
from ...ir.errors import FeedError, ShapeError, UnsupportedError
from ...scope.device import adopted, is_on, to_host
from ..plan.demands import Demand, demands_of
from ..plan.sizes import Sizes


class Feeds:
    def __init__(self, program: Program) -> None:
        self.values = {op["name"]: op.result for op in program.feeds}
        self._types = {name: value.tensor.on(None) for name, value in self.values.items()}
        symbols = program.feed_symbols
        self._demands: dict[Demand, Location] = {
            constraint: location
            for constraint, location in demands_of(program.block.ops).items()
            if isinstance(constraint, Constraint) and constraint.symbols <= symbols
        }

    def convert_all(self, feed: Mapping[str, Any]) -> list[Any]:
        if not isinstance(feed, Mapping):
            raise FeedError(f"the feed must be a dict from names to arrays, not a {type(feed).__name__}")
        expected = ", ".join(f"{name}: {type}" for name, type in self._types.items()) or "nothing"
        for name in feed:
            if name not in self._types:
                raise FeedError(f"there is no feed {name!r}; the program takes {expected}")
        for name in self._types:
            if name not in feed:
                raise FeedError(f"feed {name!r} is missing; the program takes {expected}")
        return [_convert(name, feed[name], self.values[name].tensor) for name in self._types]

    def sizes(self, shapes: Sequence[tuple[int, ...]]) -> Sizes:
        """Check all that the feeds' shapes decide, before anything runs."""
        symbols: dict[Atom, int] = {}
        for type, shape in zip(self._types.values(), shapes, strict=True):
            for dim, size in zip(type.shape, shape, strict=False):
                if isinstance(dim, Expr) and isinstance(dim.atom, Symbol):
                    symbols.setdefault(dim.atom, size)
        sizes = Sizes(symbols)
        for (name, type), shape in zip(self._types.items(), shapes, strict=True):
            if len(shape) != type.rank or sizes.concrete(type.shape) != shape:
                self._refuse_shape(name, shape, shapes)
        try:
            sizes.check(self._demands)
        except ShapeError as error:
            raise FeedError(f"the shapes of the feeds ({self._describe(shapes)}) do not fit: {error}") from None
        return sizes

    def _refuse_shape(self, name: str, shape: tuple[int, ...], shapes: Sequence[tuple[int, ...]]) -> None:
        others = f" (the feeds are {self._describe(shapes)})" if len(shapes) > 1 else ""
        raise FeedError(f"feed {name!r} must be {self._types[name]}, but has shape {list(shape)}{others}")

    def _describe(self, shapes: Sequence[tuple[int, ...]]) -> str:
        return ", ".join(f"{name!r}: {list(shape)}" for name, shape in zip(self._types, shapes, strict=True))


def _convert(name: str, given: Any, placed: TensorType) -> Any:
    """A device's array stays there if it is on the right one, and needs no conversion."""
    type = placed.on(None)
    try:
        array = adopted(given)
        if is_on(array, placed.place) and array.dtype == type.dtype:
            return array
        array = to_host(array)
    except (TypeError, ValueError, BufferError, RuntimeError, UnsupportedError) as error:
        raise FeedError(f"feed {name!r} must be {type}, but cannot be read as an array: {error}") from None
    if array.dtype == type.dtype:
        return array.view(type.dtype)
    kinds = kind_of(array.dtype) + kind_of(type.dtype)
    if kinds in ("ff", "fc", "cc") or (array.size == 0 and not isinstance(given, np.ndarray)):
        with np.errstate(over="ignore"):
            return array.astype(type.dtype)
    if kinds[0] not in "iu" or kinds[1] == "b":
        raise FeedError(f"feed {name!r} must be {type}, but its elements are {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(type.dtype)
        fits = (np.real(converted).astype(array.dtype) == array) & (converted == array)
    if not fits.all():
        raise FeedError(f"feed {name!r} must be {type}, but it holds {array[~fits].flat[0]}, which does not fit")
    return converted
