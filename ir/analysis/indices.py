"""Loop variables, and the indices that are made of them. Fusion plans with these, and the JIT builds on them."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ..core.inference import replaced
from ..core.operations import Operation
from ..core.types import Index, Shape, offset_of, size_of
from ..dims import Dim, Expr, FloorDivision, Symbol, atoms_in, estimate, loop_variables
from ..dims.polynomial import split_linear

DEEPEST_DIVISION = 2  # in an index that is worth computing, rather than copying the tensor
_LONGEST_SIZE = 200  # characters


def extent_of(variable: Symbol) -> Dim:
    assert variable.extent is not None
    return variable.extent


def trip_count(variables: Iterable[Symbol]) -> int:
    """An estimate of how often loops over these variables run."""
    return math.prod(max(estimate(extent_of(variable)), 1) for variable in variables)


def divisions_in(index: Iterable[Dim]) -> set[FloorDivision]:
    """The divisions that a kernel would work out in its loops, and those of a fixed position that have grown long."""
    atoms = (atom for dim in index for atom in atoms_in(dim, nested=True) if isinstance(atom, FloorDivision))
    return {atom for atom in atoms if len(atom.key) > _LONGEST_SIZE or loop_variables([atom.dim])}


def division_depth(index: Iterable[Dim]) -> int:
    """The most divisions that stand one inside another. Each level may double the length of an index."""
    return max((1 + division_depth(division.operands) for division in divisions_in(index)), default=0)


class LoopNamer:
    """Hands out loop variables. Loops of the same extents at the same depth get the same ones, and so can be merged."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, Shape], Index] = {}
        self._depths: dict[Symbol, int] = {}

    def outer(self, extents: Shape) -> Index:
        return self._at_depth(0, extents)

    def inner(self, extents: Shape, index: Index) -> Index:
        """The variables of loops that run inside the element at `index`."""
        return self._at_depth(1 + self._depth_of(index), extents)

    def looked_up(self, extent: Dim, index: Index) -> Symbol:
        """A variable of its own, for what a gather finds for the element at `index`."""
        symbol = Symbol(f"g{len(self._depths)}", extent=extent)
        self._depths[symbol] = self._depth_of(index)
        return symbol

    def shortened(self, shape: Shape, index: Index) -> tuple[Index, dict[Symbol, Dim]]:
        """An index that has grown too deep starts afresh: each position with a division in it gets a variable.

        Returns the index, and the value of each new variable.
        """
        if division_depth(index) <= DEEPEST_DIVISION:
            return index, {}
        pairs = zip(shape, index, strict=True)
        names = {position: self.looked_up(size, index) for size, position in pairs if divisions_in([position])}
        short = tuple(names[position].dim if position in names else position for position in index)
        return short, {variable: position for position, variable in names.items()}

    def _depth_of(self, index: Index) -> int:
        return max((self._depths.get(symbol, 0) for symbol in loop_variables(index)), default=0)

    def _at_depth(self, depth: int, extents: Shape) -> Index:
        if (depth, extents) not in self._known:
            stem = f"{'r' if depth else 'i'}{len(self._known)}"
            symbols = [Symbol(f"{stem}_{axis}", extent=extent) for axis, extent in enumerate(extents)]
            self._depths.update(dict.fromkeys(symbols, depth))
            self._known[depth, extents] = tuple(0 if symbol.extent == 1 else symbol.dim for symbol in symbols)
        return self._known[depth, extents]


def variables_of(index: Index) -> tuple[Symbol, ...]:
    """The variables of an index that a `LoopNamer` handed out, in order."""
    return tuple(dim.atom for dim in index if isinstance(dim, Expr) and isinstance(dim.atom, Symbol))


def visits_each_once(shape: Shape, index: Index) -> bool:
    """Whether `index` takes every place in `shape` exactly once, as its variables run."""
    offset, left = offset_of(shape, index), set(loop_variables(index))
    stride: Dim = 1
    while left:
        variable = next((variable for variable in sorted(left) if split_linear(offset, variable)[0] == stride), None)
        if variable is None:
            return False
        offset, stride = offset - stride * variable.dim, stride * extent_of(variable)
        left.remove(variable)
    return offset == 0 and stride == size_of(shape)


def runs_in_step(scan: Operation, index: Index, loops: frozenset[Symbol]) -> bool:
    """Whether these loops read a scan in the order in which it is computed: one alone runs along its whole axis."""
    along, others = variables_of((index[scan["axis"]],)), loop_variables(replaced(index, scan["axis"]))
    is_whole = len(along) == 1 and along[0].extent == scan.result.shape[scan["axis"]]
    return is_whole and along[0] not in others and others.union(along) == loops
