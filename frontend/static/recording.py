"""One trace of a function: its program, the calls that it is right for, and how to return its results."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...ir.dims import Atom, Symbol
from ...ir.errors import Error, TracingError
from ..tracing import Size, Trace, Traced, to_value
from ..tracing.trace import with_named_dims
from ..tracing.trees import leaf_names, put_together, take_apart
from .arguments import Arguments, FedArray, is_array, unused_name
from .pinning import with_sizes
from .spec import InputSpec, sizes_of

FedShapes = Sequence[tuple[int, ...]]

_PLAIN = (type(None), bool, int, float, complex, str, bytes, np.dtype)


class TracedCall:
    def __init__(self, function: Callable[..., Any], arguments: Arguments, specs: Sequence[InputSpec]) -> None:
        trace, self.specs = Trace(), specs
        if all(feed.array is not None for feed in arguments.feeds):
            trace.sizes = self._sizes([feed.array.shape for feed in arguments.feeds]) or {}
        with trace.recording():
            stand_ins = [_stand_in(trace, feed, spec) for feed, spec in zip(arguments.feeds, specs, strict=True)]
            self.arrange = _fetch(trace, _call(function, arguments.with_feeds(iter(stand_ins))))
        self._pinned, self._guards, self._named_dims = trace.pinned, trace.guards, trace.builder.named_dims
        self.program = with_sizes(trace.builder.program, trace.pinned) if trace.pinned else trace.builder.program

    def _sizes(self, shapes: FedShapes) -> dict[Atom, int] | None:
        sizes = sizes_of(self.specs, shapes)
        return None if sizes is None else {Symbol(name): size for name, size in sizes.items()}

    def accepts(self, shapes: FedShapes) -> bool:
        if (sizes := self._sizes(shapes)) is None:
            return False
        known = with_named_dims(sizes, self._named_dims)
        return self._pinned.items() <= sizes.items() and all(guard.holds(known) for guard in self._guards)


def _stand_in(trace: Trace, feed: FedArray, spec: InputSpec) -> Traced:
    traced = Traced(trace.builder.data(str(spec.name), spec.shape, spec.dtype), trace)
    traced.is_scalar = isinstance(feed.array, np.generic)
    traced.storage.why_read_only = (
        f"the function writes to its argument {spec.name}, or to a view of it, but feeds are never written. "
        "Write `x = x + 1` for `x += 1`, or take a .copy() first"
    )
    return traced


def _call(function: Callable[..., Any], bound: inspect.BoundArguments) -> Any:
    try:
        return function(*bound.args, **bound.kwargs)
    except ValueError as error:
        if isinstance(error.__cause__, Error):  # NumPy hides why it could not store a traced value in an array
            raise error.__cause__.with_traceback(error.__traceback__) from None
        raise


def _fetch(trace: Trace, results: Any) -> Callable[[list[np.ndarray]], Any]:
    """Fetch the results, and return the function that nests a run's fetches in the same way."""
    leaves, structure = take_apart(results)
    names: list[str] = []
    readers = []
    for leaf, name in zip(leaves, leaf_names(structure, "out"), strict=True):
        readers.append(_reader(leaf, len(names)))
        if isinstance(leaf, Traced | Size) or is_array(leaf):
            names.append(unused_name(name, names))
            trace.builder.fetch(to_value(leaf), names[-1])
    if structure is None:
        return readers[0]
    if structure.kind in (tuple, list) and not any(structure.children) and all(type(x) is Traced for x in leaves):
        return structure.kind
    return lambda fetches: put_together(structure, [read(fetches) for read in readers])


def _reader(leaf: Any, position: int) -> Callable[[list[np.ndarray]], Any]:
    if isinstance(leaf, Size):
        return lambda fetches: int(fetches[position])
    if isinstance(leaf, Traced) or is_array(leaf):
        return operator.itemgetter(position)
    if isinstance(leaf, _PLAIN):
        return lambda fetches: leaf
    raise TracingError(
        "a traced function returns arrays, numbers, strings and None, in tuples, lists and dicts; "
        f"it cannot return a {type(leaf).__name__}"
    )
