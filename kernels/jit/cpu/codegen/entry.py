"""The function around a nest, which reads its arguments from a record of the tape."""

from __future__ import annotations

from collections.abc import Sequence

from .....ir.dims import Symbol
from ...loops.nodes import WORKER, Buffer, Load, Prefetch, Store
from ..llvm_builder import I64, POINTER, Module, Register
from ..processor import Processor
from ..runtime.abi import CODE_BITS, FrameWord, RecordWord
from ..schedule.schedule import Schedule
from .context import Context
from .renderer import Renderer


def as_pointer(address: Register) -> Register:
    return address.function.emit(f"inttoptr {address} to ptr", POINTER)


def render(schedule: Schedule, buffers: Sequence[Buffer], parameters: Sequence[Symbol], processor: Processor) -> Module:
    """A module with one function, `kernel(record, frame, first unit, end unit, worker)`."""
    module = Module()
    function = module.define("kernel", [POINTER, POINTER, I64, I64, I64])
    record, frame, begin, end, worker = function.parameters

    def argument(number: int) -> Register:
        return record.offset(RecordWord.ARGUMENTS + number).load()

    def fail(code: int) -> None:
        frame.offset(FrameWord.STATUS).store((record.offset(RecordWord.TAG).load() << CODE_BITS) + (code + 1))

    pointers = {
        buffer: as_pointer(frame.offset(argument(2 * number)).load() + argument(2 * number + 1))
        for number, buffer in enumerate(buffers)
    }
    for buffer in _all_buffers(schedule):
        if buffer.role == "local":
            pointers[buffer] = function.allocate(f"[{buffer.size * buffer.dtype.itemsize} x i8], align 64")
    integers = {symbol: argument(2 * len(buffers) + number) for number, symbol in enumerate(parameters)}
    Renderer(schedule, pointers, fail, processor).nest(Context(function, {WORKER: worker, **integers}), begin, end)
    return module


def buffers_of(schedule: Schedule) -> list[Buffer]:
    """The buffers whose addresses a record must supply."""
    return [buffer for buffer in _all_buffers(schedule) if buffer.role != "local"]


def _all_buffers(schedule: Schedule) -> list[Buffer]:
    return list(
        dict.fromkeys(node.buffer for node in schedule.nest.nodes() if isinstance(node, Load | Store | Prefetch))
    )
