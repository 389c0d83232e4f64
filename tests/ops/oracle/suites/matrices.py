"""Matrices: their products, diagonals and factors."""

import paddle
from declaration import case, complexes, floats, integers
from paddle import _C_ops as op
from paddle import linalg


def dominant(x):
    """Far from singular, so that rounding stays small."""
    return x + (paddle.eye(x.shape[-1]) * 6).astype(x.dtype)


@case(floats(-2, 3, 3), floats(3, 3, dtype="float64"), complexes(2, 3, 3))
def inverses_and_determinants(x, wide, z):
    functions = (linalg.inv, linalg.det, linalg.slogdet, op.slogdet_v2)
    return [function(dominant(each)) for function in functions for each in (x, -wide - 12, z)]


@case(floats(-2, 3, 3), floats(1, 3, -4), floats(3), floats(-2, 3))
def solve(x, columns, vector, vectors):
    x = dominant(x)
    return linalg.solve(x, columns), linalg.solve(x, vector), linalg.solve(x[0], vector), linalg.solve(x, vectors)


@case(floats(-2, 3, 3))
def cholesky(x):
    positive = dominant(paddle.matmul(x, x, transpose_y=True))
    return linalg.cholesky(positive), linalg.cholesky(positive, upper=True)


@case(floats(2, 4, 3), floats(2, 5, dtype="float64"))
def qr(tall, wide):
    return [linalg.qr(x, mode) for x in (tall, wide) for mode in ("reduced", "complete", "r")]


@case(floats(2, 4, 3), floats(2, 3, dtype="float64"), complexes(3, 2))
def svd(tall, wide, z):
    """A pair of singular vectors may have either sign."""
    factors = [*linalg.svd(tall), *linalg.svd(wide, full_matrices=True), *linalg.svd(z)]
    u, s, vh = factors[:3]
    return [*map(paddle.abs, factors), u * s.unsqueeze(-2) @ vh]


@case(floats(-2, 3, 3), complexes(3, 3))
def eigh(x, z):
    """An eigenvector may have either sign."""
    pairs = [linalg.eigh(x), linalg.eigh(x, "U"), linalg.eigh(z)]
    return [*((values, paddle.abs(vectors)) for values, vectors in pairs), linalg.eigvalsh(x, "U")]


@case(floats(-2, 3, -4), floats(-2, -4, 5), floats(1, 3, 5))
def baddbmm(x, y, addend):
    return op.baddbmm(addend, x, y, 0.5, -2.0), op.baddbmm(addend, x, y, 0.0, 1.0)


@case(floats(-4, 3), floats(-4, 2), floats(5, 3, 2), floats(1, 5))
def bilinear(x, y, weight, bias):
    return op.bilinear(x, y, weight, bias), op.bilinear(x, y, weight, None)


@case(floats(-2, 3, 3), floats(-2, 3, 3), integers(3, low=-5))
def cross(x, y, whole):
    return paddle.cross(x, y, -1), paddle.cross(x[0], y[0]), paddle.cross(whole, whole * whole)


@case(floats(-2, 3), floats(2, -2, 2), integers(3))
def kron(x, y, whole):
    return paddle.kron(x, y), paddle.kron(y, x), paddle.kron(whole, whole), paddle.kron(x[0, 0], x)


@case(floats(-2, -3, 4), integers(3, 3, dtype="int32"))
def traces_and_diagonals(x, whole):
    return [
        *(paddle.trace(x), paddle.trace(x, 1, 2, 1), paddle.trace(x, -1, -2, -1), paddle.trace(whole)),
        *(paddle.diag_embed(x), paddle.diag_embed(x, 1, 2, 0), paddle.diag_embed(whole, -2, 0, 2)),
    ]


@case(integers(1))
def triangle_indices(x):
    shapes = [(3, 4, 0), (4, 3, 1), (4, 3, -2), (2, 3, 5), (2, 3, -5)]
    functions = (paddle.tril_indices, paddle.triu_indices)
    return [x, *(function(*shape) for function in functions for shape in shapes), paddle.tril_indices(2, 2, 0, "int32")]
