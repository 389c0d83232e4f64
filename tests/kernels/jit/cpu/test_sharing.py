"""Code that layers of different shapes have in common."""

import itertools
import re

import numpy as np
import piragua as pg
import pytest
from fences import fenced
from support import build, feed_of, kernels, random, source_of


def whole_numbers(*shape, seed=0):
    return np.rint(4 * random(*shape, seed=seed))


def functions_in(program, prefix):
    return re.findall(rf"define void @{prefix}_", source_of(program, "cpu"))


def layers(*widths):
    def function(b, x):
        for depth, columns in itertools.pairwise(widths):
            x = b.relu(b.matmul(x, b.constant(whole_numbers(depth, columns))))
        return x

    return build(function, [240, widths[0]])


def test_products_of_several_shapes_call_one_routine():
    program = layers(64, 256, 128, 64, 128)
    assert (len(functions_in(program, "kernel")), len(functions_in(program, "routine"))) == (4, 1)


@pytest.mark.parametrize("depth", [24, 25, 27, 384, 385, 480, 1021, 1536])
@pytest.mark.parametrize("columns", [9, 44, 160])
def test_a_routine_sums_each_term_once_and_reads_no_other(depth, columns):
    weight = whole_numbers(depth, columns, seed=1)
    program = build(lambda b, x: b.matmul(x, b.constant(weight)), [None, depth])
    executor = pg.Executor(program)
    assert any(launch.callees for launch in kernels(executor)[0].kernel.variant(()).launches)
    for x in (whole_numbers(rows, depth) for rows in (1, 2, 23)):
        np.testing.assert_array_equal(executor.run(feed_of(fenced(x)))[0], x @ weight)


def test_a_routine_follows_a_stream_backwards():
    weight, x = whole_numbers(50, 32, seed=1), whole_numbers(20, 50)
    program = build(lambda b, x: b.matmul(b.flip(x, [0, 1]), b.constant(weight)), [None, 50])
    np.testing.assert_array_equal(pg.Executor(program).run(feed_of(fenced(x)))[0], x[::-1, ::-1] @ weight)


def test_borders_of_several_shapes_are_filled_by_the_same_functions():
    shapes = [(2, 9, 7, 40), (3, 5, 11, 72), (2, 12, 4, 33)]

    def padding(count):
        def function(b, *images):
            return [b.cinn.pad(x, [0, 1, 2, 0], [0, 2, 1, 0], 7.0) for x in images]

        return build(function, *map(list, shapes[:count]))

    assert len(functions_in(padding(3), "kernel")) == len(functions_in(padding(1), "kernel")) + 2  # for the copies
    images = [random(*shape) for shape in shapes]
    for padded, x in zip(pg.Executor(padding(3)).run(feed_of(*images)), images, strict=True):
        np.testing.assert_array_equal(padded, np.pad(x, [(0, 0), (1, 2), (2, 1), (0, 0)], constant_values=7))
