"""Ops that cut a tensor into several along one axis."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from ....core import limits
from ....core.attributes import Dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, fixed_sizes, normal_axis, replaced
from ....core.operations import Operation, Value
from ....core.types import TensorType
from ....dims import Dim
from ....errors import ShapeError
from .slice import sliced


def _cut_axis(x: TensorType, axis: int) -> int:
    if not x.rank:
        raise ShapeError("a 0-d tensor has no axis to be cut along")
    return normal_axis(axis, x.rank)


def section_sizes(size: Dim, sections: Dims) -> list[Dim]:
    """One -1 takes what is left."""
    if not sections or sections.count(-1) > 1:
        raise ShapeError(f"{list(sections)} are not sections to split into")
    return [size - sum(sections) - 1 if section == -1 else section for section in sections]


@pd_op.define()
def split(check: Inference, x: TensorType, *, sections: Dims, axis: int = 0) -> list[TensorType]:
    axis = _cut_axis(x, axis)
    sizes = check.sizes(section_sizes(x.shape[axis], sections))
    check.equal(sum(sizes), x.shape[axis], "the sections add up to the axis")
    return [x.with_shape(replaced(x.shape, axis, size)) for size in sizes]


@pd_op.define()
def split_with_num(check: Inference, x: TensorType, *, axis: int = 0, num: int) -> list[TensorType]:
    if num < 1:
        raise ShapeError("a tensor is split into at least one part")
    limits.LIST.check(num)
    return split.infer(check, x, sections=(x.shape[_cut_axis(x, axis)] // num,) * num, axis=axis)


@pd_op.define()
def unstack(check: Inference, x: TensorType, *, axis: int = 0, num: int = 0) -> list[TensorType]:
    """A `num` of 0 is the size of the axis, which must then be fixed."""
    axis = _cut_axis(x, axis)
    count = num if num > 0 else fixed_sizes([x.shape[axis]], "an axis that is taken apart")[0]
    limits.LIST.check(count)
    check.equal(x.shape[axis], count, "there is a result for each element of the axis")
    return [x.with_shape(replaced(x.shape, axis))] * count


@pd_op.define()
def unbind(check: Inference, x: TensorType, *, axis: int = 0) -> list[TensorType]:
    return unstack.infer(check, x, axis=axis)


def _parts(b: Builder, x: Value, axis: int, sizes: Sequence[Dim]) -> list[Value]:
    starts = itertools.accumulate(sizes, initial=0)
    return [sliced(b, x, {axis % x.rank: (start, 1, size)}) for start, size in zip(starts, sizes, strict=False)]


@split.decomposition
def _(b: Builder, x: Value, *, sections: Dims, axis: int) -> list[Value]:
    return _parts(b, x, axis, section_sizes(x.shape[axis], sections))


@split_with_num.decomposition
def _(b: Builder, x: Value, *, axis: int, num: int) -> list[Value]:
    return _parts(b, x, axis, [x.shape[axis] // num] * num)


@unbind.decomposition
@unstack.decomposition
def _(b: Builder, x: Value, *, axis: int, result: TensorType, num: int = 0) -> list[Value]:
    count = num if num > 0 else int(x.shape[axis])
    return [b.cinn.reshape(part, result.shape) for part in _parts(b, x, axis, [1] * count)]


@split.folding
@split_with_num.folding
@unbind.folding
@unstack.folding
def _(op: Operation, x: np.ndarray) -> list[np.ndarray]:
    sizes = [int(part.shape[op["axis"]]) if part.rank == x.ndim else 1 for part in op.results]
    return np.split(x, np.cumsum(sizes[:-1], dtype=int), op["axis"])
