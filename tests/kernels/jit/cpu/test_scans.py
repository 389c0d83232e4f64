"""Running sums inside compiled kernels."""

import numpy as np
import piragua as pg
import pytest
from random_programs import Case, properties
from random_programs.choices import Recipe
from support import assert_matches_eager, build, compiled, feed_of, kernels, library_calls, random


def whole(*shape, dtype="float32"):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(dtype)


@pytest.mark.parametrize("dtype", ["float32", "int64", "int8"])
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("spec", [[None] * 3, [5, 3, 37]], ids=str)
def test_every_axis_and_form(dtype, axis, spec):
    def function(b, x):
        return [b.cumsum(x, axis), b.cumsum(x + x, axis, exclusive=True, reverse=True), b.cumsum(x, flatten=True)]

    executor = pg.Executor(program := build(function, (spec, dtype)), threads=3)
    for shape in [(5, 3, 37), *([(1, 1, 1), (0, 4, 2), (70, 9, 300), (2, 200, 3)] if None in spec else [])]:
        assert_matches_eager(program, feed_of(whole(*shape, dtype=dtype)), 0, 0, executor)
    assert not library_calls(executor) or set(library_calls(executor)) == {"cinn_op.reshape"}


def test_a_scan_fuses_with_its_producer_a_reduction_and_its_consumer():
    x = random(40, 1000)
    executor = compiled(lambda b, x: b.cumsum(x * x, -1) / b.sum(x * x, -1, keepdim=True), x)
    assert (len(kernels(executor)), library_calls(executor)) == (1, [])
    assert_matches_eager(executor.program, feed_of(x), 1e-6, 0, executor)


def test_special_values_reach_only_what_follows_them():
    x = np.float32([[-0.0] * 20, [*[1] * 9, np.inf, 1, -np.inf, *[1] * 8], [*[2] * 19, np.nan]])
    (result,) = compiled(lambda b, x: b.cumsum(x, 1), x).run(feed_of(x))
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(result, x.cumsum(1))
    assert np.signbit(result[0]).all()


def test_a_long_sum_keeps_its_precision():
    x = np.full(3_000_000, 0.1, np.float32)
    assert compiled(lambda b, x: b.cumsum(x), x).run(feed_of(x))[0][-1] == np.float32(float(x[0]) * len(x))


READERS = {
    "along both axes": lambda b, x: b.cumsum(b.cumsum(x, 0), 1) + b.cumsum(x, 0),
    "transposed": lambda b, x: b.transpose(b.cumsum(x, 1), [1, 0]) + b.cumsum(x, 1),
    "padded and joined": lambda b, x: b.concat([b.cumsum(x, 1), b.pad(b.cumsum(x, 1), 0, [1, 0, 0, 0])]) * 2,
    "reduced": lambda b, x: b.cumsum(x - b.max(x, 0), 1) + b.sum(b.cumsum(x, 1), 1, keepdim=True),
    "multiplied": lambda b, x: b.cumsum(b.matmul(b.cumsum(x, 0), x), 1),
    "regrouped": lambda b, x: b.cumsum(b.reshape(b.transpose(b.reshape(x, [18, 3, 6]), [0, 2, 1]), [18, 18]), 1),
}


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("check", [properties.fused_equals_eager, properties.any_primitives_compile_as_one_fusion])
def test_a_scan_may_be_read_in_any_order(name, check):
    program = build(READERS[name], [18, 18])
    check(Case(program, [feed_of(whole(18, 18))], Recipe(exact=True, mixed_places=False, parts=())))


def test_the_accuracy_check_knows_scans():
    x = random(9, 500)
    compiled(lambda b, x: b.cumsum(b.exp(x), 1) - 3, x, accuracy_check=True).run(feed_of(x))


def test_a_scan_of_an_operand_that_turns_out_to_stretch():
    program = build(lambda b, x, y: b.cumsum(x, 1) + b.cumsum(y, 0), [None, None], [None, None])
    executor = pg.Executor(program)
    for shapes in [((4, 9), (4, 9)), ((1, 9), (4, 1)), ((4, 1), (1, 9))]:
        assert_matches_eager(program, feed_of(*(whole(*shape) for shape in shapes)), 0, 0, executor)
