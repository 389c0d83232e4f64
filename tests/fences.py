"""Turns a stray access to a feed into a crash."""

import ctypes
import mmap

import numpy as np


def fenced(array, at_end=True):
    """A read-only copy whose first or last byte is beside an unreadable page."""
    page, length = mmap.PAGESIZE, -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, length + 2 * page), np.uint8)
    copy = np.ndarray(array.shape, array.dtype, memory, page + (length - array.nbytes) * at_end)
    copy[...] = array
    protect = ctypes.CDLL(None).mprotect
    for start, size, access in [(0, length + 2 * page, 0), (page, length, mmap.PROT_READ)]:
        if size and protect(ctypes.c_void_p(memory.ctypes.data + start), ctypes.c_size_t(size), access):
            raise OSError("pages cannot be protected")
    return copy
