"""All that a branch or a loop body may change, so that it can be traced and then undone."""

from __future__ import annotations

import contextlib
import functools
import types
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ....ir.core.operations import Block, Value
from ....ir.errors import TracingError
from ...tracing import Trace
from ...tracing.storage import Doubt, Storage
from ..capture.attributes import Attributes
from ..capture.kinds import MISSING

JUMP, RESULT = "%jump", "%result"  # variables that no Python code can name
RUNNING, CONTINUE, BREAK, RETURN = range(4)  # the values of JUMP


class Variables(dict[str, Any]):
    """The local variables of one call."""

    parent: Variables | None = None  # those of the call that defined the function


class Holder:
    """An object of ours through which the function can reach other values."""

    def held(self) -> Iterable[Any]:
        raise NotImplementedError


def reachable(roots: Iterable[Any]) -> Iterator[Any]:
    seen: dict[int, Any] = {}
    waiting = list(roots)
    while waiting:
        if id(value := waiting.pop()) not in seen:
            seen[id(value)] = value
            yield value
            waiting += _parts(value)


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return [*value.values(), value.parent if isinstance(value, Variables) else None]
    if isinstance(value, list | tuple | set | frozenset | type({}.values())):
        return value
    if isinstance(value, types.FunctionType) and type(value.__globals__) is not dict:  # one that opaque code has made
        return [*(value.__defaults__ or ()), *(_contents_of(cell) for cell in value.__closure__ or ())]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, types.MethodType | types.BuiltinMethodType):
        return [value.__self__]
    return value.held() if isinstance(value, Holder) else ()


def _contents_of(cell: types.CellType) -> Any:
    with contextlib.suppress(ValueError):  # it may be empty
        return cell.cell_contents


def is_unchanged(container: Any, copy: Any) -> bool:
    if isinstance(container, set):
        return container == copy
    if isinstance(container, dict):
        return list(container) == list(copy) and all(container[key] is copy[key] for key in copy)
    return len(container) == len(copy) and all(now is then for now, then in zip(container, copy, strict=True))


@dataclass(frozen=True)
class StateCell:
    """A variable, an attribute, or an element of a list or a dict."""

    container: Any = field(compare=False)
    identity: int
    key: Any


@dataclass
class TracedPath:
    """One branch, or one trip of a loop: its ops, and what it leaves in the cells and arrays that it changes."""

    block: Block
    result: Any = None
    cells: dict[StateCell, Any] = field(default_factory=dict)
    arrays: dict[Storage, tuple[Any, Any]] = field(default_factory=dict)
    outer: set[int] = field(default_factory=set)  # the ids of the containers that were there before it

    @property
    def written(self) -> dict[Storage, Value | Doubt]:
        """Views are left out, since they follow their bases."""
        return {storage: held for storage, (held, view) in self.arrays.items() if view is None}


class FunctionState:
    def __init__(self, trace: Trace, attributes: Attributes) -> None:
        self.trace, self.attributes = trace, attributes
        self.calls: list[Variables] = []
        self.loops: dict[Any, tuple[dict[StateCell, Any], list[Storage]]] = {}  # what each has been found to change
        self.iterators: dict[int, tuple[Any, Block]] = {}  # and the block in which each was made
        # After a branch or a loop, a list may stand for one of several. Then none of them may change.
        self.frozen: list[tuple[Any, Any, Doubt]] = []

    def get(self, cell: StateCell) -> Any:
        if isinstance(cell.container, list) or cell.key in cell.container:
            return cell.container[cell.key]
        return self.attributes.original(cell.key) if cell.container is self.attributes.written else MISSING

    def set(self, cell: StateCell, value: Any) -> None:
        """A variable or an attribute may be left in doubt, since every read of one passes through us."""
        is_ours = isinstance(cell.container, Variables) or cell.container is self.attributes.written
        if isinstance(value, Doubt) and not is_ours:
            raise value.error()
        if value is MISSING and not is_ours:
            cell.container.pop(cell.key, None)
        else:
            cell.container[cell.key] = value

    def check_frozen(self) -> None:
        for container, copy, doubt in self.frozen:
            if not is_unchanged(container, copy):
                raise doubt.error()

    def traced_path(self, block: Block, run: Callable[[], Any]) -> TracedPath:
        """Records `run()` in the block, and then puts everything back as it was."""
        attributes, path = self.attributes, TracedPath(block)
        captured, count = attributes.capture.containers, len(attributes.capture.containers)
        roots = [*self.calls, attributes.written, *attributes.first.values(), *(form for form, _ in captured)]
        saved = [(each, each.copy()) for each in reachable(roots) if isinstance(each, list | dict | set)]
        try:
            with self.resumed(path):
                path.result = run()
        finally:
            saved += captured[count:]
            path.outer = {id(container) for container, _ in saved}
            changed = [(each, each.copy(), copy) for each, copy in saved if not is_unchanged(each, copy)]
            for container, _, copy in changed:
                container.clear()
                (container.extend if isinstance(container, list) else container.update)(copy)
        for container, after, before in changed:
            path.cells |= _changed_cells(container, after, before)
        return path

    @contextlib.contextmanager
    def resumed(self, path: TracedPath) -> Iterator[None]:
        """Ops go on at the end of the path, and arrays hold what they held there."""
        trace = self.trace
        journal = trace.journals[path.block] = {storage: (storage.held, storage.view) for storage in path.arrays}
        for storage, state in path.arrays.items():
            storage.held, storage.view = state
        try:
            with trace.builder.inside(path.block), trace.recording():
                yield
        finally:
            for storage, state in journal.items():
                path.arrays[storage] = storage.held, storage.view
                storage.held, storage.view = state
            del trace.journals[path.block]


def _changed_cells(container: Any, after: Any, before: Any) -> dict[StateCell, Any]:
    if isinstance(container, set) or (isinstance(container, list) and len(after) != len(before)):
        raise TracingError(
            f"a {type(container).__name__} grows or shrinks in a branch or a loop that depends on the data. "
            "Make an array of the full size first, and write to its elements"
        )
    if isinstance(container, list):
        after, before = dict(enumerate(after)), dict(enumerate(before))
    keys = [key for key in before | after if key not in before or after.get(key, MISSING) is not before[key]]
    return {StateCell(container, id(container), key): after.get(key, MISSING) for key in keys}
