"""Gives a loop whose slices follow its index the same sizes on every trip, so that it can run with no help from Python.

A tensor of changing size is held in one of the largest size that it can have. The elements beyond its true size are
copies of others, and are masked wherever they could reach a result. Sizes and bounds become scalar tensors.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ....ir import Builder, Program
from ....ir.core.definition import Trait
from ....ir.core.inference import normal_axis, reduced_axes
from ....ir.core.locations import Location
from ....ir.core.operations import Block, Operation, Value, flatten, map_leaves
from ....ir.core.types import INT64, extreme_of, size_of
from ....ir.dialects import builtin
from ....ir.dialects.pd_op.shape.slice import strided_ranges
from ....ir.dialects.pd_op.structure.control_flow import while_
from ....ir.dims import Atom, Constraint, Dim, Expr, FloorDivision, ceil_divide, maximum, minimum, substitute
from ....ir.errors import Error

# Work on this many elements costs about as much as a trip that Python follows.
_MOST_ELEMENTS = 1 << 17
_ATOMS: dict[str, Callable[..., Value]] = {
    "min": lambda b, *operands: functools.reduce(b.minimum, operands),
    "max": lambda b, *operands: functools.reduce(b.maximum, operands),
    "select": lambda b, test, *cases: b.where(test >= 0, *cases),
    "broadcast": lambda b, *operands: functools.reduce(lambda x, y: b.where(b.equal(x, 1), y, x), operands),
}
_RELATIONS: dict[str, Callable[[Builder, Value, Value], Value]] = {
    "equal": lambda b, left, right: b.equal(left, right),
    "be at most": lambda b, left, right: left <= right,
    "be 1 or equal": lambda b, left, right: b.equal(left, 1) | b.equal(left, right),
}
_ALSO_ELEMENTWISE = """
    assign square sign log2 log10 isnan isinf isfinite sinh cosh asin acos fmax fmin sigmoid relu round
"""


class _CannotPad(Error):
    pass


def pad_loops(program: Program, sizes: Mapping[Atom, int]) -> None:
    """`sizes` are those of the call being traced, by which the cost of padding is judged."""

    def visit(block: Block) -> None:
        for op in block.ops:
            has_bounds = op.definition is while_ and any(each.definition is builtin.read_dims for each in op.walk())
            if not has_bounds or not _is_padded(op, program.builder, sizes):
                for region in op.regions:
                    visit(region)

    visit(program.block)


def _is_padded(loop: Operation, b: Builder, sizes: Mapping[Atom, int]) -> bool:
    try:
        loop.regions = (_Padder(b, sizes).region(loop.regions[0]),)
    except _CannotPad:
        return False
    return True


class _Padder:
    def __init__(self, b: Builder, sizes: Mapping[Atom, int]) -> None:
        self.b, self.sizes = b, dict[Atom, Dim](sizes)
        self._values: dict[Value, Value] = {}
        self._symbols: dict[Atom, Value] = {}  # those that change from trip to trip
        self._largest: dict[Dim, Dim] = {}  # what each changing size is padded to
        self._numbers: dict[Any, Value] = {}

    def changes(self, dim: Any) -> bool:
        return isinstance(dim, Expr | Constraint) and not dim.symbols.isdisjoint(self._symbols)

    def region(self, block: Block) -> Block:
        outer, self._numbers = self._numbers, dict(self._numbers)
        with self.b.inside(Block(block.arguments)) as rebuilt, self.b.verbatim():
            for op in block.ops:
                with self.b.at(op.location):
                    self._values.update(zip(op.results, self._rebuilt(op), strict=True))
        self._numbers = outer
        return rebuilt

    def _rebuilt(self, op: Operation) -> list[Value]:
        operands = map_leaves(lambda value: self._values.get(value, value), op.arguments)
        if op.definition in (builtin.read_dims, builtin.name_dims):
            return [self._bound(op, operands[0])]
        dims = [dim for value in (*op.operands, *op.results) for dim in value.shape]
        if not any(map(self.changes, (*dims, *op.attribute_leaves(), *op.constraints))):
            regions = [self.region(region) for region in op.regions]
            return list(
                flatten(self.b.create(op.definition, *operands, **op.attributes, regions=regions, symbols=op.symbols))
            )
        name = op.name.removeprefix("pd_op.")
        rule = _RULES.get(name) or (
            _elementwise if op.has(Trait.ELEMENTWISE) or name in _ALSO_ELEMENTWISE.split() else None
        )
        if rule is None or len(op.results) != 1:
            raise _CannotPad
        result = rule(self, op, *operands)
        for dim, largest in zip(op.result.shape, result.shape, strict=True):
            self._largest.setdefault(dim, largest)
        count = substitute(size_of(result.shape), self.sizes)
        if any(map(self.changes, op.result.shape)) and (not isinstance(count, int) or not 0 < count <= _MOST_ELEMENTS):
            raise _CannotPad
        return [functools.reduce(self._checked, op.constraints, result)]

    def _bound(self, op: Operation, x: Value) -> Value:
        if op.definition is builtin.name_dims:
            for symbol, axis in zip(op.symbols, sorted(op["axes"]), strict=True):
                self._symbols[symbol] = self.number(op.input.shape[axis])
                self._largest[symbol.dim] = x.shape[axis]
            return x
        if x.rank:
            raise _CannotPad
        self._symbols[op.symbols[0]] = number = self.b.cast(x, INT64)
        return number

    def _checked(self, result: Value, constraint: Constraint) -> Value:
        """A kernel fails where it divides an integer by zero."""
        b, site = self.b, self.b.location.site if self.b.location else ""
        with b.at(Location(f"the check that {constraint.reason}", site)):
            holds = _RELATIONS[constraint.relation](b, self.number(constraint.left), self.number(constraint.right))
            return b.where(
                b.cast(b.full((), 1, INT64) // b.cast(holds, INT64), "bool"), result, b.full((), 0, result.dtype)
            )

    def number(self, dim: Dim) -> Value:
        """A dim as a scalar tensor."""
        if not isinstance(dim, Expr) or not self.changes(dim):
            return self.b.full((), dim, INT64)
        if dim not in self._numbers:
            terms = [
                functools.reduce(
                    operator.mul, [*map(self._atom, atoms), *[self.number(factor)] * (factor != 1 or not atoms)]
                )
                for atoms, factor in dim.terms.items()
            ]
            self._numbers[dim] = functools.reduce(operator.add, terms)
        return self._numbers[dim]

    def _atom(self, atom: Atom) -> Value:
        if atom in self._symbols:
            return self._symbols[atom]
        if atom.symbols.isdisjoint(self._symbols):
            return self.number(atom.dim)
        operands = [self.number(operand) for operand in atom.operands]
        if isinstance(atom, FloorDivision):
            return operands[0] // operands[1]
        if (name := getattr(atom, "name", "")) not in _ATOMS:
            raise _CannotPad
        return _ATOMS[name](self.b, *operands)

    def largest(self, dim: Dim) -> Dim:
        if self.changes(dim) and dim not in self._largest:
            raise _CannotPad
        return self._largest[dim] if self.changes(dim) else dim

    def positions(self, size: Dim) -> Value:
        return self.b.arange(start=0, end=size, dtype=INT64)

    def along(self, vector: Value, axis: int, rank: int) -> Value:
        return self.b.unsqueeze(vector, [number for number in range(rank) if number != axis])

    def picked(self, x: Value, axis: int, positions: Value) -> Value:
        """Positions beyond the axis give its first or its last element."""
        if x.shape[axis] == 0:
            raise _CannotPad
        return self.b.gather(x, self.b.maximum(self.b.minimum(positions, self.number(x.shape[axis] - 1)), 0), axis=axis)

    def fitted(self, x: Value, axis: int, size: Dim) -> Value:
        """`x` with more padding, or less."""
        if x.shape[axis] == size:
            return x
        if minimum(x.shape[axis], size) == size:
            return self.b.strided_slice(x, starts=[0], ends=[size], strides=[1], axes=[axis])
        return self.picked(x, axis, self.positions(size))

    def stretched(self, old: Value, x: Value, result: Sequence[Dim], padded: Sequence[Dim]) -> Value:
        """An operand that broadcasts to a result of these true and padded shapes."""
        for axis, pair in enumerate(zip(result[len(result) - x.rank :], padded[len(padded) - x.rank :], strict=True)):
            dim, (wanted, size) = old.shape[axis], pair
            if dim == wanted:
                x = self.fitted(x, axis, size)
            elif dim != 1 and (self.changes(dim) or self.changes(wanted)):
                x = self.picked(x, axis, self.b.minimum(self.positions(size), self.number(dim - 1)))
        return x

    def masked(self, old: Value, x: Value, axes: Sequence[int], neutral: Any) -> Value:
        for axis in (each for each in axes if self.changes(old.shape[each])):
            is_inside = self.along(self.positions(x.shape[axis]) < self.number(old.shape[axis]), axis, x.rank)
            x = self.b.where(is_inside, x, self.b.full((), neutral, x.dtype))
        return x


def _elementwise(padder: _Padder, op: Operation, *operands: Value) -> Value:
    if any(map(padder.changes, op.attribute_leaves())):
        raise _CannotPad
    shape, padded = op.result.shape, []
    for axis, dim in enumerate(shape, -len(shape)):
        sizes = [x.shape[axis] for x in operands if x.rank >= -axis]
        padded.append(functools.reduce(maximum, sizes) if padder.changes(dim) else dim)
    given = [padder.stretched(old, x, shape, padded) for old, x in zip(op.operands, operands, strict=True)]
    if op.name in ("pd_op.floor_divide", "pd_op.remainder"):
        given[1] = padder.masked(op.result, padder.b.expand(given[1], shape=padded), range(len(shape)), 1)
    return padder.b.create(op.definition, *given, **op.attributes)


def _slice(padder: _Padder, op: Operation, x: Value) -> Value:
    ranges = strided_ranges(op.input.shape, op["starts"], op["ends"], op["strides"], op["axes"])
    for (axis, (first, step, count)), start, end in zip(ranges.items(), op["starts"], op["ends"], strict=True):
        size = ceil_divide(x.shape[axis], abs(int(step))) if padder.changes(count) else count
        if isinstance(span := end - start, int) and span > 0 and int(step) > 0:
            size = minimum(size, ceil_divide(span, step))
        if first == 0 and step == 1:
            x = padder.fitted(x, axis, size)
        else:
            x = padder.picked(x, axis, padder.positions(size) * step + padder.number(first))
    return x


def _write(padder: _Padder, op: Operation, x: Value, value: Value) -> Value:
    b, (old, old_value) = padder.b, op.operands
    ranges = strided_ranges(old.shape, op["starts"], op["ends"], op["steps"], op["axes"])
    window = tuple(ranges[axis][2] if axis in ranges else dim for axis, dim in enumerate(old.shape))
    count = substitute(size_of(x.shape), padder.sizes)
    if old_value.shape != window or not isinstance(count, int) or count > _MOST_ELEMENTS:
        raise _CannotPad
    tests = []
    for axis, size in enumerate(x.shape):
        if axis not in ranges:
            value = padder.fitted(value, axis, size)
            continue
        (first, step, length), positions = ranges[axis], padder.positions(size)
        offsets = (positions - padder.number(first)) * (1 if int(step) > 0 else -1)
        is_inside = (offsets >= 0) & (offsets < padder.number(length * abs(int(step))))
        if abs(int(step)) > 1:
            is_inside, offsets = is_inside & b.equal(offsets % abs(int(step)), 0), offsets // abs(int(step))
        value = padder.fitted(value, axis, size) if first == 0 and step == 1 else padder.picked(value, axis, offsets)
        tests.append(padder.along(is_inside, axis, x.rank))
    return b.where(functools.reduce(operator.and_, tests), value, x)


def _reduction(padder: _Padder, op: Operation, x: Value) -> Value:
    name, axes = op.name.removeprefix("pd_op."), reduced_axes(op["axis"], x.rank)
    neutral = extreme_of(x.dtype, highest=name == "min") if name in ("max", "min") else int(name in ("prod", "all"))
    masked = padder.masked(op.input, x, axes, neutral)
    if name != "mean":
        return padder.b.create(op.definition, masked, **op.attributes)
    if x.dtype.itemsize < 4:
        raise _CannotPad
    count = padder.number(size_of(op.input.shape[axis] for axis in axes))
    return padder.b.sum(masked, axis=axes, keepdim=op["keepdim"]) / padder.b.cast(count, x.dtype)


def _matmul(padder: _Padder, op: Operation, x: Value, y: Value) -> Value:
    if x.rank > 2 or y.rank > 2 or any(op.attributes.values()):
        raise _CannotPad
    size = minimum(x.shape[-1], y.shape[0])
    x = padder.masked(op.operands[0], padder.fitted(x, x.rank - 1, size), [x.rank - 1], 0)
    return padder.b.matmul(x, padder.masked(op.operands[1], padder.fitted(y, 0, size), [0], 0))


def _gather(padder: _Padder, op: Operation, x: Value, index: Value) -> Value:
    if index.rank > 1 or padder.changes(op.operands[0].shape[normal_axis(op["axis"], x.rank)]):
        raise _CannotPad
    return padder.b.gather(x, padder.masked(op.operands[1], index, range(index.rank), 0), axis=op["axis"])


def _expand(padder: _Padder, op: Operation, x: Value) -> Value:
    padded = [padder.largest(dim) for dim in op.result.shape]
    return padder.b.expand(padder.stretched(op.input, x, op.result.shape, padded), shape=padded)


def _full(padder: _Padder, op: Operation) -> Value:
    padded = [padder.largest(dim) for dim in op.result.shape]
    if not padder.changes(op["value"]):
        return padder.b.full(padded, op["value"], op.result.dtype)
    return padder.b.expand(padder.b.cast(padder.number(op["value"]), op.result.dtype), shape=padded)


def _unit_axes(padder: _Padder, op: Operation, x: Value) -> Value:
    """Padding may have made a changing size 1, so the axes are counted in the true shapes."""
    kept = [size for dim, size in zip(op.input.shape, x.shape, strict=True) if dim != 1]
    if [dim for dim in op.input.shape if dim != 1] != [dim for dim in op.result.shape if dim != 1]:
        raise _CannotPad
    return padder.b.reshape(x, [1 if dim == 1 else kept.pop(0) for dim in op.result.shape])


_RULES: dict[str, Callable[..., Value]] = {
    "strided_slice": _slice,
    "set_value_with_tensor": _write,
    "matmul": _matmul,
    "gather": _gather,
    "expand": _expand,
    "full": _full,
    "transpose": lambda padder, op, x: padder.b.transpose(x, perm=op["perm"]),
    **dict.fromkeys(["reshape", "squeeze", "unsqueeze"], _unit_axes),
    **dict.fromkeys(["sum", "prod", "max", "min", "mean", "any", "all"], _reduction),
}
