"""Attention is one kernel, which computes a strip of rows at a time."""

import tracemalloc

import numpy as np
import piragua as pg
import pytest
from fences import fenced
from support import assert_matches_eager, build, feed_of, kernels, random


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


def with_heads_folded_into_the_batch(b, q, k, v):
    length = q.shape[1]
    q, k, v = (b.transpose(b.reshape(x, [2, length, 2, 4]), [0, 2, 1, 3]) for x in (q, k, v))
    weights = b.reshape(b.softmax(b.matmul(q, k, transpose_y=True)), [4, length, length])
    heads = b.reshape(b.matmul(weights, b.reshape(v, [4, length, 4])), [2, 2, length, 4])
    return b.reshape(b.transpose(heads, [0, 2, 1, 3]), [2, length, 8])


def with_keys_that_the_batch_shares(b, q, k, v):
    return plain(b, q, b.sum(k, 0), b.sum(v, 0))


def transposed_throughout(b, q, k, v):
    return b.matmul(v, b.softmax(b.matmul(k, q, transpose_y=True), 1), transpose_x=True)


def of_two_products(b, q, k, v):
    return b.matmul(b.tanh(b.matmul(q, k, transpose_y=True)) * b.matmul(v, q, transpose_y=True) / 9, v)


def twice_over(b, q, k, v):
    return plain(b, plain(b, q, k, v), k, v)


def normalized_across_the_batch(b, q, k, v):
    return b.matmul(b.softmax(b.matmul(q, k, transpose_y=True), 0), v)


def operands(length):
    return feed_of(*(fenced(random(2, length, 8, seed=seed)) for seed in range(3)))


def chains_in(executor):
    return sum(sum(op.name == "cinn_op.contract" for op in each.body.ops) > 1 for each in kernels(executor))


@pytest.mark.parametrize(
    ("attention", "length", "chains"),
    [
        (plain, 40, 1),
        (plain, 96, 1),
        (causal_and_spelled_out, 101, 1),
        (with_a_mask_from_the_keys, 101, 1),
        (with_heads_folded_into_the_batch, 53, 1),
        (with_keys_that_the_batch_shares, 53, 1),
        (transposed_throughout, 53, 1),
        (of_two_products, 53, 1),
        (twice_over, 53, 2),
        (normalized_down_the_columns, 53, 0),
        (normalized_across_the_batch, 53, 0),
        (with_its_scores_fetched, 53, 0),
    ],
)
def test_rows_that_stay_apart_are_computed_by_one_kernel(attention, length, chains):
    executor = assert_matches_eager(build(attention, *[[2, length, 8]] * 3), operands(length), 1e-4)
    assert chains_in(executor) == chains


@pytest.mark.parametrize("attention", [plain, causal_and_spelled_out])
def test_memory_grows_in_proportion_to_a_length_that_is_fed(attention):
    executor = pg.Executor(program := build(attention, *[[2, "length", 8]] * 3), threads=2)
    for length in (48, 49, 1, 7, 200):
        assert_matches_eager(program, operands(length), 1e-4, executor=executor)
    feed = operands(length := 4000)
    tracemalloc.start()
    executor.run(feed)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < length**2 * 4 / 8  # an eighth of one matrix of scores


def test_there_may_be_no_rows_or_no_keys():
    executor = pg.Executor(program := build(plain, [2, "rows", 8], *[[2, "keys", 8]] * 2))
    for rows, keys in [(0, 0), (5, 0), (0, 5)]:
        assert_matches_eager(program, feed_of(random(2, rows, 8), *[random(2, keys, 8)] * 2), executor=executor)


def test_a_mask_of_unknown_shape_may_stretch():
    def masked(b, q, k, v, mask):
        return b.matmul(b.softmax(b.matmul(q, k, transpose_y=True) + mask), v)

    executor = pg.Executor(program := build(masked, *[[2, "length", 8]] * 3, [None, None, "length"]))
    assert chains_in(executor) == 1
    for shape in [(2, 50, 50), (1, 1, 50)]:
        assert_matches_eager(program, operands(50) | {"x3": random(*shape)}, 1e-4, executor=executor)


def test_a_fusion_by_hand_may_read_its_scores_in_any_way():
    def by_hand(b, q, k, v):
        def body(q, k, v):
            scores = b.cinn.contract(q, k, "bik,bjk->bij")
            above = b.cinn.slice(b.cinn.pad(scores, [0, 1, 0], [0, 0, 0]), [0, 0, 0], [1, 1, 1], scores.shape)
            return [b.cinn.contract(scores + above, v, "bij,bjk->bik")]

        return b.cinn.fusion([q, k, v], regions=[b.region([q.type] * 3, body)])

    assert_matches_eager(build(by_hand, *[[2, 53, 8]] * 3), operands(53), 1e-4, 1e-3)


def test_the_threads_do_not_change_the_result_and_the_accuracy_check_passes():
    program = build(causal_and_spelled_out, *[[2, 101, 8]] * 3)
    (alone,) = pg.Executor(program, threads=1, accuracy_check=True).run(operands(101))
    np.testing.assert_array_equal(pg.Executor(program, threads=3).run(operands(101))[0], alone)


def test_a_hidden_layer_between_two_weights_is_no_chain():
    def function(b, x):
        return b.matmul(b.relu(b.matmul(x, b.constant(random(8, 64)))), b.constant(random(64, 8)))

    assert chains_in(pg.Executor(build(function, [None, None, 8]))) == 0
