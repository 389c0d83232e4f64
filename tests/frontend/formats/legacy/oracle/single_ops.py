"""Programs of one op. Inputs are given by slot, as feeds; all else is an attribute."""

import itertools

import numpy as np
from declaration import boxes, floats, given, integers

OPS = {}
NAN, INF = np.nan, np.inf


def op(type, outputs="Out", **given):
    inputs = {
        slot: each
        for slot, each in given.items()
        if callable(each) or (isinstance(each, list) and each and callable(each[0]))
    }
    name = next(name for number in itertools.count() if (name := f"{type}_{number}") not in OPS)
    OPS[name] = type, inputs, outputs, {name: each for name, each in given.items() if name not in inputs}


def ints(*numbers):
    return given(numbers, "int32")


def reals(*numbers):
    return given(numbers, "float32")


def each(*numbers):
    return [ints(number) for number in numbers]


MATRIX, CUBE, IMAGE = floats(-3, 4), floats(-2, 3, 4), floats(-2, 4, -5, -6)
CHANCES, LINE = floats(-3, 4, low=0.1, high=0.9), floats(-7)

# Arithmetic
op("elementwise_add", X=IMAGE, Y=floats(4), axis=1)
op("elementwise_sub", X=floats(3), Y=CUBE, axis=1)
op("elementwise_mul", X=IMAGE, Y=floats(-2, 4), axis=0)
op("elementwise_max", X=CUBE, Y=reals(NAN, 0, 1), axis=1)
op("minus", X=MATRIX, Y=MATRIX)
op("round", X=reals(0.5, 1.5, 2.5, -0.5, -2.5, 0.49999997, 8388609, INF, NAN))
op("cast", X=reals(0.1, -3.3, 1e-7, -5e-8, 6.1e-5, 2047.9, 65505, 65503, -7e4, NAN, 0), in_dtype=5, out_dtype=4)
op("cast", X=given([2051, -4099, 7], "int64"), in_dtype=3, out_dtype=4)
op("pow", X=CHANCES, FactorTensor=reals(1.5))
op("scale", X=integers(4), scale=2.0, bias=3.0, bias_after_scale=False)
op("clip", X=integers(6, dtype="int32"), min=3.0, max=2147483647.0 - 128)
op("clip", X=MATRIX, Min=reals(-0.5), min=0.0, max=1.0)
op("soft_relu", X=MATRIX, threshold=1.0)
op("label_smooth", X=CHANCES, epsilon=0.1)
op("label_smooth", X=CHANCES, PriorDist=floats(1, 4), epsilon=0.1)
for activation in ["brelu", "hard_sigmoid", "hard_shrink", "leaky_relu", "elu", "stanh", "thresholded_relu", "logit"]:
    op(activation, X=reals(-30, -1, -0.5, 0, 0.25, 0.5, 1, 30))
op("lgamma", X=CHANCES)
op("erfinv", X=CHANCES)
op("transfer_dtype", X=MATRIX, in_dtype=5, out_dtype=6)

# Reductions
SPOTTED = given([[[1, NAN, 0], [5, 2, 3]], [[NAN, 9, 8], [1, 2, NAN]], [[4, 5, 6], [7, NAN, 2]]], "float32")
for axes in ([0], [1], [2]):
    op("reduce_max", X=SPOTTED, dim=axes)
op("reduce_min", X=SPOTTED, dim=[1], keep_dim=True)
op("reduce_amax", X=SPOTTED, dim=[-1])
op("reduce_sum", X=integers(3, 4, dtype="int32"), dim=[1])
op("reduce_mean", X=CUBE)
op("mean", X=CUBE)
op("norm", "Out -Norm", X=CUBE, axis=1)
op("p_norm", X=CUBE, porder=3.0, axis=-1)
op("p_norm", X=CUBE, porder=INF, asvector=True)
op("l1_norm", X=CUBE)
op("squared_l2_norm", X=CUBE)
op("clip_by_norm", X=CUBE, max_norm=1.5)
op("renorm", X=CUBE, p=2.0, axis=1, max_norm=3.0)
op("arg_max", X=CUBE, axis=1, flatten=True, keepdims=True)
op("arg_min", X=LINE, axis=0, dtype=-1)
op("cummax", "out indices", x=MATRIX)
op("cummin", "out indices", x=MATRIX, axis=0, dtype=2)
op("logcumsumexp", X=MATRIX, reverse=True)

# Creation
op("fill_any", X=MATRIX, value=2.5)
op("fill_zeros_like2", X=MATRIX)
op("bernoulli", X=reals(0, 1, 1))
op("randint", ShapeTensor=ints(2, 2), low=4, high=5)
op("randperm", n=1)
op("gaussian_random", shape=[2], mean=3.0, std=1e-9)
op("uniform_random", ShapeTensorList=each(1, 2), min=2.0, max=2.000001)
op("uniform_random_batch_size_like", Input=MATRIX, shape=[2, -1], output_dim_idx=1, min=2.0, max=2.000001)
op("empty", shape=[0, 2])
op("fill_constant", shape=[2], dtype=3, value=9e18, str_value="9007199254740992")
op("fill_constant", shape=[2], dtype=6, value=0.1, str_value="0.1")
op("fill_constant", ShapeTensor=ints(2, 3), dtype=5, str_value="-inf", shape=[])
op("fill_constant", ShapeTensorList=each(1, 2), ValueTensor=reals(4), dtype=5, shape=[-1, -1])
op("fill_any_like", X=MATRIX, value=3.0, dtype=-1)
op("fill_zeros_like", X=integers(-2))
op("range", Start=reals(0.5), End=reals(3), Step=reals(0.75))
op("logspace", Start=reals(0), Stop=reals(2), Num=ints(5), Base=reals(3), dtype=5)
op("sequence_mask", "Y", X=integers(-3), MaxLenTensor=ints(11), out_dtype=3)
op("sequence_mask", "Y", X=integers(-3), maxlen=-1, out_dtype=0)
op("one_hot_v2", X=integers(-3), depth_tensor=ints(12))

# Shapes
op("reshape", X=CUBE, shape=[0, -1])
op("reshape2", "Out -XShape", X=CUBE, Shape=ints(4, -1), shape=[-1, 12])
op("transpose", X=CUBE, axis=[2, 0, 1])
op("flatten2", "Out -XShape", X=IMAGE, axis=2)
op("flatten2", "Out -XShape", X=CUBE, axis=0)
op("squeeze2", "Out -XShape", X=floats(1, 3, 1), axes=[])
op("unsqueeze2", "Out -XShape", X=MATRIX, axes=[0, -1, 2])
op("expand", X=MATRIX, expand_times=[2, 3])
op("expand_v2", X=floats(1, 3), Shape=ints(2, 2, -1))
op("tile", X=MATRIX, RepeatTimes=ints(2, 1, 2), repeat_times=[-1, -1, -1])
op("reverse", X=CUBE, axis=[0, 2])
op("roll", X=MATRIX, ShiftsTensor=given([5], "int64"), axis=[1])
op("split", "Out Out", X=MATRIX, SectionsTensorList=each(1, 3), sections=[-1, -1], axis=1)
op("is_empty", X=MATRIX)
op("size", Input=CUBE)
op("pad3d", X=floats(1, 2, 2, 3, 3), Paddings=ints(1, 0, 2, 1, 0, 1), paddings=[], value=1.0)
op("crop", X=MATRIX, shape=[2, 2], offsets=[1, 1])
op("crop_tensor", X=CUBE, ShapeTensor=each(1, 2, 2), Offsets=ints(1, 0, 2), shape=[-1, -1, -1])
op("crop_tensor", X=floats(3, 4), shape=[2, -1], offsets=[0, 1])

# Slices
for start, end, step in [(6, -1, -1), (-1, -8, -1), (5, -20, -2), (20, 0, -3), (-2, -7, -1), (-20, -1, -1), (1, -1, 2)]:
    bounds = {"axes": [0], "starts": [start], "ends": [end]}
    op("strided_slice", Input=LINE, **bounds, strides=[step], infer_flags=[1])
    op("set_value", Input=LINE, **bounds, steps=[step], values=[9.0], shape=[1], dtype=5)
    unknown = {"axes": [0], "StartsTensorList": each(start), "EndsTensorList": each(end)}
    op("strided_slice", Input=LINE, **unknown, strides=[step], infer_flags=[-1])
LAST = {"axes": [0, 1], "StartsTensorList": each(-1, 0), "EndsTensorList": each(0, 4), "infer_flags": [-1, -1]}
op("strided_slice", Input=MATRIX, **LAST, strides=[1, 2], decrease_axis=[0])
op("slice", Input=MATRIX, **LAST, decrease_axis=[0])
op("slice", Input=MATRIX, axes=[1], StartsTensor=ints(-3), ends=[10000000], infer_flags=[-1])
op(
    "set_value",
    Input=CUBE,
    ValueTensor=floats(2),
    axes=[1, 2],
    starts=[1, 3],
    ends=[2, -1],
    steps=[1, -2],
    decrease_axes=[1],
    dtype=5,
)

# Indices
op("gather", X=MATRIX, Index=integers(5, 1, high=3))
op("lookup_table", W=floats(10, 3), Ids=given([[[1], [4]], [[9], [0]]], "int64"), padding_idx=4)
op("top_k", "Out Indices", X=MATRIX, k=2)
op("top_k", "Out Indices", X=MATRIX, K=ints(3))
op("kthvalue", "Out Indices", X=MATRIX, k=2, axis=0)
op("unique", "Out Index", X=integers(-12, high=5), dtype=2)
op(
    "unique",
    "Out Indices Index Counts",
    X=integers(6, 2, high=2),
    dtype=3,
    axis=[0],
    is_sorted=True,
    return_index=True,
    return_inverse=True,
    return_counts=True,
)
op("unique_with_counts", "Out Index Count", X=integers(-12, high=5), dtype=3)
op("multiplex", X=[MATRIX, MATRIX], Ids=integers(-3, 1, high=2, dtype="int32"))
op("shard_index", X=integers(-6, 1, high=20), index_num=20, nshards=3, shard_id=1)
SEGMENTS = given([0, 0, 2], "int64")
op("mode", "Out Indices", X=integers(2, 7, high=3))
op("nanmedian", "Out -MedianIndex", X=SPOTTED, axis=[2])
op("unique_consecutive", "Out Index Counts", X=integers(9, high=2), return_inverse=True, return_counts=True, dtype=3)
op("bincount", X=SEGMENTS, Weights=floats(3), minlength=5)
op("histogram", X=CUBE, bins=4, min=-1, max=1)
op("gather_tree", Ids=integers(3, 2, 2), Parents=integers(3, 2, 2, high=2))
op("segment_pool", "Out -SummedIds", X=MATRIX, SegmentIds=SEGMENTS, pooltype="MEAN")
op("graph_send_recv", "Out -Dst_count", X=MATRIX, Src_index=integers(3, high=3), Dst_index=SEGMENTS, reduce_op="MAX")
op("tril_indices", "out", rows=3, cols=4, offset=1)
op("triu_indices", "out", row=3, col=4, offset=1)

# Products
op("mul", X=CUBE, Y=floats(12, 5))
op("mul", X=CUBE, Y=floats(2, 2, 3, 2), x_num_col_dims=2, y_num_col_dims=2)
op("matmul", X=CUBE, Y=floats(5, 3), transpose_X=True, transpose_Y=True, alpha=0.5)
op("matmul", X=floats(4), Y=floats(4))
op("matmul", X=CUBE, Y=floats(4))
op("fc", Input=CUBE, W=floats(4, 2), Bias=floats(2), in_num_col_dims=2, activation_type="relu")
op("multi_dot", X=[floats(3), floats(3, 4), floats(4, 2)])
SQUARE = given([[4, 1, 0.5], [1, 3, -1], [0.5, -1, 5]], "float32")
for name in [
    "kron",
    "cross",
    "dist",
    "elementwise_heaviside",
    "complex",
    "cholesky_solve",
    "solve",
    "triangular_solve",
]:
    op(name, X=floats(3, 3), Y=SQUARE)
op("triangular_solve", X=floats(3, 3), Y=SQUARE, upper=False, transpose=True, unitriangular=True)
op("cholesky_solve", X=floats(3, 2), Y=SQUARE, upper=True)
for name in ["determinant", "slogdeterminant", "trace", "diag_embed"]:
    op(name, Input=SQUARE)
for power in (-2, 0, 5):
    op("matrix_power", X=SQUARE, n=power)
op("inverse", "Output", Input=SQUARE)
op("cholesky", X=SQUARE, upper=True)
op("qr", "Q R", X=SQUARE)
op("svd", "-U S -VH", X=SQUARE)
op("eigh", "Eigenvalues -Eigenvectors", X=SQUARE)
op("eigvalsh", "Eigenvalues -Eigenvectors", X=floats(3, 3), UPLO="U")
op("bilinear_tensor_product", X=MATRIX, Y=floats(-3, 2), Weight=floats(5, 4, 2), Bias=floats(1, 5))

# Signals
WAVE, SPECTRUM = floats(2, 20), given([[1 + 2j, 3 - 1j, -2j], [0.5, 1j, 2 + 2j]], "complex64")
op("fft_r2c", X=WAVE, axes=[1], normalization="ortho", forward=True, onesided=True)
op("fft_c2c", X=SPECTRUM, axes=[0, 1], normalization="backward", forward=False)
op("fft_c2r", X=SPECTRUM, axes=[1], normalization="forward", forward=False, last_dim_size=5)
op("stft", X=WAVE, Window=floats(8), n_fft=8, hop_length=3, normalized=True, onesided=True)
op("frame", X=WAVE, frame_length=6, hop_length=4)
op("overlap_add", X=CUBE, hop_length=2)
op("as_complex", X=floats(3, 2))
for name in ["real", "imag", "conj", "angle", "as_real"]:
    op(name, X=SPECTRUM)

# Networks
op("conv3d_transpose", "Output", Input=floats(1, 2, 2, 2, 2), Filter=floats(2, 1, 2, 2, 2), strides=[2, 1, 2])
op("max_pool3d_with_index", "Out Mask", X=floats(1, 1, 4, 4, 4), ksize=[2, 2, 2], strides=[2, 2, 2])
op(
    "unpool",
    X=floats(1, 1, 1, 2),
    Indices=given([[[[1, 6]]]], "int32"),
    ksize=[2, 2],
    strides=[2, 2],
    unpooling_type="max",
    output_size=[2, 4],
)
op(
    "unpool3d",
    X=floats(1, 1, 1, 1, 2),
    Indices=given([[[[[1, 14]]]]], "int32"),
    ksize=[2, 2, 2],
    strides=[2, 2, 2],
    output_size=[2, 2, 4],
)
op(
    "fold",
    "Y",
    X=floats(1, 4, 4),
    output_sizes=[3, 3],
    kernel_sizes=[2, 2],
    strides=[1, 1],
    paddings=[0] * 4,
    dilations=[1, 1],
)
op("temporal_shift", X=IMAGE, seg_num=2)
op("rrelu", "Out -Noise", X=MATRIX, is_test=True)
op("row_conv", X=CUBE, Filter=floats(2, 4))
op("viterbi_decode", "Scores Path", Input=CUBE, Transition=floats(4, 4), Length=given([3, 2], "int64"))
op("bce_loss", X=CHANCES, Label=CHANCES)
op("kldiv_loss", "Loss", X=MATRIX, Target=CHANCES, reduction="batchmean")
op("nll_loss", "Out -Total_weight", X=MATRIX, Label=integers(-3, high=4), Weight=floats(4))
op("sigmoid_cross_entropy_with_logits", X=MATRIX, Label=CHANCES, pos_weight=CHANCES, normalize=True)
op("cross_entropy2", "Y -XShape -MatchX", X=CHANCES, Label=integers(-3, 1, high=4))
op("affine_channel", X=IMAGE, Scale=floats(4), Bias=floats(4), data_layout="NCHW")
op("affine_channel", X=floats(2, 3, 3, 4), Scale=floats(4), Bias=floats(4), data_layout="NHWC")
op("lrn", "Out -MidOut", X=IMAGE, n=3, alpha=0.3)
op("lrn", "Out -MidOut", X=floats(1, 2, 2, 6), alpha=0.3, data_format="NHWC")
op("spectral_norm", Weight=floats(2, 3, 2), U=floats(3), V=floats(4), dim=1, power_iters=2)
op("maxout", X=IMAGE, groups=2)
op("dropout", "Out -Mask", X=MATRIX, is_test=True, dropout_prob=0.25)
op("pool2d", X=IMAGE, pooling_type="avg", ksize=[1, 1], global_pooling=True, paddings=[1, 1])
for kind, exclusive in [("max", True), ("avg", True), ("avg", False)]:
    op(
        "pool2d",
        X=IMAGE,
        pooling_type=kind,
        ksize=[3, 3],
        strides=[2, 2],
        paddings=[1, 1],
        ceil_mode=True,
        exclusive=exclusive,
    )
op("conv2d", "Output", Input=IMAGE, Filter=floats(2, 4, 3, 3), data_format="AnyLayout")
op("conv2d_transpose", "Output", Input=IMAGE, Filter=floats(4, 2, 3, 3), strides=[2, 2], padding_algorithm="SAME")
op("prelu", X=floats(2, 3, 2), Alpha=floats(1, 3, 2), mode="element")
op("shuffle_channel", X=IMAGE, group=2)
op("softmax_with_cross_entropy", "Softmax Loss", Logits=MATRIX, Label=integers(-3, 1, high=4))
op("cross_entropy", "Y", X=CHANCES, Label=integers(-3, 1, high=4), ignore_index=2)
op("cross_entropy", "Y", X=CHANCES, Label=CHANCES, soft_label=True)
op("log_loss", "Loss", Predicted=floats(-3, 1, low=0, high=1), Labels=floats(-3, 1), epsilon=0.01)
op("huber_loss", "Out -Residual", X=floats(-3, 1), Y=floats(-3, 1), delta=1.0)

# Resizing
TEN = floats(1, 2, -10, -20)
for method in ["nearest", "bilinear", "bicubic"]:
    op(f"{method}_interp", X=TEN, scale=0.7, interp_method=method, align_corners=False)
    op(f"{method}_interp", X=IMAGE, out_h=7, out_w=4, interp_method=method)
    op(f"{method}_interp_v2", X=TEN, scale=[0.7, 1.3], interp_method=method, align_corners=False, align_mode=0)
op("bilinear_interp", X=IMAGE, Scale=reals(1.7), align_corners=False, align_mode=0)
op("bilinear_interp", X=IMAGE, OutSize=ints(3, 9), scale=2.0, align_corners=False)
op("bilinear_interp_v2", X=floats(1, 1, 10, 10), scale=[0.7, 0.7], align_corners=False)
op("bilinear_interp_v2", X=TEN, Scale=reals(0.7, 1.5), align_corners=False)
op("bilinear_interp_v2", X=IMAGE, OutSize=ints(3, 9), scale=[2.0, 2.0], align_corners=False)
op("nearest_interp_v2", X=IMAGE, SizeTensor=each(3, 9), interp_method="nearest", data_layout="NHWC")
op("linear_interp", X=CUBE, out_w=7, interp_method="linear")
op("trilinear_interp", X=floats(1, 1, 2, 3, 4), scale=1.5, interp_method="trilinear")

# Detection
DETECTIONS = {
    "BBoxes": boxes(2, 12, extent=1),
    "Scores": floats(2, 3, 12, low=0, high=1),
    "nms_top_k": 8,
    "keep_top_k": 5,
}
for threshold in (0.3, 2.0):
    op("multiclass_nms", **DETECTIONS, score_threshold=threshold)
    op("multiclass_nms2", "Out Index", **DETECTIONS, score_threshold=threshold)
    op("multiclass_nms3", "Out Index NmsRoisNum", **DETECTIONS, score_threshold=threshold)
    op("matrix_nms", "Out Index RoisNum", **DETECTIONS, score_threshold=threshold)
MAPS, VARIANCES = {"Input": floats(1, 1, -2, -3), "Image": floats(1, 1, -30, -40)}, [0.1, 0.1, 0.2, 0.2]
DENSE = {"fixed_sizes": [8.0, 20.0], "fixed_ratios": [1.0, 2.0], "densities": [3, 1], "variances": VARIANCES}
op("density_prior_box", "Boxes Variances", **MAPS, **DENSE)
op("density_prior_box", "Boxes Variances", **MAPS, **DENSE, step_w=8.0, step_h=9.0, flatten_to_2d=True, clip=False)
op("prior_box", "Boxes Variances", **MAPS, min_sizes=[8.0], max_sizes=[16.0], aspect_ratios=[2.0], variances=VARIANCES)
op(
    "anchor_generator",
    "Anchors Variances",
    Input=MAPS["Input"],
    anchor_sizes=[32.0, 64.0],
    aspect_ratios=[0.5, 1.0, 2.0],
    variances=VARIANCES,
    stride=[16.0, 8.0],
)
op("iou_similarity", X=boxes(-3, extent=9), Y=boxes(4, extent=9), box_normalized=False)
REGIONS = {"X": floats(2, 2, 6, 6), "ROIs": boxes(3, extent=10), "RoisNum": ints(1, 2)}
op("roi_align", **REGIONS, pooled_height=2, pooled_width=3, spatial_scale=0.5, aligned=True)
op(
    "yolo_box",
    "Boxes Scores",
    X=floats(1, 14, 2, 3),
    ImgSize=given([[60, 90]], "int32"),
    anchors=[9, 13, 16, 30],
    class_num=2,
    conf_thresh=0.4,
    scale_x_y=1.05,
)
op(
    "box_coder",
    "OutputBox",
    PriorBox=boxes(3, extent=9),
    TargetBox=floats(2, 3, 4),
    variance=VARIANCES,
    code_type="decode_center_size",
)
op(
    "distribute_fpn_proposals",
    "MultiFpnRois MultiFpnRois RestoreIndex MultiLevelRoIsNum MultiLevelRoIsNum",
    FpnRois=boxes(8, extent=300),
    RoisNum=ints(3, 5),
    min_level=2,
    max_level=3,
    refer_level=3,
    refer_scale=100,
)
ANCHORS = {"Anchors": boxes(3, 3, 2, extent=30), "Variances": floats(3, 3, 2, 4, low=0.1, high=0.3)}
PROPOSALS = {
    "Scores": floats(1, 2, 3, 3),
    "BboxDeltas": floats(1, 8, 3, 3),
    **ANCHORS,
    "pre_nms_topN": 12,
    "post_nms_topN": 5,
}
op(
    "generate_proposals_v2",
    "RpnRois RpnRoiProbs RpnRoisNum",
    **PROPOSALS,
    ImShape=given([[30, 32]], "float32"),
    nms_thresh=0.5,
    min_size=2.0,
    eta=1.0,
)
op(
    "deformable_conv",
    "Output",
    Input=floats(1, 2, 4, 4),
    Offset=floats(1, 8, 3, 3),
    Mask=floats(1, 4, 3, 3),
    Filter=floats(3, 2, 2, 2),
)
op("deformable_conv_v1", "Output", Input=floats(1, 2, 4, 4), Offset=floats(1, 8, 3, 3), Filter=floats(3, 2, 2, 2))
op(
    "generate_proposals",
    "RpnRois RpnRoiProbs RpnRoisNum",
    **PROPOSALS,
    ImInfo=given([[30, 32, 2]], "float32"),
    nms_thresh=0.5,
    min_size=0.0,
    eta=1.0,
)
LEVELS = {"MultiLevelRois": [boxes(5, extent=9), boxes(4, extent=9)], "MultiLevelScores": [floats(5, 1), floats(4, 1)]}
op("collect_fpn_proposals", "FpnRois RoisNum", **LEVELS, MultiLevelRoIsNum=[ints(2, 3), ints(3, 1)], post_nms_topN=6)
op("roi_pool", "Out -Argmax", **REGIONS, pooled_height=2, pooled_width=3, spatial_scale=0.5)
op("nms", "KeepBoxesIdxs", Boxes=boxes(9, extent=9), iou_threshold=0.2)

# Quantization
TIES, ONE = reals(-200, -127.5, -2.5, -0.5, 0, 0.5, 1.5, 2.5, 100.4, 200), reals(1.5)
for name in ["fake_quantize", "fake_quantize_dequantize"]:
    op(f"{name}_abs_max", "Out OutScale", X=CUBE, bit_length=4)
    op(f"{name}_abs_max", "Out OutScale", X=reals(0, 0))
    op(f"{name}_moving_average_abs_max", "Out -OutScale", X=CUBE, InScale=ONE, is_test=True)
    for rounding in (0, 1):
        op(
            f"{name}_moving_average_abs_max",
            "Out -OutScale",
            X=TIES,
            InScale=reals(127),
            is_test=True,
            round_type=rounding,
        )
    for axis in (0, 1):
        op(
            f"{name.replace('fake', 'fake_channel_wise')}_abs_max",
            "Out OutScale",
            X=floats(2, 3, 2, 2),
            quant_axis=axis,
        )
op("fake_quantize_range_abs_max", "Out -OutScale", X=CUBE, InScale=ONE, is_test=True)
op("fake_dequantize_max_abs", X=CUBE, Scale=ONE, max_range=127.0)
op("fake_channel_wise_dequantize_max_abs", X=floats(2, 3, 4), Scales=[floats(3)], quant_axis=1)
op("fake_channel_wise_dequantize_max_abs", X=IMAGE, Scales=[floats(4), ONE], quant_bits=[8, 4])
op(
    "fake_channel_wise_dequantize_max_abs",
    X=CUBE,
    Scales=[floats(4), ONE],
    quant_bits=[8, 8],
    quant_axis=1,
    x_num_col_dims=2,
)
op("moving_average_abs_max_scale", "Out -OutScale", X=CUBE, is_test=True)
BYTES = integers(3, 4, low=-128, high=128, dtype="int8")
op("dequantize_abs_max", X=BYTES, Scale=ONE, max_range=127.0)
op("dequantize_log", X=BYTES, Dict=floats(128))
for name in ["quantize_linear", "dequantize_linear"]:
    op(name, "Y", X=TIES, Scale=reals(127), ZeroPoint=ints(3), quant_axis=-1)
    op(name, "Y", X=TIES, Scale=reals(127), ZeroPoint=ints(0), quant_axis=-1, round_type=1)
    op(name, "Y", X=floats(2, 3), Scale=reals(1, 0.5, 2), ZeroPoint=ints(0, 0, 0), quant_axis=1, bit_length=6)
    op(name, "Y", X=MATRIX, Scale=ONE, ZeroPoint=ints(0), quant_axis=-1, only_observer=True)
op("dequantize_linear", "Y", X=BYTES, Scale=reals(1, 0.5, 2), ZeroPoint=ints(0, 0, 0))
