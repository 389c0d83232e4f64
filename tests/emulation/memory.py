"""CuPy's pools of device memory and of pinned host memory, and copies between the two."""

import ctypes
import functools
from types import SimpleNamespace

import numpy as np

from . import cuda, device
from .device import POISON, Block, Race

__all__ = ["MemoryPointer", "alloc", "alloc_pinned_memory"]

CAPACITY = 1 << 32  # of one allocation
_UNIT = 512
_free_pinned_blocks = {}  # by size


class OutOfMemoryError(MemoryError):
    pass


class _Tenancy:
    """A block's way back to its free list, which it takes at once, whatever streams still have to do with it."""

    def __init__(self, free_blocks, size, device_id):
        with device.lock:
            device.refuse_in_capturing_thread("allocating")
            device.count("allocations")
            self._free = free_blocks.setdefault(size, [])
            self.block = self._free.pop() if self._free else Block(size, device_id)
            self.block.is_free = False
            self.earlier_use = next(self.block.unfinished(), None)
            if self.earlier_use is None:
                self.block.bytes[:] = POISON

    def __del__(self):
        if hasattr(self, "block"):
            self.block.is_free = True
            self._free.append(self.block)


class Memory:
    def __init__(self, size):
        if size > CAPACITY:
            raise OutOfMemoryError(f"Out of memory allocating {size:,} bytes")
        self.size, self.device_id = -(-size // _UNIT) * _UNIT, device.current.device_id
        self._tenancy = _Tenancy(device.queue_of().free_blocks, self.size, self.device_id) if size else None
        self.ptr = self._tenancy.block.address if size else 0


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr, self.device_id = mem, mem.ptr + offset, mem.device_id

    @property
    def device(self):
        return cuda.Device(self.device_id)

    def __int__(self):
        return self.ptr

    def __add__(self, offset):
        return MemoryPointer(self.mem, self.ptr - self.mem.ptr + offset)

    def __sub__(self, offset):
        return self + -offset


def alloc(size):
    return MemoryPointer(Memory(size), 0)


def borrowed(address, owner):
    """A pointer into memory that another library's array keeps alive."""
    block = device.block_at(address)
    mem = SimpleNamespace(ptr=block.address, size=block.size, device_id=block.device_id, owner=owner)
    return MemoryPointer(mem, address - block.address)


@functools.cache
def _pinned_type(size):
    return type("PinnedMemoryPointer", (ctypes.c_ubyte * size,), {"size": lambda self: size})


def alloc_pinned_memory(size):
    """As in CuPy, the buffer is longer than asked for: a power of two."""
    if not size:
        pinned = _pinned_type(0)()
        pinned.ptr = 0
        return pinned
    size = max(_UNIT, 1 << (size - 1).bit_length())
    tenancy = _Tenancy(_free_pinned_blocks, size, None)
    if tenancy.earlier_use:
        queue, _, access = tenancy.earlier_use
        raise Race(f"pinned memory was dropped and is handed out again, before {access} on {queue.name} has ended")
    pinned = _pinned_type(size).from_address(tenancy.block.address)
    pinned.ptr, pinned._tenancy = tenancy.block.address, tenancy
    return pinned


def _span(address, size):
    return range(address, address + size)


def _copy(name, target, source, size):
    run = functools.partial(ctypes.memmove, target, source, size)
    return device.task(name, run, [_span(source, size)], [_span(target, size)])


def _refuse_in_capture(queue, direction):
    if queue.captured is not None:
        raise RuntimeError(f"the current stream is capturing, so {direction} transfers are disallowed")


def _pending_on(block, address, size):
    probe = device.Access(address, address + size, True, "the host")
    return [access for _, _, access in block.unfinished() if access.conflicts_with(probe)]


def upload(target, source, size, queue, keep_alive=None):
    """Pageable memory is staged at once. Pinned memory is read when the stream gets there, and must not change."""
    _refuse_in_capture(queue, "H2D")
    if not size:
        return
    with device.lock:
        device.count("h2d")
        block, staged, name = device.block_at(source), ctypes.string_at(source, size), "a copy to the device"
        if block is None:
            run = functools.partial(ctypes.memmove, target, staged, size)
            return queue.enqueue(device.task(name, run, [], [_span(target, size)]))
        copy = _copy(name, target, source, size)
        is_final = not any(access.is_write for access in _pending_on(block, source, size))

        def run(owner=keep_alive):
            if is_final and ctypes.string_at(source, size) != staged:
                raise Race(f"the host changed pinned memory before {name} on {queue.name} had read it")
            copy.run()

        queue.enqueue(copy._replace(run=run))


def download(target, source, size, queue):
    """A copy to pageable memory returns when it is done. Pinned memory holds poison until the stream gets there."""
    _refuse_in_capture(queue, "D2H")
    if not size:
        return
    with device.lock:
        device.count("d2h")
        block, name = device.block_at(target), "a copy to the host"
        if block is None:
            run = functools.partial(ctypes.memmove, target, source, size)
            queue.enqueue(device.task(name, run, [_span(source, size)], []))
            return device.reach(queue.now())
        if not _pending_on(block, target, size):
            ctypes.memset(target, POISON, size)
        queue.enqueue(_copy(name, target, source, size))


def window(pointer, shape, dtype, strides=None):
    """A NumPy array on device memory. It does not keep that memory from going back to the pool."""
    if 0 in shape:
        return np.empty(shape, dtype)
    block, start = device.block_at(pointer.mem.ptr), pointer.ptr - pointer.mem.ptr
    if pointer.ptr % dtype.itemsize:
        raise device.Misuse(f"{pointer.ptr:#x} is a misaligned address for {dtype}")
    try:
        return np.ndarray(shape, dtype, block.bytes, start, strides)
    except (AttributeError, TypeError, ValueError):
        raise device.Misuse(f"{dtype}{list(shape)} at {start} leaves its {pointer.mem.size} bytes") from None
