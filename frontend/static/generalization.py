"""Chooses the dims to trace with: those that the specs declare, and elsewhere what all calls so far have in common."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...ir.errors import FeedError
from .arguments import Arguments, unused_name
from .spec import InputSpec, sizes_of


def generalize(arguments: Arguments, earlier: Sequence[InputSpec] | None) -> list[InputSpec]:
    """A spec for each feed, in which every dynamic dim has a name. Dims that have always changed together share one."""
    names = arguments.feed_names()
    _check_declared(arguments, names)
    taken = [dim for feed in arguments.feeds if feed.spec for dim in feed.spec.shape if isinstance(dim, str)]
    changes: dict[tuple[object, int], str] = {}

    def new_dim(name: str, axis: int) -> str:
        taken.append(unused_name(re.sub(r"\W|^(?=\d)", "_", f"{name}_{axis}", flags=re.ASCII), taken))
        return taken[-1]

    def covering(before: int | str | None, size: int, name: str, axis: int) -> int | str:
        return size if before == size else changes.setdefault((before, size), new_dim(name, axis))

    specs = []
    for number, (feed, name) in enumerate(zip(arguments.feeds, names, strict=True)):
        if feed.spec:
            shape = [new_dim(name, axis) if dim is None else dim for axis, dim in enumerate(feed.spec.shape)]
        else:
            pairs = zip((earlier[number] if earlier else feed.array).shape, feed.array.shape, strict=True)
            shape = [covering(before, size, name, axis) for axis, (before, size) in enumerate(pairs)]
        specs.append(InputSpec(shape, (feed.spec or feed.array).dtype, name))
    return specs


def _check_declared(arguments: Arguments, names: Sequence[str]) -> None:
    declared = [
        (name, feed.spec, feed.array.shape)
        for name, feed in zip(names, arguments.feeds, strict=True)
        if feed.spec and feed.array is not None
    ]
    if sizes_of([spec for _, spec, _ in declared], [shape for _, _, shape in declared]) is None:
        facts = (f"{name} must be {list(spec.shape)} and is {list(shape)}" for name, spec, shape in declared)
        raise FeedError(f"the arguments do not fit input_spec: {'; '.join(facts)}")
