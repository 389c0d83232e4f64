"""How far from zero an index, and each step on the way to it, can be."""

from __future__ import annotations

import functools
import math

from .bounds import Quotient, is_nonnegative
from .extrema import maximum
from .polynomial import Atom, Dim, Symbol, loop_variables, terms_of

LARGEST_SIZE = 1 << 44  # of any tensor, and so of any axis or loop; each run is checked against it


@functools.lru_cache(maxsize=1 << 12)
def magnitude(dim: Dim) -> Dim:
    """A bound on the absolute value of every partial sum of `dim`, whatever its loop variables are."""
    bound: Dim = 0
    for monomial, coefficient in terms_of(dim).items():
        product: Dim = abs(coefficient)
        for atom in monomial:
            product = product * _magnitude_of_atom(atom)
        bound = bound + product
    return bound


def _magnitude_of_atom(atom: Atom) -> Dim:
    if isinstance(atom, Symbol) and atom.extent is not None:
        return magnitude(atom.extent)
    if not loop_variables([atom.dim]):
        return atom.dim if is_nonnegative(atom.dim) else maximum(atom.dim, -atom.dim)
    if isinstance(atom, Quotient):
        numerator, divisor = atom.operands
        return magnitude(numerator) // (1 if loop_variables([divisor]) else maximum(divisor, 1)) + 1
    return sum(map(magnitude, atom.cases()))


def fits(dim: Dim, bits: int) -> bool:
    """Whether `dim` is proved to fit a signed integer of so many bits, whatever the sizes of a run."""
    return _largest(dim) < 1 << (bits - 1)


@functools.lru_cache(maxsize=1 << 12)
def _largest(dim: Dim) -> int:
    return sum(abs(factor) * math.prod(map(_largest_of_atom, atoms)) for atoms, factor in terms_of(dim).items())


def _largest_of_atom(atom: Atom) -> int:
    if isinstance(atom, Symbol):
        return (
            1 << 63
            if atom.signed
            else min(LARGEST_SIZE, LARGEST_SIZE if atom.extent is None else _largest(atom.extent))
        )
    if isinstance(atom, Quotient):
        numerator, divisor = atom.operands
        return _largest(numerator) // (abs(divisor) if isinstance(divisor, int) else 1) + 1
    return max(map(_largest, atom.cases()))
