"""Every function of the loop IR, in CUDA, on the values where implementations tend to differ."""

import itertools

import numpy as np
import piragua as pg
import pytest
from gpu.cuda_cases import ODD, REAL_TYPES, casts, every_function
from piragua.ir.core.types import element_type, kind_of
from support import build, feed_of, run

pytestmark = pytest.mark.usefixtures("cupy")

GPU = "gpu:0"
FLOATS = [0.0, 1e-40, 1e-8, 0.1, 0.5, 1, 1.5, 2.5, 3, 41, 200, 65520, 3e9, 2.0**31, 2.0**63, 3e38, np.inf, np.nan]


def special(dtype):
    if kind_of(dtype) == "f":
        with np.errstate(over="ignore"):
            return np.array([*FLOATS, *np.negative(FLOATS)]).astype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    numbers = [0, 1, 2, 3, 7, 39, -1, -2, -7, limits.min, limits.max, limits.max - 1, limits.max // 2 + 1]
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


def assert_same(actual, expected, name):
    """Zeros keep their signs, and any NaN is as good as another."""
    assert actual.dtype == expected.dtype, name
    if kind_of(actual.dtype) == "f":
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        np.testing.assert_array_equal(np.signbit(actual[actual == 0]), np.signbit(expected[actual == 0]), name)
    np.testing.assert_array_equal(actual, expected, name)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint64", "int8", "int32", "int64", "float32", "float64"])
def test_functions_mean_what_they_do_on_the_cpu(dtype):
    x, y = (np.resize(side, ODD) for side in np.meshgrid(*[special(np.dtype(dtype))] * 2))
    program, exact, rounded = every_function(dtype)
    results = (pg.Executor(program, place=place).run(feed_of(x, y)) for place in (GPU, "cpu"))
    for name, actual, expected in zip([*exact, *rounded], *results, strict=True):
        if name in exact:
            assert_same(actual, expected, name)
        else:
            limits = np.finfo(dtype)
            np.testing.assert_allclose(actual, expected, 8 * limits.eps, 8 * limits.smallest_subnormal, err_msg=name)


def test_casts_between_all_types():
    feed = feed_of(*(np.resize(special(element_type(name)), ODD) for name in REAL_TYPES))
    results = (pg.Executor(casts(), place=place).run(feed) for place in (GPU, "cpu"))
    for pair, actual, expected in zip(itertools.permutations(REAL_TYPES, 2), *results, strict=True):
        assert_same(actual, expected, str(pair))


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
def test_every_half_widens_and_every_tie_rounds_to_even(name):
    halves = np.arange(1 << 16, dtype=np.uint16).view(element_type(name))
    with np.errstate(invalid="ignore", over="ignore"):
        wide = halves.astype(np.float32)
        ties = (wide[:-1].astype(np.float64) / 2 + wide[1:] / 2).astype(np.float32)
        near = np.concatenate([wide, ties, np.nextafter(ties, np.float32(0)), np.nextafter(ties, 2 * ties)])
        results = run(lambda b, x, y: [b.cast(x, "float32"), b.cast(y, name)], halves, near, place=GPU)
        assert_same(results[0], wide, "widening")
        assert_same(results[1], near.astype(halves.dtype), "narrowing")


def test_constants_keep_their_bits():
    numbers = {
        "float32": [-0.0, 1e-45, 0.1, -np.inf, np.nan],
        "float64": [5e-324, 0.1, np.inf],
        "float16": [-0.0, 0.1],
        "int64": [-(2**63), 2**63 - 1],
        "int32": [-(2**31)],
        "uint8": [255],
        "uint64": [2**63, 2**64 - 1],
    }
    pairs = [(dtype, value) for dtype, values in numbers.items() for value in values]
    program = build(lambda b, x: [b.full(x.shape, value, dtype) for dtype, value in pairs], [None, 8])
    for (dtype, value), actual in zip(
        pairs, pg.Executor(program, place=GPU).run(feed_of(np.zeros((1, 8), "f"))), strict=True
    ):
        assert_same(actual, np.full((1, 8), value, dtype), f"{value} in {dtype}")


def test_a_nan_survives_every_step_of_a_reduction():
    x = np.where(np.eye(600, dtype=bool)[::7], np.nan, 1).astype(np.float32)
    for results in run(lambda b, x, y: [b.max(x, [1]), b.min(y, [1])], x, x.T[None].copy(), place=GPU):
        assert np.isnan(results).all()


def test_products_are_rounded_before_they_are_added():
    a, c = np.float32([3.3e10] * 4), np.float32([1.7] * 4)
    assert not run(lambda b, a, c, product: a * c - product, a, c, a * c, place=GPU).any()


@pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
def test_unsigned_integers_are_reduced_and_multiplied(dtype):
    x = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (9, 72), dtype)
    results = run(lambda b, x: [b.max(x, [1]), b.sum(x, [1]), b.matmul(x, x, transpose_y=True)], x, place=GPU)
    for actual, expected in zip(results, [x.max(1), x.sum(1, dtype), x @ x.T], strict=True):
        assert_same(actual, expected, dtype)


def test_complex_numbers_pass_between_kernels():
    x = np.arange(80, dtype=np.float32).reshape(2, 40)
    power = run(lambda b, x: b.abs(b.fft_r2c(x + 1, [1]) * 2) + 1, x, place=GPU, accuracy_check=True)
    np.testing.assert_allclose(power, abs(np.fft.rfft(x + 1)) * 2 + 1, 1e-5)
