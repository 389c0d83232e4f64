"""Writes and views, on top of a program whose values never change.

A write gives an array a new value. A view hands its new value back to its base, and is taken again from a base that
has changed.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ...ir.core.operations import Value
from ...ir.errors import TracingError
from .trace import Trace, active_trace

_UNCERTAIN = (
    "an array and a reshape of it are both used after a write to one of them. Whether NumPy shares their memory "
    "depends on its layout, so take a .copy() before the write"
)


class ArrayView(NamedTuple):
    base: Storage
    taken_from: Value  # the base's value when the view's was last right
    # Both are None where NumPy may give a view or a copy. A write to either array then loses the other.
    take: Callable[[Value], Value] | None = None
    put: Callable[[Value, Value], Value] | None = None


class Storage:
    def __init__(self, value: Value, trace: Trace) -> None:
        self.trace, self.block = trace, trace.builder.block
        self.view: ArrayView | None = None
        self.why_read_only: str | None = None
        self._value: Value | None = value

    def read(self) -> Value:
        if active_trace() is not self.trace or self.block not in self.trace.open_blocks:
            raise TracingError("a traced value is used outside the function, branch or loop body that made it")
        if self.view and (current := self.view.base.read()) is not self.view.taken_from:
            if not self.view.take:
                raise TracingError(_UNCERTAIN)
            return self.view.take(current)
        if self._value is None:
            raise TracingError(_UNCERTAIN)
        return self._value

    def write(self, value: Value | None) -> None:
        if self.why_read_only:
            raise TracingError(self.why_read_only)
        if self.block is not self.trace.builder.block:
            raise TracingError("a branch or a loop body cannot write to an array from outside it; return the new value")
        if (view := self.view) and view.put and value:
            view.base.write(view.put(view.base.read(), value))
            self.view = view._replace(taken_from=view.base.read())
        elif view:
            view.base.write(None)
            self.view = None
        self._value = value
