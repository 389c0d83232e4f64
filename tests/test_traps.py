"""Faults of loaders, caches and pools that others have shipped. Those of arithmetic are in kernels/test_numerics.py."""

import os

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways
from paddle_files import X, op, write_model
from piragua.kernels.jit import cache
from piragua.kernels.jit.cpu.runtime.pool import shared_pool
from support import build, feed_of, random, run


def results_of(folder, ops, fetched, use_cinn):
    """Of ops on the feed, which is value 3."""
    fetches = [op("fetch", [n], 100 + n, name=("0.a_str", f"y{n}"), col=("0.a_i32", n)) for n in fetched]
    return pg.Executor(pg.load(write_model(folder, more_ops=ops + fetches)), use_cinn=use_cinn).run({"x": X})[1:]


@both_ways
def test_of_two_equal_values_only_one_is_written(tmp_path, use_cinn):
    ops = [op("add", [3, 3], 20), op("add", [3, 3], 21), op("add_", [20, 3], 22), op("add_", [20, 3], 23)]
    np.testing.assert_array_equal(results_of(tmp_path, ops, [20, 21], use_cinn), [X * 4, X * 2])


@both_ways
@pytest.mark.parametrize("kind", ["0.a_f32", "0.a_f64"])
def test_a_float_attribute_has_either_width(tmp_path, kind, use_cinn):
    ops = [op("hardtanh", [3], 20, t_min=(kind, 2.5), t_max=(kind, 7.5))]
    np.testing.assert_array_equal(results_of(tmp_path, ops, [20], use_cinn), [X.clip(2.5, 7.5)])


@pytest.fixture
def entries(tmp_path, monkeypatch):
    """Counts the entries of an empty kernel cache."""
    shared_pool()  # the thread pool's own code is cached too
    monkeypatch.setenv("PIRAGUA_CACHE_DIR", str(tmp_path))
    return lambda: len(list(tmp_path.iterdir()))


def test_cached_code_is_for_its_types_and_sizes(entries):
    feeds = [([5], "int32"), ([5], "float32"), ([6], "float32"), ([None], "float32")]
    for (shape, dtype), size in zip(feeds, (5, 5, 6, 7), strict=True):
        x = np.arange(size, dtype=dtype)
        (result,) = pg.Executor(build(lambda b, x: x + 1, (shape, dtype))).run(feed_of(x))
        np.testing.assert_array_equal(result, x + 1, strict=True)
    assert entries() == len(feeds)


def test_cached_code_serves_any_number_of_threads_but_no_other_compiler(entries, monkeypatch):
    x = random(400, 300)
    results = [run(lambda b, x: b.softmax(x), x, threads=threads) for threads in (1, 5)]
    np.testing.assert_array_equal(*results)
    assert entries() == 1
    monkeypatch.setattr(cache, "_compiler_digest", lambda: b"another")
    run(lambda b, x: b.softmax(x), x)
    assert entries() == 2


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="this system has no affinity masks")
def test_workers_are_not_pinned():
    allowed = os.sched_getaffinity(0)
    run(lambda b, x: b.softmax(x), random(2000, 300), threads=3)
    masks = [os.sched_getaffinity(int(thread)) for thread in os.listdir("/proc/self/task")]
    assert len(masks) >= 3
    assert all(mask == allowed for mask in masks)
