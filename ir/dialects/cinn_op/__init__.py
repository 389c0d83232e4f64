"""The primitives that move and combine elements, in the plain forms that the JIT reads, and the ops that group them.

Elementwise primitives, `full` and `transpose` have no other form than their `pd_op` one.
"""

from __future__ import annotations

from collections.abc import Sequence

from ... import dims
from ...core.attributes import Dims, Ints, Scalar
from ...core.definition import Trait, cinn_op
from ...core.inference import Inference, common_dtype, normal_axes, normal_axis, replaced, require_kind
from ...core.operations import Block
from ...core.types import INT64, Shape, TensorType, Type, size_of
from ...dims import Dim
from ...errors import ShapeError


def region_results(inputs: tuple[TensorType, ...], regions: tuple[Block, ...]) -> list[Type]:
    if len(regions) != 1 or tuple(value.type.on(None) for value in regions[0].arguments) != inputs:
        raise ShapeError("there must be one region, with an argument of each operand's type")
    return [value.type.on(None) for value in regions[0].yielded]


@cinn_op.define(Trait.ISOLATED)
def group(inputs: tuple[TensorType, ...], *, regions: tuple[Block, ...]) -> list[Type]:
    """Primitives that nothing else needs to run between."""
    return region_results(inputs, regions)


@cinn_op.define(Trait.ISOLATED)
def fusion(inputs: tuple[TensorType, ...], *, regions: tuple[Block, ...]) -> list[Type]:
    """Primitives that make one kernel."""
    return region_results(inputs, regions)


@cinn_op.define(Trait.GENERATOR)
def iota(check: Inference, *, shape: Dims, axis: int = 0, dtype: str = "int64") -> TensorType:
    """Each element is its own index along `axis`."""
    if not 0 <= axis < len(shape):
        raise ShapeError(f"axis {axis} is not one of {len(shape)} axes")
    return TensorType(check.sizes(shape), dtype)


@cinn_op.define(Trait.VIEW)
def reshape(check: Inference, x: TensorType, *, shape: Dims) -> TensorType:
    check.equal(x.size, size_of(shape), "a reshape keeps the number of elements")
    return x.with_shape(check.sizes(shape))


@cinn_op.define(Trait.VIEW)
def broadcast(check: Inference, x: TensorType, *, shape: Dims) -> TensorType:
    if x.rank > len(shape):
        raise ShapeError(f"cannot broadcast to the lower rank of {list(shape)}")
    for size, target in zip(reversed(x.shape), reversed(shape), strict=False):
        check.stretches(size, target)
    return x.with_shape(check.sizes(shape))


@cinn_op.define(Trait.VIEW)
def slice_(check: Inference, x: TensorType, *, starts: Dims, steps: Dims, shape: Dims) -> TensorType:
    """Element `i` of each axis is element `start + i * step` of `x`."""
    _one_for_each_axis(x.rank, starts, steps, shape)
    for size, start, step, count in zip(x.shape, starts, steps, shape, strict=True):
        for end in (start, start + (count - 1) * step):
            check.at_most(0, dims.select(count - 1, end, 0), "a slice starts inside its tensor")
            check.at_most(dims.select(count - 1, end + 1, 0), size, "a slice ends inside its tensor")
    return x.with_shape(check.sizes(shape))


@cinn_op.define(Trait.VIEW)
def reverse(x: TensorType, *, axis: Ints) -> TensorType:
    normal_axes(axis, x.rank)
    return x


@cinn_op.define(Trait.VIEW)
def windows(check: Inference, x: TensorType, *, axes: Ints, sizes: Ints, steps: Ints, dilations: Ints) -> TensorType:
    """Each of `axes` comes to count windows, and for each a new last axis runs along the window."""
    _one_for_each_axis(len(axes), sizes, steps, dilations)
    if min(*sizes, *steps, *dilations, 1) < 1:
        raise ShapeError("a window's sizes, steps and dilations must be positive")
    shape = list(x.shape)
    for axis, size, step, dilation in zip(normal_axes(axes, x.rank), sizes, steps, dilations, strict=True):
        reach = (size - 1) * dilation + 1
        check.at_most(reach, shape[axis], "a window must fit in its padded input")
        shape[axis] = (shape[axis] - reach) // step + 1
    return x.with_shape([*shape, *sizes])


@cinn_op.define(Trait.SELECTION)
def concat(check: Inference, xs: tuple[TensorType, ...], *, axis: int) -> TensorType:
    dtype, axis = common_dtype(*xs), normal_axis(axis, xs[0].rank)
    others = replaced(xs[0].shape, axis, 0)
    for x in xs:
        others = check.equal_shapes(others, replaced(x.shape, axis, 0), "joined tensors agree on the other axes")
        if x.rank <= axis:
            raise ShapeError(f"a tensor of rank {x.rank} has no axis {axis} to be joined on")
    return TensorType(replaced(others, axis, sum(x.shape[axis] for x in xs)), dtype)


@cinn_op.define(Trait.SELECTION)
def pad(check: Inference, x: TensorType, *, before: Dims, after: Dims, value: Scalar = 0) -> TensorType:
    _one_for_each_axis(x.rank, check.sizes(before), check.sizes(after))
    return x.with_shape(map(sum, zip(before, x.shape, after, strict=True)))


@cinn_op.define(Trait.SELECTION)
def gather(check: Inference, x: TensorType, indices: tuple[TensorType, ...], *, axis: int = 0) -> TensorType:
    """NumPy's `x[:, ..., i, j]`: indices of one shape, for as many axes from `axis` on. They may be negative."""
    axis = normal_axis(axis, x.rank)
    if not indices or axis + len(indices) > x.rank:
        raise ShapeError(f"{len(indices)} indices do not fit from axis {axis} on")
    shape = indices[0].shape
    for size, index in zip(x.shape[axis:], indices, strict=False):
        check.equal_shapes(shape, require_kind(index, "iu", "an index").shape, "the indices have one shape")
        check.at_most(dims.minimum(index.size, 1), size, "an empty axis cannot be indexed")
    return x.with_shape([*x.shape[:axis], *shape, *x.shape[axis + len(indices) :]])


@cinn_op.define(Trait.ELEMENTWISE)
def scale(x: TensorType, *, scale: float = 1.0, bias: float = 0.0, bias_after_scale: bool = True) -> TensorType:
    return require_kind(x, "iuf")


@cinn_op.define(Trait.ELEMENTWISE)
def logical_right_shift(check: Inference, x: TensorType, count: TensorType) -> TensorType:
    """Of int64, with zeros shifted in. The count is taken modulo 64."""
    if common_dtype(x, count) != INT64:
        raise ShapeError(f"the input cannot be of type {x.dtype}")
    return x.with_shape(check.broadcast(x.shape, count.shape))


def reduced_axes(axis: Sequence[int], rank: int) -> tuple[int, ...]:
    """No axis at all means every axis, as in Paddle."""
    return tuple(sorted(normal_axes(axis, rank) or range(rank)))


def reduced_shape(shape: Shape, axis: Sequence[int], keepdim: bool) -> Shape:
    axes = reduced_axes(axis, len(shape))
    return tuple(1 if number in axes else size for number, size in enumerate(shape) if keepdim or number not in axes)


def _reduce(x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
    return require_kind(x, "iuf").with_shape(reduced_shape(x.shape, axis, keepdim))


def _reduce_to_extreme(x: TensorType, *, axis: Ints = (), keepdim: bool = False) -> TensorType:
    """Over no elements the answer is the far end of the type's range. Of booleans these are `any` and `all`."""
    return x.with_shape(reduced_shape(x.shape, axis, keepdim))


reduce_sum, reduce_prod = (
    cinn_op.define(Trait.REDUCTION, name=name)(_reduce) for name in ("reduce_sum", "reduce_prod")
)
reduce_max, reduce_min = (
    cinn_op.define(Trait.REDUCTION, name=name)(_reduce_to_extreme) for name in ("reduce_max", "reduce_min")
)


ACCUMULATORS = {"float16": "float32", "bfloat16": "float32", "int8": "int32", "uint8": "int32"}  # by stored type


def split_equation(equation: str) -> tuple[str, str, str]:
    labels = equation.replace("->", ",").split(",")
    if len(labels) != 3 or any(len(set(part)) != len(part) for part in labels):
        raise ShapeError(f"{equation!r} is not of the form 'ik,kj->ij'")
    return labels[0], labels[1], labels[2]


@cinn_op.define(Trait.CONTRACTION)
def contract(check: Inference, x: TensorType, y: TensorType, *, equation: str, dtype: str | None = None) -> TensorType:
    """An einsum of two operands. Unlike a multiply and a sum, it may round each multiply-add once.

    With a `dtype`, the operands are stored narrow, and are multiplied and summed in that type.
    """
    *operand_labels, result_labels = split_equation(equation)
    sizes: dict[str, Dim] = {}
    for labels, operand in zip(operand_labels, (x, y), strict=True):
        _one_for_each_axis(operand.rank, labels)
        for label, size in zip(labels, operand.shape, strict=True):
            sizes[label] = check.equal(sizes.get(label, size), size, "contracted sizes must agree")
    if not set(result_labels) <= set(sizes):
        raise ShapeError(f"the result of {equation!r} has an axis that no operand has")
    stored = common_dtype(require_kind(x, "iuf"), y)
    if dtype is not None and dtype != ACCUMULATORS.get(stored.name):
        raise ShapeError(f"products of {stored} cannot be summed in {dtype}")
    return TensorType([sizes[label] for label in result_labels], dtype or stored)


def _one_for_each_axis(count: int, *lists: Sequence[object]) -> None:
    if any(len(entries) != count for entries in lists):
        raise ShapeError(f"each attribute needs one entry for each of {count} axes")
