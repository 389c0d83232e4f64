"""A loop of the IR. Its body is traced again until it is clear what it changes, and to what types."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

from ....ir.core.operations import Block, Value
from ....ir.core.types import BOOL, TensorType
from ....ir.errors import Error, TracingError
from ...tracing import Traced, cast, to_value
from ...tracing.storage import Doubt, Storage, blaming
from ..capture.kinds import MISSING
from .failures import Raised
from .merging import Merged, Varying, freeze, link_twins, name_of, root_of, shared_doubt, varying
from .state import RESULT, FunctionState, StateCell, TracedPath


class TracedLoop:
    """`trip()` runs the body, and returns whether to go on. `key` is what errors blame, for another attempt."""

    def __init__(self, state: FunctionState, key: Any, trip: Callable[[], Any], needed: Collection[str]) -> None:
        """`needed` has the variables of the current call that may be read after the loop."""
        self.state, self.trace, self.key, self.trip, self.needed = state, state.trace, key, trip, needed
        self.cells: dict[StateCell, Merged | Doubt] = {}
        self.arrays: dict[Storage, Doubt | None] = {}  # those that the body writes, or leaves in doubt
        # A carried array is known by its cell and its place there. These say what else it may be.
        self.outer_twins: dict[tuple[StateCell, int], set[Storage]] = {}
        self.inner_twins: set[frozenset[tuple[StateCell, int]]] = set()
        self.stand_ins: dict[tuple[StateCell, int], Traced] = {}

    def carry(self, cell: StateCell, kind: Varying) -> None:
        """Says beforehand that a cell changes, so that even the first pass traces a trip in general."""
        self.cells[cell] = Merged(None, [kind])

    def build(self, condition: Any) -> None:
        site = self.trace.site
        try:
            self._recall()
            while self._learn_from(path := self._traced_trip()):
                pass
            self.trace.site, self.state.loops[self.key] = site, (dict(self.cells), self._written)
            self._finish(condition, path)
        except Raised as raised:
            error = TracingError(f"a trip of this loop raises {raised.exception!r}")
            raise blaming(error, self.key) from None
        except Error as error:
            raise blaming(error, self.key) from error.__cause__

    def _recall(self) -> None:
        """Starts from what the loop changed when last traced. Nested loops would otherwise take 2**depth passes."""
        cells, written = self.state.loops.get(self.key, ({}, []))
        for storage in written:
            if storage.block in self.trace.open_blocks and not storage.view and isinstance(storage.held, Value):
                self.arrays[storage] = None
        for cell, merged in cells.items():
            if cell.container is self.state.calls[-1] and (recalled := _recalled(merged, self.state.get(cell))):
                self.cells.setdefault(cell, recalled)

    @property
    def _kinds(self) -> dict[tuple[StateCell, int], Varying]:
        merged = ((cell, each) for cell, each in self.cells.items() if isinstance(each, Merged))
        return {(cell, number): kind for cell, each in merged for number, kind in enumerate(each.varying)}

    @property
    def _written(self) -> list[Storage]:
        return [storage for storage, doubt in self.arrays.items() if doubt is None]

    def _parts(self, value_in: Callable[[StateCell], Any]) -> dict[tuple[StateCell, int], Any]:
        merged = ((cell, each) for cell, each in self.cells.items() if isinstance(each, Merged))
        return {
            (cell, number): leaf for cell, each in merged for number, leaf in enumerate(each.parts_of(value_in(cell)))
        }

    def _traced_trip(self) -> TracedPath:
        builder = self.trace.builder
        types = [
            TensorType([builder.new_symbol().dim if dim is None else dim for dim in kind.shape], kind.dtype)
            for kind in self._kinds.values()
        ]
        types += [storage.read().tensor for storage in self._written]
        block = Block(tuple(Value(type, builder) for type in types))

        def run() -> Any:
            self._enter(dict(zip([*self._kinds, *self._written], block.arguments, strict=True)))
            return self.trip()

        return self.state.traced_path(block, run)

    def _enter(self, values: dict[Any, Value]) -> None:
        """Puts the carried values in their cells and arrays, at the start of a trip or after the last."""
        for storage, doubt in self.arrays.items():
            storage.hold(doubt or values[storage])
        doubt = shared_doubt(self.key)
        self.stand_ins = {
            place: kind.stand_in(values[place], self.trace, self.key) for place, kind in self._kinds.items()
        }
        outer = {place: {*roots} for place, roots in self.outer_twins.items() if place in self.stand_ins}
        for place, roots in outer.items():
            own = self.stand_ins[place].storage
            for root in roots:
                own.twins[root] = root.twins[own] = doubt
                own.why_read_only = own.why_read_only or root.why_read_only
        for first, second in (pair for pair in self.inner_twins if pair <= self.stand_ins.keys()):
            link_twins(self.stand_ins[first], [self.stand_ins[second].storage], doubt)
        for cell, merged in self.cells.items():
            if isinstance(merged, Merged):
                parts = (self.stand_ins[cell, number] for number in range(len(merged.varying)))
                freeze(
                    self.state, [value := merged.filled(parts), self.state.get(cell)] * bool(merged.structure), doubt
                )
                self.state.set(cell, value)
            else:
                self.state.set(cell, merged)

    def _learn_from(self, path: TracedPath) -> bool:
        """Widens what is carried to cover what this trip left. Returns whether that has changed anything."""
        learned = False
        for storage, held in path.written.items():
            doubt = self.arrays.get(storage) or next((x for x in (held, storage.held) if isinstance(x, Doubt)), None)
            learned |= storage not in self.arrays or self.arrays[storage] is not doubt
            self.arrays[storage] = doubt
        for cell, value in path.cells.items():
            if not isinstance(before := self.cells.get(cell), Doubt):
                self.cells[cell] = after = self._widened(cell, before, value)
                learned |= before is None or isinstance(after, Doubt) or not after.is_like(before)
        return self._learn_twins(path) or learned

    def _widened(self, cell: StateCell, before: Merged | None, value: Any) -> Merged | Doubt:
        first = self.state.get(cell)
        if before is None and first is MISSING and cell.key == RESULT:
            return Merged.with_placeholder(value, self.trace)
        after = (before or Merged.of(first)).joined(value, name_of(cell), self.key)
        if isinstance(after, Doubt) and after.loop is None:
            return Doubt(after.reason, self.key)
        return after

    def _learn_twins(self, path: TracedPath) -> bool:
        """An array may be what it is at the start, or whatever the array that a trip leaves in its place may be."""
        before = sum(map(len, self.outer_twins.values())), len(self.inner_twins)
        owners = {stand_in.storage: place for place, stand_in in self.stand_ins.items()}
        for parts in (self._parts(self.state.get), self._parts(lambda cell: self._left_in(cell, path))):
            roots = {place: root for place, leaf in parts.items() if (root := root_of(leaf))}
            for place, root in roots.items():
                outer = (each for each in (root, *root.twins) if each.block in self.trace.open_blocks)
                self.outer_twins.setdefault(place, set()).update(each for each in outer if each not in owners)
                others = (other for other, each in roots.items() if other != place and each in (root, *root.twins))
                self.inner_twins.update(frozenset([place, other]) for other in others)
        return before != (sum(map(len, self.outer_twins.values())), len(self.inner_twins))

    def _left_in(self, cell: StateCell, path: TracedPath) -> Any:
        return path.cells[cell] if cell in path.cells else self.state.get(cell)

    def _finish(self, condition: Any, path: TracedPath) -> None:
        trace, kinds, written = self.trace, self._kinds, path.written
        arguments = dict(zip([*kinds, *self._written], path.block.arguments, strict=True))
        with self.state.resumed(path):
            again = to_value(cast(path.result, BOOL))
            parts = self._parts(lambda cell: self._left_in(cell, path))
            yields: dict[Any, Any] = {place: kind.value_of(parts[place], trace) for place, kind in kinds.items()}
            yields |= {storage: written[storage] for storage in self._written}
            self._drop_unused(path.block, again, arguments, yields)
            kept = [*self._kinds, *self._written]
            trace.builder.create("cf.yield", (again, *(yields[each] for each in kept)))
        path.block.arguments = tuple(arguments[each] for each in kept)
        parts = self._parts(self.state.get)
        first = [kind.value_of(parts[place], trace) for place, kind in self._kinds.items()]
        first += [storage.read() for storage in self._written]
        test = to_value(cast(condition, BOOL))
        with trace.locating("pd_op.while"):
            results = trace.builder.create("while", test, tuple(first), regions=[path.block])
        self._enter(dict(zip(kept, results, strict=True)))

    def _drop_unused(self, block: Block, again: Value, arguments: dict[Any, Value], yields: dict[Any, Value]) -> None:
        """A variable that each trip sets before reading it, and that nothing reads later, need not be carried."""
        used = {again, *(operand for op in block.walk() for operand in op.operands)}
        candidates = {
            cell
            for (cell, _), kind in self._kinds.items()
            if cell.container is self.state.calls[-1] and cell.key not in self.needed
        } - {cell for (cell, _), kind in self._kinds.items() if None in kind.shape}
        while True:
            used |= {value for key, value in yields.items() if not isinstance(key, tuple) or key[0] not in candidates}
            if not (
                found := {key[0] for key, value in arguments.items() if isinstance(key, tuple) and value in used}
                & candidates
            ):
                break
            candidates -= found
        for cell in candidates:
            self.cells[cell] = Doubt(f"{name_of(cell)} is not kept after its loop; set it again", self.key)


def _recalled(merged: Merged | Doubt, now: Any) -> Merged | Doubt | None:
    """What a variable was found to be, if that still covers it. Arrays are left to be found again."""
    if isinstance(merged, Doubt):
        return merged if now is MISSING or isinstance(now, Doubt) else None
    if merged.structure is not None or not merged.varying or (kind := varying(now)) is None or not kind.is_scalar:
        return None
    return joined if isinstance(joined := merged.joined(now, ""), Merged) else None
