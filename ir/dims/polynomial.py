"""Integer polynomials in canonical form. Whatever is not a sum or a product is an `Atom`."""

from __future__ import annotations

import functools
import math
import numbers
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from ..errors import UnsupportedError
from ..forking import Lock

_ATOMS: weakref.WeakValueDictionary[object, Any] = (
    weakref.WeakValueDictionary()
)  # by key, and by how each was asked for
_interning = Lock()


class _Interned(type):
    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if (atom := _ATOMS.get(call := (cls, arguments, *keywords.items()))) is None:
            new = super().__call__(*arguments, **keywords)
            new.recipe = functools.partial(cls, **keywords), arguments
            with _interning:
                atom = _ATOMS[call] = _ATOMS.setdefault(new.key, new)
        return atom


class Atom(metaclass=_Interned):
    """A symbol, or a function of dims. Atoms with the same `key` are one object, which makes them quick to hash."""

    recipe: tuple[Any, ...]

    def __init__(self, text: str, operands: Sequence[Dim] = (), key: str | None = None) -> None:
        self.text, self.key, self.operands = text, key or text, tuple(operands)
        inner = [atom for operand in operands for monomial in terms_of(operand) for atom in monomial]
        self.symbols: frozenset[Symbol] = frozenset().union(*(atom.symbols for atom in inner))
        self.depth: int = 1 + max((atom.depth for atom in inner), default=0)
        self.dim = Expr({(self,): 1})

    def __repr__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe

    def __lt__(self, other: Atom) -> bool:
        return self.key < other.key

    def rebuild(self, *operands: Dim) -> Dim:
        """The same function of other operands, simplified."""
        raise NotImplementedError

    def substituted(self, replacements: Mapping[Any, Dim]) -> Dim:
        if self in replacements:
            return replacements[self]
        if not self.operands:
            return self.dim
        operands = tuple([substitute(operand, replacements) for operand in self.operands])
        return self.dim if operands == self.operands else self.rebuild(*operands)

    def bounds(self, *, upper: bool) -> Sequence[Dim]:
        """Dims that each bound this atom."""
        return ()

    def cases(self) -> Sequence[Dim]:
        """Dims of which this atom always equals one."""
        return ()


class Symbol(Atom):
    """An integer that is known only at run time: a size, a loop variable below `extent`, or any `signed` number."""

    def __init__(self, name: str, *, signed: bool = False, extent: Dim | None = None) -> None:
        text = f"${name}" if signed else name
        super().__init__(text, key=text if extent is None else f"{text}<{key_of(extent)}>")
        self.name, self.signed, self.extent = name, signed, extent
        self.symbols = frozenset([self])
        self.depth = 1 + max((atom.depth for atom in atoms_in(0 if extent is None else extent)), default=0)

    def bounds(self, *, upper: bool) -> Sequence[Dim]:
        if upper:
            return () if self.extent is None else (self.extent - 1,)
        return () if self.signed else (0,)


class Expr:
    """A polynomial that is not a constant: a map from each product of atoms to its coefficient."""

    __slots__ = ("_hash", "_symbols", "_text", "terms")
    # Simplifying a quotient takes proofs about polynomials, so `division`, which is built on those, supplies this.
    divide: ClassVar[Callable[[Dim, Dim], Dim]]

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self._symbols: frozenset[Symbol] | None = None
        self._hash, self._text = 0, ""  # most expressions are steps towards another, and are never asked for these

    @property
    def symbols(self) -> frozenset[Symbol]:
        if self._symbols is None:
            self._symbols = frozenset().union(*[atom.symbols for term in self.terms for atom in term])
        return self._symbols

    def __hash__(self) -> int:
        self._hash = self._hash or hash(frozenset(self.terms.items()))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self.terms == other.terms

    def __repr__(self) -> str:
        self._text = self._text or self.spell("text")
        return self._text

    def __reduce__(self) -> tuple[Any, ...]:
        return Expr, (self.terms,)

    def __bool__(self) -> bool:
        raise UnsupportedError(f"this needs a fixed number, and {self} is known only at run time")

    __int__ = __float__ = __bool__

    def spell(self, field: str) -> str:
        pieces = []
        for monomial, coefficient in sorted(self.terms.items(), key=lambda term: (term[1] < 0, -len(term[0]), term[0])):
            factors = [getattr(atom, field) for atom in monomial]
            if abs(coefficient) != 1 or not factors:
                factors.insert(0, str(abs(coefficient)))
            pieces += ["-" if coefficient < 0 else "+", "*".join(factors)]
        return ("-" if pieces[0] == "-" else "") + " ".join(pieces[1:])

    @property
    def atom(self) -> Atom | None:
        """The atom that this expression is, if it is no more than that."""
        (monomial, coefficient), *others = self.terms.items()
        return monomial[0] if not others and coefficient == 1 and len(monomial) == 1 else None

    def __add__(self, other: Dim) -> Dim:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        return self._plus(other, 1)

    def _plus(self, other: Dim, factor: int) -> Dim:
        if not (added := terms_of(other)):
            return self
        sums = dict(self.terms)
        _add_into(sums, added, factor)
        return _from_sums(sums)

    def __mul__(self, other: Dim) -> Dim:
        if not isinstance(other, _OPERANDS):
            return NotImplemented
        if not isinstance(other, Expr):
            if (factor := int(other)) in (0, 1):
                return self if factor else 0
            return Expr({monomial: coefficient * factor for monomial, coefficient in self.terms.items()})
        return total(
            (tuple(sorted(left + right)), left_coefficient * right_coefficient)
            for left, left_coefficient in self.terms.items()
            for right, right_coefficient in terms_of(other).items()
        )

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self._plus(other, -1) if isinstance(other, _OPERANDS) else self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return _floor_divide(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return _floor_divide(other, self)

    # A remainder has no atom of its own, so that `d * (x // d) + x % d` cancels to `x` with no rule for it.
    def __mod__(self, other: Dim) -> Dim:
        return self - other * (self // other)

    def __rmod__(self, other: Dim) -> Dim:
        return other - self * (other // self)


Dim = int | Expr
Monomial = tuple[Atom, ...]
_OPERANDS = (int, Expr, numbers.Integral)


def _floor_divide(numerator: Dim, divisor: Dim) -> Dim:
    return Expr.divide(*(dim if isinstance(dim, Expr) else int(dim) for dim in (numerator, divisor)))


def terms_of(dim: Dim) -> Mapping[Monomial, int]:
    return dim.terms if isinstance(dim, Expr) else {(): int(dim)} if dim else {}


def total(terms: Iterable[tuple[Monomial, int]]) -> Dim:
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    return _from_sums(sums)


def _add_into(sums: dict[Monomial, int], terms: Mapping[Monomial, int], factor: int) -> None:
    for monomial, coefficient in terms.items():
        sums[monomial] = sums.get(monomial, 0) + coefficient * factor


def _from_sums(sums: dict[Monomial, int]) -> Dim:
    if not all(sums.values()):
        sums = {monomial: coefficient for monomial, coefficient in sums.items() if coefficient}
    return Expr(sums) if any(sums) else sums.get((), 0)


def key_of(dim: Dim) -> str:
    return dim.spell("key") if isinstance(dim, Expr) else str(dim)


def symbols_in(dim: Dim) -> frozenset[Symbol]:
    return dim.symbols if isinstance(dim, Expr) else frozenset()


def loop_variables(index: Iterable[Dim]) -> frozenset[Symbol]:
    symbols = (dim.symbols for dim in index if isinstance(dim, Expr))
    return frozenset([symbol for own in symbols for symbol in own if symbol.extent is not None])


def atoms_in(dim: Dim, *, nested: bool = False) -> Iterator[Atom]:
    for monomial in terms_of(dim):
        for atom in monomial:
            yield atom
            for operand in atom.operands if nested else ():
                yield from atoms_in(operand, nested=True)


def split_linear(dim: Dim, atom: Atom) -> tuple[Dim, Dim]:
    """`slope` and `rest` such that `dim == slope * atom + rest`."""
    slope, rest = [], []
    for monomial, coefficient in terms_of(dim).items():
        if atom in monomial:
            position = monomial.index(atom)
            slope.append((monomial[:position] + monomial[position + 1 :], coefficient))
        else:
            rest.append((monomial, coefficient))
    return total(slope), total(rest)


def substitute(dim: Dim, replacements: Mapping[Any, Dim]) -> Dim:
    """Replace atoms, all at once, and simplify."""
    if not isinstance(dim, Expr):
        return dim
    sums: dict[Monomial, int] = {}
    for monomial, coefficient in dim.terms.items():
        for atom in monomial:
            if atom.operands or atom in replacements:
                product = math.prod([each.substituted(replacements) for each in monomial])
                _add_into(sums, terms_of(product), coefficient)
                break
        else:
            sums[monomial] = sums.get(monomial, 0) + coefficient
    return _from_sums(sums)


def evaluate(dim: Dim, values: dict[Atom, int]) -> int:
    """The value of `dim`, given those of its symbols. `values` also remembers the atoms worked out on the way."""
    if not isinstance(dim, Expr):
        return dim
    result = 0
    for monomial, product in dim.terms.items():
        for atom in monomial:
            if (value := values.get(atom)) is None:
                value = values[atom] = int(atom.rebuild(*(evaluate(operand, values) for operand in atom.operands)))
            product *= value
        result += product
    return result
