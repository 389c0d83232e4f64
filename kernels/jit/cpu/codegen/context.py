"""Where the renderer stands in a nest: what the loop variables are, and which lanes are in use."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from .....ir import dims
from .....ir.core import limits
from .....ir.dims import Atom, Dim, FloorDivision, Symbol, atoms_in, symbols_in
from .....ir.dims.extrema import Minimum, Select
from .....ir.dims.polynomial import Monomial
from ...loops.nodes import Node
from ..llvm_builder import I64, U64, Cell, Function, Register, select


@dataclass(frozen=True)
class Context:
    function: Function
    integers: dict[Atom, Register]  # in order of binding, outermost first
    values: dict[Node, Register | Cell] = field(default_factory=dict)
    meanings: Mapping[Symbol, Dim] = field(default_factory=dict)  # of variables that are unrolled, or run on the lanes
    lane: Symbol | None = None
    mask: Register | None = None  # of the lanes in use, where they may not all be; one at least always is

    @property
    def lanes(self) -> int:
        return 1 if self.lane is None else int(self.lane.extent or 1)

    def nested(self, *rebound: Symbol) -> Context:
        """For code that not all paths run through, so that what it computes is forgotten after it."""
        return replace(
            self,
            integers={atom: value for atom, value in self.integers.items() if atom.symbols.isdisjoint(rebound)},
            values={node: value for node, value in self.values.items() if node.free.isdisjoint(rebound)},
            meanings={symbol: dim for symbol, dim in self.meanings.items() if symbol not in rebound},
        )

    def bind(self, variable: Symbol, value: Register) -> Context:
        inner = self.nested(variable)
        inner.integers[variable] = value
        return inner

    def meaning(self, variable: Symbol, dim: Dim) -> Context:
        """The context of one unrolled trip of a loop, in which `variable` stands for `dim`."""
        inner = self.nested(variable)
        return replace(inner, meanings={**inner.meanings, variable: dim})

    def on_lanes(self, variable: Symbol, block: Register | int, step: int, lanes: int) -> Context:
        """`variable` is `block * step` plus the lane's number, so the simplifier can tell what is contiguous."""
        counter = Symbol(f"{variable} block", extent=limits.TENSOR_BYTES.most)  # a loop variable, of any range
        lane = Symbol(f"{variable} lane", extent=lanes)
        inner = self.nested(variable, counter, lane)
        if isinstance(block, Register):
            inner.integers[counter] = block
        inner.integers[lane] = self.function.vector(range(lanes), I64)
        meaning = (block if isinstance(block, int) else counter.dim) * step + (lane.dim if lanes > 1 else 0)
        return replace(inner, meanings={**inner.meanings, variable: meaning}, lane=lane, mask=None)

    def only(self, active: Register) -> Context:
        return replace(self.nested(), mask=active if self.mask is None else active & self.mask)

    def binds(self, variables: Iterable[Symbol]) -> bool:
        return all(variable in self.integers or variable in self.meanings for variable in variables)

    def resolve(self, dim: Dim) -> Dim:
        return dim if symbols_in(dim).isdisjoint(self.meanings) else dims.substitute(dim, self.meanings)

    def varies(self, resolved: Dim) -> bool:
        """Whether it differs between lanes."""
        return any(self.integers[symbol].lanes > 1 for symbol in symbols_in(resolved))

    def integer(self, dim: Dim) -> Register:
        return self.compute(self.resolve(dim))

    def hoist(self, dim: Dim) -> None:
        """Work out now the divisions and extrema in `dim` that the loops so far determine."""
        for atom in atoms_in(self.resolve(dim), nested=True):
            is_known = atom.operands and all(symbol in self.integers for symbol in atom.symbols)
            if is_known and not self.varies(atom.dim):
                self._atom(atom)

    def compute(self, resolved: Dim) -> Register:
        """Outer variables are added up first, so that the partial sums can leave the inner loops."""
        if isinstance(resolved, int):
            return self.function.constant(resolved, I64)
        depths = {atom: number for number, atom in enumerate(self.integers)}

        def depth(atom: Atom) -> tuple[int, Atom]:
            return max(depths[symbol] for symbol in atom.symbols), atom

        def product(monomial: Monomial, coefficient: int) -> Register:
            first, *others = map(self._atom, sorted(monomial, key=depth))
            return functools.reduce(Register.__mul__, others, first if coefficient == 1 else first * coefficient)

        terms = sorted((term for term in resolved.terms.items() if term[0]), key=lambda term: max(map(depth, term[0])))
        total = functools.reduce(Register.__add__, itertools.starmap(product, terms))
        return total + resolved.terms[()] if () in resolved.terms else total

    def _atom(self, atom: Atom) -> Register:
        if atom not in self.integers:
            value = self._function_of(atom, [self.compute(operand) for operand in atom.operands])
            self.integers[atom] = value.opaque() if value.lanes == 1 else value
        return self.integers[atom]

    def _function_of(self, atom: Atom, operands: list[Register]) -> Register:
        if isinstance(atom, FloorDivision):
            # A divisor is a size. Where it is zero no element exists, but an index may be worked out all the same.
            numerator, divisor = operands
            divisor = divisor if isinstance(atom.operands[1], int) else select(divisor < 1, 1, divisor)
            if dims.is_nonnegative(atom.operands[0]):
                return (numerator.reinterpret(U64) / divisor.reinterpret(U64)).reinterpret(I64)
            sign = numerator >> 63  # floor(n / d) is ~(~n / d) for a negative n
            return ((numerator ^ sign).reinterpret(U64) / divisor.reinterpret(U64)).reinterpret(I64) ^ sign
        if isinstance(atom, Select):
            return select(operands[0] >= 0, operands[1], operands[2])
        keeps_first = Register.__lt__ if isinstance(atom, Minimum) else Register.__gt__
        return functools.reduce(lambda first, second: select(keeps_first(first, second), first, second), operands)
