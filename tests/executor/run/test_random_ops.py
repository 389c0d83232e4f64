import json
import math
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import piragua as pg
import pytest
from paddle_files import op
from support import build, feed_of, kernels, library_calls, random

COUNT = 200_000
DRAWS = {
    "uniform": lambda x: pg.uniform(x.shape, x.dtype, -2.5, 7.1),
    "uniform, 0-d": lambda x: pg.uniform([], x.dtype),
    "randint": lambda x: pg.randint(-3, 1000, x.shape, "int32"),
    "randint, wide": lambda x: pg.randint(-(2**62), 2**62 - 1, x.shape),
    "dropout": lambda x: pg.dropout(x.T, 0.3),
    "dropout, unscaled": lambda x: pg.dropout(x, 0.3, mode="downscale_in_infer"),
    "dropout, of everything": lambda x: pg.dropout(x, 1.0),
    "dropout, at inference": lambda x: pg.dropout(x, 0.3, training=False, mode="downscale_in_infer"),
    "unused": lambda x: (pg.uniform([3]), x)[1],
    "seen through views": lambda x: pg.uniform(x.shape)[::-2, 1:].T,
}


def after_seed(seed, function, *arguments):
    pg.seed(seed)
    return function(*arguments)


@pytest.mark.parametrize("use_cinn", [True, False])
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_programs_draw_the_bits_of_eager_mode(dtype, use_cinn):
    def draw_all(x):
        return {name: draw(x) for name, draw in DRAWS.items()}

    static = pg.to_static(draw_all, [pg.InputSpec([None, 37], dtype)], use_cinn=use_cinn)
    inputs = [random(rows, 37, dtype=dtype) for rows in (5, 0, 2000)]
    expected, actual = (after_seed(3, list, map(function, inputs)) for function in (draw_all, static))
    for eager, traced in zip(expected, actual, strict=True):
        for name in DRAWS:
            np.testing.assert_array_equal(traced[name], eager[name], name, strict=True)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_fused_gaussians_are_within_a_few_ulps(dtype):
    def draw():
        return pg.gaussian([COUNT], dtype=dtype)

    np.testing.assert_array_max_ulp(after_seed(1, pg.to_static(draw)), after_seed(1, draw), 6)


def test_draws_fuse_with_their_users():
    program = build(lambda b, x: b.dropout(b.relu(x + b.gaussian(x.shape)), is_test=False), [None, 8])
    executor = pg.Executor(pg.ir.parse(str(program)))
    assert (len(kernels(executor)), library_calls(executor)) == (1, ["builtin.random_key"] * 2)
    pg.Executor(program, accuracy_check=True).run(feed_of(random(9, 8)))


def test_a_seed_always_gives_these_numbers():
    assert after_seed(0, pg.randint, 0, 1000, [4]).tolist() == [636, 656, 512, 976]


@pytest.mark.parametrize("use_cinn", [True, False])
def test_draws_are_neither_merged_nor_repeated(use_cinn):
    executor = pg.Executor(build(lambda b: b.uniform([8], 0, 1) - b.uniform([8], 0, 1)), use_cinn=use_cinn, seed=4)
    pg.seed(4)
    runs = [executor.run()[0] for _ in range(2)]
    assert runs[0].all() and (runs[0] != runs[1]).all()
    np.testing.assert_array_equal(runs, [pg.uniform([8], min=0) - pg.uniform([8], min=0) for _ in runs])


def test_loops_and_branches_draw_in_program_order():
    def walk(steps):
        def step(count, path):
            move = pg.cond(count % 2 == 0, lambda: pg.uniform([1]), lambda: pg.zeros([1]))
            return count + 1, pg.concat([path, move, pg.uniform([1])])

        first = pg.uniform([1])
        path = pg.while_loop(lambda count, path: count < steps, step, [0, pg.zeros([0])])[1]
        return pg.concat([pg.uniform([1]), path, first])

    expected = after_seed(2, walk, np.int64(4))
    assert len(set(expected[expected != 0])) == 8
    np.testing.assert_array_equal(after_seed(2, pg.to_static(walk), np.int64(4)), expected)


def test_threads_share_out_the_draws():
    program = build(lambda b: b.randint([2], 0, 2**62))
    shared, alone = (pg.Executor(program, seed=9) for _ in range(2))
    with ThreadPoolExecutor(4) as pool:
        drawn = set(pool.map(lambda _: tuple(shared.run()[0]), range(200)))
    assert len(drawn) == 200 and drawn == {tuple(alone.run()[0]) for _ in range(200)}


def test_an_executor_with_a_seed_draws_on_its_own():
    executor = pg.Executor(build(lambda b: b.uniform([4])), seed=5)
    copy = pickle.loads(pickle.dumps(executor))
    pg.seed(6)
    np.testing.assert_array_equal(executor.run(), copy.run())
    np.testing.assert_array_equal(pg.uniform([4]), after_seed(6, pg.uniform, [4]))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_without_a_seed_forked_processes_draw_apart(tmp_path):
    script = "import os, piragua as pg; os.fork() and os.wait(); print(pg.randint(2**62))"
    lines = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).split()
    assert len(set(lines)) == 2


def assert_distributed(numbers, distribution):
    """Kolmogorov and Smirnov's test, at a level of 0.001."""
    shares = distribution(np.sort(numbers).astype(np.float64))
    assert np.abs(shares - (np.arange(len(numbers)) + 0.5) / len(numbers)).max() < 1.95 / math.sqrt(len(numbers))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_have_their_distributions(dtype):
    pg.seed(0)
    assert_distributed(pg.uniform([COUNT], dtype, 2, 5), lambda x: (x - 2) / 3)
    assert_distributed(pg.gaussian([COUNT], 3, 2, dtype=dtype), lambda x: (1 + pg.erf((x - 3) / math.sqrt(8))) / 2)


def test_integers_and_dropped_elements_have_their_distributions():
    pg.seed(0)
    numbers, counts = np.unique(pg.randint(-3, 4, [COUNT]), return_counts=True)
    assert numbers.tolist() == [*range(-3, 4)]
    assert ((counts - COUNT / 7) ** 2 / (COUNT / 7)).sum() < 22.46  # chi-squared, at a level of 0.001
    numbers, counts = np.unique(pg.dropout(np.full(COUNT, 3, np.float32), 0.25), return_counts=True)
    assert numbers.tolist() == [0, 4]
    assert abs(counts[0] - COUNT / 4) < 3.3 * math.sqrt(COUNT * 3 / 16)


def test_neighbouring_elements_draws_and_seeds_are_uncorrelated():
    first, second = after_seed(0, lambda: [pg.uniform([COUNT]) for _ in range(2)])
    series = [first, np.roll(first, 1), np.roll(first, 256), second, after_seed(1, pg.uniform, [COUNT])]
    assert np.abs(np.corrcoef(series) - np.eye(5)).max() < 4 / math.sqrt(COUNT)


@pytest.mark.parametrize(("dtype", "high"), [("float16", 1 + 2**-9), ("float32", 1 + 2**-22)])
def test_rounding_never_reaches_the_upper_end(dtype, high):
    draw = pg.to_static(lambda: pg.uniform([1000], dtype, 1, high))
    assert np.unique(draw()).tolist() == [1, (1 + high) / 2]


@pytest.mark.parametrize("use_cinn", [True, False])
def test_paddles_saved_forms(tmp_path, use_cinn):
    def number(result, value):
        return op("full", [], result, shape=("1.a_intarray", [1]), value=("0.a_f64", value), **floats)

    def dropout(result, seed, is_fixed):
        settings = {"is_test": ("0.a_bool", False), "seed": ("0.a_i32", seed), "fix_seed": ("0.a_bool", is_fixed)}
        return op("dropout", [1, 0, 3], result, mode=("0.a_str", "upscale_in_train"), **settings)

    floats = {"dtype": ("1.a_dtype", "float32"), "place": ("1.a_place", [0, 0, ""])}
    ops = [
        op("data", [], 1, name=("0.a_str", "x0"), shape=("1.a_intarray", [-1, 9]), **floats),
        *(op("shape64", [1], 2), number(3, 0.25), number(4, 5.0)),
        op("uniform", [2, 3, 4], 5, seed=("0.a_i32", 0), **floats),
        op("gaussian", [2], 6, mean=("0.a_f32", 1.0), std=("0.a_f32", 2.0), seed=("0.a_i32", 0), **floats),
        op("randint", [2], 7, low=("0.a_i32", 3), high=("0.a_i32", 9), dtype=("1.a_dtype", "int64")),
        *(dropout(8, 7, False), dropout(9, 7, True), op("uniform", [2, 3, 4], 10, seed=("0.a_i32", 7), **floats)),
        *(op("fetch", [n], n + 10, name=("0.a_str", f"out{n}"), col=("0.a_i32", n)) for n in range(5, 11)),
    ]
    program = {"regions": [{"blocks": [{"#": "block_0", "args": [], "ops": ops}]}]}
    (tmp_path / "model.json").write_text(json.dumps({"base_code": {"magic": "pir", "version": 4}, "program": program}))
    x, executor = random(7, 9), pg.Executor(pg.load(tmp_path / "model.json"), use_cinn=use_cinn, seed=8)
    first, second = executor.run(feed_of(x)), executor.run(feed_of(x))
    pg.seed(8)
    np.testing.assert_array_equal(first[0], pg.uniform(x.shape, min=0.25, max=5))
    np.testing.assert_allclose(first[1] - 1, pg.gaussian(x.shape, 1, 2) - 1, rtol=1e-6, atol=2e-7)
    np.testing.assert_array_equal(first[2], pg.randint(3, 9, x.shape))
    np.testing.assert_array_equal(first[3], pg.dropout(x, 0.25))
    assert list(map(np.array_equal, first, second)) == [False] * 4 + [True] * 2  # the last two have seeds of their own


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pg.uniform([2], "int32"), "int32"),
        (lambda: pg.uniform([2], min=2, max=1), "not a range"),
        (lambda: pg.uniform([2], min=-3e38, max=3e38), "not a range"),
        (lambda: pg.gaussian([-2]), "negative"),
        (lambda: pg.randint(3, 3), "some numbers"),
        (lambda: pg.randint(0, 257, dtype="uint8"), "uint8"),
        (lambda: pg.dropout(random(2), 1.5), "probability"),
        (lambda: pg.dropout(random(2), mode="up"), "downscale_in_infer"),
        (lambda: build(lambda b, x, seed: b.dropout(x, seed, is_test=False), [2], ([1], "int32")), "from a tensor"),
        (lambda: pg.seed(1.5), "an integer"),
        (lambda: pg.to_static(lambda: pg.seed(1))(), "call it outside"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(pg.Error, match=message):
        call()
