"""A guess at a dim's value, for choices that affect speed or memory but never a result."""

from __future__ import annotations

import functools
import math

from .division import FloorDivision
from .extrema import Broadcast
from .polynomial import Atom, Dim, terms_of

TYPICAL_SIZE = 128


@functools.lru_cache(maxsize=1 << 14)
def estimate(dim: Dim, typical: int = TYPICAL_SIZE) -> int:
    """The value of `dim` if every symbol were `typical`."""
    return sum(
        coefficient * math.prod(_estimate_atom(atom, typical) for atom in monomial)
        for monomial, coefficient in terms_of(dim).items()
    )


def _estimate_atom(atom: Atom, typical: int) -> int:
    operands = [estimate(operand, typical) for operand in atom.operands]
    if not operands:
        return typical
    if isinstance(atom, Broadcast):  # the guesses need not fit together
        return max(operands)
    return 0 if isinstance(atom, FloorDivision) and operands[1] == 0 else int(atom.rebuild(*operands))
