"""Restates a fusion over a few plain parameters, for one pattern of broadcasts.

A kernel need not know that its width is `(w + 7) // 8 - 2`. As a parameter that dim is simply not negative, which makes
for easier proofs, and lets layers that differ only in such dims share their code.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...ir import Builder
from ...ir.core import Block, Value, flatten, map_leaves
from ...ir.dialects import cinn_op
from ...ir.dims import Atom, Dim, Expr, Symbol, atoms_in, is_nonnegative, substitute


def doubtful_broadcasts(body: Block) -> list[tuple[Dim, Dim]]:
    """Pairs of a size and its target, where only a run tells whether they are equal or the size is 1."""
    pairs = (
        pair
        for op in body.ops
        if op.definition is cinn_op.broadcast
        for pair in zip(reversed(op.input.shape), reversed(op.result.shape), strict=False)
    )
    return list(dict.fromkeys((size, target) for size, target in pairs if isinstance(size, Expr) and size != target))


@dataclass(frozen=True)
class Specialized:
    body: Block
    parameters: dict[Symbol, Dim]  # each as a dim of the program
    ones: frozenset[Dim]  # sizes that are 1 in this pattern


def specialize(body: Block, stretched: Sequence[bool]) -> Specialized:
    pairs = list(zip(doubtful_broadcasts(body), stretched, strict=True))
    aliases = _aliases([pair for pair, is_stretched in pairs if not is_stretched])
    sizes = dict.fromkeys(substitute(size, aliases) for value in _values(body) for size in value.shape)
    attributes = (entry for op in body.ops for entry in flatten(tuple(op.attributes.values())))
    others = [substitute(entry, aliases) for entry in attributes if isinstance(entry, Expr)]
    parameters, renaming = {}, {}
    for atom in dict.fromkeys(atom for dim in (*sizes, *others) for atom in atoms_in(dim)):
        # Of the sizes that are this atom plus a constant, the smallest becomes the parameter.
        shifts = [shift for size in sizes if isinstance(shift := size - atom.dim, int)]
        shift = min(shifts, default=0)
        symbol = Symbol(f"n{len(parameters)}", signed=not shifts and not is_nonnegative(atom.dim))
        parameters[symbol], renaming[atom] = atom.dim + shift, symbol.dim - shift

    def restate(entry: Any) -> Any:
        return substitute(substitute(entry, aliases), renaming) if isinstance(entry, Expr) else entry

    copy = Builder().copy_block(body, {})
    for value in _values(copy):
        value.type = value.tensor.with_shape(map(restate, value.shape))
    for op in copy.ops:
        op.attributes = {name: map_leaves(restate, entry) for name, entry in op.attributes.items()}
    return Specialized(copy, parameters, frozenset(restate(size) for (size, _), is_stretched in pairs if is_stretched))


def _values(body: Block) -> Iterator[Value]:
    yield from body.arguments
    yield from (result for op in body.ops for result in op.results)


def _aliases(equal_pairs: Sequence[tuple[Dim, Dim]]) -> dict[Atom, Dim]:
    """Sizes that are equal get one spelling, so that their loops can be merged."""
    aliases: dict[Atom, Dim] = {}
    for size, target in equal_pairs:
        size, target = substitute(size, aliases), substitute(target, aliases)
        for one, other in [(target, size), (size, target)]:
            if isinstance(one, Expr) and one.atom and one.atom not in atoms_in(other, nested=True):
                aliases = {atom: substitute(dim, {one.atom: other}) for atom, dim in aliases.items()} | {one.atom: other}
                break
    return aliases
