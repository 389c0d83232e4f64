"""float16 and bfloat16 in eager functions and under `to_static`, with the types that NumPy and ml_dtypes give."""

import subprocess
import sys

import ml_dtypes
import numpy as np
import piragua as pg
import pytest
from support import random

both_halves = pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])

# x and y are halves, f is float32, i is int32 and u is uint8. NumPy rounds each of these once.
AS_NUMPY = """
x + y; x * 2.5; 1 / x; -x; x ** 2; x + f; x * i; x - u; x + y.astype(np.float16); x > 0.1; x @ y.T; np.dot(x, y.T)
np.vdot(x, y); np.hypot(x, y); np.logaddexp(x, y); np.deg2rad(x); np.sqrt(abs(x)); np.floor(x); x.max(0); x.argmax(1)
np.where(x > 0, x, 0.1); x.clip(-1, 1); x.clip(0); np.concatenate([x, y]); np.sort(x); x[::-1, i[0] % 3]; np.pad(x, 1)
x.astype(np.float64); f.astype(x.dtype); np.full_like(x, 0.1); np.tril(x); np.linalg.norm(x, np.inf, 0)
"""
# Each is its float32 result, rounded.
EAGER = """
pg.exp(x); pg.gelu(x); pg.softmax(x); pg.layer_norm(x, 4); pg.sum(x); pg.mean(x, 0); pg.var(x); pg.cumsum(x)
pg.logsumexp(x); pg.matmul(x, y.T); pg.einsum("ij,kj", x, y); pg.clip(x, -0.3, 0.7); pg.scale(x, 0.1, 0.7)
pg.topk(x, 2)[0]; pg.conv2d(x[None, None], y[None, None], padding=1); pg.avg_pool2d(x[None, None], 2)
pg.arange(0, 300, 0.7, x.dtype); pg.eye(3, dtype=x.dtype); pg.full([2], 0.1, x.dtype); pg.embedding(i % 3, x)
"""


def expressions(table):
    return [case.strip() for line in table.strip().splitlines() for case in line.split(";")]


def arrays(half):
    whole = np.arange(12).reshape(3, 4)
    return random(3, 4, dtype=half), random(3, 4, dtype=half, seed=1), random(3, 4), np.int32(whole), np.uint8(whole)


def assert_same(actual, expected):
    assert actual.dtype == expected.dtype
    np.testing.assert_allclose(np.asarray(actual, np.float64), np.asarray(expected, np.float64), rtol=1e-6)


@both_halves
@pytest.mark.parametrize("expression", expressions(AS_NUMPY))
def test_traced_code_gives_numpys_results(expression, half):
    function = eval(f"lambda x, y, f, i, u: {expression}")
    assert_same(pg.to_static(function, use_cinn=False)(*arrays(half)), function(*arrays(half)))


@both_halves
def test_functions_round_once_at_once_and_fused(half):
    function = eval(f"lambda x, y, f, i, u: [{', '.join(expressions(EAGER))}]")
    x, y, *others = arrays(half)
    wide = function(x.astype(np.float32), y.astype(np.float32), *others)
    for results in (function(x, y, *others), pg.to_static(function)(x, y, *others)):
        for result, expected in zip(results, wide, strict=True):
            assert_same(result, expected.astype(half))


@both_halves
def test_infinities_become_the_largest_numbers(half):
    result = pg.to_static(lambda x: np.nan_to_num(x))(np.array([np.inf, np.nan], half))
    assert_same(result, np.array([ml_dtypes.finfo(half).max, 0], half))


@both_halves
@pytest.mark.parametrize("use_cinn", [False, True])
def test_draws_stay_in_their_range(half, use_cinn):
    high = 1 + 2 * float(ml_dtypes.finfo(half).eps)

    def draw():
        return pg.uniform([999], half, min=1, max=high), pg.dropout(pg.ones([999], half), 0.3)

    pg.seed(1)
    expected = draw()
    pg.seed(1)
    for result, eager in zip(pg.to_static(draw, use_cinn=use_cinn)(), expected, strict=True):
        assert_same(result, eager)
    assert np.unique(expected[0].astype(float)).tolist() == [1, (1 + high) / 2]


def test_ml_dtypes_is_imported_only_for_bfloat16():
    script = """if True:
        import sys, numpy as np, piragua as pg
        pg.to_static(lambda x: pg.softmax(x.astype("float16")) * pg.uniform([3], "float16"))(np.ones(3))
        assert "ml_dtypes" not in sys.modules
        assert pg.sum(np.ones(1000), dtype="bfloat16") == 1000
    """
    subprocess.run([sys.executable, "-c", script], check=True)


@both_halves
def test_a_range_of_halves_is_float32(half):
    assert_same(pg.arange(0, half(1), half(0.25)), np.float32([0, 0.25, 0.5, 0.75]))


@both_halves
def test_a_scalar_is_fed(half):
    double = pg.to_static(lambda x: x + x, use_cinn=False)
    assert_same(double(half(1.5)), np.array(3, half))
    assert double.program.feed_names == ["x"]
