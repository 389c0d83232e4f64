"""What shape rules have to work with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from .. import dims
from ..dims import Constraint, Dim, Symbol
from ..errors import ShapeError, UnsupportedError
from .attributes import Ints
from .types import Shape, TensorType, kind_of


class Inference:
    """Collects, for one op, what must be checked at run time and which symbols the op gives a value."""

    def __init__(self, new_symbol: Callable[[bool], Symbol], given: Iterable[Symbol] = ()) -> None:
        self.constraints: list[Constraint] = []
        self.symbols: list[Symbol] = []
        self._new_symbol = new_symbol
        self._given: Iterator[Symbol] = iter(given)  # a parsed or rebuilt op keeps its symbols' names

    def unknown(self, *, signed: bool = False) -> Dim:
        """A dim that only running the op reveals."""
        return self.defines(next(self._given, None) or self._new_symbol(signed))

    def defines(self, symbol: Symbol) -> Dim:
        self.symbols.append(symbol)
        return symbol.dim

    def require(self, constraint: Constraint) -> None:
        if constraint.is_refuted():
            raise ShapeError(str(constraint))
        if not constraint.is_proved():
            self.constraints.append(constraint)

    def equal(self, left: Dim, right: Dim, reason: str) -> Dim:
        """Require two dims to agree, and return the one that says more."""
        self.require(Constraint(left, "equal", right, reason))
        return right if isinstance(right, int) else left

    def equal_shapes(self, left: Shape, right: Shape, reason: str) -> Shape:
        if len(left) != len(right):
            raise ShapeError(f"{reason}: {list(left)} and {list(right)} differ in rank")
        return tuple(self.equal(*pair, reason) for pair in zip(left, right, strict=True))

    def at_most(self, smaller: Dim, larger: Dim, reason: str) -> None:
        self.require(Constraint(smaller, "be at most", larger, reason))

    def sizes(self, shape: Iterable[Dim]) -> Shape:
        shape = tuple(shape)
        for dim in shape:
            self.at_most(0, dim, "a size cannot be negative")
        return shape

    def stretches(self, size: Dim, target: Dim) -> None:
        if size != target and size != 1:
            self.require(Constraint(size, "be 1 or equal", target, "sizes must broadcast"))

    def broadcast(self, *shapes: Shape) -> Shape:
        rank = max(map(len, shapes), default=0)
        result = []
        for sizes in zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True):
            result.append(dims.broadcast(*sizes))
            for size in sizes:
                self.stretches(size, result[-1])
        return tuple(result)


def normal_axis(axis: int, rank: int) -> int:
    """An axis counted from the front. A 0-d tensor takes 0 and -1, as in Paddle."""
    count = max(rank, 1)
    if not -count <= axis < count:
        raise ShapeError(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % count


def normal_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    normal = tuple(normal_axis(axis, rank) for axis in axes)
    if len(set(normal)) != len(normal):
        raise ShapeError(f"an axis is repeated in {list(axes)}")
    return normal if rank else ()


def replaced(shape: Sequence[Dim], axis: int, *sizes: Dim) -> Shape:
    """`shape` with the dim at `axis` replaced by any number of others."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def require_rank(x: TensorType, rank: int, name: str = "the input") -> None:
    if x.rank != rank:
        raise ShapeError(f"{name} must have rank {rank}, not {x.rank}")


def require_kind(x: TensorType, kinds: str, name: str = "the input") -> TensorType:
    """`kinds` holds NumPy's letters: b for bool, i and u for integers, f for floats, c for complex numbers."""
    if kind_of(x.dtype) not in kinds:
        raise ShapeError(f"{name} cannot be of type {x.dtype}")
    return x


def common_dtype(*tensors: TensorType) -> np.dtype:
    if not tensors:
        raise ShapeError("at least one operand is needed")
    if any(tensor.dtype != tensors[0].dtype for tensor in tensors):
        raise ShapeError("the operands must have one element type")
    return tensors[0].dtype


def fixed_sizes(shape: Sequence[Dim], what: str) -> Ints:
    if not all(isinstance(size, int) for size in shape):
        raise UnsupportedError(f"{what} must have a fixed size, not {list(shape)}")
    return tuple(map(int, shape))


def reduced_axes(axis: Sequence[int], rank: int) -> tuple[int, ...]:
    """No axis at all means every axis, as in Paddle."""
    return tuple(sorted(normal_axes(axis, rank) or range(rank)))


def reduced_shape(shape: Shape, axis: Sequence[int], keepdim: bool) -> Shape:
    axes = reduced_axes(axis, len(shape))
    return tuple(1 if number in axes else size for number, size in enumerate(shape) if keepdim or number not in axes)


def require_one_for_each_axis(count: int, *lists: Sequence[object]) -> None:
    if any(len(entries) != count for entries in lists):
        raise ShapeError(f"each attribute needs one entry for each of {count} axes")
