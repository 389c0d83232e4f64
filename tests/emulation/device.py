"""The emulated devices: queues of work that run as late as CUDA allows, and a check that the work is ordered.

Nothing runs until the host waits for it, and then only what CUDA says must come before it. Each queue also has a
vector clock, and each block of memory a record of its unfinished accesses, so two accesses that conflict with nothing
to order them raise `Race` when the second is queued.
"""

import bisect
import contextlib
import threading
from collections import Counter, deque
from typing import NamedTuple

import numpy as np

DEVICE_COUNT = 2
ALIGNMENT = 256
POISON = 0xFF  # NaN in every float type

lock = threading.RLock()
_counters = []
_blocks, _addresses = [], []  # in order of address
_busy = set()  # queues with unfinished work
_captures = {}  # the thread of each capturing queue


class Misuse(AssertionError):
    """What a real device would refuse, or get wrong without a word."""


class Race(Misuse):
    pass


class CUDARuntimeError(RuntimeError):
    pass


@contextlib.contextmanager
def counting():
    """Counts "h2d", "d2h", "launches", "array_functions", "graph_launches", "synchronizations" and "allocations".

    "launches" are the calls of `enqueue_kernel` outside a capture.
    """
    counts = Counter()
    with lock:
        _counters.append(counts)
    try:
        yield counts
    finally:
        with lock:
            _counters[:] = [other for other in _counters if other is not counts]


def count(what):
    with lock:
        for counts in _counters:
            counts[what] += 1


class Block:
    """Memory as the driver hands it out. It is pinned host memory if `device_id` is None."""

    def __init__(self, size, device_id):
        raw = np.full(size + ALIGNMENT, POISON, np.uint8)
        self.bytes = raw[-raw.ctypes.data % ALIGNMENT :][:size]
        self.address, self.size, self.device_id = self.bytes.ctypes.data, size, device_id
        self.is_free = True
        self.history = {}  # for each queue, the last position at which it made each access
        with lock:
            position = bisect.bisect(_addresses, self.address)
            _addresses.insert(position, self.address)
            _blocks.insert(position, self)

    def unfinished(self):
        """The queue, position and access of each use that the host has not waited for."""
        for queue, accesses in list(self.history.items()):
            if queue.is_idle:
                del self.history[queue]
            else:
                yield from ((queue, at, access) for access, at in accesses.items() if at > queue.finished)


def block_at(address):
    with lock:
        position = bisect.bisect(_addresses, address) - 1
        return _blocks[position] if position >= 0 and address < _addresses[position] + _blocks[position].size else None


class Access(NamedTuple):
    start: int
    stop: int
    is_write: bool
    by: str

    def conflicts_with(self, other):
        return (self.is_write or other.is_write) and self.start < other.stop and other.start < self.stop

    def __str__(self):
        return f"a {'write' if self.is_write else 'read'} of {self.start:#x}..{self.stop:#x} by {self.by}"


class Task(NamedTuple):
    run: object
    uses: list  # of block and access


def task(name, run, reads, writes):
    """`reads` and `writes` are ranges of addresses."""
    uses = []
    for span, is_write in [*((span, False) for span in reads), *((span, True) for span in writes)]:
        if not span:
            continue
        access, block = Access(span.start, span.stop, is_write, name), block_at(span.start)
        if block is None or span.stop > block.address + block.size:
            raise Misuse(f"{access} is not within any allocation")
        uses.append((block, access))
    return Task(run, uses)


class Queue:
    """What is behind a stream. A clock gives, for each queue, how many of its tasks come before some point."""

    def __init__(self, device_id, name, is_blocking):
        self.device_id, self.name, self.is_blocking = device_id, name, is_blocking
        self.clock, self.pending, self.finished = {}, deque(), 0
        self.captured, self.is_spoiled = None, False
        self.free_blocks = {}  # by size

    @property
    def is_idle(self):
        return not self.pending

    def enqueue(self, *tasks):
        with lock:
            for each in tasks:
                self._check_memory(each)
            if self.captured is not None:
                self._refuse_if_spoiled()
                self.captured += tasks
                return
            self.now()
            for each in tasks:
                self._check_order(each)
            for each in tasks:
                self._append(each)

    def now(self):
        """The clock at the end of the queue. The null stream and the blocking streams wait for each other."""
        null = NULL_QUEUES[self.device_id]
        if self is null:
            for other in _busy:
                if other.is_blocking and other.device_id == self.device_id:
                    self.wait_for(other.clock)
        elif self.is_blocking:
            self.wait_for(null.clock)
        return self.clock

    def wait_for(self, clock):
        """Clocks are replaced and never changed, so tasks and events share them."""
        both = (*self.clock, *clock)
        latest = {queue: max(self.clock.get(queue, 0), clock.get(queue, 0)) for queue in both}
        self.clock = {queue: position for queue, position in latest.items() if position > queue.finished}

    def _check_memory(self, task):
        for block, access in task.uses:
            if block.is_free:
                raise Misuse(f"{access} is of memory that has been freed")
            if block.device_id not in (None, self.device_id):
                raise Misuse(f"{access} is of device {block.device_id}, from a stream of device {self.device_id}")

    def _check_order(self, task):
        for block, access in task.uses:
            if block.history.keys() <= {self}:
                continue
            for queue, position, earlier in block.unfinished():
                if position > self.clock.get(queue, 0) and access.conflicts_with(earlier):
                    raise Race(f"nothing orders {access} on {self.name} after {earlier} on {queue.name}")

    def _append(self, task):
        self.pending.append((task.run, self.clock))
        position = self.finished + len(self.pending)
        self.clock = self.clock | {self: position}
        _busy.add(self)
        for block, access in task.uses:
            block.history.setdefault(self, {})[access] = position

    def run_to(self, position):
        while self.finished < position:
            run, before = self.pending[0]
            reach(before)
            self.pending.popleft()
            self.finished += 1
            if self.is_idle:
                _busy.discard(self)
            with np.errstate(all="ignore"):
                run()

    def begin_capture(self):
        with lock:
            self.refuse_in_capture("beginning a capture")
            self.captured, self.is_spoiled, _captures[self] = [], False, threading.get_ident()

    def end_capture(self):
        with lock:
            if _captures.get(self) != threading.get_ident():
                raise Misuse(f"this thread is not capturing {self.name}")
            del _captures[self]
            tasks, self.captured = self.captured, None
            self._refuse_if_spoiled()
            return tasks

    def _refuse_if_spoiled(self):
        if self.is_spoiled:
            raise CUDARuntimeError("cudaErrorStreamCaptureInvalidated: operation failed due to a previous error")

    def refuse_in_capture(self, what):
        if self.captured is not None:
            raise Misuse(f"{what} is not permitted while {self.name} is capturing")


NULL_QUEUES = [Queue(number, f"the null stream of device {number}", False) for number in range(DEVICE_COUNT)]


class _Current(threading.local):
    def __init__(self):
        self.device_id = 0
        self.devices = []  # those to go back to
        self.streams = [[] for _ in range(DEVICE_COUNT)]  # a stack for each device


current = _Current()


def queue_of(stream=None):
    """The queue of a stream, by default of the current one."""
    stream = stream or next(reversed(current.streams[current.device_id]), None)
    return NULL_QUEUES[current.device_id] if stream is None else stream._queue


def refuse_in_capturing_thread(what):
    with lock:
        if threading.get_ident() in _captures.values():
            raise Misuse(f"{what} is not permitted while this thread captures a stream")


def reach(clock):
    for queue, position in clock.items():
        queue.run_to(position)


def has_reached(clock):
    return all(queue.finished >= position for queue, position in clock.items())


def synchronize(clock):
    with lock:
        refuse_in_capturing_thread("synchronizing")
        count("synchronizations")
        reach(clock)


def synchronize_queue(queue):
    with lock:
        queue.refuse_in_capture("synchronizing")
        synchronize(queue.now())


def synchronize_device(device_id):
    with lock:
        refuse_in_capturing_thread("synchronizing the device")
        if capturing := [queue for queue in _captures if queue.device_id == device_id]:
            for queue in capturing:
                queue.is_spoiled = True
            raise CUDARuntimeError("cudaErrorStreamCaptureUnsupported: not permitted when a stream is capturing")
        synchronize({queue: queue.clock[queue] for queue in _busy if queue.device_id == device_id})


def drain():
    """Leave nothing for the next test: run what is queued, whatever it raises."""
    with lock:
        for queue in _captures:
            queue.captured = None
        _captures.clear()
        while _busy:
            with contextlib.suppress(Exception):
                reach(next(iter(_busy)).clock)


def enqueue_kernel(run, reads, writes, stream=None):
    """Queue a kernel on the current stream, or add it to that stream's capture.

    `run` takes no arguments, and is called when the stream gets there; from a graph, once for each launch. `reads` and
    `writes` hold device addresses. A kernel gets raw pointers and many buffers share one arena, so an address stands
    for its own byte, which is enough to tell one buffer from another. Give a `range` to stand for more. The null
    pointer, which empty arrays have, stands for nothing.
    """

    def spans(addresses):
        return [a if isinstance(a, range) else range(a, a + 1) for a in addresses if a]

    queue = queue_of(stream)
    queue.enqueue(task("a kernel", run, spans(reads), spans(writes)))
    if queue.captured is None:
        count("launches")
