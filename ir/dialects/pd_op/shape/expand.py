"""Ops that repeat elements."""

from __future__ import annotations

from .... import dims
from ....core.attributes import Dims, Ints
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, normal_axis, replaced, require_kind, require_rank
from ....core.operations import Value, flatten
from ....core.types import Shape, TensorType
from ....dims import Dim
from ....errors import ShapeError
from ... import cinn_op
from .reshape import along_axis, by_sign


def _with_rank(shape: Shape, rank: int) -> Shape:
    return (1,) * (rank - len(shape)) + shape


@pd_op.define()
def tile(check: Inference, x: TensorType, *, repeat_times: Dims) -> TensorType:
    pairs = zip(_with_rank(check.sizes(repeat_times), x.rank), _with_rank(x.shape, len(repeat_times)), strict=True)
    return x.with_shape(times * size for times, size in pairs)


@tile.decomposition
def _(b: Builder, x: Value, *, repeat_times: Dims, result: TensorType) -> Value:
    pairs = list(zip(_with_rank(repeat_times, result.rank), _with_rank(x.shape, result.rank), strict=True))
    spaced = b.cinn.reshape(x, list(flatten([(1, size) for _, size in pairs])))
    return b.cinn.reshape(b.cinn.broadcast(spaced, list(flatten(pairs))), result.shape)


@pd_op.define()
def expand_as(check: Inference, x: TensorType, y: TensorType | None = None, *, target_shape: Ints = ()) -> TensorType:
    return cinn_op.broadcast.infer(check, x, shape=target_shape if y is None else y.shape)


@expand_as.to_cinn
def _(b: Builder, x: Value, y: Value | None, *, result: TensorType) -> Value:
    return b.cinn.broadcast(x, result.shape)


@pd_op.define()
def broadcast_tensors(check: Inference, xs: tuple[TensorType, ...]) -> list[TensorType]:
    shape = check.broadcast(*(x.shape for x in xs))
    return [x.with_shape(shape) for x in xs]


@broadcast_tensors.decomposition
def _(b: Builder, xs: tuple[Value, ...], *, result: TensorType) -> list[Value]:
    return [b.cinn.broadcast(x, result.shape) for x in xs]


@pd_op.define()
def meshgrid(xs: tuple[TensorType, ...]) -> list[TensorType]:
    if any(x.rank > 1 for x in xs):
        raise ShapeError("a mesh is made of vectors")
    return [x.with_shape(line.size for line in xs) for x in xs]


@meshgrid.decomposition
def _(b: Builder, xs: tuple[Value, ...], *, result: TensorType) -> list[Value]:
    return [b.cinn.broadcast(along_axis(b, x, axis, len(xs)), result.shape) for axis, x in enumerate(xs)]


def _repeated_axis(x: TensorType, axis: int) -> int:
    if not x.rank:
        raise ShapeError("a 0-d tensor has no axis to be repeated along")
    return normal_axis(axis, x.rank)


@pd_op.define()
def repeat_interleave(
    check: Inference, x: TensorType, *, repeats: int, axis: int = 0, output_size: int = -1
) -> TensorType:
    axis = _repeated_axis(x, axis)
    if output_size > 0:
        check.equal(x.shape[axis] * repeats, output_size, "output_size is the size of the repeated axis")
    return x.with_shape(check.sizes(replaced(x.shape, axis, x.shape[axis] * repeats)))


@repeat_interleave.decomposition
def _(b: Builder, x: Value, *, repeats: int, axis: int) -> Value:
    return repeated(b, x, axis % x.rank, repeats)


@pd_op.define()
def repeat_interleave_with_tensor_index(
    check: Inference, x: TensorType, repeats: TensorType, *, axis: int = 0, output_size: int = -1
) -> TensorType:
    axis, size = _repeated_axis(x, axis), check.unknown()
    require_rank(require_kind(repeats, "iu", "repeats"), 1, "repeats")
    check.equal(repeats.size, x.shape[axis], "there is a count for each element of the axis")
    if output_size > 0:
        check.equal(size, output_size, "output_size is the size of the repeated axis")
    return x.with_shape(replaced(x.shape, axis, size))


@pd_op.define()
def expand(check: Inference, x: TensorType, *, shape: Dims, exact: bool = False) -> TensorType:
    """A -1 keeps the size of that axis. `exact` is as for `reshape`."""
    if exact:
        return cinn_op.broadcast.infer(check, x, shape=shape)
    if x.rank > len(shape):
        raise ShapeError(f"cannot expand to the lower rank of {list(shape)}")
    own = (1,) * (len(shape) - x.rank) + x.shape
    result = [by_sign(entry, dims.maximum(entry, 1), 0, size) for entry, size in zip(shape, own, strict=True)]
    for size, target in zip(own, result, strict=True):
        check.stretches(size, target)
    return x.with_shape(check.sizes(result))


@expand.to_cinn
def _(b: Builder, x: Value, *, result: TensorType) -> Value:
    return b.cinn.broadcast(x, result.shape)


def repeated(b: Builder, x: Value, axis: int, times: Dim) -> Value:
    """Each element along `axis`, `times` in a row."""
    size = x.shape[axis]
    column = b.cinn.reshape(x, replaced(x.shape, axis, size, 1))
    copies = b.cinn.broadcast(column, replaced(x.shape, axis, size, times))
    return b.cinn.reshape(copies, replaced(x.shape, axis, size * times))
