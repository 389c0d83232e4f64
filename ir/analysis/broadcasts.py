"""Broadcasts between sizes that only a run tells apart. Nearly always they are equal, and fusion plans for that."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..core.builder import Builder
from ..core.operations import Block, Value, map_leaves
from ..dialects import cinn_op
from ..dims import Atom, Dim, Expr, atoms_in, substitute
from ..errors import ShapeError


def dynamic_broadcasts(body: Block) -> list[tuple[Dim, Dim]]:
    """Pairs of a size and its target: either they are equal, or the size is 1."""
    pairs = (
        pair
        for op in body.ops
        if op.definition is cinn_op.broadcast
        for pair in zip(reversed(op.input.shape), reversed(op.result.shape), strict=False)
    )
    return list(dict.fromkeys((size, target) for size, target in pairs if isinstance(size, Expr) and size != target))


class EqualSizes:
    """Gives sizes that are equal one spelling, so that their loops can be shared."""

    def __init__(self, body: Block, equal_pairs: Iterable[tuple[Dim, Dim]]) -> None:
        self._replacements: dict[Atom, Dim] = {}
        try:
            for pair in equal_pairs:
                self._identify(*map(self, pair))
            for size in {size for value in values_in(body) for size in value.shape}:
                self(size)
        except ShapeError:  # they cannot all be equal, so this pattern never runs; it must only compile
            self._replacements.clear()

    def _identify(self, size: Dim, target: Dim) -> None:
        for one, other in [(target, size), (size, target)]:
            if isinstance(one, Expr) and one.atom and one.atom not in atoms_in(other, nested=True):
                self._replacements[one.atom] = other
                return

    def __call__(self, dim: Dim) -> Dim:
        while self._replacements and (simpler := substitute(dim, self._replacements)) != dim:
            dim = simpler
        return dim


def values_in(body: Block) -> Iterator[Value]:
    yield from body.arguments
    yield from (result for op in body.ops for result in op.results)


def restated(body: Block, restate: Callable[[Dim], Dim]) -> Block:
    """A copy of a group's or a fusion's body, with each dim changed."""

    def change(entry: Any) -> Any:
        return restate(entry) if isinstance(entry, Expr) else entry

    copy = Builder().copy_block(body, {})
    for value in values_in(copy):
        value.type = value.tensor.with_shape(map(change, value.shape))
    for op in copy.ops:
        op.attributes = {name: map_leaves(change, entry) for name, entry in op.attributes.items()}
    return copy
