"""`cupy.cuda`: devices, streams, events and graphs."""

import itertools
import weakref

from . import device
from .device import DEVICE_COUNT, CUDARuntimeError, Misuse, current

__all__ = ["Device", "Event", "Graph", "Stream", "get_current_stream"]

LEGACY_STREAM = 1  # how other libraries name the null stream
_pointers = itertools.count(0x1000, 0x10)
_streams = weakref.WeakValueDictionary()


class Device:
    def __init__(self, device=None):
        self.id = current.device_id if device is None else int(device)

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and other.id == self.id

    def __repr__(self):
        return f"<CUDA Device {self.id}>"

    def use(self):
        if not 0 <= self.id < DEVICE_COUNT:
            raise CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        current.device_id = self.id
        return self

    def __enter__(self):
        previous = current.device_id
        self.use()
        current.devices.append(previous)
        return self

    def __exit__(self, *error):
        current.device_id = current.devices.pop()

    def synchronize(self):
        device.synchronize_device(self.id)

    @property
    def compute_capability(self):
        return "80"

    @property
    def attributes(self):
        return {"MultiProcessorCount": 108, "MaxSharedMemoryPerBlockOptin": 166912}


class _Polled:
    _asked_about = None

    def _has_reached(self, clock):
        """Work is never done when first asked about, and always when asked again, so that polling ends."""
        with device.lock:
            device.refuse_in_capturing_thread("asking whether work is done")
            if clock == self._asked_about:
                device.reach(clock)
            self._asked_about = clock
            return device.has_reached(clock)


class Event(_Polled):
    def __init__(self, block=False, disable_timing=False):
        self._device_id, self._clock = current.device_id, {}

    def record(self, stream=None):
        with device.lock:
            queue = device.queue_of(stream)
            queue.refuse_in_capture("recording an event (forks in a graph are not emulated)")
            if queue.device_id != self._device_id:
                raise Misuse(f"an event of device {self._device_id} cannot be recorded on {queue.name}")
            self._clock = queue.now()

    def synchronize(self):
        device.synchronize(self._clock)

    @property
    def done(self):
        return self._has_reached(self._clock)


class Graph:
    def __init__(self, tasks):
        self._tasks = tasks

    def launch(self, stream=None):
        queue = device.queue_of(stream)
        queue.refuse_in_capture("launching a graph")
        queue.enqueue(*self._tasks)
        device.count("graph_launches")


class Stream(_Polled):
    def __init__(self, null=False, non_blocking=False):
        self.ptr, self.device_id = (0, -1) if null else (next(_pointers), current.device_id)
        self._own = None if null else device.Queue(self.device_id, f"stream {self.ptr:#x}", not non_blocking)
        _streams.setdefault(self.ptr or LEGACY_STREAM, self)

    @property
    def _queue(self):
        return self._own or device.NULL_QUEUES[current.device_id]

    def __eq__(self, other):
        return self.ptr == other.ptr

    def __hash__(self):
        return self.ptr

    def __enter__(self):
        if self.device_id not in (-1, current.device_id):
            raise RuntimeError(f"the stream is of device {self.device_id}, and the current one is {current.device_id}")
        current.streams[current.device_id].append(self)
        current.devices.append(current.device_id)
        return self

    def __exit__(self, *error):
        current.streams[current.devices.pop()].pop()

    def record(self, event=None):
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event):
        with device.lock:
            self._queue.refuse_in_capture("waiting for an event")
            self._queue.wait_for(event._clock)

    def synchronize(self):
        device.synchronize_queue(self._queue)

    @property
    def done(self):
        with device.lock:
            self._queue.refuse_in_capture("asking whether work is done")
            return self._has_reached(self._queue.now())

    def begin_capture(self, mode=None):
        """Every mode is as strict as the thread-local one."""
        if not self.ptr:
            raise RuntimeError("cannot capture on the default (legacy) stream")
        self._queue.begin_capture()

    def end_capture(self):
        return Graph(self._queue.end_capture())


Stream.null = Stream(null=True)


def get_current_stream():
    return next(reversed(current.streams[current.device_id]), Stream.null)


def stream_at(pointer):
    return _streams[pointer]


RUNTIME = {
    "CUDARuntimeError": CUDARuntimeError,
    "getDeviceCount": lambda: DEVICE_COUNT,
    "streamCaptureModeThreadLocal": 1,
}
