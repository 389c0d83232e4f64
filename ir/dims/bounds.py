"""Proves inequalities between dims. False means "not proved"."""

from __future__ import annotations

import functools
import threading

from .polynomial import Atom, Dim, Expr, atoms_in, split_linear, terms_of, total

_MOST_STEPS = 24  # atoms eliminated along one line of proof; it only stops a search that will not end well
_MOST_WORK = 2000  # dims looked at in one proof. Each min or max branches, so a sum of twenty would never end.


class _OutOfWork(Exception):
    pass


class _Proof(threading.local):
    work_left = 0


_proof = _Proof()


class Quotient(Atom):
    """An atom `q` with `operands == (n, d)` and `n - d < q * d <= n` wherever `d` is positive."""


def at_most(smaller: Dim, larger: Dim) -> bool:
    return is_nonnegative(larger - smaller)


def is_nonnegative(dim: Dim) -> bool:
    return _try_to_prove(dim) if isinstance(dim, Expr) else dim >= 0


@functools.lru_cache(maxsize=1 << 16)
def _try_to_prove(dim: Expr) -> bool:
    outer, _proof.work_left = _proof.work_left, _MOST_WORK  # the bounds of an atom may need a proof of their own
    try:
        return _prove(dim, _MOST_STEPS)
    except _OutOfWork:
        return False
    finally:
        _proof.work_left = outer


@functools.lru_cache(maxsize=1 << 16)
def _prove(dim: Dim, steps: int) -> bool:
    """Replace the outermost atom by whichever of its bounds makes `dim` smallest, until a number is left."""
    if not isinstance(dim, Expr):
        return dim >= 0
    if steps == 0:
        return False
    _proof.work_left -= 1
    if _proof.work_left < 0:
        raise _OutOfWork
    atom = max(atoms_in(dim), key=lambda atom: (atom.depth, atom.key))
    slope, rest = split_linear(dim, atom)
    if (cases := atom.cases()) and all(_prove(slope * case + rest, steps - 1) for case in cases):
        return True
    rises = _prove(slope, steps - 1)
    if not rises and not _prove(-slope, steps - 1):
        return False
    if isinstance(atom, Quotient) and _prove_through_quotient(atom, slope, rest, rises, steps - 1):
        return True
    return any(_prove(slope * bound + rest, steps - 1) for bound in atom.bounds(upper=not rises))


def _prove_through_quotient(quotient: Quotient, slope: Dim, rest: Dim, rises: bool, steps: int) -> bool:
    numerator, divisor = quotient.operands
    if not _prove(divisor, steps):
        return False
    worst_multiple = numerator - divisor + 1 if rises else numerator
    ratio, remainder = long_divide(slope, divisor)
    if remainder == 0:
        return _prove(ratio * worst_multiple + rest, steps)
    # Scaled by the divisor. An integer above -1 is not negative, which gives the slack of `divisor - 1`.
    return _prove(slope * worst_multiple + rest * divisor + divisor - 1, steps)


def long_divide(numerator: Dim, divisor: Dim) -> tuple[Dim, Dim]:
    """`quotient` and `remainder` such that `numerator == quotient * divisor + remainder`."""
    leading, scale = max(terms_of(divisor).items(), key=lambda term: (len(term[0]), term[0]))
    quotient: Dim = 0
    for _ in range(_MOST_STEPS):
        step = total(
            (cofactor, abs(coefficient) // abs(scale) * (1 if coefficient * scale > 0 else -1))
            for monomial, coefficient in terms_of(numerator).items()
            if (cofactor := _without(monomial, leading)) is not None
        )
        if step == 0:
            break
        quotient, numerator = quotient + step, numerator - step * divisor
    return quotient, numerator


def _without(monomial: tuple[Atom, ...], factors: tuple[Atom, ...]) -> tuple[Atom, ...] | None:
    left = list(monomial)
    for factor in factors:
        if factor not in left:
            return None
        left.remove(factor)
    return tuple(left)
