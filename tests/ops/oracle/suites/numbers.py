"""Arithmetic, reductions and products."""

import math

import paddle
from declaration import case, floats, given, integers
from paddle import _C_ops as op


@case(given([-8, -8, -7, 5, -5, 5, 127, -128], "int8"), given([0, 1, 7, -1, -1, 8, 6, 9], "int8"))
def shifts(x, count):
    unsigned = [paddle.cast(operand, "uint8") for operand in (x, count)]
    functions = (op.bitwise_left_shift, op.bitwise_right_shift)
    return [
        shift(*pair, keeps_sign)
        for shift in functions
        for pair in ((x, count), unsigned)
        for keeps_sign in (True, False)
    ]


@case(given([-1, 0, 0.25, 0.5, 1, 2, 15, 25], "float32"), integers(4, low=1))
def functions(x, whole):
    return [
        *(op.round(x, -1), op.logit(x, 0.0), op.mish(x, 0.75), op.softplus(x, -2.0, 1.0), op.celu(x, -2.0)),
        *(op.hardshrink(x, 0.5), op.thresholded_relu(x, 0.5, -3.0), op.hardtanh(x, 0.1, 3.0)),
        *(op.log2(whole), op.sinh(whole), op.sigmoid(whole), op.rsqrt(whole), op.reciprocal(whole)),
    ]


@case(floats(-3, -4))
def norms(x):
    return [
        *(op.p_norm(op.floor(x), order, -1, 1e-12, False, False) for order in (0.0, -math.inf, 0.5)),
        op.p_norm(x, 3.0, 0, 1e-12, True, True),
        op.frobenius_norm(x, [0], False, True),
    ]


@case(floats(-3, -4), integers(2, 3, low=-3, dtype="int32"))
def scans(x, whole):
    switches = [(True, False), (False, True), (True, True)]
    return [
        *(op.cumsum(x, 0, False, *each) for each in switches),
        *(op.cumprod(x, -1, *each) for each in switches),
        op.cumsum(whole, -1, True, True, False),
    ]


@case(floats(-3, -3), floats(-2, 1, -3, 4), floats(-5, 4, 2))
def einsum(square, x, y):
    return [
        op.einsum([square], "ii->i")[0],
        op.einsum([square], "ij->")[0],
        op.einsum([x, y], "abij,cjk->ckia")[0],
        op.einsum([x, square], "abij,ii->ja")[0],
        op.einsum([x, y], "abij,bjk->abk")[0],
    ]


@case(floats(-2, -3), floats(-3, 4), floats(4))
def products(x, y, row):
    return op.dot(x, x + 1), op.addmm(row, x, y, -1.0, 0.5), op.addmm(row, x, y, 0.0, 1.0)


@case(given(-1.7, "float32"), given(10.6, "float32"), given(7, "int32"))
def linspace(start, stop, number):
    counts = (number, paddle.full([1], 1, "int32"))
    return [
        op.linspace(start, stop, count, dtype, paddle.CPUPlace())
        for count in counts
        for dtype in (paddle.int32, paddle.float64)
    ]
