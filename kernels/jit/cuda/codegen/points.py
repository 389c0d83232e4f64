"""A place in a nest at which a thread computes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field

from .....ir.dims import Dim, Symbol, substitute
from ...loops.nodes import Node


@dataclass(frozen=True)
class Point:
    """Values for loop variables, which are always in range.

    A thread with no work left shadows the last that has some, since all must reach each barrier and shuffle. Its
    `guards` do not hold, and so it stores nothing and reports nothing.
    """

    variables: Mapping[Symbol, Dim] = field(default_factory=dict)
    guards: tuple[str, ...] = ()

    def __or__(self, other: Point) -> Point:
        return Point({**self.variables, **other.variables}, self.guards + other.guards)

    def resolve(self, dim: Dim) -> Dim:
        return substitute(dim, self.variables)

    def key(self, node: Node) -> Hashable:
        return node, *(self.variables[variable] for variable in node.free)

    @property
    def condition(self) -> str:
        return " && ".join(self.guards) or "true"
