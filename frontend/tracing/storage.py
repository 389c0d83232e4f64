"""Writes and views, on top of a program whose values never change.

A write gives an array a new value. A view hands its new value back to its base, and is taken again from a base that
has changed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from ...ir.core.operations import Value
from ...ir.errors import TracingError
from .trace import Trace, active_trace


class Doubt:
    """Stands where tracing cannot tell what Python would have. That is harmless unless it is read."""

    def __init__(self, reason: str, loop: Any = None) -> None:
        self.reason, self.loop = reason, loop

    def error(self) -> TracingError:
        return blaming(TracingError(self.reason), self.loop)


def blaming(error: Any, loop: Any) -> Any:
    """Notes the loop that the error may not arise from if that is traced in another way. The first note stays."""
    if loop is not None:
        vars(error).setdefault("loop", loop)
    return error


_UNCERTAIN = Doubt(
    "an array and a reshape of it are both used after a write to one of them. Whether NumPy shares their memory "
    "depends on its layout, so take a .copy() before the write"
)


def never() -> bool:
    return False


def always() -> bool:
    return True


class ArrayView(NamedTuple):
    base: Storage
    taken_from: Value  # the base's value when the view's was last right
    take: Callable[[Value], Value] | None = None
    put: Callable[[Value, Value], Value] | None = None
    # Where NumPy may have given a copy, a write to either array loses the other. Asking may add a guard.
    is_shared: Callable[[], bool] = never


class Storage:
    def __init__(self, value: Value, trace: Trace) -> None:
        self.trace, self.block = trace, trace.builder.block
        self.view: ArrayView | None = None
        self.why_read_only: str | None = None
        self.is_contiguous: Callable[[], bool] = always if value.rank < 2 else never
        # After a branch or a loop, an array may be one of several others. A write to it leaves those in doubt.
        self.twins: dict[Storage, Doubt] = {}
        self.held: Value | Doubt = value

    @property
    def root(self) -> Storage:
        return self.view.base.root if self.view else self

    def read(self) -> Value:
        if active_trace() is not self.trace or self.block not in self.trace.open_blocks:
            raise TracingError("a traced value is used outside the function, branch or loop body that made it")
        if self.view and (current := self.view.base.read()) is not self.view.taken_from:
            if not self.view.take or not self.view.is_shared():
                raise _UNCERTAIN.error()
            return self.view.take(current)
        if isinstance(self.held, Doubt):
            raise self.held.error()
        return self.held

    def write(self, value: Value | Doubt) -> None:
        if self.why_read_only:
            raise TracingError(self.why_read_only)
        if not (view := self.view):
            for twin, doubt in self.twins.items():
                if twin.block in self.trace.open_blocks:
                    twin.hold(doubt)
        elif view.put and isinstance(value, Value) and view.is_shared():
            view.base.write(view.put(view.base.read(), value))
            view = view._replace(taken_from=view.base.read())
        elif self.block is self.trace.builder.block or isinstance(value, Doubt):
            view.base.write(_UNCERTAIN)
            view = view if isinstance(value, Doubt) else None
        else:
            raise _UNCERTAIN.error()
        self.hold(value)
        self.view = view

    def hold(self, value: Value | Doubt) -> None:
        """Changes this storage alone. Inside a branch or a loop, what it held before goes in that block's journal."""
        if (block := self.trace.builder.block) is not self.block:
            if block not in self.trace.journals:
                raise TracingError(
                    "a function of pg.cond or pg.while_loop cannot write to an array from outside it; "
                    "return the new value, or use Python's own `if` or `while`"
                )
            self.trace.journals[block].setdefault(self, (self.held, self.view))
        self.held = value
