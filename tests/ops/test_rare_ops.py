"""What Paddle's answers cannot show of the rarer ops: refusals, last digits, and where we follow NumPy."""

import math

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways, run
from support import build, feed_of, library_calls, random

NAN, INF = math.nan, math.inf
SQUARE, ROWS, IMAGE = np.ones((2, 2), np.float32), random(3, 2), random(1, 1, 2, 2)


def result_of(name, *arrays, **attributes):
    return pg.Executor(
        build(lambda b, *xs: b.create(name, *xs, **attributes), *((x.shape, x.dtype) for x in arrays))
    ).run(feed_of(*arrays))


@pytest.mark.parametrize(
    ("name", "arrays", "attributes", "message"),
    [
        ("inverse", [SQUARE], {}, "Singular"),
        ("solve", [SQUARE, SQUARE], {}, "Singular"),
        ("cholesky", [-SQUARE], {}, "positive definite"),
        ("svd", [SQUARE * INF], {}, "NaN or an infinity"),
        ("eigh", [SQUARE * NAN], {}, "NaN or an infinity"),
        ("det", [ROWS], {}, "square"),
        ("fft_r2c", [ROWS.astype("float16")], {"axes": [1]}, "float32 or float64"),
        ("fft_r2c", [ROWS], {"axes": [1], "normalization": "none"}, "normalization"),
        ("fft_c2r", [ROWS[:, :1] * 1j], {"axes": [1]}, "at least one point"),
        ("as_complex", [ROWS.T], {}, "real and an imaginary"),
        ("cross", [SQUARE, SQUARE], {}, "fixed at 3"),
        ("crop", [ROWS], {"shape": [2, 2], "offsets": [2, 0]}, "ends inside"),
        ("rrelu", [ROWS], {"is_test": False}, "is_test"),
        ("lp_pool2d", [IMAGE], {"kernel_size": [1, 1], "norm_type": 0}, "norm_type"),
        ("interp_antialias", [IMAGE], {"out_size": [1, 1], "interp_method": "nearest"}, "interp_method"),
        ("median", [np.int32([1, 2])], {}, "int32"),
        ("bincount", [np.int32([1, -1])], {}, "negative"),
        ("histogram", [np.float32([0, INF])], {}, "cannot be divided"),
        ("segment_pool", [ROWS, np.int32([1, 0, 1])], {}, "rising"),
        ("send_u_recv", [ROWS, np.int32([0]), np.int32([-1])], {}, "out of range"),
        ("unpool", [IMAGE, np.full(IMAGE.shape, 9)], {"output_size": [3, 3]}, "out of range"),
        ("nll_loss", [ROWS, np.int64([0, -1, 1])], {}, "out of range"),
        ("gather_tree", [np.full((2, 1, 2), 2)] * 2, {}, "out of range"),
        ("viterbi_decode", [ROWS[None], SQUARE, np.int64([4])], {}, "out of range"),
        ("roi_pool", [IMAGE, np.float32([[0, 0, NAN, 1]])], {}, "not finite"),
        ("trunc_divide", [np.int32([1]), np.int32([0])], {}, "by zero"),
    ],
)
def test_refusals_name_the_op_and_the_cause(name, arrays, attributes, message):
    with pytest.raises(pg.Error, match=f"(?s){message}.*{name}"):
        result_of(name, *arrays, **attributes)


def test_a_guess_that_solve_has_matrices_is_checked():
    """Paddle reads a right-hand side of [2, 2] as two vectors when there are two matrices."""
    executor = pg.Executor(build(lambda b, x, y: b.solve(x, y), [None, 2, 2], [2, 2]))
    x = random(3, 2, 2) + 9 * np.eye(2, dtype=np.float32)
    np.testing.assert_allclose(x @ executor.run(feed_of(x, SQUARE))[0], np.ones((3, 2, 2)), 1e-5)
    with pytest.raises(pg.Error, match="shape of vectors"):
        executor.run(feed_of(x[:2], SQUARE))


def test_lgamma_has_float64s_digits():
    x = np.concatenate([np.linspace(-29.9, 30, 1000), 10.0 ** np.arange(-300, 301, 7), [1, 2, -1e-310]])
    np.testing.assert_allclose(result_of("lgamma", x)[0], list(map(math.lgamma, x)), rtol=1e-14, atol=2e-14)
    np.testing.assert_array_equal(result_of("lgamma", np.array([0, -3, INF, -INF, NAN]))[0], [INF] * 4 + [NAN])


def test_erfinv_has_float64s_digits():
    small, tails = 10.0 ** np.linspace(-300, -0.1, 200), 2.0 ** -np.arange(1, 53)
    np.testing.assert_allclose(list(map(math.erf, result_of("erfinv", small)[0])), small, rtol=1e-15)
    np.testing.assert_allclose(list(map(math.erfc, result_of("erfinv", 1 - tails)[0])), tails, rtol=1e-13)
    np.testing.assert_array_equal(result_of("erfinv", np.array([-1, 1, 2, NAN]))[0], [-INF, INF, NAN, NAN])


@both_ways
def test_special_values_are_as_in_numpy(use_cinn):
    x = np.float32([NAN, -0.0, 0, -INF, INF])
    steps, angles, pairs = run(
        lambda b, x: [b.heaviside(x, 0.5), b.angle(x), b.as_real(b.complex(b.empty_like(x), x))], x, use_cinn=use_cinn
    )
    np.testing.assert_array_equal(steps, np.heaviside(x, 0.5))
    np.testing.assert_allclose(angles, np.angle(x), 1e-6)
    np.testing.assert_array_equal(pairs, np.stack([np.zeros(5), x], -1))


def test_a_median_does_not_overflow_and_its_index_has_it():
    assert result_of("median", np.float32([3e38, 3e38]))[0] == np.float32(3e38)
    x = np.float32([[3, 1, 3, 1, 1, 3], [2, 2, 2, 2, 0, 2]])
    values, indices = result_of("median", x, axis=[1], mode="min")
    assert values.tolist() == x[[0, 1], indices].tolist() == [1, 2]


def test_the_indices_of_halves_stay_integers():
    values, indices = result_of("cummax", np.float16([1, 0, 2]), dtype="int32")
    np.testing.assert_array_equal(values, np.float16([1, 1, 2]), strict=True)
    np.testing.assert_array_equal(indices, np.int32([0, 0, 2]), strict=True)


def test_antialiasing_keeps_a_nan_to_the_outputs_that_read_it():
    x = np.ones((1, 1, 1, 32), np.float32)
    x[..., 0] = NAN
    np.testing.assert_allclose(result_of("interp_antialias", x, out_size=[1, 8])[0].ravel(), [NAN, *[1] * 7], 1e-6)


def test_bernoulli_draws_each_chance_alike_fused_or_not():
    chances, draws = np.tile(np.float32([0.1, 0.5, 0.9]), (10_000, 1)), []
    for use_cinn in (False, True):
        pg.seed(1)
        draws += run(lambda b, x: [b.bernoulli(x)], chances, use_cinn=use_cinn)
    np.testing.assert_array_equal(*draws)
    np.testing.assert_allclose(draws[0].mean(0), chances[0], atol=0.02)


def test_composites_need_no_library_kernel():
    def function(b, x):
        frames = b.overlap_add(b.frame(b.kron(b.cross(x, x * x, 1), x), 4, 2), 2)
        return b.dist(b.trace(b.diag_embed(b.maxout(b.rrelu(frames), 2)), 0, 1, 2), b.sum(b.trunc_divide(x, 3)))

    assert library_calls(pg.Executor(build(function, [None, 3]))) == []
