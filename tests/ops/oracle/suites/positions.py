"""Ops that move, find, sort or overwrite elements."""

import paddle
from declaration import case, floats, given, integers, mask
from paddle import _C_ops as op

END = 2**31 - 1


@case(floats(-4, -7), floats(2, 3), floats(4, 1), given([-3], "int64"))
def set_value(x, block, column, start):
    x = x + 0  # a feed is never written
    return [
        op.set_value_with_tensor(x, block, [0, 6], [END, 0], [2, -2], [0, 1], [], []),
        op.set_value_with_tensor(x, block, [-1, 1], [-4, 4], [-2, 1], [0, 1], [], []),
        op.set_value_with_tensor(x, column, [2], [3], [1], [1], [1], [2]),
        op.set_value_with_tensor(x, column, start, [END], [2], [1], [], []),
        op.set_value_with_tensor(x, column.T, [5], [6], [1], [1], [1], []),
        op.set_value(x, [1], [7], [3], [1], [], [], [2], [8.0, 9.0]),
        op.set_value(x, [9], [12], [1], [0], [], [], [1], [8.0]),
    ]


@case(floats(-4, -7), given([-2], "int64"))
def strided_slice(x, bound):
    return [
        op.strided_slice(x, [1], bound, [-END], [-3]),
        op.strided_slice(x, [0, 1], [9, 3], [0, -1], [-2, -1]),
        op.split(x, [2, -1, 0], 1),
    ]


@case(floats(-3, -4), given([5, -6], "int64"), integers(-3, low=0, high=4))
def repetitions(x, shifts, counts):
    return [
        op.roll(x, shifts, [-1, 0]),
        op.roll(x, [1, 2], [1, 1]),
        op.tile(x, [2, 1, 2]),
        op.repeat_interleave(x, 2, -1, 8),
        op.repeat_interleave_with_tensor_index(x, counts, 0, -1),
        op.sequence_mask(counts, -1, paddle.bool),
    ]


@case(floats(-3), floats(-2, -4, -3))
def diagonals(vector, x):
    return [
        *(op.diag(vector, offset, 7.0) for offset in (-2, 1)),
        *(op.diagonal(x, offset, -1, 0) for offset in (-2, 1)),
        op.diagonal(x, -1, 1, 2),
    ]


@case(floats(-3, 4), integers(2, 5, low=-4, high=4), floats(2, 5))
def put_along_axis(x, indices, values):
    reductions = ("add", "multiply", "mean", "amin", "amax")
    return [
        op.take_along_axis(x, indices, 1),
        *(op.put_along_axis(x, indices, values, 1, how, own) for how in reductions for own in (True, False)),
    ]


@case(floats(-4, -3), given([[1], [-1], [1]], "int32"), floats(4, 3), mask(-4), mask(-4, -3))
def scatters(x, index, updates, rows, elements):
    return [
        op.scatter(x, index, updates, False),
        op.scatter(x, index[0, 0], updates[0], True),
        op.gather_nd(x, index),
        op.index_put(x, [rows], updates[0], True),
        op.index_put(x, [rows], updates[0, 0], True),
        op.index_put(x, [elements], updates[0, 0], False),
        op.masked_select(x, rows[:, None]),
        op.masked_fill(x[0], elements, updates[1]),
    ]


@case(floats(-2, -30), integers(-6, 2, high=2), floats(-2, 3))
def orders(x, whole, values):
    return [
        op.topk(x, 3, -1, False, True),
        op.topk(x, 4, 1, True, True),
        op.kthvalue(x, 5, -1, False),
        op.argsort(whole, 0, True, True),
        paddle.unique(whole, True, True, True, 0, "int32"),
        paddle.unique(whole, return_index=True, return_inverse=True),
        op.searchsorted(op.argsort(x, -1, False, False)[0], values, True, True),
        paddle.argmax(x, keepdim=True),
    ]


@case(floats(-25), given([3, 5], "int64"))
def ranges_of_floats(x, lengths):
    size = paddle.shape(x)[0].astype("float32")
    return [
        paddle.arange(0, 1, 0.04, "float32"),
        paddle.arange(0, 1, 1 / size, "float32"),
        paddle.arange(0.5, size, 1, "float32"),
        paddle.arange(size + 1, 0, -2.5, "float32"),
        paddle.arange(0, size, 1, "float32"),
        paddle.arange(lengths.max(), dtype="float32"),
    ]
