"""What ops demand of their sizes. It is checked once for each set of sizes, before they run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from ...ir.core.definition import Trait
from ...ir.core.locations import Location
from ...ir.core.operations import Operation
from ...ir.core.types import Shape, TensorType
from ...ir.dims import Constraint, Expr, Symbol, symbols_in
from ...ir.errors import Error


class SizeLimit(NamedTuple):
    """A tensor must be within the limits, even one that is never stored: kernels count its elements in 64 bits."""

    shape: Shape
    itemsize: int

    @property
    def symbols(self) -> frozenset[Symbol]:
        return frozenset().union(*map(symbols_in, self.shape))


Demand = Constraint | SizeLimit


class WrongGuess(Error):
    """At these sizes the program must be built with other ranks. An `Executor` does that."""

    def __init__(self, message: str, guess: Constraint) -> None:
        super().__init__(message, guess)
        self.guess = guess

    def __str__(self) -> str:
        return self.args[0]


def demands_of(ops: Iterable[Operation]) -> dict[Demand, Location]:
    """The constraints of these ops and of the ops fused into them, each with the user's op that it comes from."""
    demands: dict[Demand, Location] = {}
    for op in ops:
        for inner in op.walk() if op.has(Trait.ISOLATED) else [op]:
            for constraint in inner.constraints:
                demands.setdefault(constraint, inner.location)
            for type in (result.type for result in inner.results if inner is not op):
                if isinstance(type, TensorType) and not type.is_static:
                    demands.setdefault(_limit_on(type), inner.location)
    return demands


def _limit_on(type: TensorType) -> SizeLimit:
    """Fixed axes are folded into the size of an element, so that few of these are distinct."""
    fixed = math.prod(dim or 1 for dim in type.shape if isinstance(dim, int))
    return SizeLimit(tuple(dim for dim in type.shape if isinstance(dim, Expr)), fixed * type.dtype.itemsize)
