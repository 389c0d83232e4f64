"""Order statistics, counts, running extremes and special functions."""

import math

import paddle
from declaration import case, floats, given, integers
from paddle import _C_ops as op

NAN = math.nan


@case(floats(-3, 4, -5), given([[1, NAN, 3, 0], [4, 2, 3, 1]], "float64"), given([5, 1, 9, 4], "int32"))
def median(x, with_nan, whole):
    return [
        *(
            paddle.median(x),
            paddle.median(x, 1, True),
            paddle.median(x, -1, mode="min"),
            paddle.median(x, 1, mode="min"),
        ),
        *(paddle.median(with_nan, 1), paddle.median(with_nan, 1, mode="min"), paddle.median(whole, 0, mode="min")),
        *(paddle.median(whole), paddle.median(x, keepdim=True)),
    ]


@case(given([[1, NAN, 3, 0], [4, 2, 3, 1], [NAN] * 4, [NAN, 7, 5, NAN]], "float32"), floats(-2, 3, 4))
def nanmedian(x, block):
    return (
        paddle.nanmedian(x),
        paddle.nanmedian(x, 1),
        paddle.nanmedian(x, 1, mode="min"),
        paddle.nanmedian(block, [0, 2]),
    )


@case(integers(-4, -7, high=4), given([[2, 1, 2, 1], [NAN, 3, NAN, 5]], "float32"))
def mode(whole, x):
    return paddle.mode(whole), paddle.mode(whole, 0, True), paddle.mode(x)


@case(integers(-3, -6, high=4), given([1, 3, NAN, 5, NAN, 0], "float32"))
def running_extremes(whole, x):
    return [
        (function(whole, 1), function(whole, 0, "int32"), function(whole), function(x, 0))
        for function in (paddle.cummax, paddle.cummin)
    ]


@case(floats(-3, -4, low=-90, high=90))
def logcumsumexp(x):
    """For the sum of nothing, Paddle has the lowest float where we have -inf."""
    switches = [(False, False), (True, False), (False, True), (True, True)]
    return [*(op.logcumsumexp(x, 0, False, *each).clip(-1e30) for each in switches), paddle.logcumsumexp(x)]


@case(integers(-12, high=5), floats(-12), given([7], "int64"))
def bincount(x, weights, length):
    return [
        *(paddle.bincount(x), paddle.bincount(x, weights, 9), paddle.bincount(x.astype("int32"), x)),
        *(paddle.bincount(x, weights.astype("float64")), paddle.bincount(x, minlength=length)),
    ]


@case(floats(-5, 6), floats(-5, 6, low=0), integers(20, low=-4), given([2, 2], "float32"))
def histogram(x, weights, whole, flat):
    return [
        *(paddle.histogram(x, 5), paddle.histogram(x, 4, -1.5, 1), paddle.histogram(x, 3, weight=weights)),
        *(paddle.histogram(x, 4, -1, 1, density=True), paddle.histogram(whole, 3), paddle.histogram(flat, 4)),
        paddle.histogram(whole, 4, -1.5, 6.5),
    ]


@case(integers(-14, high=3), given([[1, 2], [1, 2], [1, 1], [1, 2]], "float32"))
def unique_consecutive(x, rows):
    return [
        *(paddle.unique_consecutive(x), paddle.unique_consecutive(x, True, True, dtype="int32")),
        *(paddle.unique_consecutive(rows, True, True, 0), paddle.unique_consecutive(rows, False, True)),
        paddle.unique_consecutive(rows, True, False, 1),
    ]


@case(floats(-6, 3), given([0, 0, 2, 2, 2, 3], "int32"), integers(6, 2, low=-9))
def segment_pool(x, segments, whole):
    kinds = ("SUM", "MEAN", "MAX", "MIN")
    return [op.segment_pool(each, segments, kind) for kind in kinds for each in (x, whole)]


@case(floats(-4, 3), given([0, 1, 3, 1, 2], "int64"), given([2, 0, 2, 2, 0], "int64"), given([6], "int32"))
def send_u_recv(x, sources, targets, size):
    send = paddle.geometric.send_u_recv
    return [
        *(send(x, sources, targets, kind) for kind in ("sum", "mean", "max", "min")),
        *(send(x, sources, targets, out_size=3), send(x, sources, targets, "max", size)),
        send((x * 9).astype("int32"), sources, targets, "mean"),
    ]


@case(floats(-2, 3), floats(3))
def dist(x, y):
    return [paddle.dist(x, y, order) for order in (2, 1, 0, 0.5, math.inf, -math.inf)]


@case(given([-2.5, -1, -0.0, 1e-3, 0.5, 1, 2, 7.5, 300], "float32"), floats(9, low=-1, high=1, dtype="float64"))
def special_functions(x, fraction):
    return (
        paddle.lgamma(x),
        paddle.gammaln(fraction),
        paddle.erfinv(fraction),
        paddle.erfinv(x.clip(-1, 1)),
        op.lgamma(x.astype("int32")),
    )


@case(given([-2.5, -0.0, 0, 3, -7], "float32"), given([[-0.0], [2], [-2]], "float32"), given([-7, 7, 0, 5], "int32"))
def signs(x, y, whole):
    return [
        *(
            paddle.copysign(x, y),
            paddle.copysign(whole, 1 - whole),
            paddle.heaviside(x, y),
            paddle.heaviside(whole, whole + 3),
        ),
        *(op.trunc_divide(x, y[1:]), op.trunc_divide(whole, whole * 0 - 2)),
    ]


@case(floats(-2, 3), floats(0, 2), given(-1.5, "float32"), given([4], "int32"))
def creation(x, nothing, start, count):
    """What `empty` holds is left open, so it is overwritten or only measured."""
    return [
        *(paddle.is_empty(x), paddle.is_empty(nothing), paddle.shape(paddle.empty([count[0], 2]))),
        *(paddle.isnan(op.empty_like(x, paddle.int32, paddle.CPUPlace())), paddle.logspace(start, 2, count, 3.0)),
        *(paddle.logspace(0, 3, 4, dtype="int32"), paddle.logspace(start, 2, 1, dtype="float64")),
    ]


@case(given([[0, 1, 1], [1, 0, 0]], "float32"))
def certain_draws(chances):
    return paddle.bernoulli(chances)
