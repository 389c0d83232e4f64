"""A program's weights. No array among them ever changes, so whatever is worked out from one stays true."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..errors import UnsupportedError

_SEALED: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()


class Weights(dict[str, np.ndarray]):
    """Arrays by name. It stores a read-only copy of any array that someone else could still write."""

    def __init__(self, *arrays: Any) -> None:
        self.update(*arrays)

    def __setitem__(self, name: str, array: Any) -> None:
        is_sealed = type(array) is np.ndarray and not array.flags.writeable and id([*_bases(array)][-1]) in _SEALED
        super().__setitem__(name, array if is_sealed else sealed(np.array(unmasked(array), order="C")))

    def update(self, *arrays: Any, **named: Any) -> None:
        for name, array in dict(*arrays, **named).items():
            self[name] = array

    def setdefault(self, name: str, array: Any = None) -> np.ndarray:
        if name not in self:
            self[name] = array
        return self[name]

    def __ior__(self, arrays: Any) -> Weights:
        self.update(arrays)
        return self


def sealed(array: np.ndarray) -> np.ndarray:
    """A view that `Weights` takes without a copy. Nobody else may hold `array`, or another view of its memory."""
    for link in (links := list(_bases(array))):
        link.flags.writeable = False
    _SEALED[id(links[-1])] = links[-1]
    return array.view()


def _bases(array: Any) -> Iterator[np.ndarray]:
    while isinstance(array, np.ndarray):
        yield array
        array = array.base


def unmasked(given: Any) -> np.ndarray:
    """Like `np.asarray`, which would pass off the elements under a mask as data."""
    if type(given) is not np.ndarray and "numpy.ma" in sys.modules and _has_masked_elements(given):
        raise UnsupportedError("a tensor has no mask: give the masked elements a value first, with .filled()")
    return np.asarray(given)


def _has_masked_elements(given: Any) -> bool:
    return any(map(_has_masked_elements, given)) if isinstance(given, list | tuple) else np.ma.is_masked(given)
