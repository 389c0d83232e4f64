"""Matrix products."""

from __future__ import annotations

import string

from ....core.builder import Builder
from ....core.definition import Trait, pd_op
from ....core.inference import Inference, common_dtype, require_kind, require_rank
from ....core.operations import Value
from ....core.types import TensorType
from ....errors import ShapeError
from ... import cinn_op


def _matrix_labels(rank: int, labels: str, transposed: bool) -> str:
    """The labels of an operand's last axes, of which `k` is contracted. A vector has only that one."""
    return "k" if rank == 1 else labels[::-1] if transposed else labels


@pd_op.define(Trait.BILINEAR)
def matmul(
    check: Inference, x: TensorType, y: TensorType, *, transpose_x: bool = False, transpose_y: bool = False
) -> TensorType:
    if not x.rank or not y.rank:
        raise ShapeError("a matrix product needs operands with at least one axis")
    left = dict(zip(_matrix_labels(x.rank, "ik", transpose_x), x.shape[-2:], strict=True))
    right = dict(zip(_matrix_labels(y.rank, "kj", transpose_y), y.shape[-2:], strict=True))
    check.equal(left.pop("k"), right.pop("k"), "the contracted sizes of a matrix product must agree")
    batch = check.broadcast(x.shape[:-2], y.shape[:-2])
    return TensorType([*batch, *left.values(), *right.values()], common_dtype(require_kind(x, "iufc"), y))


@matmul.to_cinn
def _(b: Builder, x: Value, y: Value, *, transpose_x: bool, transpose_y: bool, result: TensorType) -> Value:
    left, right = _matrix_labels(x.rank, "ik", transpose_x), _matrix_labels(y.rank, "kj", transpose_y)
    kept = (left + right).replace("k", "")
    batch = result.shape[: result.rank - len(kept)]
    labels = string.ascii_uppercase[: len(batch)]
    x, y = (b.cinn.broadcast(operand, (*batch, *operand.shape[-2:])) for operand in (x, y))
    return b.cinn.contract(x, y, f"{labels}{left},{labels}{right}->{labels}{kept}")


@pd_op.define()
def bmm(check: Inference, x: TensorType, y: TensorType) -> TensorType:
    require_rank(x, 3)
    check.equal_shapes(x.shape[:-2], y.shape[:-2], "both operands have one batch")
    return matmul.infer(check, x, y)


@pd_op.define()
def mv(check: Inference, x: TensorType, vector: TensorType) -> TensorType:
    require_rank(x, 2)
    require_rank(vector, 1, "the vector")
    return matmul.infer(check, x, vector)


@bmm.decomposition
@mv.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.matmul(x, y)


@pd_op.define()
def dot(check: Inference, x: TensorType, y: TensorType) -> TensorType:
    """The inner product of two vectors, or of each pair of rows."""
    if x.rank not in (1, 2):
        raise ShapeError("a dot product takes vectors or rows of them")
    shape = check.equal_shapes(x.shape, y.shape, "a dot product's operands have one shape")
    return TensorType(shape[:-1], common_dtype(require_kind(x, "iufc"), y))


@dot.decomposition
def _(b: Builder, x: Value, y: Value) -> Value:
    return b.cinn.reduce_sum(x * b.cinn.reshape(y, x.shape), -1)


@pd_op.define()
def addmm(
    check: Inference, addend: TensorType, x: TensorType, y: TensorType, *, beta: float = 1.0, alpha: float = 1.0
) -> TensorType:
    """As in BLAS, a `beta` of zero leaves the addend unread."""
    require_rank(require_kind(x, "fc"), 2)
    require_rank(y, 2)
    product = matmul.infer(check, x, y)
    common_dtype(product, addend)
    return cinn_op.broadcast.infer(check, addend, shape=product.shape)


@addmm.decomposition
def _scaled_product(
    b: Builder, addend: Value, x: Value, y: Value, *, beta: float, alpha: float, result: TensorType
) -> Value:
    product = b.matmul(x, y) * alpha
    return product + b.cinn.broadcast(addend, result.shape) * beta if beta else product


@pd_op.define()
def baddbmm(
    check: Inference, addend: TensorType, x: TensorType, y: TensorType, *, beta: float = 1.0, alpha: float = 1.0
) -> TensorType:
    product = bmm.infer(check, require_kind(x, "fc"), y)
    common_dtype(product, addend)
    return cinn_op.broadcast.infer(check, addend, shape=product.shape)


baddbmm.decomposition(_scaled_product)
