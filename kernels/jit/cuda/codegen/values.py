"""Spells the nodes of the loop IR, for all the points that a thread works on together."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import assert_never

from .....ir.analysis.indices import extent_of
from .....ir.dims import Dim
from .....ir.dims.polynomial import terms_of, total
from .....ir.errors import CompilerError
from ...loops.nodes import (
    Apply,
    Call,
    Checked,
    Choose,
    Constant,
    IndexValue,
    Let,
    Load,
    Node,
    Prefetch,
    Reduce,
    Running,
    Store,
)
from ...loops.traversal import walk
from ..schedule.packs import PACK_BYTES, alignment_needs
from . import scalars
from .points import Point
from .reductions import reduce_alone
from .scalars import type_name
from .writer import SourceWriter


class Values:
    def __init__(self, writer: SourceWriter, *, may_assume: bool) -> None:
        """If it `may_assume` that sizes are multiples of a pack, it notes those that it has."""
        self.writer, self._may_assume = writer, may_assume
        self.assumptions: dict[tuple[Dim, int], None] = {}
        self.may_fail = False

    def is_multiple(self, dim: Dim, count: int) -> bool:
        needs = alignment_needs(dim, count)
        if needs is None or (needs and not self._may_assume):
            return False
        self.assumptions.update(dict.fromkeys((need, count) for need in needs))
        return True

    def of(self, root: Node, points: Sequence[Point]) -> list[str]:
        for node in walk(
            [root], lambda node: not isinstance(node, Choose | Let | Reduce) and self._lacks(node, points)
        ):
            if new := self._new(node, points):
                self.remember(node, new, self._compute(node, new))
        return self._recall(root, points)

    def remember(self, node: Node, points: Sequence[Point], names: Iterable[str]) -> None:
        self.writer.known.update(zip((point.key(node) for point in points), names, strict=True))

    def _recall(self, node: Node, points: Sequence[Point]) -> list[str]:
        return [self.writer.known[point.key(node)] for point in points]

    def _lacks(self, node: Node, points: Sequence[Point]) -> bool:
        return any(point.key(node) not in self.writer.known for point in points)

    def _new(self, node: Node, points: Sequence[Point]) -> list[Point]:
        """Of points that are the same to this node the first is taken, whose guards are the weakest."""
        distinct: dict[Hashable, Point] = {}
        for point in points:
            distinct.setdefault(point.key(node), point)
        return [point for key, point in distinct.items() if key not in self.writer.known]

    def _compute(self, node: Node, points: Sequence[Point]) -> list[str]:
        match node:
            case Constant():
                return [scalars.literal(node.value, node.dtype)]
            case IndexValue():
                return self._each(node, points, lambda point: f"(i64)({self._index(node.dims[0], point)})")
            case Load():
                return self._load(node, points)
            case Store() | Call():
                raise CompilerError("a CUDA kernel stores nothing but the results of its nest")
            case Prefetch():  # other warps hide the latency
                return self._recall(node.operands[0], points)
            case Apply():
                return self._each(node, points, lambda _, *operands: _applied(node, operands))
            case Choose():
                return self._choose(node, points)
            case Checked():
                return self._each(node, points, functools.partial(self._checked, node))
            case Let():
                return self._let(node, points)
            case Reduce():
                return reduce_alone(self, [node], points)[node]
            case Running():
                raise CompilerError("a running total is read outside the loop that keeps it")
            case _:
                assert_never(node)

    def _each(self, node: Node, points: Sequence[Point], spell: Callable[..., str]) -> list[str]:
        """`spell(point, *operands)` gives the node's expression at one point."""
        operands = zip(points, *(self._recall(operand, points) for operand in node.operands), strict=True)
        return [self.writer.define(type_name(node.dtype), spell(*each)) for each in operands]

    def _index(self, dim: Dim, point: Point) -> str:
        return self.writer.index(point.resolve(dim))

    def _checked(self, node: Checked, point: Point, value: str) -> str:
        self.may_fail = True
        size = [self._index(dim, point) for dim in node.dims]
        arguments = [value, *size, point.condition, "status", f"code + {node.code}"]
        return f"checked_{'index' if size else 'divisor'}({', '.join(arguments)})"

    def _let(self, node: Let, points: Sequence[Point]) -> list[str]:
        bound = []
        for point, pick in zip(points, self.of(node.operands[0], points), strict=True):
            bound.append(point | Point({node.variable: self.writer.below(extent_of(node.variable), f"(Index){pick}")}))
        return self.of(node.operands[1], bound)

    def _choose(self, node: Choose, points: Sequence[Point]) -> list[str]:
        """Points that must go the same way share a branch, and so can still share a pack."""
        results = [self.writer.variable(type_name(node.dtype)) for _ in points]
        branches: dict[tuple[Dim, ...], dict[str, Point]] = defaultdict(dict)
        for result, point in zip(results, points, strict=True):
            branches[tuple(_coarsened(point.resolve(test)) for test in node.dims)][result] = point
        for tests, members in branches.items():
            condition = " && ".join(f"{self.writer.index(test)} >= 0" for test in tests)
            for header, operand in zip((f"if ({condition})", "else"), node.operands, strict=True):
                with self.writer.block(header):
                    for result, value in zip(members, self.of(operand, list(members.values())), strict=True):
                        self.writer.line(f"{result} = {value};")
        return results

    def _load(self, node: Load, points: Sequence[Point]) -> list[str]:
        offsets, buffer = [point.resolve(node.dims[0]) for point in points], self.writer.buffer(node.buffer)
        names: dict[Dim, str] = {}
        for pack in self._packs(offsets, node.dtype.itemsize):
            name = self.writer.define("auto", f"load<{len(pack)}>({buffer}, {self.writer.index(pack[0])})")
            names.update({offset: f"{name}.at[{lane}]" for lane, offset in enumerate(pack)})
        return [names[offset] for offset in offsets]

    def store(self, stores: Sequence[Store], points: Sequence[Point]) -> None:
        """All is read before anything is written, since a result may lie where an operand does."""
        values = [self.of(store.operands[0], points) for store in stores]
        for store, own in zip(stores, values, strict=True):
            by_condition: dict[str, dict[Dim, str]] = defaultdict(dict)
            for point, value in zip(points, own, strict=True):
                by_condition[point.condition][point.resolve(store.dims[0])] = value
            for condition, elements in by_condition.items():
                for pack in self._packs(elements, store.dtype.itemsize):
                    place = f"{self.writer.buffer(store.buffer)}, {self.writer.index(pack[0])}"
                    statement = f"store<{len(pack)}>({place}, {{{{{', '.join(map(elements.__getitem__, pack))}}}}});"
                    self.writer.line(statement if condition == "true" else f"if ({condition}) {statement}")

    def _packs(self, offsets: Iterable[Dim], itemsize: int) -> Iterator[list[Dim]]:
        """The offsets, in runs that are as long as their alignment allows."""
        left = dict.fromkeys(offsets)
        count = PACK_BYTES // itemsize
        while left:
            for first in list(left):
                pack = [first + lane for lane in range(count)]
                if all(offset in left for offset in pack) and self.is_multiple(first, count):
                    left = {offset: None for offset in left if offset not in pack}
                    yield pack
            count //= 2


def _applied(node: Apply, operands: Sequence[str]) -> str:
    if node.function == "cast":
        return scalars.cast(operands[0], node.operands[0].dtype, node.dtype)
    return scalars.call(node.function, node.operands[-1].dtype, operands)


def _coarsened(test: Dim) -> Dim:
    """A simpler test with the same sign. Dividing often shows that a boundary never falls inside a pack."""
    terms = terms_of(test)
    factor = math.gcd(*(coefficient for monomial, coefficient in terms.items() if monomial)) or 1
    return total((monomial, coefficient // factor) for monomial, coefficient in terms.items())
