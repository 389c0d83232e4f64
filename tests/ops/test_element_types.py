"""Unsigned integers and complex numbers, against NumPy and Python's own integers."""

import itertools

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways, run
from piragua.ir.core.types import element_type
from support import build, feed_of, kernels, library_calls, random

UNSIGNED = pytest.mark.parametrize("dtype", ["uint16", "uint32", "uint64"])
COMPLEX = pytest.mark.parametrize("dtype", ["complex64", "complex128"])
ON_UNSIGNED = {
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "floor_divide", "remainder", "maximum")},
    **{"divide": np.floor_divide, "less_than": np.less, "greater_equal": np.greater_equal, "elementwise_pow": np.power},
    **{"bitwise_left_shift": np.left_shift, "bitwise_right_shift": np.right_shift},
}


def assert_all_equal(results, expected):
    for result, answer in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, answer, strict=True)


def complex_numbers(*shape, dtype):
    return (random(*shape) + 1j * random(*shape, seed=1)).astype(dtype)


@both_ways
@UNSIGNED
def test_the_top_bit_is_no_sign(dtype, use_cinn):
    top = np.iinfo(dtype).max
    x, y = np.array(
        list(itertools.product([1, 2, 3, 15, 31, 63, top // 2, top // 2 + 1, top - 1, top], repeat=2)), dtype
    ).T

    def function(b, x, y):
        return [*(b.create(name, x, y) for name in ON_UNSIGNED), b.max(x), b.min(x), b.sum(x), b.argmax(x), x - top]

    expected = [
        *(each(x, y) for each in ON_UNSIGNED.values()),
        x.max(),
        x.min(),
        x.sum(dtype=dtype),
        x.argmax(),
        x - top,
    ]
    assert_all_equal(run(function, x, y, use_cinn=use_cinn), expected)


@both_ways
@pytest.mark.parametrize("source", ["float32", "float64"])
def test_floats_reach_the_whole_range_of_an_unsigned_type(source, use_cinn):
    x = np.array([0.9, 65535, 3e9, 2.0**63, 1.5 * 2**63, -1, 2.0**64, np.inf, np.nan], source)
    expected = {
        "uint16": [0, 65535, 0, 0, 0, 2**16 - 1, 0, 0, 0],
        "uint32": [0, 65535, 3 * 10**9, 0, 0, 2**32 - 1, 0, 0, 0],
        "uint64": [0, 65535, 3 * 10**9, 2**63, 3 * 2**62, 2**64 - 1, 2**63, 2**63, 2**63],
    }

    def function(b, fed):
        return [b.cast(each, name) for each in (fed, b.assign_value([len(x)], source, x)) for name in expected]

    assert [result.tolist() for result in run(function, x, use_cinn=use_cinn)] == [*expected.values()] * 2


@both_ways
@UNSIGNED
def test_unsigned_integers_widen_without_a_sign(dtype, use_cinn):
    x, names = (
        np.array([0, 7, np.iinfo(dtype).max // 2 + 1, np.iinfo(dtype).max], dtype),
        ["int64", "float32", "float64"],
    )
    results = run(lambda b, x: [b.cast(x, name) for name in names], x, use_cinn=use_cinn)
    assert_all_equal(results, [x.astype(name) for name in names])


def test_a_uint64_is_rounded_once_to_a_half():
    x = np.uint64([2**63 + 2**55 + 1, 2**63 + 2**55])
    (result,) = run(lambda b, x: [b.cast(x, "bfloat16")], x, use_cinn=True)
    assert result.dtype == element_type("bfloat16") and result.astype(float).tolist() == [2**63 + 2**56, 2**63]


@both_ways
def test_the_largest_uint64_is_no_index_from_the_end(use_cinn):
    def function(b, x, index):
        return [b.gather(x, index)]

    assert run(function, np.float32([5, 6]), np.uint64([1]), use_cinn=use_cinn)[0] == [6]
    with pytest.raises(pg.Error, match="out of range"):
        run(function, np.float32([5, 6]), np.uint64([2**64 - 1]), use_cinn=use_cinn)


@both_ways
def test_arithmetic_on_an_unsigned_size_wraps_around(use_cinn):
    (result,) = run(lambda b, x: [b.cast(b.cast(b.shape(x), "uint32") - 3, "int64")], np.zeros(2), use_cinn=use_cinn)
    assert result.tolist() == [2**32 - 1]


AS_IN_NUMPY = """exp expm1 log log1p log2 log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh
    abs square sign reciprocal sum mean prod isnan logical_not any"""
ON_COMPLEX = {
    **{name: getattr(np, name) for name in AS_IN_NUMPY.split()},
    "sigmoid": lambda x: np.tanh(x / 2) / 2 + 0.5,
    "rsqrt": lambda x: x**-0.5,
    "cumsum": lambda x: x.cumsum(-1),
}


@both_ways
@COMPLEX
def test_complex_numbers_mean_what_they_do_in_numpy(dtype, use_cinn):
    x, y = complex_numbers(2, 3, 3, dtype=dtype)

    def function(b, x, y):
        moved = b.concat([b.transpose(x, [1, 0]), b.flip(y, [0]), b.full([1, 3], 2, dtype)], 0)
        results = [(x + y) * x / y - 2, b.elementwise_pow(x, y), b.pow(x, 2.0), b.matmul(x, y), b.sum(x, [0]), moved]
        results += [b.where(b.equal(x, y), x, b.tril(y)), b.cast(x, "float16"), b.cast(b.abs(x) * 2, dtype)]
        return results + [b.create(name, x) for name in ON_COMPLEX]

    expected = [(x + y) * x / y - 2, x**y, x * x, x @ y, x.sum(0), np.vstack([x.T, y[::-1], np.full(3, 2, dtype)])]
    expected += [np.tril(y), x.real.astype("float16"), (abs(x) * 2).astype(dtype)]
    expected += [each(x) for each in ON_COMPLEX.values()]
    for result, answer in zip(run(function, x, y, use_cinn=use_cinn), expected, strict=True):
        np.testing.assert_allclose(result, answer, 16 * np.finfo(dtype).eps, strict=True)


def test_only_the_real_ops_of_a_program_are_fused():
    program = build(lambda b, z: b.exp(b.abs(z * z)) + 1, ([None], "complex64"))
    executor = pg.Executor(pg.ir.parse(str(program)), accuracy_check=False)
    assert "c64[" in str(program) and len(kernels(executor)) == 1
    assert library_calls(executor) == ["pd_op.multiply", "pd_op.abs"]
    for feed in ([0, 1], [0.0, 1.0], [0, 1j]):
        np.testing.assert_allclose(executor.run(feed_of(feed))[0], [2, np.e + 1], 1e-6)


@pytest.mark.parametrize("name", ["less_than", "maximum", "fmax", "floor_divide", "isclose"])
def test_complex_numbers_have_no_order(name):
    with pytest.raises(pg.Error, match="complex64"):
        build(lambda b, z: b.create(name, z, z), ([2], "complex64"))


@pytest.mark.parametrize("name", ["max", "argmax", "erf", "floor", "relu", "silu", "softmax"])
def test_a_function_of_real_numbers_refuses_complex_ones(name):
    with pytest.raises(pg.Error, match="complex64"):
        build(lambda b, z: b.create(name, z), ([2], "complex64"))


@COMPLEX
@pytest.mark.parametrize("suffix", [".piragua", ".pir"])
def test_complex_weights_are_saved(tmp_path, dtype, suffix):
    weight = complex_numbers(2, 3, dtype=dtype)
    pg.save(build(lambda b: b.parameter("w", weight) * 2), tmp_path / f"model{suffix}")
    assert_all_equal(pg.Executor(pg.load(tmp_path / f"model{suffix}")).run({}), [weight * 2])
