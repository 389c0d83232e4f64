"""Loops in which sizes change, or which hold tensor arrays. A tape follows them too."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import piragua as pg
import pytest
from piragua.executor.run import steps
from piragua.executor.targets.cpu import changing_step
from piragua.ir.dialects.pd_op.structure.control_flow import build_if, build_while
from piragua.kernels.jit.cpu.runtime import tape
from support import build, feed_of, random


def counted(b, count, values, body):
    """`body(i, *values)` gives the next values."""
    start = b.full((), 0, "int64")
    return build_while(b, start < count, [start, *values], lambda i, *now: [i + 1 < count, i + 1, *body(i, *now)])[1:]


def appended(b, array, x):
    return b.array_write(array, x, b.array_length(array))


def a_cache_of_keys(b, x, n):
    def step(i, query, keys):
        keys = b.concat([keys, b.tanh(query)], 1)
        return [b.matmul(b.softmax(b.matmul(query, keys, transpose_y=True)), keys) + query, keys]

    return counted(b, n, [start := b.unsqueeze(x, 1), start * 2], step)


def growing_and_shrinking(b, x, n):
    def step(i, y, z):
        return build_if(
            b,
            b.equal(i % 3, 2),
            lambda: [b.slice(z, starts=[1], ends=[999], axes=[0]), y],
            lambda: [z, b.concat([y, x])],
        )

    return counted(b, n, [x, x + 1], step)


def until_it_is_long_enough(b, x, n):
    def goes_on(y):
        return b.cast(b.slice(b.shape(y), starts=[0], ends=[1], axes=[0]), "int64") < 40

    return build_while(b, n > 0, [x], lambda y: [goes_on(z := b.concat([y, x + b.sum(y)])), z])


def a_prefix_that_the_data_decides(b, x, n):
    def step(i, total):
        bound = b.cast(b.stack([i * i - 3]), "int32")
        return [total + b.sum(b.slice(x, starts=[0], ends=bound, axes=[0]), 0)]

    return counted(b, n, [b.sum(x, 0)], step)


def a_small_loop_inside(b, x, n):
    def step(i, y):
        (row,) = counted(b, 3, [b.sum(y, 0, keepdim=True)], lambda j, row: [row * 0.25 + 1])
        return [b.concat([row, y])]

    return counted(b, n, [x], step)


def a_growing_loop_inside(b, x, n):
    return counted(b, n, [x], lambda i, y: counted(b, i % 3, [y * 0.5], lambda j, z: [b.concat([z, x], 0)]))


def appends_on_some_trips(b, x, n):
    def step(i, y, array):
        return [y + 1, *build_if(b, b.equal(i % 2, 0), lambda: [appended(b, array, y * 2)], lambda: [array])]

    _, array = counted(b, n, [x, appended(b, b.create_array(), x)], step)
    return b.array_to_tensor(array, 1, True), b.array_length(array)


def reads_and_overwrites(b, x, n):
    outer = appended(b, appended(b, b.create_array(), x), x * 3)

    def step(i, array, before):
        total = b.array_read(array, i * 0 - 1) + b.array_read(outer, i % 2) + b.array_read(before, i * 0)
        return [b.array_write(appended(b, array, total), total * 0.5, i // 2), array]

    return [b.array_to_tensor(array) for array in (*counted(b, n, [outer, outer], step), outer)]


def collects_numbers(b, x, n):
    def step(i, array):
        return [appended(b, array, b.array_read(appended(b, b.create_array(), i * i), i * 0))]

    return b.array_to_tensor(counted(b, n + 1, [b.create_array()], step)[0], 0, True)


@pytest.fixture
def trips_in_python(monkeypatch):
    trips, run = [], steps.Region.run
    monkeypatch.setattr(steps.Region, "run", lambda *arguments: trips.append(1) or run(*arguments))
    return trips


def executors(function):
    program = build(function, [None, 3], ([], "int64"))
    return pg.Executor(program), pg.Executor(program, use_cinn=False)


def assert_same(actual, expected):
    for own, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(own, wanted, 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        *(a_cache_of_keys, growing_and_shrinking, until_it_is_long_enough, a_prefix_that_the_data_decides),
        *(a_small_loop_inside, a_growing_loop_inside, appends_on_some_trips, reads_and_overwrites, collects_numbers),
    ],
)
def test_it_gives_the_op_by_op_answers_with_no_trip_in_python(function, trips_in_python, monkeypatch):
    monkeypatch.setattr(tape, "_CYCLES_TO_PAUSE", 100)
    fused, plain = executors(function)
    feeds = [feed_of(random(rows, 3), count) for rows, count in [(2, 5), (2, 0), (7, 1), (1, 20), (30, 9), (2, 5)]]
    results = list(map(fused.run, feeds))
    assert not trips_in_python
    for feed, actual in zip(feeds, results, strict=True):
        assert_same(actual, plain.run(feed))


def test_python_is_asked_only_to_double_a_buffer(monkeypatch):
    sizes, grow = [], changing_step._GrowingBuffers.grow
    monkeypatch.setattr(changing_step._GrowingBuffers, "grow", lambda *given: sizes.append(given[-1]) or grow(*given))
    executor = executors(collects_numbers)[0]
    np.testing.assert_array_equal(executor.run(feed_of(random(1, 3), 50_000))[0], np.arange(50_001) ** 2)
    assert 0 < len(sizes) < 30
    for _ in range(20):
        executor.run(feed_of(random(1, 3), 100))
    assert len(sizes) < 50


def tensors_of_different_shapes(b, x, n):
    _, array = counted(b, n, [x, b.create_array()], lambda i, y, array: [b.concat([y, x]), appended(b, array, y + 1)])
    return b.array_to_tensor(array)


def a_size_that_stretches(b, x, n):
    return counted(b, n, [b.sum(x, 0, keepdim=True), x], lambda i, y, z: [b.concat([z, x]), b.concat([y + z, x])])


@pytest.mark.parametrize("function", [tensors_of_different_shapes, a_size_that_stretches])
def test_python_follows_a_loop_that_is_not_as_the_tape_assumes(function, trips_in_python):
    fused, plain = executors(function)
    actual = fused.run(feed := feed_of(random(2, 3), 3))
    assert len(trips_in_python) == 3
    assert_same(actual, plain.run(feed))


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda b, i, y, array: b.reshape(b.reshape(y, [2, 3]), [-1, 3]), "a reshape keeps the number of elements"),
        (lambda b, i, y, array: b.array_read(array, i) + 1, "element 1 of an array of 1 has not been written"),
        (lambda b, i, y, array: y + b.slice(y, 0, 2, axes=0), "must broadcast"),
        (lambda b, i, y, array: b.cinn.gather(y, [b.stack([i * 9])]), "an index is out of range"),
        (lambda b, i, y, array: b.expand(b.sum(y), b.stack([i * 2**62 + 1, i * 0 + 3])), "bytes"),
    ],
)
def test_a_fault_on_a_later_trip_is_named(step, message):
    def function(b, x, n):
        array = appended(b, b.create_array(), x)
        return counted(b, n, [x], lambda i, y: [b.concat([step(b, i, y, array), x])])

    fused, plain = executors(function)
    with pytest.raises(pg.Error, match=message):
        fused.run(feed_of(random(2, 3), 2))
    assert_same(fused.run(feed := feed_of(random(2, 3), 1)), plain.run(feed))


def test_threads_share_an_executor():
    fused, plain = executors(a_cache_of_keys)
    feeds = [feed_of(random(2, 3), count) for count in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for feed, actual in zip(feeds, list(pool.map(fused.run, feeds)), strict=True):
            assert_same(actual, plain.run(feed))


def test_what_nothing_needs_is_not_carried():
    def function(b, x, n):
        def step(i, y, unread, only_by_itself):
            z, also_unread = build_if(b, i > 1, lambda: [y + 1, b.concat([y, y])], lambda: [y * 2, unread])
            return [z, also_unread, only_by_itself + z]

        return counted(b, n, [x, b.full([0, 0], 0), x], step)[0]

    fused, _ = executors(function)
    (loop,), (branch,) = map(fused.kernel_program.ops_named, ["pd_op.while", "pd_op.if"])
    assert (len(loop.results), len(branch.results), loop.symbols, branch.symbols) == (2, 1, (), ())
    np.testing.assert_array_equal(fused.run(feed_of(np.ones((1, 3), np.float32), 4))[0], [[6] * 3])
