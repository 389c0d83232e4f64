"""Exceptions that the data decides. Each stops the run, so that the call fails and changes nothing."""

from __future__ import annotations

from typing import Any

from ....ir.core.operations import Block, Operation, Value
from ....ir.dialects.builtin import HostFunction, host_call, host_effect
from ....ir.errors import KernelError
from ...tracing import Trace

_FACTORIZATIONS = frozenset(f"pd_op.{name}" for name in ("solve", "inverse", "cholesky", "eigvalsh"))
_CHECKED = frozenset(
    f"pd_op.{name}" for name in ("gather", "gather_nd", "take_along_axis", "index_put", "floor_divide", "bincount")
)


class Raised(Exception):
    """Carries an exception that plain Python would raise too. Only these reach the user's `except`."""

    def __init__(self, exception: BaseException, site: str | None) -> None:
        super().__init__()
        self.exception, self.site = exception, site


class RaisedInRun(KernelError):
    """The function raised an exception in a branch that the data chose. That exception is the first argument."""

    def __str__(self) -> str:
        return f"{type(self.args[0]).__name__}: {self.args[0]}"


def _add_effect(trace: Trace, function: HostFunction, operands: tuple[Value, ...] = ()) -> list[Value]:
    with trace.locating(function.name):
        trace.builder.create(host_effect, operands, function=function, dtypes=(), ranks=(), sizes=())
    return []


def fail_if(trace: Trace, test: Value, outcome: bool, raised: Raised) -> None:
    """Raises the exception in any run in which the test has that outcome."""
    exception = raised.exception.with_traceback(None)

    def fail() -> list[Any]:
        raise RaisedInRun(exception)

    trace.site, function = raised.site, HostFunction(f"raise {type(exception).__name__}", fail)
    with trace.locating("raise"):
        regions = [trace.builder.region((), lambda: _add_effect(trace, function)), trace.builder.region((), list)]
        trace.builder.create("if", test, regions=regions if outcome else regions[::-1])


def is_factorization(op: Operation | None) -> bool:
    """People call these only to learn whether they fail."""
    return op is not None and op.name in _FACTORIZATIONS


def keep_failures(trace: Trace, ops: list[Operation]) -> None:
    """Makes those of the ops that may fail run even if nothing reads their results. They are in the current block."""
    for region in (region for op in ops for region in op.regions):
        with trace.builder.inside(Block()) as added:
            keep_failures(trace, region.ops_before_yield)
        region.ops[-1:-1] = added.ops
    fallible = (
        op for op in ops if op.constraints or op.definition is host_call or op.name in _FACTORIZATIONS | _CHECKED
    )
    if results := tuple(result for op in fallible for result in op.results):
        _add_effect(trace, HostFunction("a check for exceptions", lambda *_: []), results)
