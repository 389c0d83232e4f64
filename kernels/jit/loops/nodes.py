"""The loop IR, which every target renders.

A kernel is a list of loop nests, and a nest stores expressions. An expression is a graph of interned nodes, so equal
nodes are the same object. Nothing says where a node is computed: that is in the outermost loop that binds its `free`
variables, which is why a reduction followed by a broadcast needs no rule of its own.
"""

from __future__ import annotations

import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....ir.dims import Dim, Symbol, loop_variables, substitute

WORKER = Symbol("worker")  # the number of the thread, below THREADS
THREADS = Symbol("threads")


@dataclass(frozen=True)
class Buffer:
    role: str  # "input", "weight", "output", "scratch", "packed", or "local" for the stack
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
class Node(metaclass=_Interning):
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
class Constant(Node):
    value: float


@dataclass(frozen=True, eq=False)
class IndexValue(Node):
    """`dims[0]`, as a number."""


@dataclass(frozen=True, eq=False)
class Load(Node):
    """The element at offset `dims[0]`. Any operand is a node that must be computed first, since it fills the buffer."""

    buffer: Buffer


@dataclass(frozen=True, eq=False)
class Store(Node):
    """Writes its operand at offset `dims[0]`, and has that operand's value."""

    buffer: Buffer


@dataclass(frozen=True, eq=False)
class Prefetch(Node):
    """Its operand. On the way it asks for byte `dims[0]` of the buffer, which need not exist, to be cached.

    It need not ask where another of its `dims` is positive.
    """

    buffer: Buffer


@dataclass(frozen=True, eq=False)
class Apply(Node):
    function: str


@dataclass(frozen=True, eq=False)
class Choose(Node):
    """Its first operand where all of `dims` are at least zero, else its second. The other one is not computed."""


@dataclass(frozen=True, eq=False)
class Checked(Node):
    """An index below `dims[0]`, counted from the front, or with no `dims` a divisor that is not zero.

    Where the operand is neither, the kernel fails with `code`, and goes on with a harmless value.
    """

    code: int


@dataclass(frozen=True, eq=False)
class Let(Node):
    """Its second operand, in which `variable` has the value of the first."""

    variable: Symbol

    @property
    def bound(self) -> Iterable[Symbol]:
        return (self.variable,)


@dataclass(frozen=True, eq=False)
class Reduce(Node):
    """Combines its operand by `function` as `loops` run, each for the count in `dims`.

    With two operands it is a contraction, which sums their products. The last loop runs `lanes` at a time.
    """

    function: str
    loops: tuple[Symbol, ...]
    lanes: int

    @property
    def bound(self) -> Iterable[Symbol]:
        return self.loops

    @property
    def is_contraction(self) -> bool:
        return len(self.operands) == 2


def constant(value: float, dtype: np.dtype) -> Constant:
    return Constant(dtype, (), (), value)


def load(buffer: Buffer, offset: Dim, *after: Node) -> Load:
    return Load(buffer.dtype, after, (offset,), buffer)


def store(buffer: Buffer, offset: Dim, value: Node) -> Store:
    return Store(buffer.dtype, (value,), (offset,), buffer)


def apply(function: str, *operands: Node, dtype: np.dtype | None = None) -> Node:
    dtype = operands[-1].dtype if dtype is None else dtype
    return operands[0] if function == "cast" and operands[0].dtype == dtype else Apply(dtype, operands, (), function)


def reduce(function: str, loops: Iterable[Symbol], *operands: Node) -> Reduce:
    loops = tuple(loops)
    return Reduce(operands[0].dtype, operands, tuple(loop.extent for loop in loops), function, loops, 1)


@dataclass(frozen=True)
class Nest:
    loops: tuple[Symbol, ...]
    stores: tuple[Store, ...]
    last_count: Dim | None = None  # of the innermost loop, where that may stop short of its extent

    def nodes(self) -> list[Node]:
        return walk(self.stores)

    def replacing(self, replacements: Mapping[Any, Node]) -> Nest:
        return Nest(self.loops, rewrite(self.stores, replacements.get))

    def __str__(self) -> str:
        names = {node: f"%{number}" for number, node in enumerate(self.nodes())}
        lines = [f"  {name} = {_describe(node, names)}" for node, name in names.items()]
        return "\n".join([f"for {', '.join(map(_loop_text, self.loops)) or 'once'}:", *lines])


@dataclass
class Kernel:
    nests: list[Nest]
    scratch: list[Buffer] = field(default_factory=list)

    def new_scratch(self, dtype: np.dtype, size: Dim) -> Buffer:
        self.scratch.append(Buffer("scratch", len(self.scratch), dtype, size))
        return self.scratch[-1]


def walk(roots: Iterable[Node], enters: Callable[[Node], bool] = lambda node: True) -> list[Node]:
    """Each node once, operands first. The operands of a node that `enters` refuses are passed over."""
    seen: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in seen:
            for operand in node.operands if enters(node) else ():
                visit(operand)
            seen[node] = None

    for root in roots:
        visit(root)
    return list(seen)


def unguarded(roots: Iterable[Node]) -> list[Node]:
    """The nodes that are computed whatever the indices are, and so may be moved."""
    return walk(roots, lambda node: not isinstance(node, Choose))


def rewrite(roots: Iterable[Any], replace: Callable[[Node], Node | None]) -> tuple[Any, ...]:
    """Top down: a node for which `replace` gives another is replaced whole."""

    @functools.cache
    def visit(node: Node) -> Node:
        return replace(node) or node.changed(operands=tuple(map(visit, node.operands)))

    return tuple(map(visit, roots))


def substitute_in(roots: Iterable[Any], replacements: Mapping[Symbol, Dim]) -> tuple[Any, ...]:
    """Replace free loop variables. A node may bind the same symbol, which within it is then another variable."""

    @functools.cache
    def visit(node: Node) -> Node:
        if node.free.isdisjoint(replacements):
            return node
        if node.bound:
            needed = {variable: dim for variable, dim in replacements.items() if variable in node.free}
            if not loop_variables(needed.values()).isdisjoint(node.bound):
                return visit(_with_other_variables(node))
            if not replacements.keys().isdisjoint(node.bound):
                return substitute_in([node], needed)[0]
        dims = tuple(substitute(dim, replacements) for dim in node.dims)
        return node.changed(operands=tuple(map(visit, node.operands)), dims=dims)

    return tuple(map(visit, roots))


def _with_other_variables(node: Node) -> Node:
    fresh = tuple(Symbol(f"{variable}x", extent=variable.extent) for variable in node.bound)
    renaming = {old: new.dim for old, new in zip(node.bound, fresh, strict=True)}
    dims = tuple(substitute(dim, renaming) for dim in node.dims)
    binding = {"loops": fresh} if isinstance(node, Reduce) else {"variable": fresh[0]}
    return node.changed(operands=substitute_in(node.operands, renaming), dims=dims, **binding)


def _loop_text(loop: Symbol) -> str:
    return f"{loop} < {loop.extent}"


def _describe(node: Node, names: Mapping[Node, str]) -> str:
    def details() -> Iterator[str]:
        for entry in dataclasses.fields(node)[3:]:
            value = getattr(node, entry.name)
            yield ", ".join(map(_loop_text, value)) if entry.name == "loops" else str(value)

    inputs = [*(names[operand] for operand in node.operands), *map(str, node.dims)]
    return f"{type(node).__name__.lower()} {' '.join(details())}({', '.join(inputs)}) : {node.dtype}"
