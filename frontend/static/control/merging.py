"""What a cell holds where two paths meet. The parts in which they differ become values of the `if` or the `while`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....ir.core.operations import Value
from ....ir.dims import Dim
from ...tracing import Live, Size, Trace, Traced, cast, python_type, to_value
from ...tracing.storage import Doubt, Storage
from ...tracing.trees import Structure, put_together, take_apart
from ..capture.kinds import MISSING, is_constant
from .state import FunctionState, StateCell, reachable

_PYTHON_NUMBERS = (bool, int, float, complex)


@dataclass(frozen=True)
class Varying:
    """An array or a number that differs between paths."""

    dtype: np.dtype
    shape: tuple[Dim | None, ...]  # None where the sizes differ too
    weak: type | None
    is_scalar: bool
    other: type | None = None  # the narrower Python type that it has on some paths

    def __str__(self) -> str:
        if self.is_scalar:
            return f"a number of type {self.weak.__name__ if self.weak else self.dtype}"
        return f"an array of {self.dtype} with {len(self.shape)} axes"

    def value_of(self, leaf: Any, trace: Trace) -> Value:
        """`MISSING` is for a path on which nothing reads it."""
        with trace.in_rule():
            if leaf is MISSING:
                return trace.builder.full([dim or 0 for dim in self.shape], 0, self.dtype)
            return to_value(cast(leaf, self.dtype))

    def stand_in(self, value: Value, trace: Trace, loop: Any = None) -> Traced:
        traced = Traced(value, trace, self.weak)
        traced.is_scalar, traced.other_type = self.is_scalar, self.other and (self.other, loop)
        return traced


def varying(leaf: Any) -> Varying | None:
    if isinstance(leaf, Varying):
        return leaf
    if isinstance(leaf, Traced):
        return Varying(leaf.dtype, leaf.type.shape, leaf.weak, leaf.is_scalar, leaf.other_type and leaf.other_type[0])
    if isinstance(leaf, Size | Live | np.number | np.bool_) or type(leaf) in _PYTHON_NUMBERS:
        kind = python_type(leaf)
        return Varying(np.dtype(kind), (), kind if kind in _PYTHON_NUMBERS else None, True)
    return None


def joined_leaves(first: Any, second: Any) -> Varying | None:
    """A Python number takes the type of a NumPy scalar on the other path, as it would in arithmetic with it."""
    a, b = varying(first), varying(second)
    if a is None or b is None or len(a.shape) != len(b.shape):
        return None
    if not a.weak and not b.weak:
        shape = tuple(one if one == other else None for one, other in zip(a.shape, b.shape, strict=True))
        return (
            Varying(a.dtype, shape, None, a.is_scalar or b.is_scalar, a.other or b.other)
            if a.dtype == b.dtype
            else None
        )
    dtype = np.result_type(*(each.weak() if each.weak else each.dtype for each in (a, b)))
    for number in (first, second):
        if type(number) is int and dtype.kind in "iu" and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max:
            return None
    weak = max(a.weak, b.weak, key=_PYTHON_NUMBERS.index) if a.weak and b.weak else None
    others = (kind for each in (a, b) for kind in (each.other, each.weak) if kind and kind is not weak)
    return Varying(dtype, (), weak, True, min(others, key=_PYTHON_NUMBERS.index, default=None))


def _is_same(first: Any, second: Any) -> bool:
    if first is second:
        return True
    is_comparable = is_constant(first) or isinstance(first, Size)
    if isinstance(first, Size) and isinstance(second, Size):
        return first.dim == second.dim
    return is_comparable and type(first) is type(second) and repr(first) == repr(second)


@dataclass(frozen=True, eq=False)
class Merged:
    """Nested values, whose leaves are the same on every path or else `Varying`."""

    structure: Structure | None
    leaves: list[Any]

    @staticmethod
    def of(value: Any) -> Merged:
        leaves, structure = take_apart(value)
        return Merged(structure, leaves)

    @staticmethod
    def with_placeholder(value: Any, trace: Trace) -> Merged:
        """For a value that one path sets, and that nothing reads after the other."""

        def on_leaf(leaf: Any) -> Any:
            if not isinstance(leaf, Traced | Size) or (kind := varying(leaf)) is None:
                return leaf
            return replace(
                kind, shape=tuple(dim if dim is not None and trace.knows(dim) else None for dim in kind.shape)
            )

        merged = Merged.of(value)
        return Merged(merged.structure, list(map(on_leaf, merged.leaves)))

    @property
    def varying(self) -> list[Varying]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Varying)]

    def is_like(self, other: Merged) -> bool:
        pairs = zip(self.leaves, other.leaves, strict=True)
        return all(a == b if isinstance(a, Varying) and isinstance(b, Varying) else a is b for a, b in pairs)

    def joined(self, value: Any, name: str, loop: Any = None) -> Merged | Doubt:
        other, leaves = Merged.of(value), []
        if other.structure != self.structure:
            return _mismatch(name, self.filled(iter(self.varying)), value, loop)
        for first, second in zip(self.leaves, other.leaves, strict=True):
            if doubts := [leaf for leaf in (first, second) if isinstance(leaf, Doubt)]:
                return doubts[0]
            leaves.append(first if (is_same := _is_same(first, second)) else joined_leaves(first, second))
            if not is_same and leaves[-1] is None:
                return _mismatch(name, first, second, loop)
        return Merged(self.structure, leaves)

    def parts_of(self, value: Any) -> list[Any]:
        """The leaves of `value` that stand where ours vary."""
        given = [MISSING] * len(self.leaves) if value is MISSING else take_apart(value)[0]
        return [leaf for ours, leaf in zip(self.leaves, given, strict=True) if isinstance(ours, Varying)]

    def filled(self, parts: Iterator[Any]) -> Any:
        return put_together(
            self.structure, [next(parts) if isinstance(leaf, Varying) else leaf for leaf in self.leaves]
        )


def _mismatch(name: str, first: Any, second: Any, loop: Any) -> Doubt:
    def described(value: Any) -> str:
        if value is MISSING or value is None:
            return "None" if value is None else "not set"
        return str(varying(value) or (repr(value) if is_constant(value) else f"a {type(value).__name__}"))

    return Doubt(
        f"{name} is {described(first)} on one path and {described(second)} on another, and the data decides which. "
        "Give it numbers or arrays of one element type and rank, nested alike, on every path",
        loop,
    )


def name_of(cell: StateCell) -> str:
    name = getattr(cell.key, "name", cell.key)
    return "the result" if str(name).startswith("%") else f"`{name}`"


def root_of(leaf: Any) -> Storage | None:
    return leaf.storage.root if isinstance(leaf, Traced) and not leaf.is_scalar else None


def shared_doubt(loop: Any = None) -> Doubt:
    return Doubt(
        "an array or a list is changed after a branch or a loop that may have made it the same as another, and then "
        "that other is used. Take a .copy() where one is assigned to the other",
        loop,
    )


def link_twins(stand_in: Traced, roots: Sequence[Storage], doubt: Doubt) -> None:
    """Notes that an array may be any of these, or anything that they may be."""
    for root in {*roots, *(twin for each in roots for twin in each.twins)} - {stand_in.storage}:
        stand_in.storage.twins[root] = root.twins[stand_in.storage] = doubt
        stand_in.storage.why_read_only = stand_in.storage.why_read_only or root.why_read_only


def freeze(state: FunctionState, values: Sequence[Any], doubt: Doubt) -> None:
    state.frozen += [(each, each.copy(), doubt) for each in containers_in(values)]


def containers_in(values: Sequence[Any]) -> list[Any]:
    return [each for each in reachable(values) if type(each) in (list, dict)]
