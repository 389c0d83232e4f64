"""Loop nests, and the kernel that is a list of them."""

from __future__ import annotations

import dataclasses
import textwrap
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ....ir.analysis.indices import extent_of
from ....ir.core.types import offset_of, size_of
from ....ir.dims import Dim, Symbol
from .nodes import LANE, Buffer, Load, Node, Reduce, Store
from .traversal import rewrite, walk


@dataclass(frozen=True)
class Nest:
    loops: tuple[Symbol, ...]
    stores: tuple[Store, ...]
    last_count: Dim | None = None  # of the innermost loop, where that may stop short of its extent

    def nodes(self) -> list[Node]:
        return walk(self.stores)

    @property
    def has_reductions(self) -> bool:
        return any(isinstance(node, Reduce) for node in self.nodes())

    def replacing(self, replacements: Mapping[Any, Node]) -> Nest:
        return Nest(self.loops, rewrite(self.stores, replacements.get))

    def split_by(self, loops_of: Callable[[Store], Collection[Symbol]]) -> list[Nest]:
        """A nest for each set of its loops that some store asks for."""
        by_loops: dict[tuple[Symbol, ...], list[Store]] = {}
        for store in self.stores:
            by_loops.setdefault(tuple(loop for loop in self.loops if loop in loops_of(store)), []).append(store)
        return [Nest(loops, tuple(stores)) for loops, stores in by_loops.items()]

    def __str__(self) -> str:
        names = {node: f"%{number}" for number, node in enumerate(self.nodes())}
        lines = [f"  {name} = {_describe(node, names)}" for node, name in names.items()]
        return "\n".join([f"for {', '.join(map(_loop_text, self.loops)) or 'once'}:", *lines])


@dataclass
class LoopKernel:
    nests: list[Nest]
    scratch: list[Buffer] = field(default_factory=list)
    small_weights: Collection[int] = ()  # the numbers of the int8 weights that lie within ±64

    def new_scratch(self, dtype: np.dtype, size: Dim) -> Buffer:
        self.scratch.append(Buffer("scratch", len(self.scratch), dtype, size))
        return self.scratch[-1]

    def through_scratch(self, nodes: Sequence[Node], over: tuple[Symbol, ...]) -> tuple[Nest, list[Node]]:
        """A nest that stores `nodes` for every trip of these loops, and the loads that can then stand for them."""
        extents = tuple(map(extent_of, over))
        offset = offset_of(extents, tuple(loop.dim for loop in over))
        stores = tuple(Store.of(self.new_scratch(node.dtype, size_of(extents)), offset, node) for node in nodes)
        return Nest(over, stores), [Load.of(store.buffer, offset) for store in stores]


def _loop_text(loop: Symbol) -> str:
    return f"{loop} < {loop.extent}"


_SPELLINGS: dict[str, Callable[[Any], str]] = {
    "loops": lambda loops: ", ".join(map(_loop_text, loops)),
    "routine": lambda stores: textwrap.indent(f"\n{Nest((LANE,), stores)}\n", "    ") + "  ",
}


def _describe(node: Node, names: Mapping[Node, str]) -> str:
    def details() -> Iterator[str]:
        for entry in dataclasses.fields(node)[3:]:
            value = getattr(node, entry.name)
            yield _SPELLINGS.get(entry.name, str)(value)

    inputs = [*(names[operand] for operand in node.operands), *map(str, node.dims)]
    return f"{type(node).__name__.lower()} {' '.join(details())}({', '.join(inputs)}) : {node.dtype}"
