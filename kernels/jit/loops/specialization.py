"""Restates a fusion over a few plain parameters, for one pattern of broadcasts.

A kernel need not know that its width is `(w + 7) // 8 - 2`. As a parameter that dim is simply not negative, which makes
for easier proofs, and lets layers that differ only in such dims share their code.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ....ir.analysis.broadcasts import EqualSizes, dynamic_broadcasts, restated, values_in
from ....ir.core.operations import Block, flatten
from ....ir.dims import Dim, Expr, Symbol, atoms_in, is_nonnegative, substitute


@dataclass(frozen=True)
class Specialized:
    body: Block
    parameters: dict[Symbol, Dim]  # each as a dim of the program
    ones: frozenset[Dim]  # sizes that are 1 in this pattern


def specialize(body: Block, stretched: Sequence[bool]) -> Specialized:
    pairs = list(zip(dynamic_broadcasts(body), stretched, strict=True))
    alias = EqualSizes(body, [pair for pair, is_stretched in pairs if not is_stretched])
    sizes = dict.fromkeys(alias(size) for value in values_in(body) for size in value.shape)
    attributes = (entry for op in body.ops for entry in flatten(tuple(op.attributes.values())))
    others = [alias(entry) for entry in attributes if isinstance(entry, Expr)]
    parameters, renaming = {}, {}
    for atom in dict.fromkeys(atom for dim in (*sizes, *others) for atom in atoms_in(dim)):
        # Of the sizes that are this atom plus a constant, the smallest becomes the parameter.
        shifts = [shift for size in sizes if isinstance(shift := size - atom.dim, int)]
        shift = min(shifts, default=0)
        symbol = Symbol(f"n{len(parameters)}", signed=not shifts and not is_nonnegative(atom.dim))
        parameters[symbol], renaming[atom] = atom.dim + shift, symbol.dim - shift

    def restate(dim: Dim) -> Dim:
        return substitute(alias(dim), renaming)

    ones = frozenset(restate(size) for (size, _), is_stretched in pairs if is_stretched)
    return Specialized(restated(body, restate), parameters, ones)
