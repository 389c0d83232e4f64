"""How large a program may be. Each limit is far above what real models need, and keeps a bad file from taking the
machine's time or memory, or from overflowing the 64 bits that kernels count in.

A limit may rise in a later release and never fall, since files that were saved under it must still open.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..dims import Dim, Expr, Symbol, atoms_in
from ..dims.magnitudes import LARGEST_SIZE
from ..dims.polynomial import terms_of
from ..errors import LimitError


class Limit(NamedTuple):
    most: int
    unit: str

    def check(self, amount: int) -> None:
        if amount > self.most:
            raise LimitError(f"piragua allows at most {self.most:,} {self.unit}")


TEXT_BYTES = Limit(1 << 26, "bytes in a program's text or JSON")
OPS = Limit(250_000, "ops in a program")
REGION_DEPTH = Limit(32, "regions, one inside another")
BRACKET_DEPTH = Limit(128, "brackets, one inside another")
LOOP_READINGS = Limit(256, "readings of one op, as the shapes of the loops around it settle")
LIST = Limit(1 << 14, "operands or results of an op, or entries in an attribute")
INTEGER = Limit(1 << 64, "as the magnitude of an integer")
RANK = Limit(32, "axes in a tensor")
TENSOR_BYTES = Limit(LARGEST_SIZE, "bytes in a tensor")
DIM_TERMS = Limit(1024, "terms in a dim, or in the product of a tensor's dims")
DIM_OPERANDS = Limit(256, "operands of a function in a dim")
DIM_LETTERS = Limit(1 << 14, "characters in the symbols and functions of a dim")
DIM_DEPTH = Limit(48, "functions and divisions in a dim, one inside another")


# Beyond these a dim gets a symbol of its own, so that no valid program comes near the limits above.
_LONG_LETTERS, _LONG_TERMS, _LONG_DEPTH, _LONG_NUMBER = 400, 64, 16, 1 << 48


def overgrown_axes(shape: Sequence[Dim]) -> list[int]:
    """The axes whose dims are long, or are sums that would be long if they were multiplied out."""
    formulas = {
        axis: dim for axis, dim in enumerate(shape) if isinstance(dim, Expr) and not isinstance(dim.atom, Symbol)
    }
    is_crowded = math.prod(len(dim.terms) for dim in formulas.values()) > _LONG_TERMS
    return [axis for axis, dim in formulas.items() if (is_crowded and len(dim.terms) > 1) or _is_long(dim)]


@functools.lru_cache(maxsize=1 << 10)
def _is_long(dim: Expr) -> bool:
    atoms = list(atoms_in(dim))
    if sum(len(atom.key) for atom in atoms) > _LONG_LETTERS or max(atom.depth for atom in atoms) > _LONG_DEPTH:
        return True
    parts = [dim, *(operand for atom in atoms_in(dim, nested=True) for operand in atom.operands)]
    return any(abs(number) > _LONG_NUMBER for part in parts for number in terms_of(part).values())


def check_shape(shape: Sequence[Dim], itemsize: int = 1) -> None:
    """An axis that is empty or unknown counts as 1: the strides of the others must still fit."""
    RANK.check(len(shape))
    fixed = [dim or 1 for dim in shape if not isinstance(dim, Expr)]
    TENSOR_BYTES.check(abs(math.prod(fixed)) * itemsize)
    if len(fixed) < len(shape):
        check_factors(shape)


def check_factors(dims: Iterable[Any]) -> None:
    """Dims that may come to be multiplied. Each product of sums has all their terms multiplied out."""
    terms = 1
    for dim in dims:
        if isinstance(dim, Expr):
            check_dim(dim)
            terms *= len(dim.terms)
    DIM_TERMS.check(terms)


def check_dim(dim: Dim) -> None:
    """Each op can double the size of a dim, so a short program could ask for any amount."""
    if not isinstance(dim, Expr):
        return INTEGER.check(abs(dim))
    if isinstance(atom := dim.atom, Symbol):  # as nearly all are
        return DIM_LETTERS.check(len(atom.key))
    atoms = [atom for monomial in dim.terms for atom in monomial]
    DIM_TERMS.check(len(dim.terms))
    DIM_LETTERS.check(sum(len(atom.key) for atom in atoms))
    DIM_DEPTH.check(max(atom.depth for atom in atoms) - 1)
    INTEGER.check(max(map(abs, dim.terms.values())))
