"""Inverses, determinants and linear systems. Each op takes a batch of matrices, in its last two axes."""

from __future__ import annotations

from .... import dims
from ....core.definition import pd_op
from ....core.inference import Inference, common_dtype, require_kind
from ....core.types import TensorType, real_type
from ....dims import Dim
from ....errors import ShapeError


def matrix_sizes(x: TensorType) -> tuple[Dim, Dim]:
    if require_kind(x, "fc").rank < 2:
        raise ShapeError("a matrix needs at least two axes")
    return x.shape[-2], x.shape[-1]


def square_matrices(check: Inference, x: TensorType) -> TensorType:
    size = check.equal(*matrix_sizes(x), "the matrix must be square")
    return x.with_shape([*x.shape[:-2], size, size])


inverse = pd_op.define(name="inverse")(square_matrices)


@pd_op.define()
def det(check: Inference, x: TensorType) -> TensorType:
    return x.with_shape(square_matrices(check, x).shape[:-2])


@pd_op.define()
def slogdet(check: Inference, x: TensorType) -> TensorType:
    """The determinant's sign and the logarithm of its size, along a new first axis."""
    return x.with_shape([2, *det.infer(check, x).shape])


@pd_op.define()
def slogdet_v2(check: Inference, x: TensorType) -> tuple[TensorType, TensorType]:
    sign = det.infer(check, x)
    return sign, sign.with_dtype(real_type(x.dtype))


def _holds_vectors(check: Inference, x: TensorType, y: TensorType) -> bool:
    """Where only a run can tell, this guesses from which sizes are fixed, and the run checks the guess."""
    if y.rank != x.rank - 1 or y.rank == 1:
        return y.rank == 1
    pairs = list(zip(x.shape, y.shape, strict=False))
    may_be_matrices = isinstance(y.shape[-2], int) and y.shape[-2] == x.shape[-1] and x.shape[:-1] != y.shape
    if may_be_matrices or any(isinstance(ours - theirs, int) and ours != theirs for ours, theirs in pairs):
        distance = dims.maximum(*(gap for ours, theirs in pairs for gap in (ours - theirs, theirs - ours)))
        check.at_most(1, distance, "the right-hand sides were taken for matrices, but have the shape of vectors")
        return False
    check.equal_shapes(x.shape[:-1], y.shape, "each matrix has a vector for its right-hand side")
    return True


@pd_op.define()
def solve(check: Inference, x: TensorType, y: TensorType) -> TensorType:
    """`y` holds vectors if it has one axis, or the shape of `x` less the last axis. Otherwise it holds matrices."""
    x, dtype = square_matrices(check, x), common_dtype(x, y)
    if not y.rank:
        raise ShapeError("the right-hand side needs at least one axis")
    sides = y.shape[-1:] if _holds_vectors(check, x, y) else y.shape[-2:]
    check.equal(x.shape[-1], sides[0], "the right-hand side has a row for each of the matrix")
    return TensorType([*check.broadcast(x.shape[:-2], y.shape[: -len(sides)]), *sides], dtype)
