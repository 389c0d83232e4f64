"""Long attention, which is computed a strip of rows at a time."""

import tracemalloc

import numpy as np
import piragua as pg
import pytest
from piragua.executor import InterpreterCore
from support import build, feed_of, random

LONG = 2113  # no multiple of a strip


def plain(b, q, k, v):
    return b.matmul(b.softmax(b.matmul(q, k, transpose_y=True) / 2), v)


def causal_and_spelled_out(b, q, k, v):
    scores = b.matmul(q, b.transpose(k, [0, 2, 1]))
    is_past = b.tril(b.full(scores.shape[1:], True, "bool"))
    weights = b.exp((masked := b.where(is_past, scores, b.full((), -np.inf))) - b.max(masked, -1, keepdim=True))
    return b.matmul(weights / b.sum(weights, -1, keepdim=True), v)


def with_a_mask_from_the_keys(b, q, k, v):
    return b.matmul(b.softmax(b.matmul(q, k, transpose_y=True) + b.unsqueeze(b.sum(k, -1), 1)), v)


def normalized_down_the_columns(b, q, k, v):
    return b.matmul(b.softmax(b.matmul(q, k, transpose_y=True), 1), v)


def with_its_scores_fetched(b, q, k, v):
    return b.matmul(weights := b.softmax(b.matmul(q, k, transpose_y=True)), v), weights


def operands(length):
    return feed_of(*(random(2, length, 8, seed=seed) for seed in range(3)))


def assert_right(executor, program, length):
    expected = pg.Executor(program, use_cinn=False).run(operands(length))
    for actual, wanted in zip(executor.run(operands(length)), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("attention", "loops"),
    [
        (plain, 1),
        (causal_and_spelled_out, 1),
        (with_a_mask_from_the_keys, 1),
        (normalized_down_the_columns, 0),
        (with_its_scores_fetched, 0),
    ],
)
def test_rows_that_stay_apart_are_computed_in_strips(attention, loops):
    executor = pg.Executor(program := build(attention, *[[2, LONG, 8]] * 3))
    assert len(executor.kernel_program.ops_named("pd_op.while")) == loops
    assert_right(executor, program, LONG)


@pytest.mark.parametrize("attention", [plain, causal_and_spelled_out])
def test_memory_grows_in_proportion_to_a_length_that_is_fed(attention):
    executor = pg.Executor(program := build(attention, *[[2, "length", 8]] * 3))
    assert not executor.kernel_program.ops_named("pd_op.while")
    for length in (50, LONG, 1, 7):
        assert_right(executor, program, length)
    executor.release_memory()
    tracemalloc.start()
    executor.run(operands(3 * LONG))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * (3 * LONG) ** 2 * 4 / 8  # an eighth of one matrix of scores


def test_a_kernel_program_for_short_attention_serves_long_too():
    kernel_program = pg.Executor(program := build(plain, *[[2, "length", 8]] * 3)).kernel_program
    assert_right(InterpreterCore(kernel_program), program, LONG)
    assert_right(pg.Executor(kernel_program), program, LONG)
