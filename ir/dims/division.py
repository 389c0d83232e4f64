"""Floor division and the rules that make it vanish. Fusing through reshapes rests on them.

Python works out sizes exactly, but kernels work out indices in 64 bits. Sums and products may wrap around on the way to
a right answer; a division may not. So a rule gives an index a new numerator or divisor only if that is proved to fit.
"""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from ..errors import ShapeError
from .bounds import Quotient, at_most, is_nonnegative, long_divide
from .magnitudes import fits
from .polynomial import Dim, Expr, key_of, loop_variables, split_linear, terms_of, total


class FloorDivision(Quotient):
    def __init__(self, numerator: Dim, divisor: Dim) -> None:
        text = f"({_bracketed(numerator)} // {_bracketed(divisor)})"
        super().__init__(text, (numerator, divisor), key=f"div({key_of(numerator)}, {key_of(divisor)})")

    def rebuild(self, *operands: Dim) -> Dim:
        return floor_divide(*operands)

    def bounds(self, *, upper: bool) -> Sequence[Dim]:
        if not all(map(is_nonnegative, self.operands)):
            return ()
        return (self.operands[0],) if upper else (0,)


def _bracketed(dim: Dim) -> str:
    return f"({dim})" if isinstance(dim, Expr) and dim.atom is None else str(dim)


def ceil_divide(numerator: Dim, divisor: Dim) -> Dim:
    """Round up; `divisor` is positive."""
    return (numerator + divisor - 1) // divisor


def floor_divide(numerator: Dim, divisor: Dim) -> Dim:
    if divisor == 0:
        raise ShapeError("a size is divided by zero")
    if isinstance(numerator, int) and isinstance(divisor, int):
        return numerator // divisor
    return _simplify(numerator, divisor)


@functools.lru_cache(maxsize=1 << 16)
def _simplify(numerator: Dim, divisor: Dim) -> Dim:
    if not is_nonnegative(divisor):
        if isinstance(divisor, int):
            return floor_divide(-numerator, -divisor)
        quotient, remainder = long_divide(numerator, divisor)
        return quotient if remainder == 0 else FloorDivision(numerator, divisor).dim
    if _is_below(numerator, divisor):
        return 0
    quotient, remainder = _take_multiples(numerator, divisor)
    if remainder == 0 or _is_below(remainder, divisor):
        return quotient
    # A partial quotient by a sum leaves more terms than it takes.
    if len(terms_of(divisor)) > 1 or not _may_replace_numerator(quotient, remainder):
        quotient, remainder = 0, numerator
    for rule in (_cancel_common_factor, _merge_nested_division):
        if (simpler := rule(remainder, divisor)) is not None:
            return quotient + simpler
    return quotient + FloorDivision(remainder, divisor).dim


def _may_replace_numerator(quotient: Dim, remainder: Dim) -> bool:
    """With neither part negative, the remainder is at most the whole, but for what a constant shifts between them."""
    if isinstance(quotient, int) or not loop_variables([remainder]) or fits(remainder, 64):
        return True
    return all(
        is_nonnegative(part) or is_nonnegative(part - terms_of(part).get((), 0)) for part in (quotient, remainder)
    )


def _is_below(dim: Dim, limit: Dim) -> bool:
    return is_nonnegative(dim) and at_most(dim + 1, limit)


def _take_multiples(numerator: Dim, divisor: Dim) -> tuple[Dim, Dim]:
    """`(q*d + r) // d == q + r // d`."""
    quotient, remainder = long_divide(numerator, divisor)
    borrows = terms_of(remainder).get((), 0) < 0 if isinstance(divisor, int) else at_most(remainder, -1)
    return (quotient - 1, remainder + divisor) if borrows else (quotient, remainder)


def _cancel_common_factor(numerator: Dim, divisor: Dim) -> Dim | None:
    """`(g*a + r) // (g*d) == a // d` where `0 <= r < g`."""
    for factor in _common_factors(numerator, divisor):
        reduced, remainder = _take_multiples(numerator, factor)
        if is_nonnegative(factor) and (remainder == 0 or _is_below(remainder, factor)):
            return floor_divide(reduced, long_divide(divisor, factor)[0])
    return None


def _common_factors(numerator: Dim, divisor: Dim) -> Iterator[Dim]:
    """What each term of the numerator shares with a divisor of one term."""
    (atoms, scale), *others = terms_of(divisor).items()
    for monomial, coefficient in () if others else sorted(terms_of(numerator).items()):
        shared = tuple((Counter(monomial) & Counter(atoms)).elements())
        if monomial and (factor := total([(shared, math.gcd(coefficient, scale))])) not in (1, divisor):
            yield factor


def _merge_nested_division(numerator: Dim, divisor: Dim) -> Dim | None:
    """`(a // b + k) // d == (a + k*b) // (b*d)`."""
    for monomial in sorted(terms_of(numerator)):
        if len(monomial) == 1 and isinstance(inner := monomial[0], FloorDivision):
            slope, rest = split_linear(numerator, inner)
            inner_numerator, inner_divisor = inner.operands
            added, product = rest * inner_divisor, inner_divisor * divisor
            is_safe = not loop_variables([numerator]) or (fits(added, 32) and fits(product, 32))
            if slope == 1 and is_nonnegative(inner_divisor) and is_safe:
                return floor_divide(inner_numerator + added, product)
    return None


Expr.divide = floor_divide
