"""A program's weights. No array among them ever changes, so whatever is worked out from one stays true.

An executor lays a weight out anew for its kernels. The original is then let go, and is made again from that copy for
whoever asks for it. It lives on, as any array does, for as long as someone holds a view of it.
"""

from __future__ import annotations

import sys
import weakref
from collections import UserDict
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from ..errors import UnsupportedError

_SEALED: weakref.WeakValueDictionary[int, np.ndarray] = weakref.WeakValueDictionary()
_STORAGES: weakref.WeakValueDictionary[int, WeightStorage] = weakref.WeakValueDictionary()  # by the id of the original


class WeightStorage:
    """The bytes of a weight, which all its reshapes share."""

    def __init__(self, original: np.ndarray) -> None:
        self.copies: weakref.WeakValueDictionary[Hashable, np.ndarray] = weakref.WeakValueDictionary()  # by layout
        self._make: Callable[[], np.ndarray] = lambda: original
        self._remember(original)

    @staticmethod
    def of(array: np.ndarray) -> WeightStorage:
        *_, owner = _bases(array)
        original = owner if owner.flags.c_contiguous and owner.nbytes == array.nbytes else array
        known = _STORAGES.get(id(original))
        return known if known and known._original() is original else WeightStorage(original)

    def original(self) -> np.ndarray:
        if (original := self._original()) is None:
            *_, original = _bases(sealed(self._make()))
            self._remember(original)
        return original

    def let_go(self, make_again: Callable[[], np.ndarray]) -> None:
        """`make_again()` gives the same bytes, in an array that owns them."""
        self._make = make_again

    def _remember(self, original: np.ndarray) -> None:
        self._original, _STORAGES[id(original)] = weakref.ref(original), self


class Weight:
    """Stands for one sealed, contiguous array, which need not be in memory."""

    __slots__ = ("_array", "dtype", "shape", "storage")

    def __init__(self, array: np.ndarray) -> None:
        self.shape, self.dtype, self.storage = array.shape, array.dtype, WeightStorage.of(array)
        self._array = weakref.ref(array)

    def array(self) -> np.ndarray:
        """The same object, for as long as someone holds it."""
        if (array := self._array()) is None:
            array = self.storage.original().reshape(-1).view(np.uint8).view(self.dtype).reshape(self.shape)
            self._array = weakref.ref(array)
        return array


class Weights(UserDict[str, Any]):
    """Arrays by name. It stores a read-only copy of any array that someone else could still write."""

    data: dict[str, Weight]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.data[name].array()

    def __setitem__(self, name: str, array: Any) -> None:
        if not isinstance(array, Weight):
            array = Weight(array if _is_sealed(array) else sealed(np.array(unmasked(array), order="C")))
        self.data[name] = array

    def __reduce__(self) -> tuple[Any, ...]:
        return Weights, (dict(self),)

    def __repr__(self) -> str:
        return repr(dict(self))

    def copy(self) -> Weights:
        return Weights(self)

    def update(self, arrays: Any = (), /, **named: Any) -> None:
        super().update(arrays.data if isinstance(arrays, Weights) else arrays, **named)

    def setdefault(self, name: str, array: Any = None) -> np.ndarray:
        if name not in self:
            self[name] = array
        return self[name]

    def __ior__(self, arrays: Any) -> Weights:
        self.update(arrays)
        return self


def _is_sealed(array: Any) -> bool:
    is_plain = type(array) is np.ndarray and array.flags.c_contiguous and not array.flags.writeable
    return is_plain and id([*_bases(array)][-1]) in _SEALED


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
