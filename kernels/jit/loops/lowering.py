"""From a fusion's body to loop nests. An op is "the element at this index", and inlining is recursion."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator

import numpy as np

from ....ir import dims
from ....ir.analysis.indices import (
    Index,
    LoopNamer,
    corners,
    inner_extents,
    offset_of,
    operand_indices,
    variables_of,
    visits_each_once,
)
from ....ir.core.contents import as_element
from ....ir.core.definition import Trait
from ....ir.core.inference import replaced
from ....ir.core.operations import Operation, Value
from ....ir.core.types import BOOL, FLOAT32, INT64, Shape, extreme_of, is_half, kind_of
from ....ir.dialects import cinn_op
from ....ir.dialects.pd_op.creation import full
from ....ir.dialects.pd_op.elementwise.cast import cast
from ....ir.dialects.pd_op.shape.transpose import transpose
from ....ir.dims import Dim, Expr, Symbol, loop_variables
from ....ir.errors import CompilerError
from ..specialization import Specialized
from . import nodes as loops
from .casts import converted
from .nodes import Buffer, Checked, Choose, IndexValue, Kernel, Let, Nest, Node, Store, apply, constant

Writer = Callable[[Index, Node], Store]  # puts an element of some value in its place in a result

_COMBINERS = {
    cinn_op.reduce_sum: "add",
    cinn_op.reduce_prod: "multiply",
    cinn_op.reduce_max: "maximum",
    cinn_op.reduce_min: "minimum",
    cinn_op.contract: "add",
}
_DIVISIONS = ("divide", "floor_divide", "remainder")


def identity_of(function: str, dtype: np.dtype) -> float:
    """What a reduction starts from."""
    known = {"add": 0, "multiply": 1}
    return known[function] if function in known else extreme_of(dtype, highest=function == "minimum")


def lower(fusion: Specialized, weights: Collection[int]) -> Kernel:
    """`weights` are the numbers of the operands that never change."""
    return Kernel(list(_Lowering(fusion, weights).nests()))


class _Lowering:
    def __init__(self, fusion: Specialized, weights: Collection[int]) -> None:
        self.body, self.ones, self.namer = fusion.body, fusion.ones, LoopNamer()
        self.inputs = {
            value: Buffer("weight" if number in weights else "input", number, value.dtype, value.tensor.size)
            for number, value in enumerate(self.body.arguments)
        }
        self.positions: dict[Operation | None, int] = {op: number for number, op in enumerate(self.body.ops)}
        self.elements: dict[Value, dict[Index, Node]] = defaultdict(dict)
        self.lookups: dict[Node, Symbol] = {}
        self.unwritten = [
            _through_transposes(value, _output(number, value)) for number, value in enumerate(self.body.yielded)
        ]

    def nests(self) -> Iterator[Nest]:
        """The last result gets loops of its own, and the others are stored from within them where they can be."""
        self.unwritten.sort(key=lambda entry: self.positions.get(entry[0].producer, -1))
        while self.unwritten:
            yield from self._write(*self.unwritten.pop(), is_entire=True)

    def _write(self, value: Value, writer: Writer, *, is_entire: bool = False) -> Iterator[Nest]:
        op = value.producer
        if 0 in value.shape:
            return
        if op is None or op.definition not in (cinn_op.concat, cinn_op.pad):
            yield self._nest(value, writer, is_entire)
            return
        if op.definition is cinn_op.pad:
            yield from self._borders(op, writer)
        for operand, corner in zip(op.operands, corners(op), strict=True):
            yield from self._write(*_through_transposes(operand, _shifted(writer, corner)))

    def _nest(self, value: Value, writer: Writer, is_entire: bool) -> Nest:
        self.elements.clear()
        index = self.namer.outer(value.shape)
        stores = [writer(index, self.element(value, index))]
        for entry in self.unwritten[::-1]:
            other, other_writer = entry
            at = self._covering_index(other, loop_variables(index))
            if at is not None or (is_entire and other.shape == value.shape):
                at = index if at is None else at
                stores.append(other_writer(at, self.element(other, at)))
                self.unwritten.remove(entry)
        return Nest(variables_of(index), tuple(stores))

    def _covering_index(self, value: Value, outer: frozenset[Symbol]) -> Index | None:
        known = self.elements[value]
        return next((at for at in known if loop_variables(at) <= outer and visits_each_once(value.shape, at)), None)

    def _borders(self, op: Operation, writer: Writer) -> Iterator[Nest]:
        """For each padded axis, both of its sides, less what the axes before it have filled."""
        shape, corner = op.result.shape, (0,) * op.result.rank
        for axis, (before, size, after) in enumerate(zip(op["before"], op.input.shape, op["after"], strict=True)):
            if 0 not in (extents := replaced(shape, axis, before + after)):
                index = self.namer.outer(extents)
                position = index[axis] + dims.select(index[axis] - before, size, 0)
                fill = _shifted(writer, corner)(replaced(index, axis, position), self._number(op["value"], op.result))
                yield Nest(variables_of(index), (fill,))
            shape, corner = replaced(shape, axis, size), replaced(corner, axis, before)

    def element(self, value: Value, index: Index) -> Node:
        if self.ones:
            index = tuple(
                0 if size in self.ones else position for size, position in zip(value.shape, index, strict=True)
            )
        if index not in self.elements[value]:
            op = value.producer
            node = self._compute(op, index) if op else loops.load(self.inputs[value], offset_of(value.shape, index))
            self.elements[value][index] = node
        return self.elements[value][index]

    def _operands(self, op: Operation, index: Index, inner: Index = ()) -> list[Node]:
        return list(map(self.element, op.operands, operand_indices(op, index, inner)))

    def _compute(self, op: Operation, index: Index) -> Node:
        if 0 in op.result.shape:
            return constant(0, op.result.dtype)  # never computed
        if op.has(Trait.GENERATOR):
            return self._number(op["value"] if op.definition is full else index[op["axis"]], op.result)
        if op.has(Trait.VIEW):
            return self._viewed(op, index)
        if op.has(Trait.ELEMENTWISE):
            return self._elementwise(op, self._operands(op, index))
        if op.has(Trait.REDUCTION, Trait.CONTRACTION):
            return self._reduction(op, index)
        return self._gather(op, index) if op.definition is cinn_op.gather else self._assembled(op, index)

    def _viewed(self, op: Operation, index: Index) -> Node:
        """The planner ends a fusion before its indices grow too deep, but one that was made by hand may go on."""
        short, names = self.namer.shortened(op.input.shape, operand_indices(op, index)[0])
        node = self.element(op.input, short)
        for variable, position in names.items():
            node = Let(node.dtype, (IndexValue(INT64, (), (position,)), node), (), variable)
        return node

    def _number(self, number: float | Expr, like: Value) -> Node:
        if isinstance(number, Expr):
            return converted(IndexValue(INT64, (), (number,)), like.dtype)
        return constant(as_element(number, like.dtype), like.dtype)

    def _elementwise(self, op: Operation, operands: list[Node]) -> Node:
        function, dtype = op.name.partition(".")[2], op.result.dtype
        if op.definition is cast:
            return converted(operands[0], dtype)
        if is_half(dtype):  # a `where`, since all else was widened before
            return converted(apply(function, operands[0], *(converted(x, FLOAT32) for x in operands[1:])), dtype)
        if op.definition is cinn_op.scale:
            factor, bias = (self._number(op[name], op.result) for name in ("scale", "bias"))
            if op["bias_after_scale"]:
                return apply("add", apply("multiply", operands[0], factor), bias)
            return apply("multiply", apply("add", operands[0], bias), factor)
        if function in _DIVISIONS and kind_of(dtype) != "f":
            operands[1] = Checked(dtype, (operands[1],), (), self.positions[op])
        if function.startswith("logical") or (kind_of(dtype) == "f" and function != "where"):
            operands = [apply("cast", operand, dtype=BOOL if dtype == BOOL else dtype) for operand in operands]
        return apply(function, *operands, dtype=dtype)

    def _reduction(self, op: Operation, index: Index) -> Node:
        extents = inner_extents(op)
        if (function := _COMBINERS.get(op.definition)) is None:
            raise CompilerError(f"the JIT does not know how {op.name} combines its elements\n  in {op.location}")
        if 0 in extents:
            return constant(identity_of(function, op.result.dtype), op.result.dtype)
        inner = self.namer.inner(extents, index)
        operands = [converted(operand, op.result.dtype) for operand in self._operands(op, index, inner)]
        if not variables_of(inner):
            return apply("multiply", *operands) if op.has(Trait.CONTRACTION) else operands[0]
        return loops.reduce(function, variables_of(inner), *operands)

    def _gather(self, op: Operation, index: Index) -> Node:
        sizes = inner_extents(op)
        places = operand_indices(op, index, (0,) * len(sizes))[1:]
        picks = [
            Checked(INT64, (apply("cast", self.element(indices, at), dtype=INT64),), (size,), self.positions[op])
            for indices, at, size in zip(op.operands[1:], places, sizes, strict=True)
        ]
        for pick, size in zip(picks, sizes, strict=True):
            self.lookups.setdefault(pick, self.namer.looked_up(size, index))
        node = self.element(op.input, operand_indices(op, index, tuple(self.lookups[pick].dim for pick in picks))[0])
        for pick in picks:
            node = Let(node.dtype, (pick, node), (), self.lookups[pick])
        return node

    def _assembled(self, op: Operation, index: Index) -> Node:
        """A concat or a pad, where it is read rather than written."""
        parts = list(zip(op.operands, operand_indices(op, index), strict=True))
        if op.definition is cinn_op.pad:
            return self._part(*parts[0], op.result.shape, lambda: self._number(op["value"], op.result))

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


def _output(number: int, value: Value) -> Writer:
    buffer = Buffer("output", number, value.dtype, value.tensor.size)
    return lambda index, node: loops.store(buffer, offset_of(value.shape, index), node)


def _shifted(writer: Writer, corner: Index) -> Writer:
    return lambda index, node: writer(tuple(start + at for start, at in zip(corner, index, strict=True)), node)


def _through_transposes(value: Value, writer: Writer) -> tuple[Value, Writer]:
    """Writing a transposed value is writing the value itself, at other places."""
    if (op := value.made_by(transpose)) is None:
        return value, writer
    return _through_transposes(op.input, lambda index, node: writer(tuple(index[axis] for axis in op["perm"]), node))
