"""Writes a scheduled nest as an LLVM function, which runs a range of the nest's units."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import assert_never

import numpy as np

from .....ir import dims
from .....ir.analysis.indices import extent_of
from .....ir.core.types import is_half, size_of
from .....ir.dims import Dim, Symbol
from ...loops.analysis import running_totals
from ...loops.nodes import (
    Apply,
    Buffer,
    Call,
    Checked,
    Choose,
    Constant,
    IndexValue,
    Let,
    Load,
    Node,
    Pointer,
    Prefetch,
    Reduce,
    Retry,
    Running,
    Store,
    StoreAt,
    argument,
)
from ..llvm_builder import I32, I64, POINTER, Cell, Module, Register, select
from ..processor import Processor
from ..schedule.code_motion import movable, reductions_and_others, sharing_loops
from ..schedule.schedule import Schedule
from . import halves, memory
from .context import Context
from .products import multiply_add
from .scalars import SCALARS, cast

_Body = Callable[[Context], None]
_Span = tuple[Register, Register]


class Renderer:
    def __init__(
        self, schedule: Schedule, buffers: Mapping[Buffer, Register], fail: Callable[[int], None], processor: Processor
    ) -> None:
        """`fail(code)` emits the report of a failed check."""
        self.schedule, self.buffers, self.fail, self.processor = schedule, buffers, fail, processor
        self._totals: dict[Running, Cell] = {}  # what each has come to, in the trips before this one

    def nest(self, context: Context, begin: Register, end: Register) -> None:
        """Units count through the parallel loops. The last is a real loop; the others are found by division."""
        schedule = self.schedule
        self._hoist(schedule.nest.stores, context)
        if schedule.parallel < 2:
            return self._loops(schedule.nest.loops, context, (begin, end) if schedule.parallel else None)
        *outer, last = schedule.nest.loops[: schedule.parallel]
        length = context.integer(schedule.trips(last))
        with context.function.loop(begin / length, (end - 1) / length + 1) as number:
            low, high = begin - number * length, end - number * length
            part = select(low < 0, 0, low), select(high > length, length, high)
            position = Symbol("position", extent=size_of(map(schedule.trips, outer)))
            context, rest, trips = context.bind(position, number), position.dim, {}
            for loop in reversed(outer):
                trips[loop] = context.integer(rest if loop is outer[0] else rest % schedule.trips(loop))
                rest //= schedule.trips(loop)
            self._at_trips({loop: trips[loop] for loop in outer}, context, part)

    def _at_trips(self, trips: Mapping[Symbol, Register], context: Context, part: _Span) -> None:
        """Takes one trip of each of the first parallel loops, and a part of the last."""
        if not trips:
            return self._loops(self.schedule.nest.loops[self.schedule.parallel - 1 :], context, part)
        (loop, trip), *others = trips.items()
        inner = functools.partial(self._at_trips, dict(others), part=part)
        if loop != self.schedule.vector:
            return inner(context.bind(loop, trip))
        self._hoist(self.schedule.nest.stores, context)
        return self._loop(loop, extent_of(loop), self.schedule.lanes, context, inner, (trip, trip + 1))

    def _loops(self, loops: Sequence[Symbol], context: Context, part: _Span | None = None) -> None:
        """`part` is that of the first loop."""
        schedule = self.schedule
        self._hoist(schedule.nest.stores, context)
        if loops:
            lanes = schedule.lanes if loops[0] == schedule.vector else 1
            cut = schedule.nest.last_count if len(loops) == 1 else None
            if len(loops) == 1:
                self._start_totals(context)
            count = extent_of(loops[0]) if cut is None else cut
            self._loop(loops[0], count, lanes, context, functools.partial(self._loops, loops[1:]), part)

    def _start_totals(self, context: Context) -> None:
        for node in running_totals(self.schedule.nest.stores):
            is_across = any(context.varies(context.resolve(each.dim)) for each in self.schedule.nest.loops[:-1])
            start = context.function.constant(
                node.combiner.identity(node.dtype), node.dtype, context.lanes if is_across else 1
            )
            self._totals[node] = Cell(start)

    def _run_on(self, node: Running, value: Register, context: Context) -> Register:
        """Along the lanes, each round joins every lane with the one twice as far before it as the last round did."""
        combine, cell = SCALARS[node.combiner.function], self._totals[node]
        if node.loop != self.schedule.vector:
            cell.set(total := combine(cell.get(), value))
            return total if self._lanes_of(node, context) > 1 else total.lane(0)
        value = value.splat(lanes := context.lanes)
        for distance in (1 << bit for bit in range((lanes - 1).bit_length())):
            picks = [lane - distance if lane >= distance else lanes for lane in range(lanes)]
            value = combine(value.shuffle(picks, value.like(node.combiner.identity(node.dtype))), value)
        before = cell.get()
        cell.set(combine(before, value.lane(lanes - 1)))
        return combine(before, value)

    def _loop(
        self, variable: Symbol, count: Dim, lanes: int, context: Context, body: _Body, part: _Span | None = None
    ) -> None:
        """`part` limits it to some of its trips, each of which is `lanes` elements but for the last."""
        function, count = context.function, context.resolve(count)
        whole = context.compute(count // lanes)
        first, last = part or (function.constant(0, I64), context.compute(dims.ceil_divide(count, lanes)))
        if lanes == 1:
            with function.loop(first, last) as counter:
                return body(context.bind(variable, counter))
        if count // lanes == 1 and not part:
            body(context.on_lanes(variable, 0, lanes, lanes))
        elif count // lanes != 0:
            with function.loop(first, select(last < whole, last, whole) if part else whole) as block:
                body(context.on_lanes(variable, block, lanes, lanes))
        if (rest := count % lanes) != 0:
            with function.when(last > whole):
                if isinstance(rest, int) and isinstance(count, int):
                    body(context.on_lanes(variable, count // lanes, lanes, rest))
                else:
                    width = self.schedule.tail_lanes(lanes)
                    self._masked_tail(variable, context.compute(count), whole * lanes, width, context, body)

    def _unrolled_loop(self, node: Reduce, context: Context, body: _Body) -> None:
        """The innermost loop of a reduction that does not run on the lanes."""
        variable, count = node.loops[-1], context.resolve(node.dims[-1])
        steps, turns, rest = self.schedule.unrolling(node, count)
        if turns != 0:
            with context.function.loop(0, context.compute(turns)) as block:
                inner = context.bind(counter := Symbol(f"{variable} turn", extent=turns), block)
                for number in range(steps):
                    body(inner.meaning(variable, counter.dim * steps + number))
        if isinstance(rest, int):
            for number in range(rest):
                body(context.meaning(variable, count - rest + number))
        else:
            with context.function.loop(context.compute(count - rest), context.compute(count)) as position:
                body(context.bind(variable, position))

    def _masked_tail(
        self, variable: Symbol, count: Register, done: Register, width: int, context: Context, body: _Body
    ) -> None:
        with context.function.loop(done / width, (count + (width - 1)) / width) as block:
            is_inside = context.function.vector(range(width), I32) < (count - block * width).convert(I32)
            body(context.on_lanes(variable, block, width, width).only(is_inside))

    def _hoist(self, roots: Iterable[Node], context: Context) -> None:
        """Compute all that the loops so far determine."""
        pending = [node for node in movable(roots, context.binds) if node not in context.values]
        for node in pending:
            for dim in node.dims:
                context.hoist(dim)
        reductions, others = reductions_and_others(pending, context.binds)
        self._reduce_all(reductions, context)
        for node in others:
            self.value(node, context)
        for node in (node for node in pending if context.binds(node.free)):
            if (value := self.value(node, context)).lanes.bit_count() > 1:  # only a cell carries it into a loop whole
                context.values[node] = Cell(value)

    def _reduce_all(self, pending: list[Reduce], context: Context) -> None:
        while pending:
            for siblings in sharing_loops(pending):
                self._reduce(siblings, context)
            pending = [node for node in pending if node not in context.values]

    def _reduce(self, siblings: Sequence[Reduce], context: Context) -> None:
        model, operands = siblings[0], [operand for node in siblings for operand in node.operands]
        totals: dict[Reduce, list[Cell]] = {}
        for node in siblings:
            widths = self.schedule.accumulator_lanes(node) if node.lanes > 1 else [self._lanes_of(node, context)]
            totals[node] = [Cell(context.function.constant(node.identity, node.dtype, lanes)) for lanes in widths]

        def run(depth: int, inner: Context) -> None:
            if depth == len(model.loops):
                return self._accumulate(totals, operands, inner)
            self._hoist(operands, inner)
            is_last, count = depth == len(model.loops) - 1, model.dims[depth]
            body = functools.partial(run, depth + 1)
            if is_last and model.lanes == 1:
                self._unrolled_loop(model, inner, body)
            else:
                self._loop(model.loops[depth], count, model.lanes if is_last else 1, inner, body)

        self._hoist([node for node in movable(operands, context.binds) if node.free.isdisjoint(model.loops)], context)
        run(0, context.nested(*model.loops))
        for node, cells in totals.items():
            context.values[node] = self._across_lanes(node, cells) if node.lanes > 1 else cells[0].get()

    def _accumulate(self, totals: Mapping[Reduce, list[Cell]], operands: Sequence[Node], context: Context) -> None:
        pending = [node for node in movable(operands, context.binds) if node not in context.values]
        self._reduce_all(reductions_and_others(pending, context.binds)[0], context)
        for node, cells in totals.items():
            values = [self.value(operand, context) for operand in node.operands]
            cell = cells[0] if node.lanes > 1 and context.lanes <= cells[0].lanes else cells[-1]
            is_partial = node.lanes > 1 and (context.lanes < cell.lanes or context.mask is not None)
            if node.is_contraction and not is_partial:
                cell.set(multiply_add(values[0], values[1], cell.get(), self.processor))
                continue
            value = functools.reduce(operator.mul, values)
            if is_partial:
                value = _filled_out(value, cell.lanes, node.identity, context)
            cell.set(SCALARS[node.function](cell.get(), value))

    def _across_lanes(self, node: Reduce, cells: Sequence[Cell]) -> Register:
        combine, narrow, total = SCALARS[node.function], cells[0].get(), cells[-1].get()
        while total.lanes > 1:
            half = total.lanes // 2
            total = combine(total.shuffle(range(half)), total.shuffle(range(half, 2 * half)))
            if total.lanes == narrow.lanes:
                total = combine(total, narrow)
        return total

    def _lanes_of(self, node: Node, context: Context) -> int:
        return context.lanes if any(context.varies(context.resolve(variable.dim)) for variable in node.free) else 1

    def value(self, node: Node, context: Context) -> Register:
        if node not in context.values:
            context.values[node] = self._compute(node, context)
        value = context.values[node]
        return value.get() if isinstance(value, Cell) else value

    def _compute(self, node: Node, context: Context) -> Register:
        operands = [] if isinstance(node, Choose | Let | Reduce) else [self.value(x, context) for x in node.operands]
        match node:
            case Constant() if is_half(node.dtype):
                return halves.constant(context.function, node.value, node.dtype)
            case Constant():
                return context.function.constant(node.value, node.dtype)
            case IndexValue():
                return context.integer(node.dims[0])
            case Pointer():
                return memory.first_address(self.buffers[node.buffer], node.dtype, node.dims[0], context)
            case Call():
                return self._call(node, operands, context)
            case Load():
                return memory.load(self.buffers[node.buffer], halves.in_register(node.dtype), node.dims[0], context)
            case StoreAt():
                return self._store_at(node, operands, context)
            case Store():
                memory.store(self.buffers[node.buffer], node.dims[0], operands[0], context)
                return operands[0]
            case Prefetch():
                self._prefetch(node, context)
                return operands[0]
            case Apply() if node.function == "cast":
                return self._cast(operands[0], node.operands[0].dtype, node.dtype)
            case Apply():
                return SCALARS[node.function](*operands)
            case Retry():
                return self._retry(node, context)
            case Choose():
                return self._choose(node, context)
            case Checked():
                return self._check(node, operands[0], context)
            case Let():
                return self.value(node.operands[1], context.bind(node.variable, self.value(node.operands[0], context)))
            case Reduce():
                self._reduce([node], context)
                return self.value(node, context)
            case Running():
                return self._run_on(node, operands[0], context)
            case _:
                assert_never(node)

    def _call(self, node: Call, addresses: Sequence[Register], context: Context) -> Register:
        schedule = self.schedule.of_routine(node, context.lanes)
        name, module = _routine(schedule, len(addresses), len(node.dims), self.processor)
        context.function.module.callees[name] = module
        context.function.call_void(name, [*addresses, *map(context.integer, node.dims)])
        return addresses[0]

    def _store_at(self, node: StoreAt, operands: Sequence[Register], context: Context) -> Register:
        (value, *positions), buffer = operands, self.buffers[node.buffer]
        for variable, position in zip(node.variables, positions, strict=True):
            context = context.bind(variable, position)
        if node.function:
            value = SCALARS[node.function](memory.load(buffer, node.dtype, node.dims[0], context), value)
        memory.store(buffer, node.dims[0], value, context)
        return value

    def _prefetch(self, node: Prefetch, context: Context) -> None:
        if not any(dims.at_most(1, context.resolve(pause)) for pause in node.dims[1:]):
            memory.prefetch(self.buffers[node.buffer], node.dims[0], context, to_write=node.buffer.role == "output")

    def _cast(self, value: Register, source: np.dtype, dtype: np.dtype) -> Register:
        if is_half(source):
            return halves.widen(value, source, self.processor.converts_float16)
        return halves.narrow(value, dtype, self.processor.converts_float16) if is_half(dtype) else cast(value, dtype)

    def _check(self, node: Checked, value: Register, context: Context) -> Register:
        if node.dims:
            size = context.integer(node.dims[0])
            value = select(value < 0, value + size, value)
            is_bad, harmless = (value < 0) | (value >= size), 0
        else:
            is_bad, harmless = value.equal(0), 1
        matters = is_bad if context.mask is None or value.lanes == 1 else is_bad & context.mask
        with context.function.when(matters.any()):
            self.fail(node.code)
        return select(is_bad, harmless, value)

    def _retry(self, node: Retry, context: Context) -> Register:
        result = Cell(first := self.value(node.operands[0], context))
        is_bad = ~(abs(first) < np.inf)
        with context.function.when((is_bad if context.mask is None else is_bad & context.mask).any()):
            result.set(select(is_bad, self.value(node.operands[1], context.nested()), first))
        return result.get()

    def _choose(self, node: Choose, context: Context) -> Register:
        tests = [_for_all_lanes(context.resolve(test), context) for test in node.dims]
        holds = functools.reduce(operator.and_, (context.compute(test) >= 0 for test in tests))
        result = Cell(context.function.constant(0, halves.in_register(node.dtype), self._lanes_of(node, context)))
        for operand, wanted in zip(node.operands, (holds, ~holds), strict=True):
            inner = context.nested() if holds.lanes == 1 else context.only(wanted)
            with context.function.when((wanted if holds.lanes == 1 or inner.mask is None else inner.mask).any()):
                self._hoist([operand], inner)
                value = self.value(operand, inner)
                result.set(value if holds.lanes == 1 else select(wanted, value, result.get()))
        return result.get()


@functools.lru_cache(maxsize=256)
def _routine(schedule: Schedule, addresses: int, integers: int, processor: Processor) -> tuple[str, Module]:
    """The function that a `Call` runs, by name."""
    function = (module := Module()).define("routine", [*[POINTER] * addresses, *[I64] * integers])
    used = (node.buffer for node in schedule.nest.nodes() if isinstance(node, Load | Store | Prefetch))
    buffers = {buffer: function.parameters[buffer.number] for buffer in used}
    context = Context(function, {argument(number): each for number, each in enumerate(function.parameters[addresses:])})
    Renderer(schedule, buffers, lambda code: None, processor).nest(context, context.integer(0), context.integer(1))
    return module.name_after_code("routine"), module


def _for_all_lanes(test: Dim, context: Context) -> Dim:
    """Dividing keeps the sign, and often shows that a boundary never falls inside a vector."""
    coarse = test // context.lanes
    return test if context.varies(coarse) else coarse


def _filled_out(value: Register, lanes: int, filler: float, context: Context) -> Register:
    """The lanes of `value` that are in use, with `filler` in all others, up to `lanes`."""
    value = value.splat(context.lanes) if context.mask is None else select(context.mask, value, filler)
    if value.lanes == 1:
        return value.function.constant(filler, value.dtype, lanes).with_lane(0, value)
    return value.filled_out(lanes, value.like(filler))
