"""The kinds of primitive: the ops that a fusion may hold, and so all that the JIT has to know.

A primitive is one class, which states all of its rules. The type checker names any rule that a new one leaves out.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.attributes import Scalar
from ..core.builder import Builder
from ..core.definition import OpDefinition, Trait
from ..core.operations import Operation, Value
from ..core.types import Index, Shape, TensorType
from ..errors import CompilerError
from .error_bounds import Bounds, Summation, exact_if_certain, is_integer, selected, value_of
from .scalars import Arithmetic, Combiner, Element, ScalarFunction


class BasePrimitive(OpDefinition, ABC):
    trait: ClassVar[Trait]

    def __init__(self, name: str, *traits: Trait) -> None:
        super().__init__(name, self.shape_rule, (self.trait, *traits))

    @abstractmethod
    def shape_rule(self, *operands: Any, **attributes: Any) -> TensorType:
        """Its signature declares the operands and attributes, as for any other op."""

    def inner_extents(self, op: Operation) -> Shape:
        """The extents of the variables that the op brings in: those that it reduces over, or looks up."""
        return ()

    @abstractmethod
    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        """The index map: where each operand is read, for the result's element at `index` and these inner variables."""

    @abstractmethod
    def to_pd(self, b: Builder, op: Operation) -> Value | None:
        """The same result from `pd_op` ops, but for the order of a sum's terms. None for an op that is one already."""

    @abstractmethod
    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        """Builds the interval in which each element of a right kernel lies, given the intervals of the operands.

        `summation` is the target's.
        """


class Formula(BasePrimitive):
    """Computes each element from its index and from one element of each operand."""

    @abstractmethod
    def element(
        self, math: Arithmetic[Element], op: Operation, index: Index, operands: Sequence[Element]
    ) -> Element: ...


class Generator(Formula):
    trait = Trait.GENERATOR

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return []

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        return Bounds.exactly(value_of(b, op, operands))


class Elementwise(Formula):
    trait = Trait.ELEMENTWISE

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return [index] * len(op.operands)

    @abstractmethod
    def interval(self, b: Builder, op: Operation, operands: Sequence[Bounds]) -> Bounds:
        """The error bounds of a result that cannot wrap around: a float or a boolean."""

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        return exact_if_certain(b, op, operands) if is_integer(op) else self.interval(b, op, operands)


class View(BasePrimitive):
    """Finds each element at another index of its one operand."""

    trait = Trait.VIEW

    @abstractmethod
    def source_index(self, op: Operation, index: Index) -> Index: ...

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return [self.source_index(op, index)]

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        return selected(b, op, operands)


class Assembly(BasePrimitive):
    """Lays each operand into a box of the result. An index that falls outside an operand's box is not read."""

    trait = Trait.SELECTION

    @abstractmethod
    def corners(self, op: Operation) -> list[Index]:
        """Where the box of each operand starts."""

    @abstractmethod
    def filler(self, op: Operation) -> Scalar | None:
        """The number around the box of a lone operand, or None if the boxes follow each other and fill the result."""

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        return [tuple(at - start for at, start in zip(index, corner, strict=True)) for corner in self.corners(op)]

    def error_bounds(self, b: Builder, op: Operation, operands: Sequence[Bounds], summation: Summation) -> Bounds:
        return selected(b, op, operands)


class Lookup(BasePrimitive):
    """Reads its first operand at positions that the others hold. Each of those gives one inner variable its value."""

    trait = Trait.SELECTION


class Update(BasePrimitive):
    """Is its first operand, into which each element of the last is put. The others hold the positions.

    Its inner variables run through the last operand, in order.
    """

    trait = Trait.SCATTER

    @abstractmethod
    def target_sizes(self, op: Operation) -> Shape:
        """The sizes of the axes along which positions are looked up."""

    @abstractmethod
    def target_index(self, op: Operation, inner: Index, positions: Index) -> Index:
        """Where in the result the element at `inner` goes."""

    @abstractmethod
    def function(self, op: Operation) -> ScalarFunction | None:
        """What combines an element with the one that is there, or None if it replaces that."""


class Reduction(BasePrimitive):
    """Combines the elements that its inner variables run through. Those of two operands are multiplied first."""

    trait = Trait.REDUCTION

    @abstractmethod
    def combiner(self, op: Operation) -> Combiner: ...

    def finish(self, math: Arithmetic[Element], op: Operation, total: Element) -> Element:
        return total


class Scan(BasePrimitive):
    """Each element combines those of its one operand, up to and with its own, along the attribute `axis`."""

    trait = Trait.SCAN

    @abstractmethod
    def combiner(self, op: Operation) -> Combiner: ...

    def operand_indices(self, op: Operation, index: Index, inner: Index) -> list[Index]:
        """The element that is new at this index; the earlier ones reach it as a running total."""
        return [index]


Primitive = Formula | View | Assembly | Lookup | Update | Reduction | Scan


def is_primitive(op: Operation) -> bool:
    return isinstance(op.definition, BasePrimitive)


def primitive_of(op: Operation) -> Primitive:
    if not isinstance(op.definition, Primitive):
        raise CompilerError(f"{op.name} is no primitive\n  in {op.location}")
    return op.definition


def inner_extents(op: Operation) -> Shape:
    return primitive_of(op).inner_extents(op)


def operand_indices(op: Operation, index: Index, inner: Index = ()) -> list[Index]:
    return primitive_of(op).operand_indices(op, index, inner)
