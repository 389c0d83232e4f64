"""Sorts the arguments of a call into arrays, which are fed, and the rest, which a trace takes as fixed."""

from __future__ import annotations

import dataclasses
import inspect
import struct
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from ...ir.core.types import is_half
from ...ir.core.weights import unmasked
from ...ir.errors import FeedError
from ...scope.device import adopted, is_on_device
from ..tracing.trees import branches_of, leaf_names, put_together, take_apart
from .spec import InputSpec


class FedArray:
    """A leaf of the arguments that becomes a feed. It has no array when a program is traced from specs alone."""

    def __init__(self, array: Any, spec: InputSpec | None = None) -> None:
        self.array, self.spec = array, spec

    @property
    def key(self) -> Hashable:
        return self.spec or (isinstance(self.array, np.generic), self.array.dtype, self.array.ndim)


class Arguments:
    def __init__(self, bound: inspect.BoundArguments, input_spec: Sequence[Any]) -> None:
        self._signature = bound.signature
        if input_spec:
            bound = _with_specs(bound, input_spec)
        leaves, self._structure = take_apart(bound.arguments)
        self._leaves = [FedArray(leaf) if is_array(leaf) else leaf for leaf in map(adopted, leaves)]
        self.feeds = [leaf for leaf in self._leaves if isinstance(leaf, FedArray)]
        # Calls with one key differ only in the sizes and elements of their arrays.
        self.key = (
            self._structure,
            tuple([leaf.key if isinstance(leaf, FedArray) else fixed_key(leaf) for leaf in self._leaves]),
        )

    def feed_names(self) -> list[str]:
        names: list[str] = []
        for leaf, name in zip(self._leaves, leaf_names(self._structure, ""), strict=True):
            if isinstance(leaf, FedArray):
                names.append(unused_name((leaf.spec and leaf.spec.name) or name, names))
        return names

    def with_feeds(self, stand_ins: Iterator[Any]) -> inspect.BoundArguments:
        leaves = (next(stand_ins) if isinstance(leaf, FedArray) else leaf for leaf in self._leaves)
        return inspect.BoundArguments(self._signature, put_together(self._structure, leaves))


def unused_name(name: str, taken: Sequence[str]) -> str:
    return unused_name(name + "_", taken) if name in taken else name


def is_array(leaf: Any) -> bool:
    if isinstance(leaf, np.generic):  # to NumPy a bfloat16 is no number
        return isinstance(leaf, np.number | np.bool_) or is_half(leaf.dtype)
    return isinstance(leaf, np.ndarray) or is_on_device(leaf)


def _with_specs(bound: inspect.BoundArguments, input_spec: Sequence[Any]) -> inspect.BoundArguments:
    """An array that has a spec is fed even when it is a parameter's default."""
    bound.apply_defaults()
    if len(input_spec) > len(bound.args):
        raise FeedError(f"input_spec describes {len(input_spec)} arguments, but there are {len(bound.args)}")
    declared = map(_declared, input_spec, bound.args)
    return bound.signature.bind(*declared, *bound.args[len(input_spec) :], **bound.kwargs)


def _declared(spec: Any, argument: Any) -> Any:
    if spec is None:
        return argument
    if isinstance(spec, InputSpec):
        if argument is spec:
            return FedArray(None, spec)
        return FedArray(argument if is_on_device(argument := adopted(argument)) else unmasked(argument), spec)
    specs, branches = branches_of(spec), branches_of(argument)
    if specs is None or branches is None or specs.keys() != branches.keys():
        raise FeedError(f"an argument of type {type(argument).__name__} is not nested like its input_spec, {spec}")
    declared = {key: _declared(specs[key], branch) for key, branch in branches.items()}
    if isinstance(argument, dict):
        return type(argument)(declared)
    return type(argument)(declared.values()) if type(argument) in (tuple, list) else argument._make(declared.values())


def is_simple(argument: Any) -> bool:
    """Whether it is surely neither a container nor an array: a Python scalar, or an object such as `self`."""
    kind = type(argument)
    return kind in (bool, int, float, str) or (kind.__hash__ is object.__hash__ and not hasattr(argument, "__dlpack__"))


def fixed_key(leaf: Any) -> Hashable:
    """Equality is not enough: 1 == 1.0 == True and 0.0 == -0.0, yet each traces differently."""
    if isinstance(leaf, float | complex):
        return type(leaf), struct.pack("dd", leaf.real, leaf.imag)
    if isinstance(leaf, slice):
        return slice, fixed_key((leaf.start, leaf.stop, leaf.step))
    try:
        hash(leaf)
    except TypeError:
        raise FeedError(
            f"an argument must be an array or hashable, or a tuple, list or dict of those, not a {type(leaf).__name__}"
        ) from None
    if isinstance(leaf, tuple | frozenset):
        return type(leaf), tuple(map(fixed_key, leaf))
    if dataclasses.is_dataclass(leaf) and type(leaf).__eq__ is not object.__eq__:
        return leaf, tuple(fixed_key(getattr(leaf, field.name)) for field in dataclasses.fields(leaf) if field.compare)
    return type(leaf), leaf
