"""Runs `for` and `while`: short loops trip by trip, and the others as loops of the IR."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ....ir.core.types import INT64
from ....ir.dims import Dim, maximum, minimum
from ....ir.errors import TracingError
from ...numpy.scalars import as_python, is_index
from ...tracing import Traced, as_dim
from ...tracing.application import read_dim
from ..capture.generalization import Lessons, LoopForm
from ..capture.kinds import MISSING
from ..control.loops import TracedLoop
from ..control.merging import Varying
from ..control.state import BREAK, CONTINUE, JUMP, RESULT, RETURN, RUNNING, FunctionState, StateCell
from .builtins import truth
from .scopes import Names
from .sequences import Counted, counted, enumerated, zipped
from .statements import StatementRules
from .syntax import LoopNode, jumps_in, loop_depth, names_read_outside

_MOST_TRIPS = 16  # of a loop that is unrolled for speed
_MOST_COPIES = {1: 32, 2: 3}  # of a body, counting the unrolled loops around it, by how deep its own loops go
_MOST_UNROLLED = 2048  # trips in all, of loops that could not be traced in any other way
_MOST_WITHOUT_OPS = 100_000  # trips of a `while` that works on Python's values alone


class CannotUnroll(TracingError):
    """The last way to trace a loop has failed, so the first failure is the one to report."""


class Interpreter(StatementRules):
    def __init__(self, state: FunctionState, lessons: Lessons) -> None:
        super().__init__(state)
        self._lessons, self._copies, self._unrolled = lessons, 1, 0
        self.has_traced_loops = False

    def _form_of(self, node: LoopNode) -> LoopForm:
        return self._lessons.loops.get(node, LoopForm.WHOLE)

    def _must_unroll(self, node: LoopNode) -> bool:
        return self._lessons.unrolls_all or self._form_of(node) is LoopForm.UNROLLED

    def _spend(self, trips: int) -> None:
        self._unrolled += trips
        if self._unrolled > _MOST_UNROLLED:
            raise CannotUnroll("this loop is too long to unroll")

    def _For(self, node: ast.For, names: Names) -> None:
        source = self._sequence(node.iter, names)
        self.locate(node, names)
        if not isinstance(source, Counted):
            self._run_trips(
                node,
                self.iterate(source),
                names,
                is_shared=isinstance(node.iter, ast.Name) and isinstance(source, Iterator),
            )
        elif (count := self._count_to_unroll(node, source.count)) is None:
            self._trace_for(node, source, names)
        else:
            outer, self._copies = self._copies, self._copies * max(count, 1)
            try:
                self._run_trips(node, map(source.element, range(count)), names, is_lazy=False)
            finally:
                self._copies = outer
        self._leave(node, names)

    def _sequence(self, node: ast.expr, names: Names) -> Any:
        """What a `for` goes through, as a `Counted` if it can be."""
        if not isinstance(node, ast.Call):
            value = self.evaluate(node, names)
            return value if (found := counted(value)) is None else found
        function = self.evaluate(node.func, names)
        if any(function is each for each in _COMBINING) and not any(isinstance(x, ast.Starred) for x in node.args):
            arguments = [self._sequence(each, names) for each in node.args]
            keywords = {str(each.arg): self.evaluate(each.value, names) for each in node.keywords}
            sequences = arguments[: None if function is zip else 1]
            if sequences and all(isinstance(each, Counted) for each in sequences):
                if keywords.pop("strict", False) and any(each.count != sequences[0].count for each in sequences):
                    raise self.raised(ValueError("the arguments of zip() differ in length"))
                return _COMBINING[function](*arguments, **keywords)
            return self.call(
                function,
                [list(x) if isinstance(x, Counted) and function is reversed else x for x in arguments],
                keywords,
            )
        value = self.call_node(function, node, names)
        return value if (found := counted(value)) is None else found

    def _count_to_unroll(self, node: ast.For, count: Any) -> int | None:
        if self._must_unroll(node) and not (self._lessons.unrolls_all and _is_unknown(count)):
            if _is_unknown(count):
                raise CannotUnroll("the data decides the length of this loop")
            self._spend(count := max(operator.index(count), 0))
            return count
        if type(count) is not int:
            return None
        is_short = count <= _MOST_TRIPS and count * self._copies <= _MOST_COPIES.get(loop_depth(node), 0)
        return max(count, 0) if count <= 1 or is_short else None

    def _run_trips(
        self, node: ast.For, values: Iterator[Any], names: Names, *, is_shared: bool = False, is_lazy: bool = True
    ) -> None:
        while not isinstance(jump := names[JUMP], int) or jump == RUNNING:
            if is_shared and not isinstance(jump, int):
                raise TracingError("the data decides how far this loop advances its iterator; loop over an index")
            if (value := self.natively(next, values, MISSING)) is MISSING:
                break
            self._spend(not isinstance(jump, int))
            self.if_running(names, lambda value=value: self._trip(node, value, names))

    def _trip(self, node: LoopNode, value: Any, names: Names) -> None:
        if isinstance(node, ast.For):
            self.assign(node.target, value, names)
        self.run_block(node.body, names)
        self._clear(CONTINUE, jumps_in(node.body), names)

    def _clear(self, jump: int, possible: set[int], names: Names) -> None:
        """The jump has arrived, if it is the one that was taken."""
        if isinstance(now := names[JUMP], int) or possible <= {jump}:
            names[JUMP] = now if isinstance(now, int) and now != jump else RUNNING
        elif jump in possible:
            with self.trace.in_rule():
                names[JUMP] = as_python(np.where(now == jump, RUNNING, now))

    def _leave(self, node: LoopNode, names: Names) -> None:
        possible = jumps_in(node.body) - {CONTINUE}
        if node.orelse:
            self.if_running(
                names, lambda: self.run_block(node.orelse, names), lambda: self._clear(BREAK, possible, names)
            )
        else:
            self._clear(BREAK, possible, names)

    def _trace_for(self, node: ast.For, source: Counted, names: Names) -> None:
        form, first, count = self._form_of(node), 0, source.count
        if form and not _is_unknown(count) and not count > 0:
            return
        if form:
            self.choose(truth(self, count > 0), lambda: self._trip(node, source.element(0), names), lambda: None)
            first = 1
        stride = 2 if form is LoopForm.PAIRED and not _is_unknown(count) else 1
        if stride == 2 and (count - 1) % 2:
            self.if_running(names, lambda: self._trip(node, source.element(1), names))
            first = 2
        counter = f"%trip {node.lineno} {node.col_offset}"

        def trip() -> Any:
            number = names[counter]
            number.formula = lambda: _within(read_dim(number), count)
            self._trip(node, source.element(number), names)
            if stride == 2:
                self.if_running(names, lambda: self._trip(node, source.element(number + 1), names))
            names[counter] = number + stride
            return self._goes_on(node, names, lambda: truth(self, names[counter] < count))

        names[counter] = first
        loop = self._loop(node, trip, names)
        loop.carry(StateCell(names, id(names), counter), Varying(INT64, (), int, True))
        if (condition := self._goes_on(node, names, lambda: truth(self, _exceeds(count, first)))) is not False:
            loop.build(condition)
        del names[counter]

    def _loop(self, node: LoopNode, trip: Callable[[], Any], names: Names) -> TracedLoop:
        def running_trip() -> Any:
            names[JUMP] = RUNNING
            return trip()

        self.has_traced_loops = True
        return TracedLoop(self.state, node, running_trip, names_read_outside(names.node, node) | {JUMP, RESULT})

    def _goes_on(self, node: LoopNode, names: Names, test: Callable[[], Any]) -> Any:
        """Whether there is another trip. A `break` need not be remembered, unless there is an `else`."""
        outcome = truth(self, self.if_running(names, test, lambda: False))
        if not isinstance(names[JUMP], int) and not node.orelse and RETURN not in jumps_in(node.body):
            names[JUMP] = RUNNING
        return outcome

    def _While(self, node: ast.While, names: Names) -> None:
        def test() -> Any:
            return self._goes_on(node, names, lambda: self.condition(node.test, names))

        def trip() -> Any:
            self._trip(node, None, names)
            return test()

        form, ops, trips = self._form_of(node), self.trace.builder.block.ops, 0
        has_ops, condition = False, test()
        while condition is True and (not has_ops or self._must_unroll(node) or trips < form):
            count, trips = len(ops), trips + 1
            condition = trip()
            has_ops = len(ops) > count or (trips > _MOST_WITHOUT_OPS and not self._must_unroll(node))
            self._spend(self._must_unroll(node) and (has_ops or trips > _MOST_WITHOUT_OPS))
        if isinstance(condition, Traced) and form is LoopForm.UNROLLED:
            raise CannotUnroll("the data decides the length of this loop")
        if isinstance(condition, Traced) and form:
            condition = truth(self, self.choose(condition, lambda: self._resumed(trip, names), lambda: False))
        if condition is not False:
            self.locate(node, names)
            self._loop(node, trip, names).build(condition)
        if isinstance(node.test, ast.Constant) and node.test.value and jumps_in(node.body) - {CONTINUE} == {RETURN}:
            names[JUMP] = RETURN  # There is no other way out.
        self._leave(node, names)

    def _resumed(self, trip: Callable[[], Any], names: Names) -> Any:
        names[JUMP] = RUNNING
        return trip()


_COMBINING: dict[Any, Callable[..., Counted]] = {enumerate: enumerated, zip: zipped, reversed: Counted.reversed}


def _is_unknown(count: Any) -> bool:
    """Whether it has no value until the program runs."""
    if isinstance(count, Traced):
        return count.known is None
    return hasattr(count, "dim") and not count.trace.knows(count.dim)


def _exceeds(count: Any, first: int) -> Any:
    """The test is made in the run, where Python's own would guard the trace by its outcome."""
    if type(count) is int:
        return count > first
    with count.trace.in_rule():
        return as_python(count) > first


def _within(trip: Dim, count: Any) -> Dim:
    """The number of a trip, spelled so that its bounds can be proved. Then `x[i : i + 3]` has 3 elements."""
    is_known = is_index(count) and not isinstance(count, Traced)
    return maximum(minimum(trip, as_dim(count) - 1) if is_known else trip, 0)
