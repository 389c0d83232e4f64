"""Attention on a GPU is one launch with an online softmax where that pays, and otherwise three."""

import numpy as np
import piragua as pg
import pytest
from emulation import host_cuda_bounds
from gpu.test_cuda_kernels import GPU, bound
from piragua.kernels.jit.cuda.schedule import attention
from support import assert_matches_eager, build, feed_of, random

from ir.passes import test_chains as chains


@pytest.fixture
def always(cupy, monkeypatch):
    monkeypatch.setattr(attention, "_MANY_KEYS", 1)
    with host_cuda_bounds.exact():
        yield


def masked(b, q, k, v, mask):
    return b.matmul(b.softmax(b.matmul(q, k, transpose_y=True) / 3 + mask), v)


def masked_program(depth, width):
    return build(masked, [2, "rows", depth], [2, "keys", depth], [2, "keys", width], ["rows", "keys"])


@pytest.mark.parametrize(("depth", "width"), [(15, 40), (64, 16)])
def test_one_launch_at_any_size_and_with_any_scores(always, cupy, depth, width):
    executor = pg.Executor(program := masked_program(depth, width), place=GPU)
    for rows, keys in [(70, 131), (5, 1), (64, 64), (9, 0)]:
        mask = random(rows, keys)
        mask[0, :-1], mask[1], mask[2, -1:], mask[3, :1], mask[4, -1:] = -np.inf, -np.inf, np.nan, np.inf, 200
        feed = feed_of(random(2, rows, depth), random(2, keys, depth), random(2, keys, width, seed=1), mask)
        assert_matches_eager(program, feed, 1e-4, executor=executor)
    assert len(bound(executor, cupy, rows=70, keys=131).launches) == 1


@pytest.mark.parametrize(
    ("function", "launches"),
    [(chains.causal_and_spelled_out, 1), (chains.transposed_throughout, 1), (chains.of_two_products, 4)],
)
def test_other_spellings(always, cupy, function, launches):
    executor = pg.Executor(program := build(function, *[[2, 53, 8]] * 3), place=GPU, accuracy_check=True)
    assert_matches_eager(program, feed_of(*(random(2, 53, 8, seed=seed) for seed in range(3))), 1e-4, executor=executor)
    assert len(bound(pg.Executor(program, place=GPU), cupy).launches) == launches


def test_scores_are_stored_only_where_they_are_few(cupy):
    executor = pg.Executor(program := masked_program(64, 64), place=GPU)
    sizes = [(128, 128), (128, 2048), (10_240, 10_240), (10_240, 128)]
    assert [bound(executor, cupy, rows=rows, keys=keys).scratch_bytes > 0 for rows, keys in sizes] == [1, 0, 0, 0]
    feed = feed_of(random(2, 20, 64), random(2, 30, 64), random(2, 30, 64, seed=1), random(20, 30))
    assert_matches_eager(program, feed, 1e-4, executor=executor)
