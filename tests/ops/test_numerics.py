"""Composites at the edges of their domains, where a careless decomposition cancels, overflows or loses a NaN."""

import numpy as np
import pytest
from ops.running import both_ways, run

SIZES = [0.0, 1e-30, 1e-5, 0.3, 0.999, 1.0, 1.0001, 7.0, 89.0, 200.0, 3e9, 3e38, np.inf]
EDGES = np.array([*SIZES, *np.negative(SIZES), np.nan], np.float32)

REFERENCES = {
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "asin": np.arcsin,
    "acos": np.arccos,
    "log2": np.log2,
    "log10": np.log10,
    "sign": np.sign,
    "logsigmoid": lambda x: -np.logaddexp(0, -x),
    "softplus": lambda x: np.logaddexp(0, x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "softshrink": lambda x: x - np.clip(x, -0.5, 0.5),
    "hardshrink": lambda x: np.where(abs(x) < 0.5, 0, x),
    "thresholded_relu": lambda x: np.where(x <= 1, 0, x),
}


@both_ways
def test_functions_agree_with_float64(use_cinn):
    outputs = run(lambda b, x: [b.create(name, x) for name in REFERENCES], EDGES, use_cinn=use_cinn)
    for (name, reference), output in zip(REFERENCES.items(), outputs, strict=True):
        with np.errstate(all="ignore"):
            expected = reference(EDGES.astype(np.float64)).astype(np.float32)
        np.testing.assert_allclose(output, expected, rtol=1e-6, atol=1e-37, err_msg=name)


@both_ways
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logarithms_of_powers_are_whole(dtype, use_cinn):
    twos, tens = np.arange(-120, 120), np.arange(11)
    powers = ((2.0**twos).astype(dtype), (10.0**tens).astype(dtype))
    outputs = run(lambda b, x, y: [b.log2(x), b.log10(y)], *powers, use_cinn=use_cinn)
    assert [output.tolist() for output in outputs] == [twos.tolist(), tens.tolist()]


@both_ways
def test_exponential_reductions_neither_overflow_nor_floor(use_cinn):
    rows = np.array([[1000, 1000], [0, -200], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    totals, logs = run(lambda b, x: [b.logsumexp(x, -1), b.log_softmax(x)], rows, use_cinn=use_cinn)
    np.testing.assert_allclose(totals, [1000 + np.log(2), 0, -np.inf, np.inf], rtol=1e-6)
    np.testing.assert_allclose(logs[:2], [[-np.log(2)] * 2, [0, -200]], rtol=1e-6)


@both_ways
def test_group_norms_centre_before_squaring(use_cinn):
    x = np.array([[[10000, 10001, 10002]]], np.float32)
    for output in run(lambda b, x: [b.group_norm(x, groups=1), b.instance_norm(x)], x, use_cinn=use_cinn):
        np.testing.assert_allclose(output.ravel(), [-1.2247, 0, 1.2247], atol=1e-4)


def test_a_running_sum_does_not_drift():
    (sums,) = run(lambda b, x: [b.cumsum(x)], np.full(10**6, 0.1, np.float32), use_cinn=False)
    assert sums[-1] == pytest.approx(10**5, rel=1e-6)


@both_ways
def test_a_nan_is_the_extreme_and_ties_go_to_the_first(use_cinn):
    rows = np.array([[1, np.nan, 3, np.nan], [2, 5, 5, 2]], np.float32)
    outputs = run(lambda b, x: [b.argmax(x), b.argmin(x), b.topk(x, 3)[1]], rows, use_cinn=use_cinn)
    assert [output.tolist() for output in outputs] == [[1, 1], [1, 0], [[1, 3, 2], [1, 2, 0]]]


@pytest.mark.parametrize("largest", [True, False])
def test_the_top_few_of_many_keep_the_order_of_ties(largest):
    rows = np.random.default_rng(0).integers(0, 9, (3, 60))
    (indices,) = run(lambda b, x: [b.topk(x, 11, largest=largest)[1]], rows, use_cinn=False)
    np.testing.assert_array_equal(indices, np.argsort(-rows if largest else rows, kind="stable")[:, :11])


@both_ways
def test_sampling_outside_an_image_reads_none_of_it(use_cinn):
    image, grid = np.full((1, 1, 2, 2), np.inf, np.float32), np.array([[[[9, 0], [-3e30, 1e9]]]], np.float32)
    (samples,) = run(lambda b, x, grid: [b.grid_sample(x, grid)], image, grid, use_cinn=use_cinn)
    assert samples.ravel().tolist() == [0, 0]


@both_ways
def test_einsum_takes_ellipses_implicit_results_and_chains(use_cinn):
    x, y, z = (np.random.default_rng(0).normal(size=shape) for shape in [(2, 1, 3, 4), (5, 4, 2), (2, 2)])
    equations = {"...ij,...jk": (0, 1), "a...ij,...jk,kk->...ia": (0, 1, 2)}

    def build(b, *operands):
        return [b.einsum([operands[number] for number in used], equation) for equation, used in equations.items()]

    for output, (equation, used) in zip(run(build, x, y, z, use_cinn=use_cinn), equations.items(), strict=True):
        np.testing.assert_allclose(output, np.einsum(equation, *[x, y, z][: len(used)]), rtol=1e-12)
