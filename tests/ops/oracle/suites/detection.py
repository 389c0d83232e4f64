"""The ops of detectors, and losses."""

from declaration import boxes, case, floats, given, integers
from paddle import _C_ops as op


def chances(*shape):
    return floats(*shape, low=0, high=1)


@case(floats(1, 1, -3, -4), floats(1, 1, -9, -16))
def prior_box(x, image):
    variances = [0.1, 0.2, 0.3, 0.4]
    return [
        op.prior_box(
            x, image, [2.0, 4.0], [5.0, 9.0], [2.0, 1.0, 0.5, 3.0], variances, True, True, 0.0, 0.0, 0.5, False
        ),
        op.prior_box(x, image, [3.0], [7.0], [2.0], variances, False, False, 3.0, 2.0, 0.25, True),
        op.prior_box(x, image, [3.0], [], [1.0], variances, False, False, 3.0, 0.0, 0.5, False),
    ]


@case(floats(-2, 14, -3, -4), floats(-2, 16, -3, -4), integers(-2, 2, low=40, high=90, dtype="int32"))
def yolo_box(x, aware, sizes):
    return [
        op.yolo_box(x, sizes, [10, 13, 16, 30], 2, 0.4, 8, True, 1.0, False, 0.5),
        op.yolo_box(aware, sizes, [10, 13, 16, 30], 2, 0.3, 16, False, 1.2, True, 0.3),
    ]


@case(boxes(-3, extent=20), floats(-3, 4, low=0.1, high=0.5), boxes(-2, extent=20), floats(-3, -3, 4))
def box_coder(priors, variances, targets, codes):
    return [
        op.box_coder(priors, variances, targets, "encode_center_size", True, 0, []),
        op.box_coder(priors, None, targets, "encode_center_size", False, 0, [0.1, 0.2, 0.3, 0.4]),
        op.box_coder(priors, variances, codes, "decode_center_size", False, 0, []),
        op.box_coder(priors, variances, codes, "decode_center_size", True, 1, []),
        op.box_coder(priors, None, codes, "decode_center_size", True, 1, []),
    ]


@case(boxes(-2, -24, extent=10), chances(-2, 3, -24))
def multiclass_nms3(found, scores):
    return [
        op.multiclass_nms3(found, scores, None, 0.2, -1, -1, 0.3, True, 1.0, 0),
        op.multiclass_nms3(found, scores, None, 0.1, 15, 7, 0.2, False, 1.0, -1),
        op.multiclass_nms3(found, scores, None, 0.1, -1, 40, 0.9, False, 0.7, 1),
        op.multiclass_nms3(found, scores, None, 2.0, -1, -1, 0.3, True, 1.0, 0),
    ]


@case(boxes(-20, 3, extent=10), chances(-20, 3), given([12, 0, 8], "int32"))
def multiclass_nms3_of_regions(found, scores, counts):
    return [op.multiclass_nms3(found, scores, counts, 0.2, 9, most, 0.2, False, 1.0, 2) for most in (-1, 5)]


@case(boxes(-2, -24, extent=10), chances(-2, 3, -24))
def matrix_nms(found, scores):
    return [
        op.matrix_nms(found, scores, 0.2, -1, -1, 0.3, False, 2.0, 0, True),
        op.matrix_nms(found, scores, 0.1, 12, 20, 0.1, True, 1.5, -1, False),
        op.matrix_nms(found, scores, 2.0, -1, -1, 0.0, False, 2.0, 0, True),
    ]


@case(
    chances(-2, 3, -4, -3),
    floats(-2, 12, -4, -3, low=-1, high=1),
    floats(-2, 2, low=20, high=40),
    boxes(-36, extent=30),
    chances(-36, 4),
)
def generate_proposals(scores, deltas, sizes, anchors, variances):
    settings = [(20, 6, 0.4, 4.0, 1.0, True), (0, 0, 0.8, 0.0, 0.8, False), (-1, 3, 0.0, 9.0, 1.0, False)]
    settings.append((10, 5, 0.5, 99.0, 1.0, True))
    return [op.generate_proposals(scores, deltas, sizes, anchors, variances, *each) for each in settings]


@case(floats(-3, 2, -7, -8), boxes(-5, extent=20), given([2, 0, 3], "int32"))
def roi_align(x, regions, counts):
    return [
        op.roi_align(x, regions, counts, 2, 3, 0.5, -1, True),
        op.roi_align(x, regions - 6, counts, 2, 2, 0.75, 2, False),
        op.roi_align(x, regions, counts, 3, 1, 0.05, 0, False),
    ]


@case(boxes(-14, extent=300), given([5, 9], "int32"))
def distribute_fpn_proposals(regions, counts):
    return [op.distribute_fpn_proposals(regions, counts, 2, 5, 4, 100, offset) for offset in (True, False)]


@case(floats(-2, 4, -5, -6), floats(-2, 24, -3, -4), floats(6, 2, 3, 2), chances(-2, 12, -3, -4))
def deformable_conv(x, offset, weight, gate):
    return [op.deformable_conv(x, offset, weight, each, [2, 1], [1, 0], [1, 2], 2, 2, 1) for each in (gate, None)]


@case(floats(-2, 3, low=-9, high=9), given([[0, 1, -100], [0.3, 2, 1]], "float32"), chances(-2, 3))
def binary_losses(x, label, chance):
    return [
        op.sigmoid_cross_entropy_with_logits(x, label, None, False, -100),
        op.sigmoid_cross_entropy_with_logits(x, label, chance + 1, True, 2),
        op.bce_loss(chance, op.sigmoid(x)),
        op.bce_loss(op.floor(chance * 2), chance),
        op.huber_loss(x, label, 4.0),
        op.mean_all(x),
    ]


@case(floats(-2, 4, 3), integers(-2, 1, 3, high=4), integers(-2, 4, 1, high=3), chances(-2, 4, 3))
def cross_entropy_with_softmax(x, middle, last, chance):
    return [
        op.cross_entropy_with_softmax(x, middle, False, True, True, 2, 1),
        op.cross_entropy_with_softmax(x, last, False, True, False, -100, -1),
        op.cross_entropy_with_softmax(x, chance, True, True, True, -100, 1),
        op.cross_entropy_with_softmax(chance, last, False, False, True, 0, -1),
    ]
