"""Ops whose attributes, ranks or types only a run decides."""

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways
from piragua.ir.dialects.pd_op.structure.control_flow import build_while
from support import build, feed_of, random


def results(function, specs, *feeds, **options):
    executor = pg.Executor(build(function, *specs), **options)
    return [executor.run(feed_of(*arrays))[0] for arrays in feeds]


SQUEEZES = {
    "a named axis": (lambda b, x: b.squeeze(x, 0) * 2, lambda x: (x[0] if len(x) == 1 else x) * 2),
    "every axis": (lambda b, x: b.squeeze(x) + 1, lambda x: x.squeeze() + 1),
    "two named axes": (lambda b, x: b.sum(b.squeeze(x, [0, -2]), -1), lambda x: x.squeeze().sum(-1)),
    "only its shape": (lambda b, x: b.shape64(b.squeeze(x, [0, 1])), lambda x: np.array(x.squeeze().shape)),
    "a size read from it": (
        lambda b, x: b.full(b.slice(b.shape64(b.squeeze(x, [0, 1])), 0, 1, axes=0), 7),
        lambda x: np.full(len(x.squeeze()), 7, np.float32),
    ),
    "a size that depends on data": (
        lambda b, x: b.squeeze(b.masked_select(x, x >= b.max(x, [1, 2], keepdim=True)), 0),
        lambda x: x.max((1, 2)).squeeze(),
    ),
}


@both_ways
@pytest.mark.parametrize("name", SQUEEZES)
def test_a_squeeze_of_a_dynamic_axis_gives_each_run_its_rank(name, use_cinn):
    function, reference = SQUEEZES[name]
    feeds = [[random(*shape)] for shape in [(4, 2, 3), (1, 2, 3), (1, 1, 3), (5, 1, 3), (4, 2, 3)]]
    for (x,), result in zip(feeds, results(function, [[None, None, 3]], *feeds, use_cinn=use_cinn), strict=True):
        np.testing.assert_allclose(result, reference(x), 1e-6, strict=True)


def test_a_rank_that_the_rest_of_the_program_cannot_take_is_an_error():
    with pytest.raises(pg.Error, match=r"(?s)4 must equal 1.*other rank.*not a permutation"):
        results(lambda b, x: b.transpose(b.squeeze(x, 0), [1, 0]), [[None, 2, 3]], [random(4, 2, 3)])


def test_text_does_not_record_which_sizes_came_from_a_squeezed_shape():
    program = pg.ir.parse(str(build(SQUEEZES["a size read from it"][0], [None, None, 3])))
    with pytest.raises(pg.Error, match="at the rank that was guessed"):
        pg.Executor(program).run(feed_of(random(4, 2, 3)))


@both_ways
def test_a_pool_whose_size_is_that_of_another_tensor(use_cinn):
    def pools(b, x, like):
        sizes = b.shape64(like)
        sliding, binned = (
            b.pool2d(x, sizes, adaptive=is_adaptive, pooling_type="avg") for is_adaptive in (False, True)
        )
        return b.concat([b.flatten(sliding), b.flatten(binned)])

    x, sizes = random(1, 2, 6, 8), [(2, 3), (6, 1)]
    found = results(pools, [[1, 2, 6, 8], [None, None]], *([x, random(*each)] for each in sizes), use_cinn=use_cinn)
    for each, result in zip(sizes, found, strict=True):
        (expected,) = results(pools, [[1, 2, 6, 8], list(each)], [x, random(*each)], use_cinn=False)
        np.testing.assert_allclose(result, expected, 1e-5, 1e-6, strict=True)


@both_ways
@pytest.mark.parametrize("name", ["nearest_interp", "bilinear_interp", "bicubic_interp"])
def test_a_scale_that_is_fed(name, use_cinn):
    x, scales = random(1, 2, 5, 7), [[1.5, 2.0], [0.75, 1.25]]
    feeds = ([x, np.float32(each)] for each in scales)
    found = results(
        lambda b, x, scale: b.create(name, x, scale_tensor=scale), [[1, 2, 5, 7], [2]], *feeds, use_cinn=use_cinn
    )
    for each, result in zip(scales, found, strict=True):
        (expected,) = results(lambda b, x, each=each: b.create(name, x, scale=each), [[1, 2, 5, 7]], [x])
        np.testing.assert_allclose(result, expected, 1e-5, 1e-5, strict=True)


@pytest.mark.parametrize("scale", [0, -1, np.nan, 0.01])
def test_a_fed_scale_that_leaves_no_image(scale):
    with pytest.raises(pg.Error, match="nearest_interp"):
        results(
            lambda b, x, scale: b.nearest_interp(x, scale_tensor=scale),
            [[1, 1, 5, 7], [1]],
            [random(1, 1, 5, 7), [scale]],
        )


@both_ways
def test_a_loop_whose_values_start_as_numbers(use_cinn):
    """The second takes its type from the first, a trip later."""

    def function(b, x):
        def body(i, total, previous):
            following = b.cast(total, "float32") + b.gather(x, i)
            return [i + 1 < x.shape[0], i + 1, following, total * 1]

        zero = b.full([], 0, "int64")
        _, total, previous = build_while(b, zero < x.shape[0], [zero, zero, zero], body)
        return b.stack([total, previous])

    feeds = [[random(rows, 3)] for rows in (5, 2, 1, 0)]
    for (x,), result in zip(feeds, results(function, [[None, 3]], *feeds, use_cinn=use_cinn), strict=True):
        np.testing.assert_allclose(result, np.stack([x.sum(0), x[:-1].sum(0)]), 1e-6, strict=True)


def test_a_traced_loop_from_a_python_number():
    def total_of_rows(x):
        return pg.while_loop(lambda i, total: i < 4, lambda i, total: (i + 1, total + x[i]), [0, 0])[1]

    np.testing.assert_allclose(pg.to_static(total_of_rows)(random(4, 3)), total_of_rows(random(4, 3)), strict=True)


@pytest.mark.parametrize("replacement", [False, True])
def test_multinomial_draws_by_the_chances(replacement):
    chances = np.tile(np.float32([0, 1, 3, 0, 4]), (4000, 1))
    (drawn,) = results(lambda b, x: b.multinomial(x, 3, replacement), [[None, 5]], [chances], seed=1)
    np.testing.assert_allclose(np.bincount(drawn[:, 0], minlength=5) / 4000, chances[0] / 8, atol=0.03)
    assert (np.sort(drawn) == [1, 2, 4]).all() != replacement and set(drawn.flat) == {1, 2, 4}


@pytest.mark.parametrize("chances", [[0, 0, 0], [1, -1, 1], [1, np.nan, 1], [0, 0, 1]])
def test_multinomial_refuses_chances_that_it_cannot_draw_from(chances):
    with pytest.raises(pg.Error, match="chance"):
        results(lambda b, x: b.multinomial(x, 2), [[3]], [np.float32(chances)])


@both_ways
@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min"])
@pytest.mark.parametrize("after", ["assign", "flatten", "exp"])
def test_an_extreme_of_nothing_raises_whatever_is_simplified(name, after, use_cinn):
    def function(b, x):
        return b.create(after, b.cast(b.create(name, b.masked_select(x, x > 5), 0), "float32"))

    with pytest.raises(pg.Error, match="of no elements"):
        results(function, [[2]], [np.ones(2, np.float32)], use_cinn=use_cinn)


@both_ways
def test_a_reshape_that_cancels_is_still_checked(use_cinn):
    with pytest.raises(pg.Error, match="keeps the number of elements"):
        results(lambda b, x: b.reshape(b.reshape(x, [-1, 4]), [-1]) + 1, [[None]], [random(6)], use_cinn=use_cinn)


@pytest.mark.parametrize("axis", [None, 0, -1])
def test_running_sums_and_takes_of_a_lone_number(axis):
    def function(x):
        return np.cumsum(x, axis), np.cumprod(x, axis), np.take(x, [0, -1], axis), np.take(x, 0, axis)

    for actual, expected in zip(pg.to_static(function)(np.array(3.0)), function(np.array(3.0)), strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_size_of_a_resized_image_cannot_be_floats():
    with pytest.raises(pg.Error, match="must be integers"):
        build(lambda b, x, size: b.nearest_interp(x, out_size=size), [1, 1, 4, 4], [2])
