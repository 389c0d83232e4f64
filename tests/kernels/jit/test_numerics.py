"""Faults that fusing compilers have shipped. Each runs fused and op by op, over a vector body and a tail."""

import numpy as np
import piragua as pg
import pytest
from piragua.ir.errors import KernelError
from piragua.kernels.jit.cpu.codegen.scalars import SCALARS
from support import build, feed_of, random, run

NAN, INF = np.nan, np.inf
INT_MIN, INT_MAX = -(2**31), 2**31 - 1


@pytest.fixture(params=[True, False], ids=["fused", "eager"])
def use_cinn(request):
    return request.param


def floats(*values):
    return np.float32(values)


def ints(*values):
    return np.int32(values)


ELEMENTWISE = {
    "maximum": (lambda b, x, y: b.maximum(x, y), floats(NAN, 2, 1), floats(2, NAN, 3), floats(NAN, NAN, 3)),
    "minimum": (lambda b, x, y: b.minimum(x, y), floats(NAN, 2, 1), floats(2, NAN, 3), floats(NAN, NAN, 1)),
    "clip": (lambda b, x: b.clip(x, 0, 1), floats(NAN, INF, -1), floats(NAN, 1, 0)),
    "relu": (lambda b, x: b.relu(x), floats(NAN, -INF, 2), floats(NAN, 0, 2)),
    "tanh": (lambda b, x: b.tanh(x), floats(NAN, 60, -60, 1e-8), floats(NAN, 1, -1, 1e-8)),
    "relu6": (lambda b, x: b.relu6(x), floats(NAN, 60, -60), floats(NAN, 6, 0)),
    "hardsigmoid": (lambda b, x: b.hardsigmoid(x), floats(NAN, 60, -60), floats(NAN, 1, 0)),
    "softplus": (lambda b, x: b.softplus(x), floats(NAN, 200, -200), floats(NAN, 200, 0)),
    "sigmoid": (lambda b, x: b.sigmoid(x), floats(-200, 200, 0), floats(0, 1, 0.5)),
    "adding zero is no identity": (lambda b, x: 1 / (x + 0.0), floats(-0.0), floats(INF)),
    "relu of negative zero": (lambda b, x: 1 / b.relu(x), floats(-0.0), floats(INF)),
    "negative zero": (lambda b, x: 1 / x, floats(-0.0, 0), floats(-INF, INF)),
    "products keep the sign of zero": (lambda b, x: 1 / -(x * 2), floats(0, -0.0), floats(-INF, INF)),
    "log of a power": (lambda b, x: b.log(b.pow(x, 2)), floats(-1, 1e-30, 1e30), floats(0, -INF, INF)),
    "log of a product": (lambda b, x: b.log(x * b.abs(x)), floats(-1, 1e-30, 1e30), floats(NAN, -INF, INF)),
    "infinity times zero": (lambda b, x: x * 0, floats(INF, 1), floats(NAN, 0)),
    "log of exp": (lambda b, x: b.log(b.exp(x)), floats(95, 0), floats(INF, 0)),
    "division is no reciprocal": (lambda b, x: b.floor(x / 41), floats(41), floats(1)),
    "no fused multiply-add": (lambda b, x, y: x * y - b.abs(x) * y, floats(3.3e10), floats(1.7), floats(0)),
    "through int32": (lambda b, x: b.cast(b.cast(x, "int32"), "float32"), floats(2.7, -2.7), floats(2, -2)),
    "through float16": (lambda b, x: b.cast(b.cast(x, "float16"), "float32"), floats(2049, 70000), floats(2048, INF)),
    "casts that do not fit": (lambda b, x: b.cast(x, "int32"), floats(NAN, 3e9, -INF), ints(INT_MIN, INT_MIN, INT_MIN)),
    "ties round to even": (lambda b, x: b.rint(x), floats(0.5, 1.5, 2.5), floats(0, 2, 2)),
    "round": (lambda b, x: b.round(x), floats(0.5, 1.5, 2.5), floats(0, 2, 2)),
    "the scalar power 0.5": (lambda b, x: b.pow(x, 0.5), floats(-INF, -3, 4), floats(NAN, NAN, 2)),
    "dropout that scales at inference": (
        lambda b, x: b.dropout(x, p=0.2, mode="downgrade_in_infer"),
        floats(20),
        floats(16),
    ),
    "select": (lambda b, x: b.where(x > 0, b.log(x), x), floats(-2, 1), floats(-2, 0)),
    "pow": (
        lambda b, x, y: b.elementwise_pow(x, y),
        floats(-3, -3, NAN, 1),
        floats(3, 0.5, 0, NAN),
        floats(-27, NAN, 1, 1),
    ),
    "floor division": (lambda b, x, y: x // y, ints(-7, 7, INT_MIN), ints(2, -2, -1), ints(-4, -4, INT_MIN)),
    "remainder": (lambda b, x, y: x % y, ints(-7, 7, INT_MIN), ints(2, -2, -1), ints(1, -1, 0)),
    "float floor division": (lambda b, x, y: x // y, floats(1, -7, 5), floats(0.1, 2, 0), floats(9, -4, INF)),
    "integers wrap": (lambda b, x: x + 1 > x, ints(INT_MAX, 0), np.array([False, True])),
    "int64 stays exact": (lambda b, x: x + 1, np.int64([2**53 + 2]), np.int64([2**53 + 3])),
    "integer power": (lambda b, x, y: b.elementwise_pow(x, y), np.int64([3]), np.int64([39]), np.int64([3**39])),
}


@pytest.mark.parametrize("name", ELEMENTWISE)
def test_elementwise(name, use_cinn):
    function, *arrays = ELEMENTWISE[name]
    *operands, expected = (np.resize(array, 43) for array in arrays)
    np.testing.assert_array_equal(run(function, *operands, use_cinn=use_cinn), expected, strict=True)


@pytest.mark.parametrize("name", ["max", "min"])
def test_a_nan_anywhere_reaches_the_extreme(name, use_cinn):
    x = np.where(np.eye(45), NAN, random(45, 45)).astype(np.float32)
    for result in run(lambda b, x: [b.create(name, x, axis) for axis in (0, 1)], x, use_cinn=use_cinn):
        assert np.isnan(result).all()


def test_a_nan_anywhere_is_found_before_a_later_one(use_cinn):
    x = np.where(np.tri(45).T, NAN, random(45, 45)).astype(np.float32)
    for result in run(lambda b, x: [b.argmax(x, 1), b.argmin(x, 1)], x, use_cinn=use_cinn):
        np.testing.assert_array_equal(result, np.arange(45))


def test_extremes_start_from_infinity(use_cinn):
    assert run(lambda b, x: b.max(x), floats(-INF, -INF), use_cinn=use_cinn) == -INF


def test_softmax_of_extremes(use_cinn):
    x = np.float32([[1000, 1000], [-INF, -INF], [0, -200]])
    np.testing.assert_array_equal(
        run(lambda b, x: b.softmax(x), x, use_cinn=use_cinn), [[0.5, 0.5], [NAN, NAN], [1, 0]]
    )


@pytest.mark.parametrize(
    ("shape", "axis"), [((10_000_000,), 0), ((5_000_000, 2), 0), ((20, 500_000), 1), ((500_000, 20), 0)]
)
def test_long_sums_stay_accurate(shape, axis, use_cinn):
    x = np.full(shape, 0.1, np.float32)
    np.testing.assert_allclose(run(lambda b, x: b.sum(x, axis), x, use_cinn=use_cinn), shape[axis] * 0.1, rtol=1e-5)


def test_a_long_contraction_is_summed_in_blocks():
    x, w = np.full((7, 20_000), 0.1, np.float32), np.ones((20_000, 16), np.float32)
    np.testing.assert_allclose(run(lambda b, x: b.matmul(x, b.constant(w)), x), 2000, rtol=1e-5)


def test_sums_widen(use_cinn):
    assert run(lambda b, x: b.sum(x), ints(INT_MAX, 1), use_cinn=use_cinn) == 2**31
    assert run(lambda b, x: b.sum(x), np.ones(5000, np.float16), use_cinn=use_cinn) == 5000
    assert run(lambda b, x: b.mean(x), np.full(1000, 100, np.float16), use_cinn=use_cinn) == 100


def test_variance_centres_before_it_squares(use_cinn):
    assert pg.to_static(lambda x: x.var(), use_cinn=use_cinn)(floats(10000, 10001, 10002)) == pytest.approx(2 / 3)


def test_large_angles_are_reduced_exactly(use_cinn):
    results = run(lambda b, x: [b.sin(x), b.cos(x), b.tan(x)], np.full(43, 3e9, np.float32), use_cinn=use_cinn)
    np.testing.assert_allclose(np.transpose(results), [[0.9870049, -0.16069025, -6.1422825]] * 43, rtol=5e-7)


def test_an_open_side_of_a_clip_lets_infinity_through(use_cinn):
    assert (pg.to_static(lambda x: pg.clip(x, min=0), use_cinn=use_cinn)(np.full(43, INF, np.float32)) == INF).all()


def test_layer_norm_centres_before_it_squares(use_cinn):
    result = run(lambda b, x: b.layer_norm(x), np.float32([[10000, 10001, 10002]]), use_cinn=use_cinn)
    np.testing.assert_allclose(result, [[-1.2247, 0, 1.2247]], atol=1e-4)


def test_padding_is_not_the_pools_own(use_cinn):
    def pools(b, x):
        padded = b.pool2d(b.cinn.pad(x, [0, 0, 1, 1], [0, 0, 1, 1]), [3, 3])
        own = [b.pool2d(x, [3, 3], paddings=[1, 1], pooling_type=kind, exclusive=flag) for kind, flag in settings]
        return [padded, *own]

    settings = [("max", True), ("avg", True), ("avg", False)]
    assert [r.item() for r in run(pools, np.float32([[[[-9]]]]), use_cinn=use_cinn)] == [0, -9, -9, -1]


def test_reductions_over_nothing(use_cinn):
    empty = np.zeros((0, 2), np.float32)
    results = run(lambda b, x: [b.sum(x, 0) + 1, b.prod(x, 0), b.mean(x, 0)], empty, use_cinn=use_cinn)
    np.testing.assert_array_equal(results, [[1, 1], [1, 1], [NAN, NAN]])
    with pytest.raises(pg.Error, match="no elements"):
        run(lambda b, x: b.max(x, 0), empty, use_cinn=use_cinn)


def test_a_rows_result_is_written_even_if_the_row_is_empty():
    program = build(lambda b, x: [total := b.sum(x, 1, keepdim=True) + 1, x - total], [None, None])
    np.testing.assert_array_equal(pg.Executor(program).run(feed_of(np.zeros((3, 0), np.float32)))[0], np.ones((3, 1)))


def test_two_unknown_sizes_need_not_be_equal(use_cinn):
    result = run(lambda b, x, y: x + y, np.float32([[1, 2]]), np.float32([[0, 20], [30, 40]]), use_cinn=use_cinn)
    np.testing.assert_array_equal(result, [[1, 22], [31, 42]])


def test_one_row_broadcasts_to_none(use_cinn):
    assert run(lambda b, x, y: x + y, np.ones((0, 2)), np.ones((1, 2)), use_cinn=use_cinn).shape == (0, 2)


def test_negative_axes_mean_the_same_to_every_pass(use_cinn):
    def function(b, x):
        turned = b.transpose(b.transpose(x, [-1, 0, -2]), [-2, -1, 0])
        return b.sum(b.concat([b.flip(turned, [-3]), x], -2), [-1])

    x = np.arange(24.0).reshape(2, 3, 4)
    np.testing.assert_array_equal(run(function, x, use_cinn=use_cinn), np.concatenate([x[::-1], x], 1).sum(2))


def test_reshape_and_squeeze_are_paddles(use_cinn):
    results = run(lambda b, x: [b.reshape(x, [0, -1]), b.squeeze(x, [1])], np.ones((2, 3, 4)), use_cinn=use_cinn)
    assert [result.shape for result in results] == [(2, 12), (2, 3, 4)]


def test_a_0d_tensor_has_an_axis_to_sum(use_cinn):
    np.testing.assert_array_equal(
        run(lambda b, x: b.sum(x, -1), np.array(3.0), use_cinn=use_cinn), np.array(3.0), strict=True
    )


@pytest.mark.parametrize("position", [0, 42])
def test_bad_indices_and_divisors_raise(position, use_cinn):
    table, index = floats(10, 20, 30), np.full(43, -1)
    assert (run(lambda b, x, i: b.gather(x, i), table, index, use_cinn=use_cinn) == 30).all()
    for index[position] in (3, -4):
        with pytest.raises(KernelError, match=r"out of range(.|\n)*pd_op.gather at .*test_numerics.py"):
            run(lambda b, x, i: b.gather(x, i), table, index, use_cinn=use_cinn)
    index[position] = 0
    with pytest.raises(KernelError, match="divided by zero"):
        run(lambda b, x: 5 * x // x, index, use_cinn=use_cinn)
    with pytest.raises(KernelError, match="divided by zero"):
        run(lambda b, x: 5 * x % x, index, use_cinn=use_cinn)


def test_an_embedding_gives_zeros_for_its_padding_index(use_cinn):
    def function(b, ids):
        table = b.constant(floats(10, 20, INF)[:, None])
        return [b.embedding(ids, table), b.embedding(b.abs(ids), table, padding_idx=2)]

    results = run(function, np.array([0, -1, 2]), use_cinn=use_cinn)
    np.testing.assert_array_equal(np.squeeze(results), [[10, 0, INF], [10, 20, 0]])


def test_a_constant_index_is_checked_too(use_cinn):
    with pytest.raises(KernelError, match="out of range"):
        run(lambda b, x: b.gather(b.constant(floats(1, 2)), b.constant(ints(2))) + x, floats(1), use_cinn=use_cinn)


def test_offsets_past_32_bits():
    def corner(b):
        numbers = b.cinn.reshape(b.cinn.iota([50_000**2]), [50_000, 50_000])
        return b.slice(numbers, [-1, -2], [50_000, 50_000], axes=[0, 1])

    np.testing.assert_array_equal(run(corner), [[2_499_999_998, 2_499_999_999]])


def test_the_last_element_of_a_huge_feed(use_cinn):
    def last(b, x, index):
        return [b.slice(x, [-1, -2], [50_000, 50_000], axes=[0, 1]) + 1, b.gather_nd(x, index)]

    x = np.zeros((50_000, 50_000), np.uint8)  # the system maps only the pages that are touched
    x[-1, -1] = 7
    results = run(last, x, ints(49_999, 49_999)[None], use_cinn=use_cinn)
    assert [result.tolist() for result in results] == [[[1, 8]], [7]]


def test_sizes_divide_towards_minus_infinity(use_cinn):
    executor = pg.Executor(build(lambda b, x: b.sum(x) + (3 - x.shape[0]) // 2, [None]), use_cinn=use_cinn)
    assert [executor.run(feed_of(np.zeros(size)))[0] for size in range(8)] == [1, 1, 0, 0, -1, -1, -2, -2]


def test_indices_divide_towards_minus_infinity(use_cinn):
    """Reversed and padded, the position in a repeated tensor is (3 - i) // 2, and inside while that is not negative."""

    def function(b, x):
        twice = b.reshape(b.expand(b.unsqueeze(x, 1), [-1, 2]), [-1])
        return b.flip(b.cinn.pad(twice, [4], [0], -1), [0]) * 1

    assert run(function, floats(10, 20), use_cinn=use_cinn).tolist() == [20, 20, 10, 10, -1, -1, -1, -1]


def test_results_do_not_depend_on_the_number_of_threads():
    def sums(b, x):
        return [b.sum(x), b.sum(x, 0), b.softmax(x), b.matmul(x, b.constant(random(700, 33)))]

    serial = run(sums, random(3000, 700), threads=1)
    for threads in (2, 7):
        for result, expected in zip(run(sums, random(3000, 700), threads=threads), serial, strict=True):
            np.testing.assert_array_equal(result, expected)


def test_a_failure_in_the_jit_is_an_error(monkeypatch):
    monkeypatch.setitem(SCALARS, "abs", lambda x: x.function.emit("nonsense", x.dtype, x.lanes))
    with pytest.raises(pg.Error, match="LLVM refused"):
        run(lambda b, x: b.abs(x) * 12345, floats(1))
