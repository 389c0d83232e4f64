"""Faults that fusing compilers have shipped. Each runs fused and op by op, over a vector body and a tail."""

import numpy as np
import piragua as pg
import pytest
from piragua.ir.errors import KernelError
from piragua.kernels.jit.cpu.scalars import SCALARS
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
    "saturating": (lambda b, x: b.tanh(x) + b.relu6(x) + b.hardsigmoid(x), floats(NAN, 60, -60), floats(NAN, 8, -1)),
    "sigmoid": (lambda b, x: b.sigmoid(x), floats(-200, 200, 0), floats(0, 1, 0.5)),
    "adding zero is no identity": (lambda b, x: 1 / (x + 0.0), floats(-0.0), floats(INF)),
    "relu of negative zero": (lambda b, x: 1 / b.relu(x), floats(-0.0), floats(INF)),
    "negative zero": (lambda b, x: 1 / x, floats(-0.0, 0), floats(-INF, INF)),
    "infinity times zero": (lambda b, x: x * 0, floats(INF, 1), floats(NAN, 0)),
    "log of exp": (lambda b, x: b.log(b.exp(x)), floats(95, 0), floats(INF, 0)),
    "division is no reciprocal": (lambda b, x: b.floor(x / 41), floats(41), floats(1)),
    "no fused multiply-add": (lambda b, x, y: x * y - b.abs(x) * y, floats(3.3e10), floats(1.7), floats(0)),
    "through int32": (lambda b, x: b.cast(b.cast(x, "int32"), "float32"), floats(2.7, -2.7), floats(2, -2)),
    "through float16": (lambda b, x: b.cast(b.cast(x, "float16"), "float32"), floats(2049, 70000), floats(2048, INF)),
    "casts that do not fit": (lambda b, x: b.cast(x, "int32"), floats(NAN, 3e9, -INF), ints(INT_MIN, INT_MIN, INT_MIN)),
    "ties round to even": (lambda b, x: b.rint(x), floats(0.5, 1.5, 2.5), floats(0, 2, 2)),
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


def test_a_constant_index_is_checked_too(use_cinn):
    with pytest.raises(KernelError, match="out of range"):
        run(lambda b, x: b.gather(b.constant(floats(1, 2)), b.constant(ints(2))) + x, floats(1), use_cinn=use_cinn)


def test_offsets_past_32_bits():
    def corner(b):
        numbers = b.cinn.reshape(b.cinn.iota([50_000**2]), [50_000, 50_000])
        return b.slice(numbers, [-1, -2], [50_000, 50_000], axes=[0, 1])

    np.testing.assert_array_equal(run(corner), [[2_499_999_998, 2_499_999_999]])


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
