"""The function around a nest, which reads its arguments from a record of the tape."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence

from .....ir.dims import Symbol
from ...loops.nodes import Buffer, Load, Prefetch, Store
from ..llvm_builder import Function, Module, Register
from ..processor import Processor
from ..runtime.abi import WORKER
from ..runtime.records import argument_of, buffer_of, define_launched, report_failure
from ..schedule.schedule import Schedule
from ..schedule.strips import AnySchedule, StripSchedule
from .context import Context
from .renderer import Renderer
from .strips import render_strips


def render(
    schedule: AnySchedule, buffers: Sequence[Buffer], parameters: Sequence[Symbol], processor: Processor
) -> Module:
    """A module with one function, `kernel(record, frame, first unit, end unit, worker)`."""
    module = Module()
    function = define_launched(module, "kernel")
    record, frame, begin, end, worker = function.parameters
    pointers = {buffer: buffer_of(record, frame, number) for number, buffer in enumerate(buffers)}
    integers = {symbol: argument_of(record, 2 * len(buffers) + number) for number, symbol in enumerate(parameters)}
    context, fail = Context(function, {WORKER: worker, **integers}), functools.partial(report_failure, record, frame)

    def nest(own: Schedule, pointers: Mapping[Buffer, Register], context: Context, *units: Register) -> None:
        Renderer(own, {**pointers, **local_buffers(own, function)}, fail, processor).nest(context, *units)

    if isinstance(schedule, StripSchedule):
        render_strips(schedule, pointers, context, begin, end, nest)
    else:
        nest(schedule, pointers, context, begin, end)
    return module


def local_buffers(schedule: Schedule, function: Function) -> dict[Buffer, Register]:
    own = (buffer for buffer in _all_buffers(schedule) if buffer.role == "local")
    return {buffer: function.allocate(f"[{buffer.size * buffer.dtype.itemsize} x i8], align 64") for buffer in own}


def buffers_of(schedule: AnySchedule) -> list[Buffer]:
    """The buffers whose addresses a record must supply."""
    return [buffer for buffer in _all_buffers(schedule) if buffer.role != "local"]


def _all_buffers(schedule: AnySchedule) -> list[Buffer]:
    nodes = (node for stage in schedule.stages for node in stage.nest.nodes())
    return list(dict.fromkeys(node.buffer for node in nodes if isinstance(node, Load | Store | Prefetch)))
