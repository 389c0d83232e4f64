"""Ops that rearrange elements by fixed rules."""

from __future__ import annotations

from typing import Literal

import numpy as np

from .....ir import dims
from .....ir.core import limits
from .....ir.core.attributes import Ints
from .....ir.core.contents import uniform_value
from .....ir.core.inference import normal_axes
from .....ir.core.operations import Value
from .....ir.core.types import BOOL, INT64, TensorType, size_of
from .....ir.dialects.pd_op.shape.reshape import by_sign
from .....ir.dims import Dim, Expr
from .....ir.errors import ShapeError
from ..elements import AnyTensor, held
from ..folding import FoldingBuilder
from ..operands import IntsOrValue, axis_of, cut, expanded, known_numbers, padded, positions, reshaped, sizes_in
from ..rules import rule

PadMode = Literal["constant", "reflect", "edge", "wrap"]
BlockOrder = Literal["DCR", "CRD"]


@rule("Shape", narrow="reads")
def shape(b: FoldingBuilder, x: AnyTensor, *, start: int = 0, end: int | None = None) -> Value:
    sizes = held(x).shape[start:end]
    return b.literal(sizes, TensorType([len(sizes)], INT64))


@rule("Size", narrow="reads")
def size(b: FoldingBuilder, x: AnyTensor) -> Value:
    return b.full((), held(x).tensor.size, INT64)


@rule("Reshape", narrow="moves")
def reshape(b: FoldingBuilder, x: Value, shape: Value, *, allowzero: bool = False) -> Value:
    """A 0 copies the size of that axis, even of an empty tensor, and one -1 takes what is left."""
    entries = sizes_in(b, shape)
    if entries.count(-1) > 1 or any(isinstance(entry, int) and entry < -1 for entry in entries):
        raise ShapeError(f"{list(entries)} is not a shape to reshape to")
    copies = [0 if allowzero or axis >= x.rank else x.shape[axis] for axis in range(len(entries))]
    given = [_by_sign(entry, dims.maximum(entry, 1), copy, 1) for entry, copy in zip(entries, copies, strict=True)]
    if -1 in entries:
        rest = x.tensor.size // size_of(given)
    else:  # only a run can tell whether an entry is -1
        rest = x.tensor.size // dims.maximum(size_of(given), 1) if given != list(entries) else 0
    return reshaped(b, x, [_by_sign(entry, size, size, rest) for entry, size in zip(entries, given, strict=True)])


def _by_sign(entry: Dim, positive: Dim, zero: Dim, negative: Dim) -> Dim:
    """The size of a tensor is taken as it is, even if data decided it."""
    return entry if isinstance(entry, Expr) and dims.is_nonnegative(entry) else by_sign(entry, positive, zero, negative)


@rule("Flatten", narrow="moves")
def flatten(b: FoldingBuilder, x: Value, *, axis: int = 1) -> Value:
    if not -x.rank <= axis <= x.rank:
        raise ShapeError(f"axis {axis} is out of range for a tensor of rank {x.rank}")
    return reshaped(b, x, [size_of(x.shape[:axis]), size_of(x.shape[axis:])])


@rule("Squeeze", narrow="moves")
def squeeze(b: FoldingBuilder, x: Value, axes: IntsOrValue = None) -> Value:
    if not (named := normal_axes(known_numbers(b, axes, "the axes"), x.rank)):
        return x if isinstance(axes, Value) else _without_ones(b, x)
    return reshaped(b, x, [size for axis, size in enumerate(x.shape) if axis not in named])


def _without_ones(b: FoldingBuilder, x: Value) -> Value:
    """A dynamic axis stays. All that follows is built for that rank, so a run in which its size is 1 has to fail."""
    kept = [size for size in x.shape if size != 1]
    if (ones := sum(dims.select(size - 2, 0, dims.select(size - 1, 1, 0)) for size in kept)) != 0:
        x = reshaped(b, x, [x.tensor.size + ones])
    return reshaped(b, x, kept)


@rule("Unsqueeze", narrow="moves")
def unsqueeze(b: FoldingBuilder, x: Value, axes: IntsOrValue) -> Value:
    numbers, sizes = known_numbers(b, axes, "the axes"), iter(x.shape)
    new = normal_axes(numbers, rank := x.rank + len(numbers))
    return reshaped(b, x, [1 if axis in new else next(sizes) for axis in range(rank)])


@rule("Transpose", narrow="moves")
def transpose(b: FoldingBuilder, x: Value, *, perm: Ints = ()) -> Value:
    return b.transpose(x, perm or range(x.rank)[::-1])


@rule("Expand")
def expand(b: FoldingBuilder, x: Value, shape: Value) -> Value:
    """The shape and the tensor broadcast against each other."""
    sizes = sizes_in(b, shape)
    rank = max(x.rank, len(sizes))
    return expanded(b, x, map(dims.broadcast, *((1,) * (rank - len(each)) + each for each in (x.shape, sizes))))


@rule("Tile")
def tile(b: FoldingBuilder, x: Value, repeats: Value) -> Value:
    if len(times := sizes_in(b, repeats)) != x.rank:
        raise ShapeError("there must be a count for each axis")
    return b.tile(x, times)


@rule("Concat")
def concat(b: FoldingBuilder, *xs: Value, axis: int) -> Value:
    return xs[0] if len(xs) == 1 else b.concat(xs, axis)


@rule("Split")
def split(
    b: FoldingBuilder, x: Value, split: IntsOrValue = None, *, axis: int = 0, num_outputs: int = 0, outputs: int
) -> list[Value]:
    """With no sizes the parts are equal. If `num_outputs` counts them, the last may be shorter."""
    extent, count = x.shape[axis_of(axis, x)], num_outputs or outputs
    limits.LIST.check(count)
    if sections := sizes_in(b, split):
        return list(b.split(x, sections, axis))
    if not num_outputs:
        return list(b.split_with_num(x, axis, count))
    each = dims.ceil_divide(extent, count)
    return list(b.split(x, [dims.clamp(extent - number * each, 0, each) for number in range(count)], axis))


@rule("Slice")
def slice_(
    b: FoldingBuilder,
    x: Value,
    starts: IntsOrValue,
    ends: IntsOrValue,
    axes: IntsOrValue = None,
    steps: Value | None = None,
) -> Value:
    firsts, lasts = sizes_in(b, starts), sizes_in(b, ends)
    numbers = normal_axes(known_numbers(b, axes, "the axes") or range(len(firsts)), x.rank)
    strides = known_numbers(b, steps, "the steps") or (1,) * len(firsts)
    if all(stride == 1 for stride in strides):
        return b.slice(x, firsts, lasts, numbers)
    # Going backwards, a start before the first element means that element, where in Python it means none.
    bounds = zip(firsts, strides, numbers, strict=True)
    firsts = [first if stride > 0 else dims.maximum(first, -x.shape[axis]) for first, stride, axis in bounds]
    return b.strided_slice(x, firsts, lasts, strides, numbers)


@rule("Pad")
def pad_by_attributes(
    b: FoldingBuilder, x: Value, *, pads: Ints, mode: PadMode = "constant", value: float = 0.0
) -> Value:
    return pad(b, x, pads, b.full((), value, x.dtype), mode=mode)


@rule("Pad", since=11)
def pad(
    b: FoldingBuilder,
    x: Value,
    pads: IntsOrValue,
    fill: Value | None = None,
    axes: Value | None = None,
    *,
    mode: PadMode = "constant",
) -> Value:
    numbers = normal_axes(known_numbers(b, axes, "the axes") if axes else range(x.rank), x.rank)
    if len(amounts := sizes_in(b, pads)) != 2 * len(numbers):
        raise ShapeError(f"pads needs two entries for each of {len(numbers)} axes")
    margins = dict(zip(numbers, zip(amounts[: len(numbers)], amounts[len(numbers) :], strict=True), strict=True))
    if mode != "constant":
        for axis, (before, after) in margins.items():
            x = x if (before, after) == (0, 0) else _continued(b, x, axis, before, after, mode)
        return x
    if fill is None or fill.tensor.size == 0:
        return padded(b, x, margins)
    if (number := uniform_value(fill)) is not None:
        return padded(b, x, margins, number)
    return b.where(padded(b, b.full(x.shape, True, BOOL), margins), padded(b, x, margins), reshaped(b, fill, ()))


def _continued(b: FoldingBuilder, x: Value, axis: int, before: Dim, after: Dim, mode: str) -> Value:
    """What a negative amount crops is gone before the rest is mirrored or repeated."""
    start, end = dims.maximum(-before, 0), x.shape[axis] + dims.minimum(after, 0)
    place, extent = positions(b, before + x.shape[axis] + after) - dims.maximum(before, 0), end - start
    if mode == "edge":
        place = b.clip(place, 0, extent - 1)
    elif mode == "wrap":
        place = place % dims.maximum(extent, 1)
    else:
        place = (extent - 1) - b.abs(place % dims.maximum(2 * extent - 2, 1) - (extent - 1))
    return b.gather(x if extent == x.shape[axis] else cut(b, x, axis, start, end), place, axis)


@rule("Trilu")
def triangle(b: FoldingBuilder, x: Value, k: Value | None = None, *, upper: bool = True) -> Value:
    rows, columns = (positions(b, size, axis, 2) for axis, size in enumerate([x.shape[-2], x.shape[-1]]))
    diagonal = reshaped(b, k, ()) if k else 0
    is_kept = columns - rows >= diagonal if upper else columns - rows <= diagonal
    return b.where(is_kept, x, b.full((), 0, x.dtype))


_TO_SPACE = {"DCR": (0, 3, 4, 1, 5, 2), "CRD": (0, 1, 4, 2, 5, 3)}


@rule("DepthToSpace")
def depth_to_space(b: FoldingBuilder, x: Value, *, blocksize: int, mode: BlockOrder = "DCR") -> Value:
    batch, channels, height, width = x.shape
    depth = channels // blocksize**2
    split = [blocksize, blocksize, depth] if mode == "DCR" else [depth, blocksize, blocksize]
    blocks = b.transpose(reshaped(b, x, [batch, *split, height, width]), _TO_SPACE[mode])
    return reshaped(b, blocks, [batch, depth, height * blocksize, width * blocksize])


@rule("SpaceToDepth")
def space_to_depth(b: FoldingBuilder, x: Value, *, blocksize: int, mode: BlockOrder = "DCR") -> Value:
    batch, depth, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    blocks = b.transpose(
        reshaped(b, x, [batch, depth, rows, blocksize, columns, blocksize]), np.argsort(_TO_SPACE[mode])
    )
    return reshaped(b, blocks, [batch, depth * blocksize**2, rows, columns])
