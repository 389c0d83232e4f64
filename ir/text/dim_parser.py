"""Reads the text of dims."""

from __future__ import annotations

from collections.abc import Callable

from ..core import limits
from ..dims import Dim, Symbol
from ..dims.extrema import FUNCTIONS
from ..dims.polynomial import terms_of
from .tokens import Tokens

_MOST_DIGITS = 20  # those of 2**64


def parse_dim(text: str) -> Dim:
    """For a dim that we wrote ourselves, which may be the product of many in a program and so pass their limits."""
    return DimReader(Tokens(text), set(), is_limited=False).dim()


class DimReader:
    def __init__(self, tokens: Tokens, names: set[str], *, is_limited: bool = True) -> None:
        """`names` gains the name of each symbol that is read."""
        self._tokens, self._names, self._is_limited = tokens, names, is_limited

    def dim(self, sign: int = 1) -> Dim:
        tokens = self._tokens
        result = self._product(-sign if tokens.accept("-") else sign)
        while tokens.current in ("+", "-"):
            result = self._checked(result + self._product(1 if tokens.advance() == "+" else -1))
        return result

    def symbol(self) -> Symbol:
        return self._named(self._tokens.take("name"))

    def _named(self, name: str) -> Symbol:
        self._names.add(name.removeprefix("$"))
        return Symbol(name.removeprefix("$"), signed=name.startswith("$"))

    def _checked(self, dim: Dim) -> Dim:
        if self._is_limited:
            limits.check_dim(dim)
        return dim

    def _product(self, sign: int) -> Dim:
        result = sign * self._checked(self._factor())
        while self._tokens.current in ("*", "//"):
            is_product, factor = self._tokens.advance() == "*", self._checked(self._factor())
            if self._is_limited:
                limits.DIM_TERMS.check(len(terms_of(result)) * len(terms_of(factor)))
            result = self._checked(result * factor if is_product else result // factor)
        return result

    def _factor(self) -> Dim:
        tokens = self._tokens
        if tokens.kind == "integer":
            if self._is_limited and len(tokens.current) > _MOST_DIGITS:  # converting takes quadratic time
                limits.INTEGER.check(10**_MOST_DIGITS)
            return int(tokens.advance())
        if tokens.current == "(":
            return self._apply("a pair of parentheses", lambda dim: dim, count=1)
        if tokens.kind != "name":
            tokens.refuse("a number or a dim")
        name = tokens.advance()
        if name not in FUNCTIONS or tokens.current != "(":
            return self._named(name).dim
        return self._apply(name, FUNCTIONS[name], count=3 if name == "select" else None)

    def _apply(self, name: str, function: Callable[..., Dim], count: int | None) -> Dim:
        operands = self._tokens.enclosed("()", self.dim)
        if not operands or count not in (None, len(operands)):
            self._tokens.fail(f"{name} cannot take {len(operands)} operands")
        limits.DIM_OPERANDS.check(len(operands))
        return function(*operands)
