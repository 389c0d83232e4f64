"""Which elements of its operands a primitive reads for the element at one index.

Fusion decides by these maps, and the JIT builds its loops from them.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from ..core.definition import OpDefinition, Trait
from ..core.inference import normal_axes, normal_axis, replaced
from ..core.operations import Operation
from ..core.types import Shape, size_of
from ..dialects import cinn_op
from ..dialects.pd_op.shape.transpose import transpose
from ..dims import Dim, Expr, FloorDivision, Symbol, atoms_in, estimate, loop_variables
from ..dims.polynomial import split_linear

Index = tuple[Dim, ...]

DEEPEST_DIVISION = 2  # in an index that is worth computing, rather than copying the tensor


def extent_of(variable: Symbol) -> Dim:
    assert variable.extent is not None
    return variable.extent


def trip_count(variables: Iterable[Symbol]) -> int:
    """An estimate."""
    return math.prod(max(estimate(extent_of(variable)), 1) for variable in variables)


def divisions_in(index: Iterable[Dim]) -> set[FloorDivision]:
    """Those that a kernel would work out in its loops."""
    atoms = (atom for dim in index for atom in atoms_in(dim, nested=True))
    return {atom for atom in atoms if isinstance(atom, FloorDivision) and loop_variables([atom.dim])}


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
        """For a loop inside the element at `index`."""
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
    """Those that a `LoopNamer` handed out, in order."""
    return tuple(dim.atom for dim in index if isinstance(dim, Expr) and isinstance(dim.atom, Symbol))


def offset_of(shape: Shape, index: Index) -> Dim:
    offset: Dim = 0
    for size, position in zip(shape, index, strict=True):
        offset = offset * size + position
    return offset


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


def inner_extents(op: Operation) -> Shape:
    """Of the variables that the op brings in: those it reduces over, or those for the indices that it looks up."""
    if op.has(Trait.REDUCTION):
        return tuple(op.input.shape[axis] for axis in cinn_op.reduced_axes(op["axis"], op.input.rank))
    if op.has(Trait.CONTRACTION):
        return tuple(_contracted(op).values())
    if op.definition is cinn_op.gather:
        return op.input.shape[normal_axis(op["axis"], op.input.rank) :][: len(op.arguments[1])]
    return ()


def operand_indices(op: Operation, index: Index, inner: Index = ()) -> list[Index]:
    """An index for each operand. One into a part of a concat or a pad may be out of range, and then is not read."""
    if op.has(Trait.ELEMENTWISE, Trait.GENERATOR):
        return [index] * len(op.operands)
    return (_reduction if op.has(Trait.REDUCTION) else _MAPS[op.definition])(op, index, inner)


def _reduction(op: Operation, index: Index, inner: Index) -> list[Index]:
    reduced = dict(zip(cinn_op.reduced_axes(op["axis"], op.input.rank), inner, strict=True))
    kept = iter(dim for axis, dim in enumerate(index) if not (op["keepdim"] and axis in reduced))
    return [tuple(reduced[axis] if axis in reduced else next(kept) for axis in range(op.input.rank))]


def _contracted(op: Operation) -> dict[str, Dim]:
    left, right, result = cinn_op.split_equation(op["equation"])
    sizes = zip(left + right, op.operands[0].shape + op.operands[1].shape, strict=True)
    return {label: size for label, size in sizes if label not in result}


def _contraction(op: Operation, index: Index, inner: Index) -> list[Index]:
    *operands, result = cinn_op.split_equation(op["equation"])
    positions = dict(zip([*result, *_contracted(op)], index + inner, strict=True))
    return [tuple(positions[label] for label in labels) for labels in operands]


def _reshape(op: Operation, index: Index, inner: Index) -> list[Index]:
    source, target = op.input.shape, op.result.shape
    if 0 in source or 0 in target:
        return [(0,) * len(source)]
    result: list[Dim] = []
    while source:
        taken, given = _shortest_match(source, target)
        result += _unflatten(offset_of(target[:given], index[:given]), source[:taken])
        source, target, index = source[taken:], target[given:], index[given:]
    return [tuple(result)]


def _shortest_match(source: Shape, target: Shape) -> tuple[int, int]:
    """How many leading axes of each hold the same elements. Axes that a reshape does not mix need no division."""
    sizes = [size_of(target[:count]) for count in range(len(target) + 1)]
    for taken in range(1, len(source)):
        if (size := size_of(source[:taken])) in sizes:
            return taken, sizes.index(size)
    return len(source), len(target)


def _unflatten(offset: Dim, shape: Shape) -> list[Dim]:
    """Each division is of the offset itself, by a stride of the tensor, so none can overflow."""
    counts = [0 if shape[0] == 1 and axis == 0 else offset // size_of(shape[axis + 1 :]) for axis in range(len(shape))]
    return [count - outer * size for outer, count, size in zip([0, *counts], counts, shape, strict=False)]


def _broadcast(op: Operation, index: Index, inner: Index) -> list[Index]:
    """A size that is not known to be 1 is taken not to stretch; the JIT makes another variant for when it does."""
    trailing = index[len(index) - op.input.rank :]
    return [tuple(0 if size == 1 else position for size, position in zip(op.input.shape, trailing, strict=True))]


def _transpose(op: Operation, index: Index, inner: Index) -> list[Index]:
    order = normal_axes(op["perm"], len(index))
    return [tuple(index[order.index(axis)] for axis in range(len(index)))]


def _slice(op: Operation, index: Index, inner: Index) -> list[Index]:
    return [
        tuple(start + step * position for start, step, position in zip(op["starts"], op["steps"], index, strict=True))
    ]


def _reverse(op: Operation, index: Index, inner: Index) -> list[Index]:
    axes, shape = normal_axes(op["axis"], len(index)), op.input.shape
    return [tuple(shape[axis] - 1 - position if axis in axes else position for axis, position in enumerate(index))]


def _windows(op: Operation, index: Index, inner: Index) -> list[Index]:
    result, taps = list(index[: op.input.rank]), index[op.input.rank :]
    for axis, step, dilation, tap in zip(op["axes"], op["steps"], op["dilations"], taps, strict=True):
        result[axis] = result[axis] * step + tap * dilation
    return [tuple(result)]


def corners(op: Operation) -> list[Index]:
    """Where each operand of a concat or a pad starts in its result."""
    if op.definition is cinn_op.pad:
        return [op["before"]]
    axis, sizes = normal_axis(op["axis"], op.result.rank), [operand.shape[op["axis"]] for operand in op.operands]
    return [replaced((0,) * op.result.rank, axis, sum(sizes[:number])) for number in range(len(sizes))]


def _shifted(op: Operation, index: Index, inner: Index) -> list[Index]:
    return [tuple(position - start for position, start in zip(index, corner, strict=True)) for corner in corners(op)]


def _gather(op: Operation, index: Index, inner: Index) -> list[Index]:
    start = normal_axis(op["axis"], op.input.rank)
    stop = start + op.operands[1].rank
    return [(*index[:start], *inner, *index[stop:]), *[index[start:stop]] * len(op.arguments[1])]


_MAPS: dict[OpDefinition, Callable[[Operation, Index, Index], list[Index]]] = {
    cinn_op.contract: _contraction,
    cinn_op.reshape: _reshape,
    cinn_op.broadcast: _broadcast,
    transpose: _transpose,
    cinn_op.slice_: _slice,
    cinn_op.reverse: _reverse,
    cinn_op.windows: _windows,
    cinn_op.concat: _shifted,
    cinn_op.pad: _shifted,
    cinn_op.gather: _gather,
}
