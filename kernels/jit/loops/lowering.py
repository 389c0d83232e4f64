"""From a fusion's body to loop nests. An op is "the element at this index", and inlining is recursion."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import assert_never

from ....ir import dims
from ....ir.analysis.indices import LoopNamer, runs_in_step, variables_of, visits_each_once
from ....ir.core.attributes import Scalar
from ....ir.core.inference import replaced
from ....ir.core.operations import Operation, Value
from ....ir.core.types import INT64, Index, Shape, offset_of
from ....ir.dialects.pd_op.shape.transpose import transpose
from ....ir.dialects.primitive import (
    Assembly,
    Formula,
    Lookup,
    Reduction,
    Scan,
    Update,
    View,
    inner_extents,
    operand_indices,
    primitive_of,
)
from ....ir.dialects.scalars import Combiner
from ....ir.dims import Dim, Symbol, loop_variables
from .arithmetic import NodeArithmetic, as_index, converted
from .nests import LoopKernel, Nest
from .nodes import (
    Buffer,
    Checked,
    Choose,
    IndexValue,
    Let,
    Load,
    Node,
    Reduce,
    Running,
    Store,
    StoreAt,
    apply,
    constant,
)
from .specialization import Specialized

Destination = Callable[[Index, Node], Store]  # puts an element of some value in its place in a result


def lower(fusion: Specialized, weights: Collection[int]) -> LoopKernel:
    """`weights` are the numbers of the operands that never change."""
    stored: set[Operation] = set()
    while True:
        try:
            return Lowering(fusion, weights).kernel(stored)
        except _MustBeStored as error:
            stored.add(error.op)


class _MustBeStored(Exception):
    """A fusion that was made by hand may read a scatter's result, or a scan in another order than it is computed in."""

    def __init__(self, op: Operation) -> None:
        self.op = op


class Lowering:
    def __init__(self, fusion: Specialized, weights: Collection[int]) -> None:
        self.body, self.ones, self.namer = fusion.body, fusion.ones, LoopNamer()
        self.inputs = {
            value: Buffer("weight" if number in weights else "input", number, value.dtype, value.tensor.size)
            for number, value in enumerate(self.body.arguments)
        }
        self.positions: dict[Operation | None, int] = {op: number for number, op in enumerate(self.body.ops)}
        self.elements: dict[Value, dict[Index, Node]] = defaultdict(dict)
        self.loops: frozenset[Symbol] = frozenset()  # of the nest that is being made
        self.scanned: Dim | None = None  # the one that its scans run along
        self.guards = 0  # tests of an index, around the element that is being made
        self.lookups: dict[Node, Symbol] = {}
        self.unwritten = [
            _through_transposes(value, _output(number, value)) for number, value in enumerate(self.body.yielded)
        ]

    def kernel(self, stored: Collection[Operation | None]) -> LoopKernel:
        """The `stored` ops get nests of their own, and are read from scratch memory."""
        kernel = LoopKernel([])
        for value in (op.result for op in self.body.ops if op in stored):
            buffer = kernel.new_scratch(value.dtype, value.tensor.size)
            kernel.nests += self._write(value, _into(buffer, value))
            self.inputs[value] = buffer
        kernel.nests += self._nests()
        return kernel

    def _enter(self, value: Value) -> Index:
        """Start a nest over the elements of `value`."""
        self.elements.clear()
        index = self.namer.outer(value.shape)
        self.loops, self.scanned = frozenset(each for each in variables_of(index) if each.extent not in self.ones), None
        return index

    def _nests(self) -> Iterator[Nest]:
        """The last result gets loops of its own, and the others are stored from within them where they can be."""
        self.unwritten.sort(key=lambda entry: self.positions.get(entry[0].producer, -1))
        while self.unwritten:
            yield from self._write(*self.unwritten.pop(), is_entire=True)

    def _write(self, value: Value, destination: Destination, *, is_entire: bool = False) -> Iterator[Nest]:
        op = value.producer
        if 0 in value.shape:
            return
        if op and value not in self.inputs and isinstance(update := op.definition, Update):
            yield from self._write(*_through_transposes(op.input, destination))
            yield from [] if 0 in inner_extents(op) else [self._updates(op, update, destination)]
            return
        if op is None or not isinstance(assembly := op.definition, Assembly):
            yield self._nest(value, destination, is_entire)
            return
        corners = assembly.corners(op)
        if (filler := assembly.filler(op)) is not None:
            yield from self._borders(op, corners[0], self._math(op).number(filler, value.dtype), destination)
        for operand, corner in zip(op.operands, corners, strict=True):
            yield from self._write(*_through_transposes(operand, _shifted(destination, corner)))

    def _updates(self, op: Operation, update: Update, destination: Destination) -> Nest:
        inner, sizes = self._enter(op.operands[-1]), update.target_sizes(op)
        self.guards += 1  # so that no scan is taken along
        *positions, element = map(self.element, op.operands[1:], (places := operand_indices(op, (), inner))[1:])
        self.guards -= 1
        variables = tuple(self.namer.looked_up(size, inner) for size in sizes)
        store = destination(update.target_index(op, inner, tuple(each.dim for each in variables)), element)
        operands = (element, *map(functools.partial(self._checked, op), positions, sizes))
        return Nest(
            variables_of(inner),
            (StoreAt(store.dtype, operands, (*store.dims, *places[1]), store.buffer, variables, update.function(op)),),
        )

    def _checked(self, op: Operation, position: Node, size: Dim) -> Node:
        return Checked(INT64, (as_index(position),), (size,), self.positions[op])

    def _nest(self, value: Value, destination: Destination, is_entire: bool) -> Nest:
        index = self._enter(value)
        stores = [destination(index, self.element(value, index))]
        for entry in self.unwritten[::-1]:
            other, other_destination = entry
            at = self._covering_index(other, loop_variables(index))
            if at is not None or (is_entire and other.shape == value.shape):
                at = index if at is None else at
                stores.append(other_destination(at, self.element(other, at)))
                self.unwritten.remove(entry)
        return Nest(variables_of(index), tuple(stores))

    def _covering_index(self, value: Value, outer: frozenset[Symbol]) -> Index | None:
        known = self.elements[value]
        return next((at for at in known if loop_variables(at) <= outer and visits_each_once(value.shape, at)), None)

    def _borders(self, op: Operation, start: Index, filler: Node, destination: Destination) -> Iterator[Nest]:
        """All around the operand, which is at `start`: both sides of each axis, less what earlier axes have filled."""
        shape, corner = op.result.shape, (0,) * op.result.rank
        for axis, (before, size) in enumerate(zip(start, op.input.shape, strict=True)):
            if 0 not in (extents := replaced(shape, axis, shape[axis] - size)):
                index = self.namer.outer(extents)
                position = index[axis] + dims.select(index[axis] - before, size, 0)
                fill = _shifted(destination, corner)(replaced(index, axis, position), filler)
                yield Nest(variables_of(index), (fill,))
            shape, corner = replaced(shape, axis, size), replaced(corner, axis, before)

    def _math(self, op: Operation) -> NodeArithmetic:
        return NodeArithmetic(self.positions[op])

    def element(self, value: Value, index: Index) -> Node:
        if self.ones:
            index = tuple(
                0 if size in self.ones else position for size, position in zip(value.shape, index, strict=True)
            )
        if index not in self.elements[value]:
            op = None if value in self.inputs else value.producer
            node = self._compute(op, index) if op else Load.of(self.inputs[value], offset_of(value.shape, index))
            self.elements[value][index] = node
        return self.elements[value][index]

    def _operands(self, op: Operation, index: Index, inner: Index = ()) -> list[Node]:
        return list(map(self.element, op.operands, operand_indices(op, index, inner)))

    def _compute(self, op: Operation, index: Index) -> Node:
        if 0 in op.result.shape:
            return constant(0, op.result.dtype)  # never computed
        match primitive := primitive_of(op):
            case Formula():
                return primitive.element(self._math(op), op, index, self._operands(op, index))
            case View():
                return self._viewed(op, index)
            case Assembly():
                self.guards += 1
                node = self._assembled(op, index, primitive.filler(op))
                self.guards -= 1
                return node
            case Lookup():
                return self._looked_up(op, index)
            case Update():
                raise _MustBeStored(op)
            case Reduction():
                return primitive.finish(self._math(op), op, self._reduced(op, index, primitive.combiner(op)))
            case Scan():
                return self._running(op, index, primitive.combiner(op))
            case _:
                assert_never(primitive)

    def _running(self, op: Operation, index: Index, combiner: Combiner) -> Node:
        if op.result.shape[op["axis"]] in (1, *self.ones):
            return self.element(op.input, index)
        position = index[op["axis"]]
        if self.guards or not runs_in_step(op, index, self.loops) or self.scanned not in (None, position):
            raise _MustBeStored(op)
        self.scanned = position
        return Running(op.result.dtype, (self.element(op.input, index),), (position,), combiner)

    def _viewed(self, op: Operation, index: Index) -> Node:
        """The planner ends a fusion before its indices grow too deep, but one that was made by hand may go on."""
        short, names = self.namer.shortened(op.input.shape, operand_indices(op, index)[0])
        node = self.element(op.input, short)
        for variable, position in names.items():
            node = Let(node.dtype, (IndexValue(INT64, (), (position,)), node), (), variable)
        return node

    def _reduced(self, op: Operation, index: Index, combiner: Combiner) -> Node:
        if 0 in (extents := inner_extents(op)):
            return constant(combiner.identity(op.result.dtype), op.result.dtype)
        inner = self.namer.inner(extents, index)
        operands = [converted(operand, op.result.dtype) for operand in self._operands(op, index, inner)]
        if not variables_of(inner):
            return apply("multiply", *operands) if len(operands) > 1 else operands[0]
        return Reduce.of(combiner, variables_of(inner), *operands)

    def _looked_up(self, op: Operation, index: Index) -> Node:
        sizes = inner_extents(op)
        places = operand_indices(op, index, (0,) * len(sizes))[1:]
        picks = [
            self._checked(op, self.element(indices, at), size)
            for indices, at, size in zip(op.operands[1:], places, sizes, strict=True)
        ]
        for pick, size in zip(picks, sizes, strict=True):
            self.lookups.setdefault(pick, self.namer.looked_up(size, index))
        node = self.element(op.input, operand_indices(op, index, tuple(self.lookups[pick].dim for pick in picks))[0])
        for pick in picks:
            node = Let(node.dtype, (pick, node), (), self.lookups[pick])
        return node

    def _assembled(self, op: Operation, index: Index, filler: Scalar | None) -> Node:
        """A concat or a pad, where it is read rather than written."""
        parts = list(zip(op.operands, operand_indices(op, index), strict=True))
        if filler is not None:
            return self._part(*parts[0], op.result.shape, lambda: self._math(op).number(filler, op.result.dtype))

        def first_of(number: int) -> Node:
            if number == len(parts) - 1:
                return self.element(*parts[number])
            return self._part(*parts[number], op.result.shape, lambda: first_of(number + 1), starts_inside=True)

        return first_of(0)

    def _part(
        self, part: Value, index: Index, whole: Shape, otherwise: Callable[[], Node], *, starts_inside: bool = False
    ) -> Node:
        narrower = [
            (position, size) for position, size, outer in zip(index, part.shape, whole, strict=True) if size != outer
        ]
        tests = [size - 1 - position for position, size in narrower]
        tests += [] if starts_inside else [position for position, _ in narrower]
        if any(dims.at_most(test, -1) for test in tests):
            return otherwise()
        open_tests: tuple[Dim, ...] = tuple(test for test in tests if not dims.is_nonnegative(test))
        inside = self.element(part, index)
        return Choose(part.dtype, (inside, otherwise()), open_tests) if open_tests else inside


def _output(number: int, value: Value) -> Destination:
    return _into(Buffer("output", number, value.dtype, value.tensor.size), value)


def _into(buffer: Buffer, value: Value) -> Destination:
    return lambda index, node: Store.of(buffer, offset_of(value.shape, index), node)


def _shifted(destination: Destination, corner: Index) -> Destination:
    return lambda index, node: destination(tuple(start + at for start, at in zip(corner, index, strict=True)), node)


def _through_transposes(value: Value, destination: Destination) -> tuple[Value, Destination]:
    """Writing a transposed value is writing the value itself, at other places."""
    if (op := value.made_by(transpose)) is None:
        return value, destination
    return _through_transposes(
        op.input, lambda index, node: destination(tuple(index[axis] for axis in op["perm"]), node)
    )
