"""A branch on a traced value. Both sides are traced, and what either changes becomes a result of the `if`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ....ir.core.definition import Trait
from ....ir.core.operations import Block, Operation, Value
from ...tracing import Traced
from ...tracing.storage import Doubt, Storage
from ..capture.kinds import MISSING
from .failures import Raised, fail_if
from .merging import Merged, Varying, containers_in, freeze, link_twins, name_of, root_of, shared_doubt
from .state import JUMP, RESULT, RETURN, FunctionState, StateCell, TracedPath, Variables


def branch(state: FunctionState, condition: Traced, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """What the side that the condition chooses returns."""
    test, paths, sides = condition.value, list[TracedPath](), (if_true, if_false)
    site = state.trace.site
    for number, side in enumerate(sides):
        try:
            paths.append(state.traced_path(Block(), side))
        except Raised as raised:
            fail_if(state.trace, test, number == 0, raised)
            return sides[1 - number]()  # A run that gets past the failure has taken this side.
    state.trace.site = site
    outcome = Variables()
    for path in paths:
        path.cells[StateCell(outcome, id(outcome), "%value")] = path.result
    _Join(state, paths).build(test)
    if isinstance(outcome["%value"], Doubt):
        raise outcome["%value"].error()
    return outcome["%value"]


class _Join:
    def __init__(self, state: FunctionState, paths: list[TracedPath]) -> None:
        self.state, self.paths = state, paths
        cells = list(paths[0].cells | paths[1].cells)
        self.sides = {cell: [self._left_in(cell, path) for path in paths] for cell in cells}
        self.merged = {cell: self._merged(cell, *values) for cell, values in self.sides.items()}
        # One pair of leaves gives one value, so that names for one array stay names for one array.
        self.pairs: dict[tuple[int, ...], tuple[Varying, tuple[Any, ...]]] = {}
        for cell, merged in self.merged.items():
            for kind, pair in self._pairs_in(cell, merged):
                self.pairs.setdefault(_identity(kind, pair), (kind, pair))
        written = [path.written for path in paths]
        self.arrays = {each: [side.get(each, each.held) for side in written] for each in written[0] | written[1]}

    def _left_in(self, cell: StateCell, path: TracedPath) -> Any:
        variables = self.state.calls[-1]
        jump = path.cells.get(StateCell(variables, id(variables), JUMP))
        value = path.cells[cell] if cell in path.cells else self.state.get(cell)
        has_returned = type(jump) is int and jump == RETURN and cell.container is variables
        return _UNREAD if (value is MISSING and (has_returned or cell.key == RESULT)) else value

    def _merged(self, cell: StateCell, first: Any, second: Any) -> Merged | Doubt:
        if first is second:
            return Merged(None, [MISSING if first is _UNREAD else first])
        if first is _UNREAD or second is _UNREAD:
            return Merged.with_placeholder(second if first is _UNREAD else first, self.state.trace)
        return Merged.of(first).joined(second, name_of(cell))

    def _pairs_in(self, cell: StateCell, merged: Merged | Doubt) -> list[tuple[Varying, tuple[Any, ...]]]:
        if isinstance(merged, Doubt) or not merged.varying:
            return []
        parts = [merged.parts_of(MISSING if value is _UNREAD else value) for value in self.sides[cell]]
        return list(zip(merged.varying, zip(*parts, strict=True), strict=True))

    def build(self, test: Value) -> None:
        trace = self.state.trace
        arrays = {each: held for each, held in self.arrays.items() if not any(isinstance(one, Doubt) for one in held)}
        yields = []
        for side, path in enumerate(self.paths):
            with self.state.resumed(path):
                values = [kind.value_of(pair[side], trace) for kind, pair in self.pairs.values()]
                yields.append([*values, *(held[side] for held in arrays.values())])
        with trace.locating("pd_op.if"):
            results = self._results(test, yields)
        for storage, held in self.arrays.items():
            storage.hold(next((one for one in held if isinstance(one, Doubt)), storage.held))
        for storage, value in zip(arrays, results[len(self.pairs) :], strict=True):
            storage.hold(value)
        stand_ins = {
            key: kind.stand_in(value, trace)
            for (key, (kind, _)), value in zip(self.pairs.items(), results, strict=False)
        }
        self._link(stand_ins)
        for cell, merged in self.merged.items():
            self._assign(cell, merged, stand_ins)

    def _results(self, test: Value, yields: list[list[Value]]) -> list[Value]:
        builder, ops = self.state.trace.builder, [op for path in self.paths for op in path.block.ops]
        if all(map(_is_cheap, ops)) and not any(value.rank for values in yields for value in values):
            builder.block.ops += ops  # Computing both sides costs less than a branch, and fuses.
            return [builder.where(test, *pair) for pair in zip(*yields, strict=True)]
        for path, values in zip(self.paths, yields, strict=True):
            with builder.inside(path.block):
                builder.create("cf.yield", tuple(values))
        return list(builder.create("if", test, regions=[path.block for path in self.paths]))

    def _link(self, stand_ins: dict[tuple[int, ...], Traced]) -> None:
        sources = {key: [root_of(leaf) for leaf in pair] for key, (_, pair) in self.pairs.items()}
        links: dict[tuple[int, ...], list[Storage]] = {}
        for key, roots in sources.items():
            links[key] = [root for root in roots if root] + [
                stand_ins[other].storage
                for other, others in sources.items()
                if any(root and root is one for root, one in zip(roots, others, strict=True)) and other != key
            ]
            layouts = [leaf.storage.is_contiguous for leaf in self.pairs[key][1] if isinstance(leaf, Traced)]
            stand_ins[key].storage.is_contiguous = lambda layouts=layouts: all(layout() for layout in layouts)
        for key, roots in links.items():
            link_twins(stand_ins[key], roots, shared_doubt())

    def _assign(self, cell: StateCell, merged: Merged | Doubt, stand_ins: dict[tuple[int, ...], Traced]) -> None:
        if isinstance(merged, Doubt):
            return self.state.set(cell, merged)
        value = merged.filled(stand_ins[_identity(kind, pair)] for kind, pair in self._pairs_in(cell, merged))
        if merged.structure is not None and (containers := containers_in(self.sides[cell])):
            others = [each for other, values in self.sides.items() if other != cell for each in values]
            shared = self.paths[0].outer | self.paths[1].outer | set(map(id, containers_in(others)))
            if not shared.isdisjoint(map(id, containers)):
                freeze(self.state, [value, *self.sides[cell]], shared_doubt())
        return self.state.set(cell, value)


_UNREAD = object()


def _identity(kind: Varying, pair: tuple[Any, ...]) -> tuple[int, ...]:
    return hash(kind), *map(id, pair)


def _is_cheap(op: Operation) -> bool:
    """Whether it works on lone numbers and cannot fail."""
    divides = op.name in ("pd_op.floor_divide", "pd_op.remainder")
    is_simple = op.has(Trait.ELEMENTWISE, Trait.FILL) and not divides and not op.constraints
    return is_simple and not op.needed_symbols() and not any(result.rank for result in op.results)
