"""Makes parameters of sizes and strides, so that layers of different shapes run the same code, which is compiled once.

That suits code which constants would not speed up: the long sums of a register tile, and the filling of a border.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .....ir import dims
from .....ir.analysis.indices import extent_of, trip_count
from .....ir.core import limits
from .....ir.dims import Atom, Dim, Symbol
from .....ir.dims.polynomial import Monomial, terms_of
from ...loops.analysis import stride_of
from ...loops.nests import Nest
from ...loops.nodes import (
    LANE,
    Apply,
    Buffer,
    Call,
    Constant,
    Load,
    Node,
    Pointer,
    Prefetch,
    Reduce,
    Store,
    argument,
    passed,
)
from ...loops.traversal import substitute_in, walk
from .prefetching import UNROLLED_STEPS
from .schedule import Schedule

_FEWEST_TERMS = 24  # of a sum, beside which a call costs little
_ANY_COUNT = limits.TENSOR_BYTES.most


class _Generalization:
    """Spells indices with a parameter for each number, and notes the values that those stand for."""

    def __init__(self) -> None:
        self.arguments: list[Dim] = []
        self.loops: dict[Symbol, Symbol] = {}  # the general one for each

    def parameter(self, value: Dim) -> Dim:
        self.arguments.append(value)
        return argument(len(self.arguments) - 1).dim

    def rename(self, loop: Symbol, extent: Dim) -> Symbol:
        return self.loops.setdefault(loop, Symbol(f"loop{len(self.loops)}", extent=extent))

    def start_of(self, dim: Dim) -> Dim:
        """The terms that no loop changes."""
        return self._by_loops(dim).get((), 0)

    def progress_of(self, dim: Dim, constant_along: Symbol | None = None) -> Dim:
        """The other terms."""
        return sum(
            math.prod(map(self._atom, atoms))
            * (factor if atoms == (constant_along,) and isinstance(factor, int) else self.parameter(factor))
            for atoms, factor in self._by_loops(dim).items()
            if atoms
        )

    def whole(self, dim: Dim, constant_along: Symbol | None = None) -> Dim:
        return self.parameter(self.start_of(dim)) + self.progress_of(dim, constant_along)

    def _atom(self, atom: Atom) -> Dim:
        return self.loops[atom].dim if isinstance(atom, Symbol) else atom.rebuild(*map(self.whole, atom.operands))

    def _by_loops(self, dim: Dim) -> dict[Monomial, Dim]:
        """The factor of each product of atoms that the loops change, in an order that no size has a say in."""
        factors: dict[Monomial, Dim] = defaultdict(int)
        for monomial, coefficient in terms_of(dim).items():
            moving = tuple(atom for atom in monomial if not atom.symbols.isdisjoint(self.loops))
            factors[moving] += math.prod(atom.dim for atom in monomial if atom not in moving) * coefficient

        def rank(atoms: Monomial) -> list[tuple[int, list[bool]]]:
            return [(len(atom.operands), [loop in atom.symbols for loop in self.loops]) for atom in atoms]

        return {atoms: factors[atoms] for atoms in sorted(factors, key=rank)}


def general_fill(schedule: Schedule) -> tuple[Schedule, list[Dim]] | None:
    """For a nest that stores a constant in whole vectors: one that serves all sizes, and its arguments."""
    (store, *others), vector = schedule.nest.stores, schedule.vector
    is_fill = type(store) is Store and isinstance(store.operands[0], Constant) and not others
    if not is_fill or vector is None or stride_of(store.dims[0], vector) != 1:
        return None
    general = _Generalization()
    loops = tuple(general.rename(loop, general.parameter(extent_of(loop))) for loop in schedule.nest.loops)
    nest = Nest(loops, (store.changed(dims=(general.whole(store.dims[0], constant_along=vector),)),))
    work = general.parameter(schedule.work)
    # If it is shared at all, then by rows, however short: each goes to the thread that writes the inside of that row.
    parallel = schedule.parallel and min(max(schedule.parallel, 2), len(loops))
    return replace(schedule, nest=nest, vector=general.loops[vector], parallel=parallel, work=work), general.arguments


def is_worth_a_call(total: Reduce, vector: Symbol) -> bool:
    """Whether it is a long sum, of a packed weight times plain loads that all lanes share."""
    nodes = walk([total])
    loops = [loop for node in nodes if isinstance(node, Reduce) for loop in node.loops]

    def is_plain(node: Node) -> bool:
        if isinstance(node, Load | Prefetch):
            is_linear = all(stride_of(node.dims[0], loop) is not None for loop in loops)
            return is_linear and (vector in node.free) == (node.buffer.role == "packed")
        return isinstance(node, Reduce | Apply)

    return all(map(is_plain, nodes)) and trip_count(loops) >= _FEWEST_TERMS


class GeneralSum(_Generalization):
    """A sum that `is_worth_a_call`. Its buffer number n starts at the nth of `addresses`."""

    def __init__(self, total: Reduce) -> None:
        super().__init__()
        self.addresses: list[Pointer] = []
        self.total = self._general(total)

    def call(self, sums: Buffer, lanes: int, rows: Sequence[Mapping[Symbol, Dim]], total: Node) -> Call:
        """Fills `lanes` of the `sums` for each row. `total` is another way to spell this sum."""
        start = Pointer(sums.dtype, (), (0,), sums)
        of_rows = [substitute_in(self.addresses, row) for row in rows]
        operands = list(dict.fromkeys([start, *itertools.chain(*of_rows)]))

        def reading(addresses: Sequence[Pointer], node: Node) -> Node:
            node = node.changed(operands=tuple(reading(addresses, operand) for operand in node.operands))
            if not isinstance(node, Load | Prefetch):
                return node
            return node.changed(buffer=passed(operands.index(addresses[node.buffer.number]), node.buffer.dtype))

        stores = (
            Store.of(passed(0, sums.dtype), number * lanes + LANE.dim, reading(addresses, total))
            for number, addresses in enumerate(of_rows)
        )
        return Call(sums.dtype, tuple(operands), tuple(self.arguments), tuple(stores))

    def _general(self, node: Node, innermost: Symbol | None = None) -> Node:
        if isinstance(node, Reduce):
            steps = [*[1] * (len(node.loops) - 1), UNROLLED_STEPS if node.is_contraction else 1]
            counts = tuple(map(self._count, node.dims, steps))
            node, innermost = node.changed(loops=tuple(self.rename(x, _ANY_COUNT) for x in node.loops)), node.loops[-1]
            node = node.changed(dims=counts)
        elif isinstance(node, Load):
            lane = LANE.dim * math.prod(node.dtype.shape) if node.buffer.role == "packed" else 0
            offset = self.progress_of(node.dims[0], constant_along=innermost) + lane
            return Load(node.dtype, (), (offset,), self._buffer(node, node.dtype.base))
        elif isinstance(node, Prefetch):
            pause = dims.substitute(node.dims[1], {old: new.dim for old, new in self.loops.items()})
            node = node.changed(dims=(self.progress_of(node.dims[0]), pause), buffer=self._buffer(node, np.dtype("u1")))
        return node.changed(operands=tuple(self._general(operand, innermost) for operand in node.operands))

    def _buffer(self, node: Load | Prefetch, dtype: np.dtype) -> Buffer:
        self.addresses.append(Pointer(dtype, (), (self.start_of(node.dims[0]),), node.buffer))
        return passed(len(self.addresses) - 1, dtype)

    def _count(self, count: Dim, steps: int) -> Dim:
        """For a loop that takes so many `steps` at a time. The trips that are written out stay a constant."""
        if not isinstance(count, int):
            return self.whole(count)
        return count if steps > 1 and count < 2 * steps else steps * self.parameter(count // steps) + count % steps
