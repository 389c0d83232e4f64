"""The process's one thread pool."""

from __future__ import annotations

import ctypes
import functools
import threading

import numpy as np

from .....ir.operating_system import register_at_fork
from .....scope.buffers import aligned_bytes
from .. import processor
from . import native_code
from .moves import MOVES
from .object_layouts import check_object_layouts
from .replay import PoolWord, SeatWord, runtime_module

MOST_WORKERS = 255

_allocate_lock = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThread_allocate_lock", ctypes.pythonapi))
_acquire_lock = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(
    ("PyThread_acquire_lock", ctypes.pythonapi)
)
_start_thread = ctypes.PYFUNCTYPE(ctypes.c_long, ctypes.c_void_p, ctypes.c_void_p)(
    ("PyThread_start_new_thread", ctypes.pythonapi)
)


class ThreadPool:
    def __init__(self) -> None:
        check_object_layouts()
        self._code = native_code.load_module(runtime_module(processor.host()))
        self._state = aligned_bytes(8 * (PoolWord.SEATS + SeatWord.LENGTH * (MOST_WORKERS + 1))).view(np.int64)
        self.address = self._state.ctypes.data
        self.replay, self.resume = (
            ctypes.CFUNCTYPE(ctypes.c_int64)(self._code.address(name)) for name in ("replay", "resume")
        )
        self.moves = {name: self._code.address(name) for name in MOVES}
        self._reset()
        # Workers are never joined, and may still be spinning while the interpreter shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        register_at_fork(after_in_child=self._restart)

    def _reset(self) -> None:
        self._state[:] = self.workers = 0
        self._growing = threading.Lock()

    def _restart(self) -> None:
        """A forked child has none of its parent's workers, and may have a job that nobody will finish."""
        workers = self.workers
        self._reset()
        self.reserve(workers + 1)

    def reserve(self, threads: int) -> None:
        """Start workers until there are `threads`, the caller included, or the system refuses more."""
        with self._growing:
            for number in range(self.workers + 1, min(threads, MOST_WORKERS + 1)):
                lock = _allocate_lock()
                _acquire_lock(lock, 0)
                seat = self._state[PoolWord.SEATS + SeatWord.LENGTH * number :]
                seat[[SeatWord.POOL, SeatWord.NUMBER, SeatWord.LOCK]] = self.address, number, lock
                if _start_thread(self._code.address("worker"), seat.ctypes.data) == -1:
                    return
                self.workers = number


@functools.cache
def _create_pool() -> ThreadPool:
    return ThreadPool()


def shared_pool() -> ThreadPool:
    with processor.llvm_lock:
        return _create_pool()
