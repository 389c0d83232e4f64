"""Dims that equal one of their operands: min, max, broadcast and select."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence

from ..errors import ShapeError
from .bounds import at_most, is_nonnegative
from .polynomial import Atom, Dim, Expr, key_of


class Choice(Atom):
    name: str

    def __init__(self, operands: tuple[Dim, ...]) -> None:
        text, key = (f"{self.name}({', '.join(map(spell, operands))})" for spell in (str, key_of))
        super().__init__(text, operands, key)

    def cases(self) -> Sequence[Dim]:
        return self.operands

    @classmethod
    def flatten(cls, dims: Iterable[Dim]) -> list[Dim]:
        """The distinct operands, with those of nested atoms of the same kind taken in, in canonical order."""
        nested = (dim.atom.operands if isinstance(dim, Expr) and isinstance(dim.atom, cls) else [dim] for dim in dims)
        return sorted({operand for operands in nested for operand in operands}, key=key_of)

    @classmethod
    def among(cls, dims: Iterable[Dim], beats: Callable[[Dim, Dim], bool]) -> Dim:
        kept: list[Dim] = []
        for dim in cls.flatten(dims):
            if not any(beats(other, dim) for other in kept):
                kept = [other for other in kept if not beats(dim, other)] + [dim]
        return kept[0] if len(kept) == 1 else cls(tuple(kept)).dim


class Minimum(Choice):
    name = "min"

    def rebuild(self, *operands: Dim) -> Dim:
        return minimum(*operands)

    def bounds(self, *, upper: bool) -> Sequence[Dim]:
        return self.operands if upper else ()


class Maximum(Choice):
    name = "max"

    def rebuild(self, *operands: Dim) -> Dim:
        return maximum(*operands)

    def bounds(self, *, upper: bool) -> Sequence[Dim]:
        return () if upper else self.operands


class Broadcast(Choice):
    name = "broadcast"

    def rebuild(self, *operands: Dim) -> Dim:
        return broadcast(*operands)


class Select(Choice):
    name = "select"

    def rebuild(self, *operands: Dim) -> Dim:
        return select(*operands)

    def cases(self) -> Sequence[Dim]:
        return self.operands[1:]


@functools.lru_cache(maxsize=1 << 12, typed=True)
def minimum(*dims: Dim) -> Dim:
    return Minimum.among(dims, at_most)


@functools.lru_cache(maxsize=1 << 12, typed=True)
def maximum(*dims: Dim) -> Dim:
    return Maximum.among(dims, lambda larger, smaller: at_most(smaller, larger))


def clamp(dim: Dim, low: Dim, high: Dim) -> Dim:
    return minimum(maximum(dim, low), high)


def broadcast(*dims: Dim) -> Dim:
    """The size that all of `dims` stretch to. Beside a fixed size, the caller checks that the unknown ones fit."""
    sizes = [dim for dim in dict.fromkeys(dims) if dim != 1]
    sizes = Broadcast.flatten(sizes) if len(sizes) > 1 else sizes
    fixed = [size for size in sizes if isinstance(size, int)]
    if len(fixed) > 1:
        raise ShapeError(f"sizes {fixed[0]} and {fixed[1]} cannot be broadcast together")
    if fixed or len(sizes) < 2:
        return (fixed or sizes or [1])[0]
    return Broadcast.among(sizes, _absorbs)


def _absorbs(larger: Dim, smaller: Dim) -> bool:
    """Whether `larger` never stretches to `smaller`, as a length does not to `min(512, length)`."""
    return at_most(smaller, larger) and at_most(minimum(larger, 1), smaller)


def select(condition: Dim, if_nonnegative: Dim, if_negative: Dim) -> Dim:
    if if_nonnegative == if_negative or is_nonnegative(condition):
        return if_nonnegative
    if at_most(condition, -1):
        return if_negative
    return Select((condition, if_nonnegative, if_negative)).dim


FUNCTIONS: dict[str, Callable[..., Dim]] = {"min": minimum, "max": maximum, "broadcast": broadcast, "select": select}
