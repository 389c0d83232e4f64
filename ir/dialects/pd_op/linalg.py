"""Matrix products."""

from __future__ import annotations

import string

from ...builder import Builder
from ...core import Value
from ...definition import pd_op
from ...errors import ShapeError
from ...inference import Inference, common_dtype, require_kind
from ...types import TensorType


def _matrix_labels(rank: int, labels: str, transposed: bool) -> str:
    """The labels of an operand's last axes, of which `k` is contracted. A vector has only that one."""
    return "k" if rank == 1 else labels[::-1] if transposed else labels


@pd_op.define()
def matmul(
    check: Inference, x: TensorType, y: TensorType, *, transpose_x: bool = False, transpose_y: bool = False
) -> TensorType:
    if not x.rank or not y.rank:
        raise ShapeError("a matrix product needs operands with at least one axis")
    left = dict(zip(_matrix_labels(x.rank, "ik", transpose_x), x.shape[-2:], strict=True))
    right = dict(zip(_matrix_labels(y.rank, "kj", transpose_y), y.shape[-2:], strict=True))
    check.equal(left.pop("k"), right.pop("k"), "the contracted sizes of a matrix product must agree")
    batch = check.broadcast(x.shape[:-2], y.shape[:-2])
    return TensorType([*batch, *left.values(), *right.values()], common_dtype(require_kind(x, "iuf"), y))


@matmul.to_cinn
def _(b: Builder, x: Value, y: Value, *, transpose_x: bool, transpose_y: bool, result: TensorType) -> Value:
    left, right = _matrix_labels(x.rank, "ik", transpose_x), _matrix_labels(y.rank, "kj", transpose_y)
    kept = (left + right).replace("k", "")
    batch = result.shape[: result.rank - len(kept)]
    labels = string.ascii_uppercase[: len(batch)]
    x, y = (b.cinn.broadcast(operand, (*batch, *operand.shape[-2:])) for operand in (x, y))
    return b.cinn.contract(x, y, f"{labels}{left},{labels}{right}->{labels}{kept}")
