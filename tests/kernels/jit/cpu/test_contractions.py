"""Tiles and packing, at sizes that the random programs do not reach."""

import numpy as np
import piragua as pg
import pytest
from support import assert_matches_eager, build, feed_of, kernels, random


def assert_close_to_float64(function, spec, shapes, error):
    """`error` is a share of the largest result."""
    executor = pg.Executor(build(lambda b, x: function(b, x, np.float32), spec))
    reference = pg.Executor(build(lambda b, x: function(b, x, np.float64), (spec, "float64")), use_cinn=False)
    for shape in shapes:
        feed = feed_of(random(*shape))
        (expected,) = reference.run(feed)
        np.testing.assert_allclose(executor.run(feed)[0], expected, 0, error * np.abs(expected).max(initial=0))
    return executor


def weight(b, dtype, *shape):
    return b.constant(random(*shape, seed=1).astype(dtype))


@pytest.mark.parametrize(("depth", "columns"), [(700, 1), (301, 24), (128, 1024), (3000, 50), (521, 333)])
@pytest.mark.parametrize("transposed", [False, True])
def test_matmul_with_weights(depth, columns, transposed):
    def function(b, x, dtype):
        matrix = weight(b, dtype, *[depth, columns][:: -1 if transposed else 1])
        return b.relu(b.matmul(x, matrix, transpose_y=transposed) + weight(b, dtype, columns))

    assert_close_to_float64(function, [None, depth], [(rows, depth) for rows in (1, 5, 6, 7, 100, 0)], 2e-6)


def test_one_row_times_a_matrix_of_any_depth():
    executor = pg.Executor(build(lambda b, x, y: b.matmul(x, y), ["rows", "depth"], ["depth", 20]))
    for depth in (0, 1, 2, 9, 256, 515):
        x, y = np.rint(9 * random(1, depth)), np.rint(9 * random(depth, 20))
        np.testing.assert_array_equal(executor.run(feed_of(x, y))[0], x @ y)


def test_an_epilogue_is_not_repeated_for_a_reduction_over_all_of_it():
    def function(b, x, dtype):
        y = b.tanh(b.matmul(x, weight(b, dtype, 8, 16)))
        return y / b.max(y)

    executor = assert_close_to_float64(function, [None, 8], [(5, 8)], 2e-6)
    product, _ = kernels(executor)
    assert "pd_op.tanh" in [op.name for op in product.walk()]


def test_both_ends_of_a_costly_range_in_blocks_of_rows():
    """The second reduction reads what the first has kept, and the last block is shorter than the others."""

    def function(b, x, dtype):
        y = b.tanh(x * weight(b, dtype, 384) / 9)
        return b.max(y) - b.min(y)

    assert_close_to_float64(function, [None, 384], [(1, 384), (50, 384)], 2e-6)


def test_attention_at_any_length():
    def function(b, x, dtype):
        return b.matmul(b.softmax(b.matmul(x, x, transpose_y=True) / 30), x)

    assert_close_to_float64(
        function, [None, 3, None, 40], [(2, 3, length, 40) for length in (1, 7, 16, 130, 515)], 2e-6
    )


@pytest.mark.parametrize("data_format", ["NCHW", "NHWC"])
@pytest.mark.parametrize(
    ("taps", "paddings", "strides"),
    [([3, 3], [1, 1], [1, 1]), ([3, 3], [2, 0], [2, 1]), ([5, 5], [2, 2], [1, 1]), ([3, 2], [1, 0], [1, 1])],
)
def test_wide_convolution(data_format, taps, paddings, strides):
    def function(b, x, dtype):
        return b.relu(b.conv2d(x, weight(b, dtype, 136, 64, *taps), strides, paddings, data_format=data_format))

    def shaped(batch, height, width):
        return [batch, 64, height, width] if data_format == "NCHW" else [batch, height, width, 64]

    shapes = [shaped(*sizes) for sizes in [(1, 1, 3), (2, 7, 7), (1, 5, 8), (1, 9, 30)]]
    assert_close_to_float64(function, shaped(None, None, None), shapes, 4e-6)


def test_a_residual_after_a_convolution_at_a_ragged_width():
    """The rows of the last block must be stored once: the result takes over the residual's memory."""

    def function(b, x, dtype):
        residual = b.conv2d(x, weight(b, dtype, 64, 64, 1, 1))
        return b.max(b.conv2d(residual, weight(b, dtype, 64, 64, 3, 3), paddings=[1, 1]) + residual, 2)

    assert_close_to_float64(function, [1, 64, None, None], [(1, 64, 2, width) for width in (1, 6, 7, 8)], 4e-6)


@pytest.mark.parametrize(("groups", "each"), [(8, 4), (3, 16), (2, 40)])
def test_grouped_convolution(groups, each):
    def function(b, x, dtype):
        x = b.conv2d(x, weight(b, dtype, groups * each, 5, 1, 1))
        x = b.conv2d(x, weight(b, dtype, groups * each, each, 3, 3), paddings=[1, 1], groups=groups)
        return b.conv2d(b.relu(x), weight(b, dtype, 8, groups * each, 1, 1))

    assert_close_to_float64(function, [None, 5, None, None], [(2, 5, 3, 13), (1, 5, 1, 1)], 2e-6)


@pytest.mark.parametrize(("channels", "groups"), [(16, 8), (32, 8), (15, 5), (64, 2)])
def test_group_norm_with_channels_last(channels, groups):
    def function(b, x, dtype):
        return b.group_norm(x, weight(b, dtype, channels), groups=groups, data_format="NHWC")

    assert_close_to_float64(function, [None, None, 9, channels], [(2, rows, 9, channels) for rows in (1, 300)], 2e-6)


@pytest.mark.parametrize(("factor", "is_apart"), [(3, True), (8, False)])
def test_a_shuffle_that_would_cut_the_columns_short_gets_a_kernel_of_its_own(factor, is_apart):
    def upscaled(b, x):
        return b.pixel_shuffle(b.conv2d(x, b.constant(random(2 * factor**2, 4, 1, 1))), factor)

    executor = assert_matches_eager(build(upscaled, [1, 4, 9, 10]), feed_of(random(1, 4, 9, 10)))
    assert len(kernels(executor)) == 1 + is_apart


@pytest.mark.parametrize(("activation", "launches"), [("tanh", 2), ("relu", 1)])
def test_a_costly_epilogue_of_a_few_columns_runs_apart(activation, launches):
    def function(b, x, dtype):
        return getattr(b, activation)(
            b.conv2d_transpose(x, weight(b, dtype, 24, 1, 2, 2), (), [2, 2], data_format="NHWC")
        )

    executor = assert_close_to_float64(function, [None, None, None, 24], [(2, 5, 9, 24), (1, 1, 1, 24)], 2e-6)
    (kernel,) = kernels(executor)
    assert len(kernel.kernel.variant(()).launches) == launches
