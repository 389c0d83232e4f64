"""The IR's structure: a program is a block of ops on SSA values, and an op may hold blocks of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ..dims import Constraint, Expr, Symbol
from ..errors import ShapeError
from .definition import OpDefinition, Trait
from .locations import Location
from .types import Shape, TensorType, Type, dims_of

_BRANCHING = (list, tuple)


def flatten(tree: Any) -> Iterator[Any]:
    """The leaves of nested lists and tuples, without the Nones."""
    return iter(_gather((tree,), []))


def _gather(branches: Iterable[Any], leaves: list[Any]) -> list[Any]:
    for branch in branches:
        if isinstance(branch, _BRANCHING):
            _gather(branch, leaves)
        elif branch is not None:
            leaves.append(branch)
    return leaves


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, _BRANCHING):
        return tuple([map_leaves(function, branch) for branch in tree])
    return None if tree is None else function(tree)


class OpMaker(Protocol):
    """As much of a `Builder` as the operators of a value need."""

    def create(self, op: str, /, *arguments: Any) -> Any: ...


def _operator(name: str, *, reflected: bool = False) -> Callable[[Value, Any], Value]:
    def apply(self: Value, other: Any) -> Value:
        return self.builder.create(name, *((other, self) if reflected else (self, other)))

    return apply


class Value:
    """The result of an op, or an argument of a block. Arithmetic on it adds ops where its builder stands."""

    __slots__ = ("builder", "contents", "producer", "type")
    __array_ufunc__ = None  # a NumPy scalar on the left defers to our reflected operators

    def __init__(self, type: Type, builder: OpMaker, producer: Operation | None = None) -> None:
        self.type, self.builder, self.producer = type, builder, producer
        # The elements of a small tensor, as an object array of numbers and dims, where they are known before a run.
        self.contents: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<{self.producer.name if self.producer else 'argument'}: {self.type}>"

    @property
    def tensor(self) -> TensorType:
        if not isinstance(self.type, TensorType):
            raise ShapeError(f"expected a tensor, not {self.type}")
        return self.type

    @property
    def shape(self) -> Shape:
        return self.tensor.shape

    @property
    def dtype(self) -> np.dtype:
        return self.tensor.dtype

    @property
    def rank(self) -> int:
        return self.tensor.rank

    def made_by(self, definition: OpDefinition) -> Operation | None:
        return self.producer if self.producer and self.producer.definition is definition else None

    def __neg__(self) -> Value:
        return self * -1

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("remainder")
    __and__, __or__ = _operator("logical_and"), _operator("logical_or")
    __lt__, __le__ = _operator("less_than"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater_than"), _operator("greater_equal")


@dataclass(eq=False, repr=False)
class Operation:
    definition: OpDefinition
    arguments: tuple[Any, ...]  # for each operand of the definition: a value, a tuple of values, or None
    attributes: dict[str, Any]
    regions: tuple[Block, ...]
    location: Location
    results: tuple[Value, ...] = ()
    symbols: tuple[Symbol, ...] = ()  # those that get their values when this op runs
    constraints: tuple[Constraint, ...] = ()
    place: str | None = (
        None  # where it runs. An op that has one before placement stays as it is, on its library kernel.
    )
    kernel: Any = None  # the compiled code of a `jit_kernel`
    read_from: Mapping[str, Any] = field(default_factory=dict)  # the values that attributes were read from

    def __repr__(self) -> str:
        return f"<{self.name} from {self.location}>"

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    @property
    def name(self) -> str:
        return self.definition.name

    @property
    def operands(self) -> tuple[Value, ...]:
        return tuple(_gather(self.arguments, []))

    @property
    def input(self) -> Value:
        return self.arguments[0]

    @property
    def result(self) -> Value:
        (result,) = self.results
        return result

    @property
    def body(self) -> Block:
        """The only region of a group, a fusion or a loop."""
        (body,) = self.regions
        return body

    def replace_operands(self, replacements: Mapping[Value, Value]) -> None:
        if replacements and not replacements.keys().isdisjoint(self.operands):
            self.arguments = map_leaves(lambda operand: replacements.get(operand, operand), self.arguments)

    def has(self, *traits: Trait) -> bool:
        """Whether the op has any of these traits."""
        return not self.definition.traits.isdisjoint(traits)

    def walk(self) -> Iterator[Operation]:
        yield self
        for region in self.regions:
            yield from region.walk()

    def reads(self) -> list[Value]:
        """The operands, then the outer values that its regions capture, each once."""
        return list(dict.fromkeys([*self.operands, *(value for region in self.regions for value in region.captures())]))

    def needed_symbols(self) -> set[Symbol]:
        """The symbols that must have values before this op can run."""
        needed: set[Symbol] = set()
        bound: list[Symbol] = []
        for op in self.walk():
            dims = [dim for value in (*op.operands, *op.results) for dim in dims_of(value.type)]
            for holder in (*dims, *op.attribute_leaves(), *op.constraints):
                if isinstance(holder, (Expr, Constraint)):
                    needed |= holder.symbols
            bound += op.symbols
        return needed.difference(bound)

    def attribute_leaves(self) -> Iterator[Any]:
        return iter(_gather(self.attributes.values(), []))


@dataclass(eq=False, repr=False)
class Block:
    arguments: tuple[Value, ...] = ()
    ops: list[Operation] = field(default_factory=list)

    @property
    def ops_before_yield(self) -> list[Operation]:
        return self.ops[:-1]

    @property
    def yielded(self) -> tuple[Value, ...]:
        """What the closing `cf.yield` of a region hands back."""
        return self.ops[-1].operands

    def walk(self) -> Iterator[Operation]:
        for op in self.ops:
            yield op
            for region in op.regions:
                yield from region.walk()

    def captures(self) -> list[Value]:
        return inputs_of(self.ops, self.arguments)


def inputs_of(ops: Iterable[Operation], arguments: Iterable[Value] = ()) -> list[Value]:
    """The values that `ops` read and do not make."""
    known, inputs = set(arguments), []
    for op in ops:
        new = [value for value in op.reads() if value not in known]
        inputs += new
        known.update(new, op.results)
    return inputs
