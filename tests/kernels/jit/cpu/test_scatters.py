"""Stores at computed indices. They take effect in order, so they give NumPy's very bits."""

import numpy as np
import piragua as pg
import pytest
from fences import fenced
from support import assert_matches_eager, build, feed_of, kernels, library_calls, lowered, random


def messages(b, x, i):
    return b.index_add(b.full(x.shape, 0), i, b.gather(x, b.flip(i, 0)) * 3)


def counts(b, x, i):
    return b.index_put(b.full([x.shape[0]], 0, "int64"), [i], b.full((), 1, "int64"), accumulate=True)


def at_one_place(b, x, i):
    return b.index_add(x, b.full([5], 2, "int64"), b.full([5, x.shape[1]], 1))


def along_columns(b, x, i):
    return b.index_add(b.transpose(x, [1, 0]) + 1, i, b.transpose(b.gather(x, i), [1, 0]), axis=1)


def by_coordinates(b, x, i):
    return b.scatter_nd_add(x, b.stack([i, i % 3], 1), b.cast(i, "float32"))


def put(reduce):
    def function(b, x, i):
        indices = b.expand(b.unsqueeze(i, 1), [i.shape[0], 3])
        return b.put_along_axis(x, indices, b.gather(x, b.flip(i, 0)), 0, reduce)

    return function


def twice_and_read(b, x, i):
    once = b.index_add(b.concat([x, x]), i, b.gather(x, i))
    return b.transpose(b.index_add(once, i, b.gather(once, i)), [1, 0]) * 2


def in_halves(b, x, i):
    return b.index_add(half := b.cast(x, "float16"), i, b.gather(half, i))


@pytest.mark.parametrize(
    ("function", "count"),
    [
        *((messages, 1), (counts, 1), (at_one_place, 1), (along_columns, 1), (by_coordinates, 1), (in_halves, 3)),
        *((put("assign"), 1), (put("add"), 1), (put("amax"), 1), (twice_and_read, 3)),
    ],
)
def test_a_scatter_is_one_kernel_with_what_it_reads(function, count):
    executor = pg.Executor(program := build(function, [None, 19], ([None], "int64")), threads=3)
    assert not library_calls(executor) and len(kernels(executor)) <= count
    for rows, updates in [(7, 40), (3, 0), (900, 3000)]:
        indices = np.random.default_rng(rows).integers(-rows, rows, updates)
        assert_matches_eager(program, feed_of(fenced(random(rows, 19)), fenced(indices)), 0, 0, executor)


def test_an_index_out_of_range_names_the_op():
    executor = pg.Executor(build(lambda b, x, i: b.index_add(x, i, x), [2], ([2], "int32")))
    with pytest.raises(pg.Error, match=r"an index is out of range\s+in pd_op.index_add"):
        executor.run(feed_of(random(2), np.int32([0, 2])))


def test_the_accuracy_check_follows_rounded_updates():
    program = build(lambda b, x, i: b.index_add(x, i, b.exp(x)), [50, 4], ([50], "int64"))
    assert_matches_eager(
        program, feed_of(random(50, 4), np.arange(50) % 7), executor=pg.Executor(program, accuracy_check=True)
    )


def test_a_gpu_leaves_scatters_to_the_library_even_in_a_kernel_program():
    program = build(messages, [4, 9], ([3], "int64"))
    for source, name in [(program, "pd_op.index_add"), (lowered(program), "pd_op.put_along_axis")]:
        assert len(lowered(source, "gpu:0").ops_named(name)) == 1
