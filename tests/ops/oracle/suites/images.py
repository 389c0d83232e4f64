"""Ops on images, volumes and sequences."""

import paddle
from declaration import case, floats, given
from paddle import _C_ops as op


def resize(method, x, *, size=(), scale=(), corners=False, mode=0, layout="NCHW", tensors=(None, None, None)):
    depth, height, width = (-1,) * (3 - len(size)) + size
    return getattr(op, f"{method}_interp")(
        x, *tensors, layout, depth, height, width, list(scale), method, corners, mode
    )


@case(floats(1, 2, -5, -4))
def resizing_by_scale(x):
    return [
        resize("nearest", x, scale=(1.7, 0.6)),
        resize("nearest", x, scale=(3.0, 1.1)),
        resize("nearest", x, scale=(2.0, 2.0), corners=True),
        resize("bilinear", x, scale=(1.5, 0.25)),
        resize("bilinear", x, scale=(1.1, 1.1), mode=1),
        resize("bicubic", x, scale=(0.7, 2.0), mode=1),
        resize("bilinear", x, tensors=(None, None, paddle.full([1], 1.5))),
    ]


@case(floats(1, 5, 4, 2), given([3, 7], "int32"))
def resizing_channels_last(x, size):
    return [
        resize("nearest", x, size=(10, 3), layout="NHWC"),
        resize("bilinear", x, scale=(1.3, 2.0), layout="NHWC"),
        resize("bicubic", x, size=(1, 6), layout="NHWC"),
        resize("bilinear", x, corners=True, layout="NHWC", tensors=(None, [size[0], size[1]], None)),
        resize("nearest", x, layout="NHWC", tensors=(size, None, None)),
    ]


@case(floats(1, 2, -5), floats(1, 1, -3, -4, 2))
def resizing_lines_and_volumes(line, volume):
    return [
        resize("linear", line, size=(1,)),
        resize("linear", line, scale=(1.5,), mode=1),
        resize("linear", line, size=(3,), corners=True, layout="NHWC"),
        resize("trilinear", volume, size=(1, 3, 5)),
        resize("trilinear", volume, scale=(2.0, 0.5, 1.5), corners=True),
        resize("nearest", volume, size=(2, 6, 4)),
    ]


@case(floats(-2, 2, -3, -4), floats(-2, -2, -5, 2, low=-3, high=3))
def grid_sample(x, grid):
    settings = [("bilinear", "reflection"), ("nearest", "reflection"), ("nearest", "border")]
    return [op.grid_sample(x, grid, *each, corners) for each in settings for corners in (True, False)]


@case(floats(-2, 2, 2, 3, 1), floats(-2, 3, 4))
def grid_sample_of_volumes(x, theta):
    grids = [op.affine_grid(theta, [2, 2, 3, 2, 2], corners) for corners in (True, False)]
    return [
        *grids,
        op.grid_sample(x, grids[0], "bilinear", "zeros", False),
        op.grid_sample(x, grids[1], "bilinear", "reflection", True),
    ]


@case(floats(1, 1, -2, -3, -4), given([1, 0, 2, 1, 0, 1], "int32"))
def pad3d(x, amounts):
    return [
        op.pad3d(x, [-1, 2, 1, -1, 0, 0], "constant", 3.0, "NCDHW"),
        op.pad3d(x, [-1, 2, 2, 0, 1, 0], "reflect", 0.0, "NCDHW"),
        op.pad3d(x, [5, 0, 0, 4, 0, 0], "circular", 0.0, "NDHWC"),
        op.pad3d(x, amounts, "replicate", 0.0, "NCDHW"),
    ]


@case(floats(-2, 2, -5, -7), floats(1, 1, 3, 4, 4))
def max_pools_with_index(x, volume):
    return [
        op.max_pool2d_with_index(op.round(x, 0), [3, 2], [2, 2], [1, 0], False, False, True),
        op.max_pool2d_with_index(x, [3, 4], [1, 1], [0, 0], False, True, False),
        op.max_pool2d_with_index(x, [1, 1], [1, 1], [0, 0], True, False, False),
        op.max_pool3d_with_index(volume, [2, 2, 3], [1, 2, 2], [0, 1, 1], False, False, False),
    ]


@case(floats(-2, 2, 4, 4))
def shuffles(x):
    return [
        op.pixel_unshuffle(x, 2, "NHWC"),
        op.channel_shuffle(x, 2, "NHWC"),
        op.unfold(x, [2, 2], [2, 1], [1, 0, 2, 1], [1, 2]),
    ]


@case(floats(1, 3, -4, -3), floats(-2, 3, 1, 1))
def convolution_by_predicted_filters(x, filters):
    return paddle.nn.functional.conv2d(x, filters)


@case(floats(-2, 4, 3), floats(4), floats(1, 4, 3))
def per_channel(x, scale, slopes):
    return [
        op.group_norm(x, None, scale, 1e-3, 2, "NCHW"),
        op.instance_norm(x, scale, None, 1e-3),
        op.prelu(x, slopes, "NCHW", "element"),
    ]


@case(floats(-4, 3, 2), floats(4, 3, 2), floats(8, 2, 4), floats(8, 2), given([4, 1, 2], "int32"))
def rnn_tanh_with_lengths(x, state, matrices, biases, lengths):
    weights = [matrices[number, :, : 4 if number in (4, 6) else 2] for number in range(8)] + paddle.unbind(biases)
    outputs, _, final = op.rnn(
        x, [state], weights, lengths, paddle.zeros([1], "uint8"), 0.0, True, 2, 2, 2, "RNN_TANH", 0, True
    )
    return outputs, final


@case(floats(1, 2, -2, -2), floats(1, 2, 1, 7))
def pools_that_overhang_their_input(dynamic, fixed):
    pools = paddle.nn.functional
    return [
        pools.max_pool2d(dynamic, 3, 2, return_mask=True),
        pools.avg_pool2d(dynamic, 3, 2),
        pools.avg_pool2d(dynamic, 3, 2, exclusive=False),
        pools.avg_pool2d(dynamic, 4, 2, ceil_mode=True),
        pools.max_pool2d(fixed, 2, 2),
        pools.avg_pool2d(fixed, (4, 5), 4, padding=1),
        pools.avg_pool2d(fixed, (4, 5), 4, padding=1, exclusive=False),
    ]
