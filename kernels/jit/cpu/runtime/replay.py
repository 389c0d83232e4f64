"""The native loop that replays a tape, and the workers that help it. Neither ever takes the GIL.

A job is a run of records, cut into chunks that each have a share of every record. Each thread has a ticket for a range
of chunks, and so for the same part of the tensor from one kernel to the next: a line can take longer to come from
another core's cache than from memory. It claims half of what is left at a time, from the front, by compare-and-swap.
When its own are gone it claims from the back of the others'. The caller has a ticket too, so a job completes however
many workers turn up.
"""

from __future__ import annotations

import enum

from .....ir.operating_system import LINKING
from ..llvm_builder import BOOL, I32, I64, POINTER, U8, Cell, Function, Module, Register, select
from ..processor import Processor
from .abi import PAUSED, FrameWord, HeaderWord, RecordWord
from .moves import define_moves
from .object_layouts import ARRAY_DATA, LIST_ITEMS
from .records import argument_of, buffer_of

_CHUNK_CYCLES = 8192  # less work than this is not worth a claim
_CHUNKS_PER_THREAD = 24
_SPINS = 1 << 13  # a few hundred microseconds: long enough to bridge two runs, short enough not to use up a quota
_RECORD_CYCLES = 32  # of the replay itself, so that a loop of empty kernels pauses too
_RANGE_BITS = 20
_RANGE_MASK = (1 << _RANGE_BITS) - 1


class PoolWord(enum.IntEnum):
    """Positions in the pool's state. What different threads write is on different cache lines."""

    IS_TAKEN = 0
    RECORD = 8
    FRAME = 9
    CHUNKS = 10
    DONE = 16
    SEATS = 24  # the caller's is first


class SeatWord(enum.IntEnum):
    """One thread's words."""

    TICKET = 0  # the number of threads in the job, the end of the unclaimed chunks, and their start
    POOL = 1
    NUMBER = 2
    LOCK = 3  # a CPython lock, which is a portable semaphore that needs no GIL
    IS_ASLEEP = 4
    LENGTH = 8


def runtime_module(processor: Processor) -> Module:
    module = Module()
    _define_chunks(module)
    _define_run_chunks(module)
    _define_claim(module)
    _define_help(module)
    _define_worker(module, processor)
    _define_share(module, processor)
    _define_resume(module)
    _define_replay(module)
    define_moves(module)
    return module


def _peek(pointer: Register) -> Register:
    return pointer.function.emit(f"load atomic i64, {pointer} acquire, align 8", I64)


def _publish(pointer: Register, value: Register) -> None:
    pointer.function.statement(f"store atomic {value}, {pointer} release, align 8")


def _update(pointer: Register, operation: str, value: Register) -> Register:
    return pointer.function.emit(f"atomicrmw {operation} {pointer}, {value} acq_rel", I64)


def _swap_if(pointer: Register, expected: Register, value: Register) -> Register:
    pair = pointer.function.emit(f"cmpxchg {pointer}, {expected}, {value} acq_rel acquire", I64)
    return pointer.function.emit(f"extractvalue {{i64, i1}} {pair.text}, 1", BOOL)


def _as_address(pointer: Register) -> Register:
    return pointer.function.emit(f"ptrtoint {pointer} to i64", I64)


def _pause(function: Function, processor: Processor) -> None:
    if processor.is_x86:
        function.call_void("llvm.x86.sse2.pause", [])


def _next(record: Register) -> Register:
    return record.offset(record.offset(RecordWord.LENGTH).load())


def _launch(record: Register, frame: Register, begin: Register, end: Register, worker: Register) -> None:
    with record.function.when(begin < end):
        kernel, first = record.offset(RecordWord.FUNCTION).load(POINTER), record.offset(RecordWord.FIRST_UNIT).load()
        record.function.call_void(kernel, [record, frame, first + begin, first + end, worker])


def _define_chunks(module: Module) -> None:
    """chunks(record, threads): how many pieces a record is cut into."""
    function = module.define("chunks", [POINTER, I64], I64)
    record, threads = function.parameters
    count = record.offset(RecordWord.WORK).load() / _CHUNK_CYCLES + 1
    for limit in (record.offset(RecordWord.UNITS).load(), threads * _CHUNKS_PER_THREAD):
        count = select(limit < count, limit, count)
    function.leave(count)


def _seat(pool: Register, number: Register) -> Register:
    return pool.offset(number * SeatWord.LENGTH + PoolWord.SEATS)


def _define_run_chunks(module: Module) -> None:
    """run_chunks(pool, worker, threads, begin, end). The job cannot end before these do, so its words hold still."""
    function = module.define("run_chunks", [POINTER, I64, I64, I64, I64])
    pool, worker, threads, begin, end = function.parameters
    total, frame = pool.offset(PoolWord.CHUNKS).load(), pool.offset(PoolWord.FRAME).load(POINTER)
    later, current = Cell(total), Cell(pool.offset(PoolWord.RECORD).load(POINTER))
    with function.repeat_while(lambda: later.get() > 0):
        record = current.get()
        units = record.offset(RecordWord.UNITS).load()
        # Each record rounds in its own way, so that those with a single unit go to different chunks.
        first, stop = ((units * chunk + later.get() - 1) / total for chunk in (begin, end))
        _launch(record, frame, first, stop, worker)
        later.set(later.get() - function.call("chunks", [record, threads], I64))
        current.set(_next(record))
    function.leave()


def _define_claim(module: Module) -> None:
    """claim(pool, worker, owner): empty the owner's ticket; gives the job's threads, or 0 if it was empty."""
    function = module.define("claim", [POINTER, I64, I64], I64)
    pool, worker, owner = function.parameters
    place, is_own = _seat(pool, owner).offset(SeatWord.TICKET), owner.equal(worker)
    done, found = Cell(function.constant(0, I64)), Cell(function.constant(0, I64))
    with function.forever():
        ticket = _peek(place)
        threads, back, front = ticket >> 2 * _RANGE_BITS, (ticket >> _RANGE_BITS) & _RANGE_MASK, ticket & _RANGE_MASK
        with function.when((front >= back) | (worker >= threads)):
            with function.when(done.get() > 0):  # only now, since all threads write that line
                _update(pool.offset(PoolWord.DONE), "add", done.get())
            function.leave(found.get())
        count = (back - front + 1) / 2
        with function.when(_swap_if(place, ticket, select(is_own, ticket + count, ticket - (count << _RANGE_BITS)))):
            begin = select(is_own, front, back - count)
            function.call_void("run_chunks", [pool, worker, threads, begin, begin + count])
            done.set(done.get() + count)
            found.set(threads)


def _define_help(module: Module) -> None:
    """help(pool, worker, threads): empty one's own ticket, then the others'. Gives 0 if there was nothing to do."""
    function = module.define("help", [POINTER, I64, I64], I64)
    pool, worker, given = function.parameters
    found = function.call("claim", [pool, worker, worker], I64)
    threads = select(found > 0, found, given)
    with function.loop(1, threads) as distance:
        owner = worker + distance
        function.call("claim", [pool, worker, select(owner < threads, owner, owner - threads)], I64)
    function.leave(threads)


def _define_worker(module: Module, processor: Processor) -> None:
    """worker(seat): a thread's whole life. If it falls asleep just as a job comes, that is done without it."""
    function = module.define("worker", [POINTER])
    (seat,) = function.parameters
    pool, number = seat.offset(SeatWord.POOL).load(POINTER), seat.offset(SeatWord.NUMBER).load()
    idle = Cell(function.constant(_SPINS, I64))
    with function.forever():
        idle.set(select(function.call("help", [pool, number, function.constant(0, I64)], I64) > 0, 0, idle.get() + 1))
        _pause(function, processor)
        with function.when(idle.get() > _SPINS):
            _update(seat.offset(SeatWord.IS_ASLEEP), "xchg", function.constant(1, I64))
            lock, waits = seat.offset(SeatWord.LOCK).load(POINTER), function.constant(1, I32)
            function.call("PyThread_acquire_lock", [lock, waits], I32)
            idle.set(function.constant(0, I64))


def _define_share(module: Module, processor: Processor) -> None:
    """share(pool, first record, frame, chunks, threads): run a job on the pool, which the caller has taken."""
    function = module.define("share", [POINTER, POINTER, POINTER, I64, I64])
    pool, record, frame, chunks, threads = function.parameters
    pool.offset(PoolWord.RECORD).store(record)
    pool.offset(PoolWord.FRAME).store(frame)
    pool.offset(PoolWord.CHUNKS).store(chunks)
    _publish(pool.offset(PoolWord.DONE), function.constant(0, I64))
    with function.loop(0, threads) as number:
        seat, front, back = _seat(pool, number), chunks * number / threads, chunks * (number + 1) / threads
        _publish(seat.offset(SeatWord.TICKET), (threads << 2 * _RANGE_BITS) | (back << _RANGE_BITS) | front)
        with function.when(_peek(seat.offset(SeatWord.IS_ASLEEP)).equal(1)):
            _publish(seat.offset(SeatWord.IS_ASLEEP), function.constant(0, I64))
            function.call_void("PyThread_release_lock", [seat.offset(SeatWord.LOCK).load(POINTER)])
    function.call("help", [pool, function.constant(0, I64), threads], I64)
    waited = Cell(function.constant(0, I64))
    with function.forever():
        with function.when(_peek(pool.offset(PoolWord.DONE)).equal(chunks)):
            function.leave()
        _pause(function, processor)
        waited.set(waited.get() + 1)
        with function.when(waited.get() > _SPINS):  # the worker that we wait for may need this core
            function.call(LINKING.yield_function, [], I32)


def _define_replay(module: Module) -> None:
    """replay(tape, frame): the status, which is zero if all went well."""
    function = module.define("replay", [POINTER, POINTER], I64)
    tape, frame = function.parameters
    first = tape.offset(HeaderWord.RECORDS).load()
    arrays = frame.offset(FrameWord.VALUES).load(POINTER).offset(LIST_ITEMS).load(POINTER)
    with function.loop(HeaderWord.REGISTERS, first) as position:
        register = tape.offset(position).load()
        data = arrays.offset(register).load(POINTER).offset(ARRAY_DATA).load()
        frame.offset(register + FrameWord.POINTERS).store(data)
    frame.offset(FrameWord.STATUS).store(function.constant(0, I64))
    frame.offset(FrameWord.NEXT_RECORD).store(tape.offset(first))
    function.leave(function.call("resume", [tape, frame], I64))


def _define_resume(module: Module) -> None:
    """resume(tape, frame): like `replay`, from the frame's next record on."""
    function = module.define("resume", [POINTER, POINTER], I64)
    tape, frame = function.parameters
    end = _as_address(tape.offset(tape.offset(HeaderWord.END).load()))
    current, allowance = (
        Cell(frame.offset(FrameWord.NEXT_RECORD).load(POINTER)),
        Cell(tape.offset(HeaderWord.CYCLES_TO_PAUSE).load()),
    )
    with function.forever():
        record, status = current.get(), frame.offset(FrameWord.STATUS).load()
        with function.when(status.not_equal(0) | (_as_address(record) >= end)):
            function.leave(status)
        with function.when(allowance.get() < 0):
            frame.offset(FrameWord.NEXT_RECORD).store(record)
            function.leave(function.constant(PAUSED, I64))
        work = Cell(record.offset(RecordWord.WORK).load())
        current.set(_next(record))
        is_jump = record.offset(RecordWord.FUNCTION).load().equal(0)
        is_small = (work.get() < _CHUNK_CYCLES) & record.offset(RecordWord.JOINS_NEXT).load().equal(0)
        with function.when(is_jump), function.when(buffer_of(record, frame, 0).load(U8).equal(0)):
            current.set(tape.offset(argument_of(record, 2)))
        with function.when(~is_jump & is_small):
            zero = function.constant(0, I64)
            _launch(record, frame, zero, record.offset(RecordWord.UNITS).load(), zero)
        with function.when(~is_small):
            after, all_work = _run_joined(tape, frame, record)
            current.set(after)
            work.set(all_work)
        allowance.set(allowance.get() - _RECORD_CYCLES - work.get())


def _run_joined(tape: Register, frame: Register, first: Register) -> tuple[Register, Register]:
    """Run a record and those that join it as one job. Returns the record after them, and their work."""
    function = tape.function
    pool, threads = tape.offset(HeaderWord.POOL).load(POINTER), tape.offset(HeaderWord.THREADS).load()
    current, joins = Cell(first), Cell(function.constant(True, BOOL))
    records, chunks, work = (Cell(function.constant(0, I64)) for _ in range(3))
    with function.repeat_while(joins.get):
        record = current.get()
        records.set(records.get() + 1)
        chunks.set(chunks.get() + function.call("chunks", [record, threads], I64))
        work.set(work.get() + record.offset(RecordWord.WORK).load())
        joins.set(record.offset(RecordWord.JOINS_NEXT).load().not_equal(0))
        current.set(_next(record))
    is_worth_sharing = (threads > 1) & (chunks.get() > 1) & (work.get() >= _CHUNK_CYCLES)
    _run_job(pool, first, frame, records.get(), select(is_worth_sharing, chunks.get(), 0), threads)
    return current.get(), work.get()


def _run_job(
    pool: Register, first: Register, frame: Register, records: Register, chunks: Register, threads: Register
) -> None:
    """Run a job on the pool, or alone if it has no chunks to share or another caller has the pool."""
    function = pool.function
    zero, is_alone = function.constant(0, I64), Cell(function.constant(True, BOOL))
    with function.when(chunks > 0), function.when(_swap_if(pool.offset(PoolWord.IS_TAKEN), zero, zero + 1)):
        function.call_void("share", [pool, first, frame, chunks, threads])
        _publish(pool.offset(PoolWord.IS_TAKEN), zero)
        is_alone.set(function.constant(False, BOOL))
    current = Cell(first)
    with function.loop(0, select(is_alone.get(), records, 0)):
        _launch(current.get(), frame, zero, current.get().offset(RecordWord.UNITS).load(), zero)
        current.set(_next(current.get()))
