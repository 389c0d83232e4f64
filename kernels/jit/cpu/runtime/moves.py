"""What a tape does between its kernels to carry values round a loop. It launches these as it does kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .....ir.core.operations import Operation
from .....ir.core.types import size_of
from .....ir.dims import Dim
from ..llvm_builder import BOOL, U8, Function, Module, Register, select
from .records import argument_of, buffer_of, define_launched, report_failure

COPY_UNIT = 1 << 14  # bytes
MOVES = ("swap", "copy", "put_rows")


def define_moves(module: Module) -> None:
    _define_swap(define_launched(module, "swap"))
    _define_copy(define_launched(module, "copy"))
    _define_put_rows(define_launched(module, "put_rows"))


def copy_bytes(target: Register, source: Register, count: Register) -> None:
    is_volatile = target.function.constant(False, BOOL)
    target.function.call_void("llvm.memcpy.p0.p0.i64", [target, source, count, is_volatile])


def _define_swap(function: Function) -> None:
    """Its two buffers, which are of one size, change places for all the records that follow."""
    record, frame, *_ = function.parameters
    first, second = (frame.offset(argument_of(record, 2 * number)) for number in range(2))
    addresses = first.load(), second.load()
    first.store(addresses[1])
    second.store(addresses[0])


def _define_copy(function: Function) -> None:
    """Its buffers are the target and the source, and its parameter is their size in bytes."""
    record, frame, begin, end, _ = function.parameters
    size, start = argument_of(record, 4), begin * COPY_UNIT
    target, source = (buffer_of(record, frame, number).offset(start, U8) for number in range(2))
    copy_bytes(target, source, select(end * COPY_UNIT < size, end * COPY_UNIT, size) - start)


def _define_put_rows(function: Function) -> None:
    """Its buffers and its parameters are those of `put_rows`."""
    record, frame, *_ = function.parameters
    buffers, sizes = (
        [buffer_of(record, frame, number) for number in range(3)],
        [argument_of(record, n) for n in range(6, 9)],
    )
    put_rows(buffers, sizes, lambda: report_failure(record, frame, 0))


def put_rows(buffers: Sequence[Register], sizes: Sequence[Register], fail: Callable[[], None]) -> None:
    """`target[indices] = updates`, in order. The sizes count the indices, the rows and the bytes in a row."""
    (target, indices, updates), (count, rows, row_bytes) = buffers, sizes

    def put(index: Register, source: Register) -> None:
        row = select(index < 0, index + rows, index)
        with count.function.when((row < 0) | (row >= rows)):
            fail()
            count.function.leave()
        copy_bytes(target.offset(row * row_bytes, U8), source, row_bytes)

    if count.number == 1:  # with no loop, LLVM keeps the index and the update in registers
        return put(indices.load(), updates)
    with count.function.loop(0, count) as position:
        put(indices.offset(position).load(), updates.offset(position * row_bytes, U8))


def sizes_of_row_write(op: Operation) -> list[Dim]:
    """The sizes that `put_rows` takes, for a `scatter` that overwrites."""
    return [op.operands[1].tensor.size, op.input.shape[0], size_of(op.input.shape[1:]) * op.input.dtype.itemsize]
