"""What lets a process fork while its other threads are at work.

The child has only the thread that forked. A lock that another thread held would stay locked there for good.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .operating_system import register_at_fork

Result = TypeVar("Result")

# A fork waits for whoever holds this. It goes around each late import, since Python locks a module while it loads.
no_fork = threading.RLock()
_LOCKS: weakref.WeakSet[Lock] = weakref.WeakSet()


class Lock:
    """A reentrant lock that a forked child finds free, unless the forking thread holds it. A copy is a new lock."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _LOCKS.add(self)

    def __enter__(self) -> None:
        self._lock.acquire()

    def __exit__(self, *error: object) -> None:
        self._lock.release()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lock, ()

    def forget_other_threads(self) -> None:
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock = threading.RLock()


class cached_property(Generic[Result]):
    """Python 3.11's own holds a lock while it computes. Here two threads may both compute, and one result is kept."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        return self if instance is None else vars(instance).setdefault(self._compute.__name__, self._compute(instance))  # pyright: ignore


def _restart_in_child() -> None:
    no_fork.release()
    for lock in list(_LOCKS):
        lock.forget_other_threads()


register_at_fork(before=no_fork.acquire, after_in_parent=no_fork.release, after_in_child=_restart_in_child)
