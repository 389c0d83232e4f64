"""The ends of a tensor's range, found by the kernel that writes it."""

import numpy as np
import piragua as pg
import pytest
from support import build, feed_of, kernels, random


def weight(b, *shape):
    return b.constant(random(*shape, seed=1))


def attention(b, x):
    return b.transpose(b.matmul(b.softmax(b.matmul(x, x, transpose_y=True)), x), [1, 0, 2])


PRODUCERS = {  # each with the shape of its operand, less the first axis
    "product": (lambda b, x: b.matmul(x, weight(b, 40, 75)) + 0.5, [40]),
    "product with one column": (lambda b, x: b.matmul(x, weight(b, 40, 1)), [40]),
    "convolution in patches": (lambda b, x: b.conv2d(x, weight(b, 64, 64, 3, 3), paddings=[1, 1]), [64, 9, 11]),
    "attention": (attention, [100, 8]),
    "normalization": (lambda b, x: b.layer_norm(x, None, None, begin_norm_axis=1), [37]),
    "concat": (lambda b, x: b.concat([b.matmul(x, weight(b, 40, 9)), x * 100], 1), [40]),
}


def ends_of(b, y):
    return b.minimum(b.cinn.reduce_min(y), 0.0), b.maximum(b.cinn.reduce_max(y), 0.0)


def normalizing(produce, shape, **options):
    """Its fetches are the tensor and both ends. A last one reads all three, as a quantization would."""

    def function(b, x):
        low, high = ends_of(b, y := produce(b, x))
        return y, low, high, y / (high - low)

    return pg.Executor(build(function, [None, *shape]), **options)


def finds_range_on_the_way(executor):
    totals = [op for op in executor.kernel_program.ops_named("cinn_op.reduce_max") if not op.result.rank]
    return bool(totals) and all(any(op.input in each.body.yielded for each in kernels(executor)) for op in totals)


def assert_ends_are_right(executor, x):
    y, low, high, _ = executor.run(feed_of(x))
    for found, expected in [(low, y.min(initial=0)), (high, y.max(initial=0))]:
        np.testing.assert_array_equal(found, expected, strict=True)
        assert found != 0 or not np.signbit(found)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("name", PRODUCERS)
def test_the_ends_are_those_of_what_is_stored(name, threads):
    produce, shape = PRODUCERS[name]
    executor = normalizing(produce, shape, threads=threads)
    assert finds_range_on_the_way(executor)
    for rows in (50, 1, 7, 0):  # the extremes of one run must not last into the next
        assert_ends_are_right(executor, random(rows, *shape, seed=rows) * rows)


@pytest.mark.parametrize("odd", [np.nan, -np.nan, np.inf, -np.inf, -0.0, 1e-42, -1e-42])
@pytest.mark.parametrize("others", [1.0, -1.0, -0.0])
def test_special_values_and_tensors_of_one_sign(odd, others):
    executor = normalizing(lambda b, x: b.matmul(x, b.constant(np.ones((2, 20), np.float32))) * -1, [2])
    assert finds_range_on_the_way(executor)
    x = np.full((300, 2), others, np.float32)
    x[123] = odd
    assert_ends_are_right(executor, x)


def test_a_pad_counts_only_where_it_has_elements():
    def function(b, x, margin):
        padded = b.cinn.pad(b.matmul(x, weight(b, 8, 16)), [0, 0], [margin.shape[0], 0], 1000.0)
        return padded, *ends_of(b, padded), padded / ends_of(b, padded)[1]

    executor = pg.Executor(build(function, [5, 8], [None]))
    for margin in (2, 0):
        padded, _, high, _ = executor.run(feed_of(random(5, 8), random(margin)))
        assert high == padded.max()


def test_what_a_scatter_overwrites_does_not_count():
    def produce(b, x):
        return b.scatter(x * 2, b.constant(np.int64([0])), b.constant(np.ones((1, 16), np.float32)), overwrite=True)

    x = random(4, 16)
    x[0] = 1000
    assert_ends_are_right(normalizing(produce, [16]), x)


def test_the_accuracy_check_follows_it():
    assert_ends_are_right(normalizing(*PRODUCERS["product"], accuracy_check=True), random(9, 40))
