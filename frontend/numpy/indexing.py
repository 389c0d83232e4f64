"""`x[key]` and `x[key] = value`.

A key acts in two steps: its slices cut a window out of the array, and then its arrays, if any, pick from the window.
"""

from __future__ import annotations

import copy
import itertools
import operator
from typing import Any

import numpy as np

from ...ir.core.types import kind_of
from ...ir.dims import Dim, Expr, select
from ...ir.errors import ShapeError, TracingError, UnsupportedError
from ..tracing import Size, Tensor, Traced, apply, as_dim, as_tensor, cast, dims_of, rule, to_dim
from ..tracing.trees import leaves_of
from .promotion import is_weak, result_type
from .searching import nonzero, take
from .shapes import moveaxis, reshaped

_OPEN = 2**63 - 1  # a bound beyond any axis
_ALL = slice(None)


def _is_array(entry: Any) -> bool:
    return isinstance(entry, np.ndarray | Traced)


def _is_mask(entry: Any) -> bool:
    return _is_array(entry) and kind_of(entry.dtype) == "b"


def _is_basic(entry: Any) -> bool:
    return entry is None or entry is ... or isinstance(entry, slice)


def _bound(bound: Any) -> Any:
    return None if bound is None else as_dim(bound)


def _plain_entry(entry: Any) -> Any:
    if isinstance(entry, slice):
        return slice(_bound(entry.start), _bound(entry.stop), entry.step)
    if _is_basic(entry):
        return entry
    if isinstance(entry, Traced) and entry.known is not None and entry.dtype.kind in "iu" and entry.is_scalar:
        return int(entry)
    if isinstance(entry, int | np.integer | Size) and not isinstance(entry, bool):
        return to_dim(entry)
    index = np.empty(0, np.int64) if isinstance(entry, list) and not entry else as_tensor(entry)
    if kind_of(index.dtype) not in ("biu" if index.ndim else "iu"):
        raise ShapeError(
            f"an index must be an integer, a slice, None, ..., or an array of integers or booleans, not {entry!r}"
        )
    return index.copy() if _is_mask(index) else cast(index, np.int64).copy()


class _Key:
    """A key spelled out for one shape: each entry but None stands for one axis."""

    def __init__(self, x: Traced, key: Any) -> None:
        given = [_plain_entry(entry) for entry in (key if isinstance(key, tuple) else (key,))]
        self.has_ellipsis = any(entry is ... for entry in given)
        self.has_arrays = any(map(_is_array, given))
        self.is_view = not any(_is_array(entry) and entry.ndim for entry in given)
        places = [place for place, entry in enumerate(given) if not _is_basic(entry)]
        self.is_adjacent = not places or places[-1] - places[0] == len(places) - 1
        self.entries = _spelled_out(given if self.has_ellipsis else [*given, ...], dims_of(x))
        if self.is_view and (self.has_arrays or _has_unknown_bounds(x, given)):
            self._index_dynamic_axes_by_tensors(x)

    def _index_dynamic_axes_by_tensors(self, x: Traced) -> None:
        """A slice of one element is not proved to have one, and a size that may be 0 cannot be reshaped beside it."""
        sizes = iter(dims_of(x))
        for place, entry in enumerate(self.entries):
            is_dynamic = entry is not None and not isinstance(next(sizes), int)
            if isinstance(entry, Expr) or (is_dynamic and isinstance(entry, int)):
                self.entries[place], self.has_arrays = apply("assign", cast(entry, np.int64)), True

    def with_numbers_apart(self) -> tuple[dict[int, Traced], _Key] | None:
        """If its only arrays are lone integers: those by axis, and the key for what they pick."""
        if not self.has_arrays or not self.is_view:
            return None
        axes = (entry for entry in self.entries if entry is not None)
        rest = copy.copy(self)
        rest.entries, rest.has_arrays = [entry for entry in self.entries if not _is_array(entry)], False
        return {axis: entry for axis, entry in enumerate(axes) if _is_array(entry)}, rest

    def bounds(self, x: Traced) -> dict[str, Any]:
        """Of the window. Beside an array, an integer is one too; otherwise it leaves an axis of one element."""
        ranges = {}
        for axis, entry in enumerate(entry for entry in self.entries if entry is not None):
            if isinstance(entry, slice):
                if any(bound is not None for bound in (entry.start, entry.stop, entry.step)):
                    ranges[axis] = _range_of(entry)
            elif not self.has_arrays:
                ranges[axis] = _single(entry, dims_of(x)[axis])
        starts, ends, steps = ([each[field] for each in ranges.values()] for field in range(3))
        return {"starts": starts, "ends": ends, "steps": steps, "axes": list(ranges)}

    def window(self, x: Traced) -> Traced:
        bounds = self.bounds(x)
        return apply("strided_slice", x, strides=bounds.pop("steps"), **bounds) if bounds["axes"] else x.copy()

    def arranged(self, window: Traced) -> Traced:
        """The value with its new axes, and without those that an integer has chosen from."""
        sizes, shape = iter(dims_of(window)), []
        for entry in self.entries:
            size = 1 if entry is None else next(sizes)
            shape += [size] if _is_basic(entry) or self.has_arrays else []
        return window if tuple(shape) == dims_of(window) else reshaped(window, shape)

    @property
    def picked_axes(self) -> list[int]:
        return [axis for axis, entry in enumerate(self.entries) if not _is_basic(entry)]

    def indices(self) -> tuple[Traced, ...]:
        indices = tuple(self.entries[axis] for axis in self.picked_axes)
        return indices if len(indices) == 1 and isinstance(indices[0], Traced) else apply("broadcast_tensors", indices)

    def index_axes(self, rank: int) -> range:
        """Where the axes of the indices go in the result: first, unless the arrays stand side by side in the key."""
        first = self.picked_axes[0] if self.is_adjacent else 0
        return range(first, first + rank)


def _has_unknown_bounds(x: Traced, given: list[Any]) -> bool:
    dims = (*dims_of(x), *leaves_of(given))
    return any(isinstance(dim, Expr) and not x.trace.knows(dim) for dim in dims)


def _spelled_out(given: list[Any], shape: tuple[Dim, ...]) -> list[Any]:
    spare = len(shape) - sum(
        entry.ndim if _is_mask(entry) else entry is not None and entry is not ... for entry in given
    )
    if spare < 0 or sum(entry is ... for entry in given) > 1:
        raise ShapeError(f"there are too many indices for an array of rank {len(shape)}")
    entries: list[Any] = []
    for entry in given:
        axis = sum(earlier is not None for earlier in entries)
        if _is_mask(entry):
            entries += _coordinates(entry, shape[axis : axis + entry.ndim])
        else:
            entries += [_ALL] * spare if entry is ... else [entry]
    return entries


def _coordinates(mask: Tensor, shape: tuple[Dim, ...]) -> tuple[Tensor, ...]:
    if dims_of(mask) == shape and isinstance(mask, np.ndarray):
        return mask.nonzero()
    if any(a != b for a, b in zip(dims_of(mask), shape, strict=True) if isinstance(a, int) and isinstance(b, int)):
        raise ShapeError(f"a mask of shape {list(dims_of(mask))} cannot index axes of sizes {list(shape)}")
    return nonzero(reshaped(mask, shape))  # which checks the sizes that are dynamic


def _range_of(entry: slice) -> tuple[Any, Any, int]:
    step = 1 if entry.step is None else operator.index(entry.step)
    first, last = (0, _OPEN) if step > 0 else (_OPEN, -_OPEN)
    return first if entry.start is None else entry.start, last if entry.stop is None else entry.stop, step


def _single(index: Dim, size: Dim) -> tuple[Dim, Dim, int]:
    """Out of range, this is empty, and so cannot be reshaped to lose its axis."""
    if isinstance(index, int) and isinstance(size, int) and not -size <= index < size:
        raise ShapeError(f"index {index} is out of range for an axis of size {size}")
    return index, select(index, index + 1, select(index + 1, size, index + 1)), 1


def _picked(x: Traced, numbers: dict[int, Traced]) -> Traced:
    for axis in reversed(numbers):
        x = take(x, numbers[axis], axis)
    return x


def _put_back(x: Traced, numbers: dict[int, Traced], part: Traced) -> Traced:
    """The axes before the last number get indices too, so that this is a write of rows, which a loop does in place."""
    whole = [axis for axis in range(max(numbers)) if axis not in numbers]

    def index(axis: int) -> Traced:
        if axis in numbers:
            return numbers[axis]
        shape = [dims_of(x)[axis] if other == axis else 1 for other in whole]
        return reshaped(apply("arange", start=0, end=dims_of(x)[axis]), shape)

    return apply("index_put", x, tuple(map(index, range(max(numbers) + 1))), part)


def _read(x: Traced, key: _Key) -> Traced:
    if split := key.with_numbers_apart():
        return _read(_picked(x, split[0]), split[1])
    window = key.arranged(key.window(x))
    if not key.has_arrays:
        return window
    axes, indices = key.picked_axes, key.indices()
    if len(axes) == 1:
        return take(window, indices[0], axes[0])
    picked = apply("gather_nd", moveaxis(window, axes, range(len(axes))), apply("stack", indices, axis=-1))
    return moveaxis(picked, range(indices[0].ndim), key.index_axes(indices[0].ndim))


def _written(x: Traced, key: _Key, value: Tensor) -> Traced:
    if split := key.with_numbers_apart():
        return _put_back(x, split[0], _written(_picked(x, split[0]), split[1], value))
    window, value = key.window(x), _stretched(value, dims_of(_read(x, key)))
    if key.has_arrays:
        axes, indices = key.picked_axes, key.indices()
        front = moveaxis(key.arranged(window), axes, range(len(axes)))
        updates = moveaxis(value, key.index_axes(indices[0].ndim), range(indices[0].ndim))
        value = moveaxis(apply("index_put", front, indices, updates), range(len(axes)), axes)
    value, bounds = value if dims_of(value) == dims_of(window) else reshaped(value, dims_of(window)), key.bounds(x)
    return apply("set_value_with_tensor", x, value, **bounds) if bounds["axes"] else value


def _stretched(value: Tensor, shape: tuple[Dim, ...]) -> Traced:
    if value.ndim > len(shape):  # NumPy lets leading axes of one element go
        value = reshaped(value, dims_of(value)[value.ndim - len(shape) :])
    return (
        value
        if isinstance(value, Traced) and dims_of(value) == shape
        else apply("expand", value, shape=shape, exact=True)
    )


@rule(operator.getitem)
def getitem(x: Traced, key: Any) -> Traced:
    is_copy = any(isinstance(entry, Traced) and not entry.is_scalar for entry in leaves_of(key))
    source, key = key, _Key(x, key)
    is_element = not key.has_ellipsis and not any(map(_is_basic, key.entries))
    if is_element or is_copy or not key.is_view:
        result = Traced(_read(x, key).value, x.trace)
        if len(key.entries) == 1 and isinstance(source, Traced):  # NumPy lays the result out as the index is
            result.storage.is_contiguous = (
                source.storage.is_contiguous if source.ndim > 1 else result.storage.is_contiguous
            )
        return result
    view = x.view_by(lambda base: _read(base, key), lambda base, view: _written(base, key, view))
    leading = itertools.dropwhile(lambda entry: not _is_basic(entry), key.entries)
    if all(isinstance(entry, slice) and entry == _ALL for entry in leading):
        view.storage.is_contiguous = x.storage.is_contiguous
    return view


@rule(operator.setitem)
def setitem(x: Traced, key: Any, value: Any) -> None:
    if x.is_scalar:
        raise TracingError("a scalar cannot be written to")
    value = cast(value, x.dtype)
    if _is_mask(key) and key.ndim and not value.ndim:  # elementwise, so it fuses
        x.storage.write(apply("index_put", x, (key,), value).value)
    else:
        x.storage.write(_written(x, _Key(x, key), value).value)


@rule(np.copyto)
def copyto(dst: Tensor, src: Any) -> None:
    """Also how `+=` and `out=` write."""
    if not isinstance(dst, Traced):
        raise TracingError("a traced value cannot be written to this array. Write `a = a + x` for `a += x`")
    if not np.can_cast(
        dtype := result_type(src, dst) if is_weak(src) else as_tensor(src).dtype, dst.dtype, "same_kind"
    ):
        raise ShapeError(f"a result of type {dtype} cannot be written to an array of type {dst.dtype}")
    dst.storage.write(_stretched(cast(src, dst.dtype), dims_of(dst)).value)


@rule(np.add.at)
def add_at(a: Traced, indices: Any, b: Any) -> None:
    key = _Key(a, indices)
    axes = key.picked_axes
    is_plain = key.has_arrays and axes == list(range(len(axes))) and not key.bounds(a)["axes"]
    if not is_plain or any(entry is None for entry in key.entries) or result_type(a, b) != a.dtype:
        raise UnsupportedError("only a sum in the array's own type, at indices of its first axes, has an op")
    updates = _stretched(cast(b, a.dtype), dims_of(_read(a, key)))
    a.storage.write(apply("index_put", a, key.indices(), updates, accumulate=True).value)
