"""Cross, Kronecker and bilinear products."""

from __future__ import annotations

import itertools

from .... import dims
from ....core.builder import Builder
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, normal_axis, require_kind, require_rank
from ....core.operations import Value
from ....core.types import Shape, TensorType, size_of
from ....dims import Dim
from ....errors import ShapeError

_ANY_AXIS = 9  # how Paddle asks for the first axis of size 3


def cross_axis(shape: Shape, axis: int) -> int:
    if axis != _ANY_AXIS:
        return normal_axis(axis, len(shape))
    if 3 not in shape:
        raise ShapeError("a cross product needs an axis whose size is fixed at 3")
    return shape.index(3)


@pd_op.define()
def cross(check: Inference, x: TensorType, y: TensorType, *, axis: int = _ANY_AXIS) -> TensorType:
    shape = check.equal_shapes(x.shape, y.shape, "a cross product's operands have one shape")
    number = cross_axis(x.shape, axis)
    check.equal(shape[number], 3, "a cross product is of vectors of three elements")
    for size in x.shape[:number] if axis == _ANY_AXIS else ():
        check.at_most(1, dims.maximum(size - 3, 3 - size), "with no axis named, no earlier one may have a size of 3")
    return TensorType(shape, common_dtype(require_kind(x, "iufc"), y))


@cross.decomposition
def _(b: Builder, x: Value, y: Value, *, axis: int, result: TensorType) -> Value:
    axis = cross_axis(x.shape, axis)
    x, y = (b.cinn.reshape(operand, result.shape) for operand in (x, y))
    return b.roll(x, -1, axis) * b.roll(y, 1, axis) - b.roll(x, 1, axis) * b.roll(y, -1, axis)


def _paired_sizes(left: Shape, right: Shape) -> list[tuple[Dim, Dim]]:
    return list(itertools.zip_longest(left[::-1], right[::-1], fillvalue=1))[::-1]


@pd_op.define()
def kron(x: TensorType, y: TensorType) -> TensorType:
    return TensorType(map(size_of, _paired_sizes(x.shape, y.shape)), common_dtype(require_kind(x, "iufc"), y))


@kron.decomposition
def _(b: Builder, x: Value, y: Value, *, result: TensorType) -> Value:
    pairs = _paired_sizes(x.shape, y.shape)
    blocks = b.cinn.reshape(x, [size for outer, _ in pairs for size in (outer, 1)])
    within = b.cinn.reshape(y, [size for _, inner in pairs for size in (1, inner)])
    return b.cinn.reshape(blocks * within, result.shape)


@pd_op.define()
def bilinear(
    check: Inference, x: TensorType, y: TensorType, weight: TensorType, bias: TensorType | None = None
) -> TensorType:
    """For each pair of rows, and each matrix of `weight`: `x @ matrix @ y`."""
    require_rank(require_kind(x, "f"), 2)
    require_rank(y, 2)
    check.equal_shapes(weight.shape[1:], (x.shape[1], y.shape[1]), "each matrix of the weight fits both inputs")
    if bias:
        check.equal(bias.size, weight.shape[0], "each output has a bias")
    rows = check.equal(x.shape[0], y.shape[0], "both inputs have one batch")
    return TensorType([rows, weight.shape[0]], common_dtype(x, y, weight, bias or x))


@bilinear.decomposition
def _(b: Builder, x: Value, y: Value, weight: Value, bias: Value | None, *, result: TensorType) -> Value:
    total = b.einsum([x, weight, y], "bi,oij,bj->bo")
    return b.cinn.reshape(total + b.cinn.reshape(bias, weight.shape[:1]) if bias else total, result.shape)
