"""The nodes of the loop IR, which every target renders.

A kernel is a list of loop nests, and a nest stores expressions. An expression is a graph of interned nodes, so equal
nodes are the same object. Nothing says where a node is computed: that is in the outermost loop that binds its `free`
variables, which is why a reduction followed by a broadcast needs no rule of its own.
"""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ....ir.analysis.indices import extent_of, variables_of
from ....ir.core import limits
from ....ir.dialects.scalars import Combiner, ScalarFunction
from ....ir.dims import Dim, Symbol, loop_variables

LANE = Symbol("lane", extent=limits.TENSOR_BYTES.most)


# A weight is an input that never changes, and a packed buffer a rearranged copy of one. A local one is on the stack.
Role = Literal["input", "weight", "output", "scratch", "packed", "local"]


@dataclass(frozen=True)
class Buffer:
    role: Role
    number: int  # among the operands, or the results, or the buffers of its role
    dtype: np.dtype
    size: Dim

    def __repr__(self) -> str:
        return f"{self.role}{self.number}"


_NODES: weakref.WeakValueDictionary[Any, Any] = weakref.WeakValueDictionary()


class _Interning(type):
    def __call__(cls, *fields: Any) -> Any:
        key = (cls, *(repr(value) if isinstance(value, float) else value for value in fields))  # 0.0 is not -0.0
        return _NODES.get(key) or _NODES.setdefault(key, super().__call__(*fields))


@dataclass(frozen=True, eq=False)
class BaseNode(metaclass=_Interning):
    """In every kind of node, `dims` holds the indices and `operands` the nodes that it is computed from."""

    dtype: np.dtype
    operands: tuple[Node, ...]
    dims: tuple[Dim, ...]

    @property
    def bound(self) -> Iterable[Symbol]:
        return ()

    def __post_init__(self) -> None:
        mentioned = loop_variables(self.dims).union(*(operand.free for operand in self.operands))
        vars(self)["_free"] = mentioned.difference(self.bound)

    @property
    def free(self) -> frozenset[Symbol]:
        """The loop variables that it depends on."""
        return vars(self)["_free"]

    def changed(self, **changes: Any) -> Any:
        return type(self)(*(changes.get(entry.name, getattr(self, entry.name)) for entry in dataclasses.fields(self)))


@dataclass(frozen=True, eq=False)
class Constant(BaseNode):
    value: float


@dataclass(frozen=True, eq=False)
class IndexValue(BaseNode):
    """`dims[0]`, as a number."""


@dataclass(frozen=True, eq=False)
class Load(BaseNode):
    """The element at offset `dims[0]`. Any operand is a node that must be computed first, since it fills the buffer."""

    buffer: Buffer

    @staticmethod
    def of(buffer: Buffer, offset: Dim, *after: Node) -> Load:
        return Load(buffer.dtype, after, (offset,), buffer)


@dataclass(frozen=True, eq=False)
class Pointer(Load):
    """Where that element lies, in the first of the lanes. Only a `Call` takes one."""


@dataclass(frozen=True, eq=False)
class Call(BaseNode):
    """Runs the stores of a routine, with `LANE` for each lane in use. Only the CPU's schedules make one.

    There, the nth operand is the start of the buffer `passed(n)`, and the nth of `dims` is `argument(n)`.
    """

    routine: tuple[Store, ...]


@dataclass(frozen=True, eq=False)
class Store(BaseNode):
    """Writes its operand at offset `dims[0]`, and has that operand's value."""

    buffer: Buffer

    @staticmethod
    def of(buffer: Buffer, offset: Dim, value: Node) -> Store:
        return Store(buffer.dtype, (value,), (offset,), buffer)


@dataclass(frozen=True, eq=False)
class StoreAt(Store):
    """A store at a computed index: in its offset, the `variables` have the values of its other operands.

    With a `function`, it combines its operand with what is there. Its other `dims` are the loops to run in order.
    """

    variables: tuple[Symbol, ...]
    function: ScalarFunction | None

    @property
    def bound(self) -> Iterable[Symbol]:
        return self.variables


@dataclass(frozen=True, eq=False)
class Prefetch(BaseNode):
    """Its operand. On the way it asks for byte `dims[0]` of the buffer, which need not exist, to be cached.

    It need not ask where another of its `dims` is positive.
    """

    buffer: Buffer


@dataclass(frozen=True, eq=False)
class Apply(BaseNode):
    function: ScalarFunction


@dataclass(frozen=True, eq=False)
class Choose(BaseNode):
    """Its first operand where all of `dims` are at least zero, else its second. The other one is not computed."""


@dataclass(frozen=True, eq=False)
class Retry(Choose):
    """Chooses by value: its first operand where that is finite, else its second. Only the CPU's schedules make one."""


@dataclass(frozen=True, eq=False)
class Checked(BaseNode):
    """An index below `dims[0]`, counted from the front, or with no `dims` a divisor that is not zero.

    Where the operand is neither, the kernel fails with `code`, and goes on with a harmless value.
    """

    code: int


@dataclass(frozen=True, eq=False)
class Let(BaseNode):
    """Its second operand, in which `variable` has the value of the first."""

    variable: Symbol

    @property
    def bound(self) -> Iterable[Symbol]:
        return (self.variable,)


@dataclass(frozen=True, eq=False)
class Reduce(BaseNode):
    """Combines its operand by `combiner` as `loops` run, each for the count in `dims`.

    With two operands it is a contraction, which sums their products. The last loop runs `lanes` at a time.
    """

    combiner: Combiner
    loops: tuple[Symbol, ...]
    lanes: int

    @staticmethod
    def of(combiner: Combiner, loops: Iterable[Symbol], *operands: Node) -> Reduce:
        loops = tuple(loops)
        return Reduce(operands[0].dtype, operands, tuple(map(extent_of, loops)), combiner, loops, 1)

    @property
    def function(self) -> ScalarFunction:
        return self.combiner.function

    @property
    def identity(self) -> float:
        return self.combiner.identity(self.dtype)

    @property
    def bound(self) -> Iterable[Symbol]:
        return self.loops

    @property
    def is_contraction(self) -> bool:
        return len(self.operands) == 2


@dataclass(frozen=True, eq=False)
class Running(BaseNode):
    """Combines its operand's values in all the trips so far of one of the nest's loops, whose variable is `dims[0]`.

    That loop must stay whole, run in order, and be the innermost.
    """

    combiner: Combiner

    @property
    def loop(self) -> Symbol:
        (loop,) = variables_of(self.dims)
        return loop


# A renderer matches on this union, so the type checker names each place that a new kind of node has yet to reach.
Node = Constant | IndexValue | Load | Call | Store | Prefetch | Apply | Choose | Checked | Let | Reduce | Running


def argument(number: int) -> Symbol:
    return Symbol(f"argument{number}", signed=True)


def passed(number: int, dtype: np.dtype) -> Buffer:
    return Buffer("input", number, dtype, 0)


def constant(value: float, dtype: np.dtype) -> Constant:
    return Constant(dtype, (), (), value)


def apply(function: ScalarFunction, *operands: Node, dtype: np.dtype | None = None) -> Node:
    dtype = operands[-1].dtype if dtype is None else dtype
    return operands[0] if function == "cast" and operands[0].dtype == dtype else Apply(dtype, operands, (), function)
