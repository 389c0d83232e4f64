"""A fact about dims that could not be proved when an op was built, and is checked before it runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from .bounds import at_most
from .polynomial import Atom, Dim, Symbol, evaluate, symbols_in

_RELATIONS: dict[str, Callable[[Dim, Dim], bool]] = {
    "equal": lambda left, right: left == right,
    "be at most": at_most,
    "be 1 or equal": lambda left, right: left == 1 or left == right,
}


@dataclass(frozen=True)
class Constraint:
    left: Dim
    relation: str
    right: Dim
    reason: str

    @property
    def symbols(self) -> frozenset[Symbol]:
        return symbols_in(self.left) | symbols_in(self.right)

    def is_proved(self) -> bool:
        return _RELATIONS[self.relation](self.left, self.right)

    def is_refuted(self) -> bool:
        is_decidable = isinstance(self.left - self.right, int) and (
            self.relation != "be 1 or equal" or isinstance(self.left, int)
        )
        return is_decidable and not self.is_proved()

    def at(self, values: dict[Atom, int]) -> Constraint:
        return Constraint(evaluate(self.left, values), self.relation, evaluate(self.right, values), self.reason)

    def __str__(self) -> str:
        return f"{self.reason}: {self.left} must {self.relation} {self.right}"
