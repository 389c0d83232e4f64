"""Arrays that share memory. That matters only if one of them is written, so they are first traced as if apart."""

from __future__ import annotations

from typing import Any

import numpy as np

from ....ir.errors import TracingError
from ...tracing import Traced
from ...tracing.storage import never
from .feeds import FeedList
from .generalization import Lessons

_MOST_WORK: Any = 10_000


def are_apart(first: Any, second: Any) -> bool:
    if first is second:
        return False
    if first.base is None and second.base is None:
        return True
    if type(first) is not type(second):
        return True  # one is on a device
    try:
        return not np.may_share_memory(first, second) or not np.shares_memory(first, second, max_work=_MOST_WORK)
    except np.exceptions.TooHardError:
        return False


def owner_of(array: Any) -> Any:
    return owner_of(array.base) if isinstance(array.base, np.ndarray) else array


def memory_of(array: np.ndarray) -> np.ndarray:
    return np.asarray(owner_of(array)).ravel("K")


def layout_of(array: np.ndarray) -> tuple[Any, ...]:
    """Where an array lies in the memory of its owner, in bytes."""
    owner = owner_of(array)
    return array.ctypes.data - owner.ctypes.data, array.shape, array.strides, array.dtype, owner.flags.forc


def keep_apart(feeds: FeedList, lessons: Lessons) -> bool:
    """Guards that no written array shares memory with another. If one does, this notes it and returns False."""
    guards, known = feeds.guards, (len(lessons.repeated), len(lessons.overlapping))
    arrays = [feed for feed in feeds.feeds if feed.storage and not np.isscalar(guards.today[feed.variable])]
    for number, first in enumerate(arrays):
        for second in (feed for feed in arrays[:number] if first.is_written or feed.is_written):
            guards.require(f"{guards.constant(are_apart)}({first.variable}, {second.variable})")
            one, other = guards.today[first.variable], guards.today[second.variable]
            if not hasattr(one, "base") or are_apart(one, other):  # a spec has no memory
                continue
            if one is other:
                lessons.repeated.add(id(one))
            elif type(one) is np.ndarray and owner_of(one) is owner_of(other):
                lessons.overlapping.add(id(owner_of(one)))
            if known == (len(lessons.repeated), len(lessons.overlapping)):
                raise TracingError(f"{first.name} and {second.name} share memory, and one is written; pass a .copy()")
    return known == (len(lessons.repeated), len(lessons.overlapping))


def view_of_memory(feeds: FeedList, memory: Traced, variable: str, path: str) -> Traced:
    """An array that overlaps another becomes a view, by index, of the memory that they share."""
    guards = feeds.guards
    offset, shape, strides, dtype, is_dense = layout = layout_of(guards.today[variable])
    if dtype != memory.dtype or not is_dense or any(step % dtype.itemsize for step in (offset, *strides)):
        raise TracingError(f"{path} shares memory with another array in a way that cannot be traced; pass a .copy()")
    guards.require(f"{guards.constant(layout_of)}({variable}) == {guards.constant(layout)}")
    steps = (grid * stride for grid, stride in zip(np.indices(shape, sparse=True), strides, strict=True))
    indices = np.asarray(sum(steps, offset) // dtype.itemsize)

    def put(base: Traced, changed: Traced) -> Traced:
        (base := base.copy())[indices] = changed
        return base

    with feeds.trace.in_rule(), feeds.trace.builder.inside(memory.storage.block):
        first = next(feed.first for feed in feeds.feeds if feed.storage is memory.storage)
        view = Traced(first, feeds.trace).view_by(lambda base: base[indices], put)
    assert view.storage.view is not None
    view.storage.view = view.storage.view._replace(base=memory.storage)
    view.storage.is_contiguous = never
    if not guards.decide(f"{variable}.flags.writeable"):
        view.storage.why_read_only = f"{path} is read-only"
    return view
