"""The public ops give NumPy's answers, both at once and under `to_static`."""

import inspect
import math
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from piragua.frontend import ops
from support import random

MANUAL = Path(__file__).parents[3] / "docs" / "python-api.md"

ARRAYS = {
    "x": random(3, 4),
    "y": random(3, 4, seed=1),
    "p": abs(random(3, 4)) + 0.5,
    "i": np.array([[3, -1, 0, 2], [1, 1, -4, 0], [5, 2, 0, -3]], np.int32),
    "k": np.array([2, 0, 1]),
    "image": random(1, 2, 4, 4),
}

SAME_AS_NUMPY = """
add(x, i); subtract(1, x); multiply(x, 2.5); divide(i, 2); floor_divide(i, 2); remainder(i, -3); pow(p, y)
maximum(x, 0); minimum(x, y); abs(i); sign(x); square(x); sqrt(p); reciprocal(x); exp(x); expm1(x); log(p); log1p(p)
sin(x); cos(x); tan(x); tanh(x); floor(x); ceil(x); round(x, 1); clip(x, -1, 0.5); clip(i, None, 1); matmul(x, y.T)
einsum("ij->j", x); equal(i, 1); not_equal(i, x); less_equal(x, y); greater_equal(i, 0); logical_and(i, x > 0)
logical_or(i, 0); logical_not(i); isnan(x); isinf(x); isfinite(x); isclose(x, y, 0.5); where(x > 0, x, 0); sum(x)
sum(i, 1); prod(i, 0); mean(x, (0, 1)); max(x, 1); min(x); all(i, 0); any(i); cumsum(x); cumsum(i, 1); argmax(x)
argmin(x, 1); sort(x, 0); argsort(x); full_like(i, 7); zeros_like(x, "int8"); ones_like(x); arange(5); arange(7, 1, -2)
tril(x); triu(x, 1); reshape(x, [-1, 2]); squeeze(image); transpose(image, [3, 1, 0, 2]); flip(x, 1); roll(x, 1)
roll(x, -1, 0); tile(x, [2, 1]); concat([x, i], 1); stack([x, y], 1); split(x, 2, 1); take_along_axis(x, k[:, None], 1)
add([1, 2], 1); add(1, 2.0)
"""
OTHERS = {
    "rsqrt(p)": "p ** -0.5",
    "erf(x)": "np.vectorize(math.erf, ['f'])(x)",
    "exp(i)": "np.exp(i.astype('f'))",
    "scale(x, 2, 1)": "x * 2 + 1",
    "scale(x, 2, 1, bias_after_scale=False)": "(x + 1) * 2",
    "cast(x, np.int32)": "x.astype('int32')",
    "matmul(x, y, transpose_y=True)": "x @ y.T",
    "less_than(x, y)": "x < y",
    "greater_than(x, y)": "x > y",
    "sum(x, [], keepdim=True)": "x.sum(keepdims=True)",
    "var(x, 1)": "x.var(1, ddof=1)",
    "std(x, unbiased=False)": "x.std()",
    "logsumexp(x, 1)": "np.log(np.exp(x).sum(1))",
    "argmax(x, 0, True, 'int32')": "x.argmax(0, keepdims=True).astype('int32')",
    "sort(x, descending=True)": "-np.sort(-x)",
    "topk(x, 2)": "-np.sort(-x)[:, :2], np.argsort(-x)[:, :2]",
    "nonzero(i)": "np.argwhere(i)",
    "to_tensor([1, 2], 'float32')": "np.float32([1, 2])",
    "to_tensor(x)": "x",
    "full([2, 3], 1.5, 'float64', force_cpu=True)": "np.full([2, 3], 1.5)",
    "full([2], x[0, 0])": "np.full(2, x[0, 0])",
    "full(k, 1)": "np.ones(k, 'f')",
    "zeros(x.shape)": "np.zeros((3, 4), 'f')",
    "ones([], 'bool')": "np.True_",
    "arange(0, 1, 0.25)": "np.arange(0, 1, 0.25, 'f')",
    "eye(2, 3)": "np.eye(2, 3, dtype='f')",
    "reshape(image, [0, 0, -1])": "image.reshape(1, 2, 16)",
    "flatten(image, 1, 2)": "image.reshape(1, 8, 4)",
    "squeeze(image, [0, 1])": "image[0]",
    "unsqueeze(x, [0, 2])": "x[None, :, None]",
    "expand(x, [2, -1, 4])": "np.stack([x, x])",
    "split(x, [1, -1], 1)": "x[:, :1], x[:, 1:]",
    "gather(x, k, 1)": "x[:, k]",
    "relu(x)": "x.clip(0)",
    "leaky_relu(x, 0.1)": "np.maximum(x, 0.1 * x)",
    "sigmoid(x)": "1 / (1 + np.exp(-x))",
    "silu(x)": "x / (1 + np.exp(-x))",
    "gelu(x)": "x * (1 + np.vectorize(math.erf, ['f'])(x / 2**0.5)) / 2",
    "softmax(x)": "np.exp(x) / np.exp(x).sum(1, keepdims=True)",
    "log_softmax(x, 0)": "x - np.log(np.exp(x).sum(0))",
    "layer_norm(x, 4, y[0], y[1])": "(x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * y[0] + y[1]",
    "layer_norm(x, [3, 4], bias=y)": "(x - x.mean()) / np.sqrt(x.var() + 1e-5) + y",
    "embedding(k[:, None], x)": "x[k[:, None]]",
    "one_hot(k, 4)": "np.eye(4, dtype='f')[k]",
    "conv2d(image, x[:, :2, None, None], y[:, 0], 2)": "np.einsum('nchw,oc->nohw', image[..., ::2, ::2], x[:, :2])"
    "+ y[:, :1, None]",
    "max_pool2d(image, 2)": "image.reshape(1, 2, 2, 2, 2, 2).max((3, 5))",
    "avg_pool2d(image, (1, 4))": "image.mean(3, keepdims=True)",
}
CALLS = [call.strip() for line in SAME_AS_NUMPY.strip().splitlines() for call in line.split(";")]
CASES = [(call, f"np.{call}") for call in CALLS] + list(OTHERS.items())


def function_of(expression):
    return eval(f"lambda {', '.join(ARRAYS)}: ({expression})", {"np": np, "pg": pg, "math": math})


def as_list(results):
    return list(results) if isinstance(results, list | tuple) else [results]


@pytest.mark.parametrize(("call", "reference"), CASES, ids=[call for call, _ in CASES])
def test_matches_numpy(call, reference):
    function, expected = function_of(f"pg.{call}"), as_list(function_of(reference)(*ARRAYS.values()))
    specs = [
        pg.InputSpec([None, *array.shape[1:]] if array.ndim > 1 else [3], array.dtype) for array in ARRAYS.values()
    ]
    for run in (function, pg.to_static(function, specs, use_cinn=False)):
        for actual, wanted in zip(as_list(run(*ARRAYS.values())), expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6, strict=True)
            assert type(actual) is np.ndarray and actual.flags.writeable
            assert not any(np.shares_memory(actual, array) for array in ARRAYS.values())


def test_every_op_is_public_documented_and_tested():
    tested_elsewhere = {"print", "cond", "while_loop", "dropout", "gaussian", "randint", "seed", "uniform"}
    assert set(ops.__all__) == {call.partition("(")[0] for call, _ in CASES} | tested_elsewhere
    manual = MANUAL.read_text()
    for name in ops.__all__:
        assert name in pg.__all__ and f"`{name}`" in manual
        assert inspect.getdoc(getattr(pg, name)) and getattr(pg, name).__name__ == name


def test_print_shows_and_returns_its_operand(capsys):
    assert pg.print(np.arange(3), "counts", summarize=2).tolist() == [0, 1, 2]
    assert capsys.readouterr().out == "counts int64[3]: [0, 1, ...]\n"


def test_special_values_raise_no_warning():
    assert pg.reciprocal(np.float32([0, -0.0])).tolist() == [np.inf, -np.inf]


def test_any_layout_and_byte_order():
    x = ARRAYS["x"]
    np.testing.assert_array_equal(pg.relu(x.astype(">f4").T[::-1]), x.T[::-1].clip(0), strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("matmul(x, y)", r"(?s)contracted sizes.*f32\[3, 4\].*<string>:1"),
        ("add(x, k)", "broadcast"),
        ("softmax(x, 2)", "axis 2"),
        ("softmax(i)", "int32"),
        ("relu(x * 1j)", "complex64"),
        ("gather(x, k + 1)", "out of range"),
        ("floor_divide(i, 0)", "by zero"),
        ("max(x[:0])", "no elements"),
        ("full([-1], 0)", "negative"),
        ("layer_norm(x, 3)", "normalized_shape"),
        ("cond(x > 0)", "one boolean"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pg.Error, match=message):
        function_of(f"pg.{call}")(*ARRAYS.values())
