"""The loop over a range of strips, which gives each nest its parameters and its part of the scratch memory."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .....ir.dims import Atom
from ...loops.chains import HEIGHT, MOST_ROWS, START
from ...loops.nodes import Buffer
from ..llvm_builder import Register, select
from ..runtime.abi import WORKER
from ..schedule.schedule import Schedule
from ..schedule.strips import StripSchedule, part_of
from .context import Context

RenderNest = Callable[[Schedule, Mapping[Buffer, Register], Context, Register, Register], None]


def render_strips(
    schedule: StripSchedule,
    pointers: Mapping[Buffer, Register],
    context: Context,
    begin: Register,
    end: Register,
    render: RenderNest,
) -> None:
    strips, worker, zero = context.integer(schedule.strips), context.integers[WORKER], context.integer(0)
    with context.function.loop(begin, end) as unit:
        batch, start = unit / strips, unit % strips * MOST_ROWS
        left = context.integer(schedule.rows) - start
        integers: dict[Atom, Register] = {WORKER: zero, START: start, HEIGHT: select(left < MOST_ROWS, left, MOST_ROWS)}
        rest = batch
        for parameter, extent in reversed(schedule.batches):
            integers[parameter], rest = rest % context.integer(extent), rest / context.integer(extent)
        parts = {
            buffer: pointer.offset(
                (batch if buffer in schedule.of_batches else worker) * context.integer(part_of(buffer)), buffer.dtype
            )
            for buffer, pointer in pointers.items()
            if buffer.role == "scratch"
        }
        for stage in schedule.stages:
            inner = Context(context.function, context.integers | integers)
            with context.function.when((units := inner.integer(stage.units)) > 0):
                render(stage, {**pointers, **parts}, inner, zero, units)
