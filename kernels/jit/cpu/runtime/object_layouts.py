"""Where CPython keeps the items of a list, and NumPy the address of an array's data.

The replay loop reads both directly, since asking Python for each address would take longer than a small kernel. Neither
place is promised to stay, so they are checked before any code that relies on them is loaded.
"""

from __future__ import annotations

import ctypes
import sys

import numpy as np

from .....ir.errors import UnsupportedError

_WORD = 8  # bytes; the positions below count in words, from the start of an object
_HEADER = object.__basicsize__ // _WORD
ARRAY_DATA, _LIST_LENGTH, LIST_ITEMS = _HEADER, _HEADER, _HEADER + 1


def check_object_layouts() -> None:
    if sys.implementation.name != "cpython" or ctypes.sizeof(ctypes.c_void_p) != _WORD or not _are_as_expected():
        raise UnsupportedError(
            f"compiled kernels cannot read the lists and arrays of {sys.implementation.name} {sys.version.split()[0]} "
            f"with NumPy {np.__version__}. Upgrade piragua, or run with use_cinn=False."
        )


def _are_as_expected() -> bool:
    """The list's length is looked at first, so that no pointer is followed out of an object of another layout."""
    arrays = [np.zeros(3)[offset:] for offset in range(3)]
    if _word_at(id(arrays), _LIST_LENGTH) != len(arrays):
        return False
    items = _word_at(id(arrays), LIST_ITEMS)
    return all(
        _word_at(items, number) == id(array) and _word_at(id(array), ARRAY_DATA) == array.ctypes.data
        for number, array in enumerate(arrays)
    )


def _word_at(address: int, position: int) -> int:
    return ctypes.c_uint64.from_address(address + position * _WORD).value
