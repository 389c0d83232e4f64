"""Writes the statements of one function, and keeps account of what its indices need."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections import ChainMap
from collections.abc import Hashable, Iterator

from .....ir import dims
from .....ir.dims import Atom, Dim, FloorDivision, Symbol
from .....ir.dims.extrema import Minimum, Select
from .....ir.dims.magnitudes import magnitude
from .....ir.dims.polynomial import terms_of
from ...loops.nodes import Buffer


class SourceWriter:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.known: ChainMap[Hashable, str] = ChainMap()  # the names of what has been computed, scope by scope
        self.buffers: dict[Buffer, str] = {}
        self.parameters: dict[Symbol, str] = {}
        self._reaches: dict[Dim, int] = {}  # the largest constant that is added to each bound
        self._numbers = itertools.count()

    def line(self, text: str) -> None:
        self.lines.append("  " * len(self.known.maps) + text)

    @contextlib.contextmanager
    def block(self, header: str, ending: str = "") -> Iterator[None]:
        self.line(f"{header} {{")
        self.known = self.known.new_child()
        yield
        self.known = self.known.parents
        self.line("}" + ending)

    def fresh(self, stem: str) -> str:
        """The stems "i", "u" and "f" would give the names of types."""
        return f"{stem}{next(self._numbers)}"

    def define(self, type: str, expression: str) -> str:
        """A name for the expression. The same text gets the same name, so passes over a row share their work."""
        if expression.isidentifier():
            return expression
        if (type, expression) not in self.known:
            name = self.known[type, expression] = self.fresh("j" if type == "Index" else "v")
            self.line(f"const {type} {name} = {expression};")
        return self.known[type, expression]

    def variable(self, type: str, initial: str | None = None) -> str:
        name = self.fresh("t")
        self.line(f"{type} {name};" if initial is None else f"{type} {name} = {initial};")
        return name

    def buffer(self, buffer: Buffer) -> str:
        """Numbered in order of use, so that nests which differ only in their operands come out alike."""
        return self.buffers.setdefault(buffer, f"buffer{len(self.buffers)}")

    def below(self, extent: Dim, expression: str) -> Dim:
        """An index that the simplifier knows only by its range."""
        return 0 if extent == 1 else Symbol(self.define("Index", expression), extent=extent).dim

    @contextlib.contextmanager
    def loop(self, first: Dim, stop: Dim, step: Dim, extent: Dim, unrolling: int | None = None) -> Iterator[Dim]:
        """`stop` is at most `extent`."""
        name, (start, end, leap) = self.fresh("j"), map(self.simple_index, (first, stop, step))
        self._reach(extent + step)
        if unrolling:
            self.line(f"#pragma unroll {unrolling}")
        with self.block(f"for (Index {name} = {start}; {name} < {end}; {name} += {leap})"):
            yield Symbol(name, extent=extent).dim

    def simple_index(self, dim: Dim) -> str:
        """A name or a number."""
        return self.index(dim) if isinstance(dim, int) else self.define("Index", self.index(dim))

    def index(self, dim: Dim) -> str:
        self._reach(dim)
        pieces = []
        for monomial, coefficient in sorted(terms_of(dim).items(), key=lambda term: (not term[0], term[0])):
            factors = list(map(self._atom, monomial))
            if abs(coefficient) != 1 or not factors:
                factors.insert(0, str(abs(coefficient)))
            pieces += ["-" if coefficient < 0 else "+", " * ".join(factors)]
        return ("-" if pieces[:1] == ["-"] else "") + " ".join(pieces[1:] or ["0"])

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Symbol):
            is_parameter = atom.extent is None
            return self.parameters.setdefault(atom, f"n{len(self.parameters)}") if is_parameter else atom.name
        if atom not in self.known:
            self.known[atom] = self.define("Index", self._function(atom, list(map(self.index, atom.operands))))
        return self.known[atom]

    def _function(self, atom: Atom, operands: list[str]) -> str:
        if isinstance(atom, FloorDivision):
            # A divisor is a size. Where it is zero no element exists, but an index may be worked out all the same.
            divisor = operands[1] if isinstance(atom.operands[1], int) else f"greatest({operands[1]}, 1)"
            function = "quotient" if dims.is_nonnegative(atom.operands[0]) else "floor_quotient"
            return f"{function}({operands[0]}, {divisor})"
        if isinstance(atom, Select):
            return "{} >= 0 ? {} : {}".format(*operands)
        function = "least" if isinstance(atom, Minimum) else "greatest"
        return functools.reduce(lambda first, second: f"{function}({first}, {second})", operands)

    def _reach(self, dim: Dim) -> None:
        constant = terms_of(dim).get((), 0)
        bound = magnitude(dim - constant)
        self._reaches[bound] = max(self._reaches.get(bound, 0), abs(constant))

    def reaches(self) -> tuple[Dim, ...]:
        """Dims of the parameters. No index, and no step on the way to one, is further from zero than all of them."""
        bounds = [bound + constant for bound, constant in self._reaches.items()]
        fixed = max((bound for bound in bounds if isinstance(bound, int)), default=0)
        return (fixed, *(bound for bound in bounds if not isinstance(bound, int)))
