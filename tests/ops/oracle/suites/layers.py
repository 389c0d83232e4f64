"""The rarer layers and losses, and the decoders of sequences."""

import paddle
from declaration import boxes, case, floats, given, integers
from paddle import _C_ops as op
from paddle.nn import functional


@case(floats(-2, 4, -2, 3, -3), floats(4, 3, 2, 2, 3), floats(1, 2, 3, 2, 4))
def conv3d_transpose(x, filter, channels_last):
    return [
        functional.conv3d_transpose(x, filter),
        functional.conv3d_transpose(x, filter, None, [2, 1, 2], [1, 0, 1], [1, 0, 0], groups=2),
        functional.conv3d_transpose(channels_last, filter, stride=2, dilation=[1, 2, 1], data_format="NDHWC"),
        functional.conv3d_transpose(channels_last, filter, stride=2, output_size=[5, 6, 6], data_format="NDHWC"),
    ]


@case(floats(-1, 2, -9, -12), floats(1, 7, 8, 2, dtype="float64"))
def antialiased_interpolation(x, channels_last):
    settings = [{"size": [4, 5]}, {"size": [13, 3]}, {"size": [1, 12]}, {"scale_factor": [0.4, 0.7]}]
    settings += [{"size": [4, 15], "align_corners": True}, {"size": [1, 5], "align_corners": True}]
    settings += [{"scale_factor": [1.05, 0.5]}, {"scale_factor": 1.05}, {"size": [4, 5], "align_mode": 1}]
    return [
        *(
            functional.interpolate(x, mode=mode, antialias=True, **each)
            for mode in ("bilinear", "bicubic")
            for each in settings
        ),
        functional.interpolate(channels_last, [3, 4], mode="bilinear", data_format="NHWC", antialias=True),
    ]


@case(floats(2, 8, 12), floats(1, 6, 6))
def fold(x, y):
    return functional.fold(x, [4, 5], 2), functional.fold(y, [5, 6], [2, 3], [2, 1], [1, 0], [1, 2])


@case(floats(-2, 2, 5, 6), floats(1, 2, 4, 4, 2))
def unpool(x, volume):
    pooled, overlapping = functional.max_pool2d(x, 2, return_mask=True), functional.max_pool2d(x, 3, 1, 1, True)
    return [
        functional.max_unpool2d(*pooled, 2, output_size=[5, 6]),
        functional.max_unpool2d(*overlapping, 3, 1, 1),
        functional.max_unpool3d(*functional.max_pool3d(volume, 2, return_mask=True), 2),
    ]


@case(floats(-2, 2, -5, -6, low=0.1), floats(1, 4, 5, 2))
def lp_pool2d(x, channels_last):
    return [
        *(functional.lp_pool2d(x, 2, 2), functional.lp_pool2d(x, 0.5, [3, 2], 2, 1, True)),
        *(
            functional.lp_pool2d(channels_last, 4, 2, data_format="NHWC"),
            functional.lp_pool2d(x - 1.8, float("inf"), 2, padding=1),
        ),
        functional.lp_pool2d(channels_last, 1, 2),
    ]


@case(floats(-6, 8, 2, 4))
def rearranged_channels(x):
    return [
        *(functional.temporal_shift(x, 3), functional.temporal_shift(x, 2, 0.3), functional.maxout(x, 2)),
        *(functional.temporal_shift(x, 2, 0.4, data_format="NHWC"), functional.maxout(x, 2, -1)),
        functional.rrelu(x, 0.1, 0.3, training=False),
    ]


@case(floats(-3, 4, 5), given([1, 0, 2], "int32"))
def crop(x, offsets):
    return paddle.crop(x, [2, 2, 3], offsets), paddle.crop(x, [2, -1, -1], [0, 1, 0]), paddle.crop(x, offsets + 1)


@case(floats(-5, 3), given([0, 2, 1, 2, 1], "int64"), floats(3, low=0.5), floats(2, 3, 2, 2), integers(2, 2, 2, high=3))
def nll_loss(x, label, weight, image, labels):
    return [
        *(functional.nll_loss(x, label, weight, 1, reduction) for reduction in ("none", "mean", "sum")),
        *(functional.nll_loss(x, label), functional.nll_loss(x, label * 0, ignore_index=0)),
        *(functional.nll_loss(image, labels, weight), functional.nll_loss(image, labels, reduction="none")),
    ]


@case(floats(-3, 4), floats(-3, 4, low=-0.3, high=1))
def kldiv_loss(x, label):
    reductions = ("none", "mean", "batchmean", "sum")
    return [op.kldiv_loss(x, label, reduction, is_log) for reduction in reductions for is_log in (False, True)]


@case(floats(-4, -6, 5), floats(5, 5), given([3, 1, 5, 4], "int64"))
def viterbi_decode(potentials, transitions, lengths):
    return [op.viterbi_decode(potentials, transitions, lengths, has_ends) for has_ends in (False, True)]


@case(integers(-5, -2, 3), integers(-5, -2, 3, high=3))
def gather_tree(ids, parents):
    return functional.gather_tree(ids, parents)


@case(boxes(-30, extent=10), floats(-30))
def nms(found, scores):
    return op.nms(found, 0.3), op.nms(found, 0.0), paddle.vision.ops.nms(found, 0.2, scores)


@case(
    floats(2, 3, -8, -9),
    boxes(-5, extent=20),
    given([2, 3], "int32"),
    given([[1, 5, 9, 3], [30, 30, 40, 40]], "float32"),
)
def roi_pool(x, found, counts, odd):
    return op.roi_pool(x, found, counts, 2, 3, 0.5), op.roi_pool(x, odd, counts * 0 + 1, 2, 2, 0.5)
