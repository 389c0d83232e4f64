"""The native loop that replays a tape, and the workers that help it. Neither ever takes the GIL.

A job is a run of records, cut into chunks. Its ticket holds the range of chunks that nobody has claimed, and threads
claim from it by compare-and-swap: some from its front and some from its back, so that each tends to get the same
part of a tensor from one kernel to the next. The caller works too, so a job completes however many workers turn up.
"""

from __future__ import annotations

import ctypes
import enum

from .abi import Frame, Header, Record, as_pointer
from .assembly import BOOL, I32, I64, POINTER, Cell, Function, Module, Register, select
from .machine import Target

_CHUNK_CYCLES = 8192  # less work than this is not worth a claim
_CHUNKS_PER_THREAD = 24
_SPINS = 1 << 13  # a few hundred microseconds: long enough to bridge two runs, short enough not to use up a quota
_RANGE_BITS = 20
_RANGE_MASK = (1 << _RANGE_BITS) - 1
# CPython's object layout: an array's data pointer follows the header, and a list's items follow its length.
_ARRAY_DATA = object.__basicsize__ // 8
_LIST_ITEMS = _ARRAY_DATA + 1


class Pool(enum.IntEnum):
    """Positions in the pool's state. What different threads write is on different cache lines."""

    IS_TAKEN = 0
    WORKERS = 1
    TICKET = 8  # the number of threads allowed, the end of the unclaimed chunks, and their start
    RECORD = 9
    FRAME = 10
    DONE = 16
    SEATS = 24


class Seat(enum.IntEnum):
    """One worker's words."""

    POOL = 0
    NUMBER = 1
    LOCK = 2  # a CPython lock, which is a portable semaphore that needs no GIL
    IS_ASLEEP = 3
    LENGTH = 8


def runtime_module(target: Target) -> Module:
    module = Module()
    _define_chunks(module)
    _define_help(module)
    _define_worker(module, target)
    _define_share(module, target)
    _define_replay(module)
    return module


def _peek(pointer: Register) -> Register:
    return pointer.function.emit(f"load atomic i64, {pointer} acquire, align 8", I64)


def _publish(pointer: Register, value: Register) -> None:
    pointer.function.statement(f"store atomic {value}, {pointer} release, align 8")


def _update(pointer: Register, operation: str, value: int) -> Register:
    return pointer.function.emit(f"atomicrmw {operation} {pointer}, i64 {value} acq_rel", I64)


def _swap_if(pointer: Register, expected: Register, value: Register) -> Register:
    pair = pointer.function.emit(f"cmpxchg {pointer}, {expected}, {value} acq_rel acquire", I64)
    return pointer.function.emit(f"extractvalue {{i64, i1}} {pair.text}, 1", BOOL)


def _as_address(pointer: Register) -> Register:
    return pointer.function.emit(f"ptrtoint {pointer} to i64", I64)


def _python_function(function: Function, name: str) -> Register:
    address = ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value
    return as_pointer(function.constant(address or 0, I64))


def _pause(function: Function, target: Target) -> None:
    if target.is_x86:
        function.call_void("llvm.x86.sse2.pause", [])


def _next(record: Register) -> Register:
    return record.offset(record.offset(Record.LENGTH).load())


def _launch(record: Register, frame: Register, begin: Register, end: Register, worker: Register) -> None:
    with record.function.when(begin < end):
        record.function.call_void(record.offset(Record.FUNCTION).load(POINTER), [record, frame, begin, end, worker])


def _define_chunks(module: Module) -> None:
    """chunks(record, threads): how many pieces a record is cut into."""
    function = module.define("chunks", [POINTER, I64], I64)
    record, threads = function.parameters
    count = record.offset(Record.WORK).load() / _CHUNK_CYCLES + 1
    for limit in (record.offset(Record.UNITS).load(), threads * _CHUNKS_PER_THREAD):
        count = select(limit < count, limit, count)
    function.leave(count)


def _define_help(module: Module) -> None:
    """help(pool, worker): run one chunk of the current job; false if there is none for this worker."""
    function = module.define("help", [POINTER, I64], BOOL)
    pool, worker = function.parameters
    ticket = _peek(pool.offset(Pool.TICKET))
    threads, back, front = ticket >> 2 * _RANGE_BITS, (ticket >> _RANGE_BITS) & _RANGE_MASK, ticket & _RANGE_MASK
    with function.when((front >= back) | (worker >= threads)):
        function.leave(function.constant(False, BOOL))
    from_back = (worker & 1).equal(1)
    with function.when(
        ~_swap_if(pool.offset(Pool.TICKET), ticket, select(from_back, ticket - (1 << _RANGE_BITS), ticket + 1))
    ):
        function.leave(function.constant(True, BOOL))
    # The job cannot end before this chunk does, so from here on its description holds still.
    chunk, current = Cell(select(from_back, back - 1, front)), Cell(pool.offset(Pool.RECORD).load(POINTER))
    with function.forever():
        record, number = current.get(), chunk.get()
        count = function.call("chunks", [record, threads], I64)
        with function.when(number < count):
            units, frame = record.offset(Record.UNITS).load(), pool.offset(Pool.FRAME).load(POINTER)
            _launch(record, frame, units * number / count, units * (number + 1) / count, worker)
            _update(pool.offset(Pool.DONE), "add", 1)
            function.leave(function.constant(True, BOOL))
        chunk.set(number - count)
        current.set(_next(record))


def _define_worker(module: Module, target: Target) -> None:
    """worker(seat): a thread's whole life. If it falls asleep just as a job comes, that is done without it."""
    function = module.define("worker", [POINTER])
    (seat,) = function.parameters
    pool, number = seat.offset(Seat.POOL).load(POINTER), seat.offset(Seat.NUMBER).load()
    idle = Cell(function.constant(_SPINS, I64))
    with function.forever():
        idle.set(select(function.call("help", [pool, number], BOOL), 0, idle.get() + 1))
        _pause(function, target)
        with function.when(idle.get() > _SPINS):
            _update(seat.offset(Seat.IS_ASLEEP), "xchg", 1)
            acquire = _python_function(function, "PyThread_acquire_lock")
            function.call(acquire, [seat.offset(Seat.LOCK).load(POINTER), function.constant(1, I32)], I32)
            idle.set(function.constant(0, I64))


def _define_share(module: Module, target: Target) -> None:
    """share(pool, first record, frame, chunks, threads): run a job on the pool, which the caller has taken."""
    function = module.define("share", [POINTER, POINTER, POINTER, I64, I64])
    pool, record, frame, chunks, threads = function.parameters
    pool.offset(Pool.RECORD).store(record)
    pool.offset(Pool.FRAME).store(frame)
    _publish(pool.offset(Pool.DONE), function.constant(0, I64))
    _publish(pool.offset(Pool.TICKET), (threads << 2 * _RANGE_BITS) | (chunks << _RANGE_BITS))
    workers = _peek(pool.offset(Pool.WORKERS))
    with function.loop(0, select(threads - 1 < workers, threads - 1, workers)) as number:
        seat = pool.offset(number * Seat.LENGTH + Pool.SEATS)
        with function.when(_peek(seat.offset(Seat.IS_ASLEEP)).equal(1)):
            _publish(seat.offset(Seat.IS_ASLEEP), function.constant(0, I64))
            function.call_void(
                _python_function(function, "PyThread_release_lock"), [seat.offset(Seat.LOCK).load(POINTER)]
            )
    waited = Cell(function.constant(0, I64))
    with function.forever(), function.when(~function.call("help", [pool, function.constant(0, I64)], BOOL)):
        with function.when(_peek(pool.offset(Pool.DONE)).equal(chunks)):
            function.leave()
        _pause(function, target)
        waited.set(waited.get() + 1)
        with function.when(waited.get() > _SPINS):  # the worker that we wait for may need this core
            function.call("sched_yield", [], I32)


def _define_replay(module: Module) -> None:
    """replay(tape, frame): the status, which is zero if all went well."""
    function = module.define("replay", [POINTER, POINTER], I64)
    tape, frame = function.parameters
    pool, threads = tape.offset(Header.POOL).load(POINTER), tape.offset(Header.THREADS).load()
    first, end = (tape.offset(field).load() for field in (Header.RECORDS, Header.END))
    arrays = frame.offset(Frame.VALUES).load(POINTER).offset(_LIST_ITEMS).load(POINTER)
    with function.loop(Header.REGISTERS, first) as position:
        register = tape.offset(position).load()
        frame.offset(register + Frame.POINTERS).store(arrays.offset(register).load(POINTER).offset(_ARRAY_DATA).load())
    zero = function.constant(0, I64)
    frame.offset(Frame.STATUS).store(zero)
    job, current = Cell(tape.offset(first)), Cell(tape.offset(first))
    records, chunks, work = Cell(zero), Cell(zero), Cell(zero)
    with function.forever():
        record, status = current.get(), frame.offset(Frame.STATUS).load()
        with function.when(status.not_equal(0) | (_as_address(record) >= _as_address(tape.offset(end)))):
            function.leave(status)
        records.set(records.get() + 1)
        chunks.set(chunks.get() + function.call("chunks", [record, threads], I64))
        work.set(work.get() + record.offset(Record.WORK).load())
        current.set(_next(record))
        with function.when(record.offset(Record.JOINS_NEXT).load().equal(0)):
            is_worth_sharing = (threads > 1) & (chunks.get() > 1) & (work.get() >= _CHUNK_CYCLES)
            _run_job(pool, job.get(), frame, records.get(), select(is_worth_sharing, chunks.get(), 0), threads)
            job.set(current.get())
            for counter in (records, chunks, work):
                counter.set(zero)


def _run_job(
    pool: Register, first: Register, frame: Register, records: Register, chunks: Register, threads: Register
) -> None:
    """Alone, if it has no chunks to share or another caller has the pool."""
    function = pool.function
    zero, is_alone = function.constant(0, I64), Cell(function.constant(True, BOOL))
    with function.when(chunks > 0), function.when(_swap_if(pool.offset(Pool.IS_TAKEN), zero, zero + 1)):
        function.call_void("share", [pool, first, frame, chunks, threads])
        _publish(pool.offset(Pool.IS_TAKEN), zero)
        is_alone.set(function.constant(False, BOOL))
    current = Cell(first)
    with function.loop(0, select(is_alone.get(), records, 0)):
        _launch(current.get(), frame, zero, current.get().offset(Record.UNITS).load(), zero)
        current.set(_next(current.get()))
