"""The words that Python, the runtime and the kernels exchange. All are 64 bits wide.

A tape lists launches. It starts with the header below and the registers whose arrays it uses, and then has a record for
each launch: the fields below, a base and a byte offset for each of the kernel's buffers, and the kernel's parameters.
A base is a position in the frame: that of a register's data pointer, or that of a zero, for an absolute address.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence

from .....ir.dims import Symbol
from ...loops.nodes import WORKER, Buffer, Load, Prefetch, Store
from ..codegen.context import Context
from ..codegen.renderer import Renderer
from ..llvm_builder import I64, POINTER, Module, Register
from ..schedule.scheduler import Schedule
from ..schedule.vectors import native_lanes
from .llvm import Target

CODE_BITS = 24  # a status is a record's tag, shifted by this, plus the number of the failing op, plus 1


class Header(enum.IntEnum):
    POOL = 0
    THREADS = 1
    RECORDS = 2
    END = 3
    REGISTERS = 4


class Record(enum.IntEnum):
    LENGTH = 0
    FUNCTION = 1
    UNITS = 2
    WORK = 3
    JOINS_NEXT = 4  # whether the next record may run at the same time
    TAG = 5
    FIRST_UNIT = 6
    ARGUMENTS = 7


class Frame(enum.IntEnum):
    ZERO = 0
    STATUS = 1
    VALUES = 2  # the Python list of the running call's arrays
    POINTERS = 3


def as_pointer(address: Register) -> Register:
    return address.function.emit(f"inttoptr {address} to ptr", POINTER)


def render(schedule: Schedule, buffers: Sequence[Buffer], parameters: Sequence[Symbol], target: Target) -> Module:
    """A module with one function, `kernel(record, frame, first unit, end unit, worker)`."""
    module = Module()
    function = module.define("kernel", [POINTER, POINTER, I64, I64, I64])
    record, frame, begin, end, worker = function.parameters

    def argument(number: int) -> Register:
        return record.offset(Record.ARGUMENTS + number).load()

    def fail(code: int) -> None:
        frame.offset(Frame.STATUS).store((record.offset(Record.TAG).load() << CODE_BITS) + (code + 1))

    pointers = {
        buffer: as_pointer(frame.offset(argument(2 * number)).load() + argument(2 * number + 1))
        for number, buffer in enumerate(buffers)
    }
    for buffer in _all_buffers(schedule):
        if buffer.role == "local":
            pointers[buffer] = function.allocate(f"[{buffer.size * buffer.dtype.itemsize} x i8], align 64")
    integers = {symbol: argument(2 * len(buffers) + number) for number, symbol in enumerate(parameters)}
    renderer = Renderer(pointers, fail, native_lanes(schedule.nest.stores, target), target)
    renderer.nest(schedule, Context(function, {WORKER: worker, **integers}), begin, end)
    return module


def buffers_of(schedule: Schedule) -> list[Buffer]:
    """Those that a record must supply."""
    return [buffer for buffer in _all_buffers(schedule) if buffer.role != "local"]


def _all_buffers(schedule: Schedule) -> list[Buffer]:
    return list(
        dict.fromkeys(node.buffer for node in schedule.nest.nodes() if isinstance(node, Load | Store | Prefetch))
    )
