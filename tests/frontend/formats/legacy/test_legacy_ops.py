"""Ops that Paddle 2.6 no longer runs, programs of older releases, and what is refused."""

import numpy as np
import piragua as pg
import pytest
from legacy_files import feeds_like, op, program, variable
from piragua.ir.errors import FeedError, FormatError, LimitError, ShapeError, UnsupportedError

IMAGE = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
ROWS, ONES = IMAGE[0, 1], np.ones(2, np.float32)
SIDES = [(0, 0), (0, 0), (1, 2), (0, 3)]
STATISTICS = {"Mean": ONES, "Variance": 4 * ONES, "Scale": ONES, "Bias": ONES}


@pytest.fixture
def load(tmp_path):
    def load(*arguments, **more):
        (tmp_path / "model.pdmodel").write_bytes(program(*arguments, **more))
        return pg.load(tmp_path)

    return load


def run(loaded, **feed):
    return pg.Executor(loaded, use_cinn=False).run(feed)[0]


@pytest.mark.parametrize(
    ("kind", "inputs", "attributes", "expected"),
    [
        ("flatten", {"X": IMAGE}, {"axis": 2}, IMAGE.reshape(2, 12)),
        ("squeeze", {"X": IMAGE}, {"axes": [0]}, IMAGE[0]),
        ("unsqueeze", {"X": ROWS}, {"axes": [1]}, ROWS[:, None]),
        (
            "expand_as",
            {"X": IMAGE[0, :, :1], "target_tensor": np.zeros((4, 3, 4))},
            {},
            np.tile(IMAGE[0, :, :1], (2, 3, 1)),
        ),
        ("one_hot", {"X": np.array([[2], [0]])}, {"depth": 3}, np.eye(3, dtype=np.float32)[[2, 0]]),
        ("diag", {"Diagonal": ONES}, {}, np.diag(ONES)),
        ("fill", {}, {"shape": [1, 2], "value": [3.0, 4.0], "dtype": 2}, np.int32([[3, 4]])),
        ("cos_sim", {"X": np.float32([[3, 4], [0, 2]]), "Y": np.float32([[0, 1]])}, {}, np.float32([[0.8], [1]])),
        ("pad2d", {"X": IMAGE}, {"paddings": [1, 2, 0, 3], "mode": "edge"}, np.pad(IMAGE, SIDES, "edge")),
        ("pad2d", {"X": IMAGE}, {"paddings": [1, 2, 0, 3], "mode": "reflect"}, np.pad(IMAGE, SIDES, "reflect")),
        (
            "pad2d",
            {"X": IMAGE, "Paddings": np.int32([1, 2, 0, 3])},
            {"data_format": "NHWC", "pad_value": 7.0},
            np.pad(IMAGE, np.roll(SIDES, -1, 0), constant_values=7),
        ),
        ("sync_batch_norm", {"X": IMAGE, **STATISTICS}, {"epsilon": 0.0, "is_test": True}, (IMAGE - 1) / 2 + 1),
        (
            "box_clip",
            {"Input": np.float32([[-1, 2, 90, 90]]), "ImInfo": np.float32([[50, 61, 2]])},
            {},
            np.float32([[0, 2, 30, 24]]),
        ),
        (
            "gaussian_random_batch_size_like",
            {"Input": ROWS},
            {"shape": [-1, 2], "mean": 1.0, "std": 0.0},
            np.ones((3, 2), np.float32),
        ),
        ("elementwise_add", {"X": ROWS, "Y": np.ones((3, 1, 1), np.float32)[:, 0, 0]}, {"axis": 0}, ROWS + 1),
        ("elementwise_add", {"X": IMAGE, "Y": np.ones((3, 1, 1), np.float32)}, {"axis": 2}, IMAGE + 1),
        ("relu6", {"X": ROWS}, {"threshold": 14.0}, np.minimum(ROWS, 14)),
        ("swish", {"X": ROWS}, {"beta": 0.0}, ROWS / 2),
        ("hard_swish", {"X": ROWS}, {"threshold": 2.0, "scale": 4.0, "offset": 1.0}, ROWS / 2),
        (
            "set_value",
            {"Input": ONES},
            {"axes": [0], "starts": [1], "ends": [2], "fp32_values": [5.0], "shape": [1]},
            np.float32([1, 5]),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ops_of_earlier_releases(load, kind, inputs, attributes, expected):
    only = op(kind, {slot: slot for slot in inputs}, dict.fromkeys(["Out", "Y", "Output"], "out"), **attributes)
    np.testing.assert_allclose(run(load(feeds_like(**inputs), [only]), **inputs), expected, 1e-6, strict=True)


@pytest.mark.parametrize(("version", "first"), [(2_006_002, 1), (3_000_000, 0)])
def test_a_backward_slice_past_the_front_means_what_its_release_meant(load, version, first):
    backward = op("strided_slice", {"Input": "x"}, "out", axes=[0], starts=[-1], ends=[-9], strides=[-1])
    loaded = load([variable("x", [-1])], [backward], version=version)
    np.testing.assert_array_equal(run(loaded, x=ROWS[0]), ROWS[0, first:][::-1])


def test_an_old_program_may_count_on_results_that_keep_an_axis(load):
    ops = [op("reduce_sum", "x", "total", reduce_all=True), op("concat", "total,x", "out")]
    arguments = feeds_like(x=ONES), ops, ["out"], [variable("total", [1])]
    np.testing.assert_array_equal(run(load(*arguments, version=2_002_000), x=ONES), [2, 1, 1])
    with pytest.raises(ShapeError, match="concat"):
        load(*arguments)


def test_an_early_models_image_takes_any_size_that_its_ops_do(load):
    image, pool = [variable("x", [-1, 1, 32, 100])], op("pool2d", "x", "out", ksize=[1, 1], global_pooling=True)
    assert run(load(image, [pool], version=0), x=IMAGE[:, :1]) == 11
    with pytest.raises(FeedError):
        run(load(image, [pool]), x=IMAGE[:, :1])
    dense = op("mul", {"X": "x", "Y": "w"}, "out")
    assert load([*image, variable("w", [3200, 2])], [dense], version=0).feeds[0].result.shape[1:] == (1, 32, 100)


def test_blocks_that_write_one_variable_need_no_select(load):
    flag = np.array([True])
    ops = [
        op("assert", {"Cond": "c"}, {}),
        op("conditional_block", {"Cond": "c"}, {}, sub_block=1, is_scalar_condition=True),
        op("logical_not", "c", "d"),
        op("conditional_block", {"Cond": "d"}, {}, sub_block=2, is_scalar_condition=True),
        op("delete_var", "d", {}),
    ]
    loaded = load(
        feeds_like(x=ROWS, c=flag), ops, blocks=[[op("exp", "x", "out")], [op("flatten", "x", "out", axis=0)]]
    )
    np.testing.assert_allclose(run(loaded, x=ROWS, c=flag), np.exp(ROWS), 1e-6)
    np.testing.assert_array_equal(run(loaded, x=ROWS, c=~flag), ROWS.reshape(1, -1))


def test_a_loops_condition_may_have_a_size_that_only_its_body_knows(load):
    body = [
        op("masked_select", {"X": "x", "Mask": "m"}, {"Y": "kept"}),
        op("scale", "x", "x", bias=1.0),
        op("less_than", {"X": "kept", "Y": "top"}, "c"),
    ]
    feed = {"x": ONES, "m": np.array([True, False]), "top": 3 * ONES[:1], "c": np.array([True])}
    loaded = load(feeds_like(**feed), [op("while", {"Condition": "c"}, {}, sub_block=1)], ["x"], blocks=[body])
    np.testing.assert_array_equal(run(loaded, **feed), [4, 4])
    with pytest.raises(pg.Error, match="number of elements"):
        run(loaded, **feed | {"m": [True, True]})


def test_a_mask_may_choose_among_several(load):
    ops = [op("scale", "x", "twice", scale=2.0), op("select_input", {"X": "x,twice,y", "Mask": "k"}, "out")]
    loaded = load(feeds_like(x=ONES, y=ROWS[0], k=np.int32([0])), ops)
    for choice, expected in enumerate([ONES, 2 * ONES, ROWS[0]]):
        np.testing.assert_array_equal(run(loaded, x=ONES, y=ROWS[0], k=[choice]), expected)


@pytest.mark.parametrize(
    ("ops", "error", "message"),
    [
        (
            [op("lstm", "x", "a"), op("lstm", "a", "b"), op("levitate", "b", "out")],
            UnsupportedError,
            r"levitate \(x1\), lstm \(x2\)",
        ),
        (
            [op("conv2d", {"Input": "x", "Filter": "x", "ResidualData": "x"}, {"Output": "out"})],
            UnsupportedError,
            "input ResidualData of conv2d at op 1",
        ),
        ([op("relu", "nowhere", "out")], FormatError, "reads nowhere, which nothing has written"),
        ([op("reshape2", "x", {"XShape": "out"}, shape=[-1])], UnsupportedError, "inference gives no value"),
        ([op("relu", "x,x", "out")], FormatError, "needs one variable as its X"),
        ([op("split", "x", "out", num=2, axis=1)], FormatError, "1 results where 2 are expected"),
        ([op("norm", "x", "out")], FormatError, "lacks its attribute axis"),
        ([op("norm", "x", "out", axis="last")], UnsupportedError, "axis cannot be 'last'(.|\n)*norm at op 1"),
        ([op("cast", "x", "out", out_dtype=29)], UnsupportedError, "element type number 29"),
        ([op("fill_constant", {}, "out", str_value="many")], ShapeError, "'many' is not a number"),
        ([op("fake_quantize_range_abs_max", {"X": "x", "InScale": "x"}, "out")], UnsupportedError, "training mode"),
        ([op("while", {"Condition": "x"}, "out", sub_block=0)], FormatError, "block 0 is missing, or belongs to two"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_run_is_refused_with_its_cause(load, ops, error, message):
    with pytest.raises(error, match=message):
        load(feeds_like(x=IMAGE), ops)


@pytest.mark.parametrize(("depth", "is_refused"), [(32, False), (33, True)])
def test_the_limit_on_nesting_holds(load, depth, is_refused):
    def level(number):
        test = op("greater_than", {"X": "x", "Y": "y"}, f"c{number}")
        return [
            test,
            op("conditional_block", {"Cond": f"c{number}"}, {}, sub_block=number + 1, is_scalar_condition=True),
        ]

    feed, blocks = {"x": ONES[:1], "y": 0 * ONES[:1]}, [*map(level, range(1, depth)), [op("scale", "x", "x", bias=1.0)]]
    if is_refused:
        with pytest.raises(LimitError, match="32 regions"):
            load(feeds_like(**feed), level(0), ["x"], blocks=blocks)
    else:
        assert run(load(feeds_like(**feed), level(0), ["x"], blocks=blocks), **feed) == 2


def test_the_limit_on_ops_holds(tmp_path):
    ops = b"\x22\x00" * 2**18
    (tmp_path / "model.pdmodel").write_bytes(b"\x0a\x80\x80\x20" + ops)
    with pytest.raises(LimitError, match="250,000 ops"):
        pg.load(tmp_path)
