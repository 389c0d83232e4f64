"""Convolutions of three taps, whose outputs share products."""

import numpy as np
import piragua as pg
import pytest
from piragua.kernels.jit.cpu import processor
from processors import TARGETS
from support import build, feed_of, kernels, random

FILLS = [-9999, 1e6, 3e38, 1e-30, 0, np.inf, np.nan]


def is_transformed(executor):
    return any(packing.spread for op in kernels(executor) for packing in op.kernel.variant(()).packings)


def convolving(filter, shape, **settings):
    """An executor, and the same convolution in float64 of any image and filter."""
    executor = pg.Executor(build(lambda b, x: b.conv2d(x, b.constant(filter), **settings), shape))
    general = build(lambda b, x, w: b.conv2d(x, w, **settings), (shape, "float64"), (filter.shape, "float64"))
    reference = pg.Executor(general, use_cinn=False)
    return executor, lambda x, filter: reference.run(feed_of(x, filter))[0]


def assert_each_is_near(actual, exact, x, filter, roundings, least_size=0):
    """Each output is judged by the sizes of its own terms."""
    with np.errstate(all="ignore"):
        expected, sizes = exact(x, filter), exact(np.abs(x), np.abs(filter))
        is_finite, is_decided = sizes < 1e38, ~np.isfinite(sizes)
        np.testing.assert_array_equal(actual[is_decided], expected[is_decided])
        assert np.all((np.abs(actual - expected) <= roundings * 2.0**-24 * np.maximum(sizes, least_size))[is_finite])


GEOMETRIES = {
    "padded": ((72, 67, 3, 3), {"paddings": [1, 1]}),
    "not padded": ((64, 64, 3, 3), {}),
    "padded more": ((64, 64, 3, 3), {"paddings": [2, 0, 1, 3]}),
    "dilated": ((64, 64, 3, 3), {"paddings": [2, 3], "dilations": [2, 3]}),
    "in groups": ((128, 64, 3, 3), {"paddings": [1, 1], "groups": 2}),
    "along rows": ((256, 256, 1, 3), {"paddings": [0, 1]}),
    "down columns": ((256, 256, 3, 1), {"paddings": [1, 0]}),
}


@pytest.mark.parametrize("name", GEOMETRIES)
@pytest.mark.parametrize("sizes", [(None, None, None), (None, 23, 14), (1, 41, 43)], ids=str)
def test_geometry(name, sizes):
    shape, settings = GEOMETRIES[name]
    filter, channels = random(*shape), shape[1] * settings.get("groups", 1)
    executor, exact = convolving(filter, [*sizes, channels], data_format="NHWC", **settings)
    has_unknown_gap = name == "down columns" and sizes[2] is None  # its taps are a row of unknown length apart
    assert is_transformed(executor) != has_unknown_gap
    for fed in [(1, 3, 3), (3, 4, 5), (0, 6, 6), (2, 23, 18)]:
        x = random(*(size or free for size, free in zip(sizes, fed, strict=True)), channels)
        assert_each_is_near(executor.run(feed_of(x))[0], exact, x, filter, 8)


@pytest.mark.parametrize("target", TARGETS)
def test_a_residual_is_added_once_at_an_odd_size(monkeypatch, target):
    def function(b, x):
        residual = b.conv2d(x, b.constant(np.rint(random(70, 5, 1, 1))))
        return b.max(b.conv2d(residual, b.constant(np.rint(random(70, 70, 3, 3))), paddings=[1, 1]) + residual, 1)

    monkeypatch.setattr(processor, "host", lambda: TARGETS[target])
    program, feed = build(function, [1, 5, None, None]), feed_of(np.rint(random(1, 5, 15, 17)))
    executor = pg.Executor(program)
    assert is_transformed(executor)
    np.testing.assert_array_equal(executor.run(feed)[0], pg.Executor(program, use_cinn=False).run(feed)[0])


def only_at(taps):
    filter = np.zeros((64, 64, 3, 3), np.float32)
    filter[taps] = random(64, 64, 3, 3)[taps]
    return filter


FILTERS = {"full": only_at(np.s_[:]), "causal": only_at(np.s_[..., :2, :2]), "one corner": only_at(np.s_[..., 2, 0])}
PARTS = {
    "a side": np.s_[..., :5],
    "a pixel": np.s_[..., 6, 7],
    "an element": np.s_[:, 9, 3, 4],
    "a corner": np.s_[..., 0, 0],
}


@pytest.mark.parametrize("name", FILTERS)
def test_an_outlier_costs_only_the_outputs_that_it_has_a_share_in(name):
    filter = FILTERS[name]
    executor, exact = convolving(filter, [1, 64, 12, 13], paddings=[1, 1])
    assert is_transformed(executor)
    for part in PARTS.values():
        for fill in FILLS:
            x = random(1, 64, 12, 13)
            x[part] = fill
            assert_each_is_near(executor.run(feed_of(x))[0], exact, x, filter, 32, least_size=64)  # an ordinary tap's


def test_an_impulse_gives_the_filter_exactly():
    executor, _ = convolving(FILTERS["full"], [1, 64, 12, 13])
    x = np.zeros((1, 64, 12, 13), np.float32)
    x[0, 9, 5, 6] = 1
    np.testing.assert_array_equal(executor.run(feed_of(x))[0][0, :, 3:6, 4:7], FILTERS["full"][:, 9, ::-1, ::-1])


@pytest.mark.parametrize("weight", [np.inf, np.nan, 3e38])
def test_a_weight_that_the_transform_cannot_hold(weight):
    filter, x = random(64, 64, 3, 3), random(1, 64, 12, 13) / 1000
    filter[5, 7, 1, :2] = weight
    executor, exact = convolving(filter, [*x.shape])
    assert is_transformed(executor)
    assert_each_is_near(executor.run(feed_of(x))[0], exact, x, filter, 16)


@pytest.mark.parametrize("part", [np.s_[5, 7, 0, 2], np.s_[5, 7:10, 1, 1], np.s_[:, :, 0, 0]], ids=str)
@pytest.mark.parametrize("factor", [1e5, 1e37])
def test_an_outlier_among_the_weights_costs_nothing_where_it_meets_zeros(part, factor):
    filter, x = random(64, 64, 3, 3), np.maximum(random(1, 64, 12, 13), 0)
    filter[part] *= factor
    executor, exact = convolving(filter, [*x.shape], paddings=[1, 1])
    assert is_transformed(executor)
    assert_each_is_near(executor.run(feed_of(x))[0], exact, x, filter, 32)


@pytest.mark.parametrize("name", [*FILTERS, "identity"])
def test_the_accuracy_check_allows_for_it(name):
    filter = FILTERS.get(name, np.pad(np.eye(64, dtype=np.float32)[..., None, None], [(0, 0)] * 2 + [(1, 1)] * 2))
    program = build(lambda b, x: b.conv2d(x, b.constant(filter), paddings=[1, 1]), [1, 64, 20, 20])
    x = random(1, 64, 20, 20) ** 5
    x[..., :5] = -9999
    checked, plain = (pg.Executor(program, accuracy_check=each) for each in (True, False))
    np.testing.assert_array_equal(checked.run(feed_of(x))[0], plain.run(feed_of(x))[0])


@pytest.mark.parametrize(
    ("shape", "settings"),
    [((64, 8, 3, 3), {}), ((64, 64, 3, 3), {"strides": [2, 2]}), ((64, 64, 3, 5), {}), ((64, 1, 3, 3), {"groups": 64})],
)
def test_other_convolutions_are_summed_term_by_term(shape, settings):
    channels = shape[1] * settings.get("groups", 1)
    assert not is_transformed(convolving(random(*shape), [1, 20, 20, channels], data_format="NHWC", **settings)[0])
