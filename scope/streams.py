"""Copies between the host and a GPU, which run beside its kernels."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .device import load_cupy

_MOST_PENDING = 64  # uploads or runs that the host may be ahead of the device


class Transfer(NamedTuple):
    """A copy that is under way. It holds both ends, so that neither is used again before the copy is done."""

    done: Any  # an event
    host: np.ndarray  # pinned
    device: Any
    is_upload: bool


class Pending:
    """Memory that the device may still be reading, each piece with the event after which it may be dropped."""

    def __init__(self) -> None:
        self._held: deque[tuple[Any, Any]] = deque()

    def __del__(self) -> None:
        for done, _ in self._held:
            done.synchronize()

    def add(self, done: Any, memory: Any) -> None:
        self._held.append((done, memory))
        while self._held and (self._held[0][0].done or len(self._held) > _MOST_PENDING):
            self._held[0][0].synchronize()
            self._held.popleft()


class Streams:
    """For one call at a time. Kernels run on the caller's current stream, and all device memory is allocated there.

    CuPy hands a freed block out again on the stream that it was allocated on, at once. So a copy first waits for all
    that the compute stream has been given, and its device array is not dropped before `finish`.
    """

    def __init__(self) -> None:
        self.cupy = load_cupy()
        self._upload, self._download, self._capture = (self.cupy.cuda.Stream(non_blocking=True) for _ in range(3))
        self._pending = Pending()

    @property
    def compute(self) -> Any:
        return self.cupy.cuda.get_current_stream()

    def upload(self, array: np.ndarray) -> Transfer:
        """`array` may change as soon as this returns."""
        staging, target = self._pinned(array), self.cupy.empty(array.shape, array.dtype)
        staging[...] = array
        self._upload.wait_event(self._mark(self.compute))
        target.set(staging, stream=self._upload)
        return Transfer(self._mark(self._upload), staging, target, is_upload=True)

    def download(self, array: Any) -> Transfer:
        staging, source = self._pinned(array), array if array.flags.c_contiguous else array.copy()
        self._download.wait_event(self._mark(self.compute))
        source.get(stream=self._download, out=staging, blocking=False)
        return Transfer(self._mark(self._download), staging, source, is_upload=False)

    def finish(self, transfer: Transfer) -> Any:
        """The copy, ready for the compute stream or for the host."""
        if not transfer.is_upload:
            transfer.done.synchronize()
            return transfer.host.copy()  # pinned memory is scarce, and the result may be kept for long
        self.compute.wait_event(transfer.done)
        self._pending.add(transfer.done, transfer.host)
        return transfer.device

    def hold(self, memory: Any) -> None:
        """Keep it until the compute stream has done what it has been given so far."""
        self._pending.add(self._mark(self.compute), memory)

    def captured(self, launch: Callable[[], None]) -> Any:
        """A graph of what `launch` starts, or None if another thread spoiled the capture by waiting for the device.

        It is recorded on a stream of our own, since the default one cannot be.
        """
        with self._capture, contextlib.suppress(RuntimeError):  # any other failure comes again in a plain launch
            self._capture.begin_capture()
            try:
                launch()
            finally:
                graph = self._capture.end_capture()
            return graph
        return None

    def _mark(self, stream: Any) -> Any:
        return stream.record(self.cupy.cuda.Event(disable_timing=True))

    def _pinned(self, like: Any) -> np.ndarray:
        memory = self.cupy.cuda.alloc_pinned_memory(max(like.nbytes, 1))
        return np.frombuffer(memory, np.uint8, like.nbytes).view(like.dtype).reshape(like.shape)
