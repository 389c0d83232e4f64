"""Programs that the long run has found to fail, reduced."""

import numpy as np
import piragua as pg
import pytest
from fences import fenced
from piragua.ir.dialects.scalars import SUM
from piragua.ir.dims import Symbol
from piragua.kernels.jit.loops.nodes import IndexValue, Reduce
from piragua.kernels.jit.loops.traversal import substitute_in
from random_programs import Case, properties
from random_programs.choices import Recipe
from support import assert_matches_eager, build, feed_of, random


def whole(*shape):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


def test_the_last_block_of_a_long_product_stops_at_its_end():
    executor = pg.Executor(build(lambda b, x, y: b.matmul(x, y) + x, [3, "n"], ["n", "m"]))
    for depth in (2, 1, 8192, 20001):
        x, y = whole(3, depth + 8192), whole(depth + 8192, 1)  # what lies past the end must not count
        x, y = x.ravel()[: 3 * depth].reshape(3, depth), y[:depth]
        np.testing.assert_array_equal(executor.run(feed_of(x, y))[0], x @ y + x, strict=True)


@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
@pytest.mark.parametrize("shape", [[], [1], [9]])
def test_a_wide_number_goes_through_float16(shape, dtype):
    program = build(lambda b, x: b.atan(b.cast(x, "float16")), (shape, dtype))
    (result,) = pg.Executor(program).run(feed_of(np.full(shape, 14, dtype)))
    np.testing.assert_array_equal(result, np.full(shape, 1.499, np.float16), strict=True)


def test_a_reduction_is_read_by_one_loop_on_lanes_and_by_one_that_is_not():
    program = build(lambda b, x: b.softmax(b.sum(x, [0, 2]), 0), [1, 2, 4])
    case = Case(program, [feed_of(random(1, 2, 4))], Recipe(exact=False, mixed_places=False, parts=()))
    properties.any_primitives_compile_as_one_fusion(case)


@pytest.mark.parametrize("use_cinn", [False, True])
@pytest.mark.parametrize("dtype", ["int32", "int64", "float64"])
def test_a_number_just_past_a_tie_rounds_up_to_bfloat16(dtype, use_cinn):
    executor = pg.Executor(build(lambda b, x: b.cast(x, "bfloat16"), ([1], dtype)), use_cinn=use_cinn)
    assert float(executor.run(feed_of(np.array([2**29 + 2**21 + 1], dtype)))[0][0]) == 2**29 + 2**22


def test_a_triangle_of_a_vector():
    np.testing.assert_array_equal(pg.to_static(np.tril)(np.arange(3)), np.tril(np.arange(3)), strict=True)


def test_a_reduction_reads_another_over_the_same_variables():
    def normalized(b, ids, table, scale):
        rows = b.embedding(ids, table)
        return b.layer_norm(b.exp(rows + rows), scale, scale)

    program = build(normalized, ([16, "n"], "int64"), [2, 3], ["m"])
    feed = feed_of(np.arange(80).reshape(16, 5) % 2, random(2, 3), random(15))
    fused, plain = (pg.Executor(program, use_cinn=use_cinn).run(feed)[0] for use_cinn in (True, False))
    np.testing.assert_allclose(fused, plain, 1e-4, 1e-5)


@pytest.mark.parametrize("spec", [[9, 3, "n", 24], [9, 3, 6000, 24], ["m", 3, "n", 24], [9, "m", "n", 24]], ids=str)
def test_the_parts_of_a_sum_read_a_whole_maximum_over_the_same_axes(spec):
    x = random(*(size if isinstance(size, int) else 6 for size in spec))
    (result,) = pg.Executor(build(lambda b, x: b.tril(b.logsumexp(x, [0, 2])), spec)).run(feed_of(x))
    np.testing.assert_allclose(result, np.tril(np.log(np.exp(x.astype(np.float64)).sum((0, 2)))), 1e-5)


def test_a_substitution_neither_replaces_nor_captures_what_a_reduction_binds():
    row, step = Symbol("row", extent=4), Symbol("step", extent=4)
    total = Reduce.of(SUM, [step], IndexValue(np.dtype("int64"), (), (4 * row.dim + step.dim,)))
    (result,) = substitute_in([total], {row: step.dim, step: 0})
    assert result.free == {step}
    assert result.operands[0].dims == (4 * step.dim + result.loops[0].dim,)


@pytest.mark.parametrize("op", ["bilinear_interp", "bicubic_interp", "nearest_interp"])
@pytest.mark.parametrize("size", [{"out_size": [7, 6]}, {"scale": [1.125, 1.125]}], ids=str)
def test_an_image_whose_size_turns_out_to_stay_is_copied(op, size):
    executor = pg.Executor(build(lambda b, x: b.create(op, x, **size), [1, 2, "h", "w"]))
    x = random(1, 2, 7, 6)
    x[0, 0, 3, 3], x[0, 1, 2, 4] = np.nan, np.inf
    np.testing.assert_array_equal(executor.run(feed_of(x))[0], x, strict=True)
    assert_matches_eager(executor.program, feed_of(random(1, 2, 9, 6)), executor=executor)


def test_known_integers_inside_a_fusion_stay_primitives():
    text = """program {
      %r = cinn_op.fusion([]) region() {
        %one = full() {shape = [1], value = 1, dtype = "int64"}
        %two = full() {shape = [1], value = 2, dtype = "int64"}
        %both = concat([%one, %two])
        cf.yield([%both])
      }
      fetch(%r) {name = "out"}
    }"""
    assert pg.executor.run(pg.ir.parse(text))[0].tolist() == [1, 2]


def test_a_padded_product_is_not_taken_for_the_one_that_is_tiled():
    def shifted_plus_whole(b, x, w):
        rest = b.slice(x, starts=[1], ends=[7], axes=[0])
        return b.cinn.pad(b.matmul(rest, w), [0, 0], [1, 0]) + b.matmul(x, w)

    feed = feed_of(fenced(whole(7, 16)), whole(16, 32))
    case = Case(build(shifted_plus_whole, [7, 16], [16, 32]), [feed], Recipe(exact=True, mixed_places=False, parts=()))
    properties.any_primitives_compile_as_one_fusion(case)


@pytest.mark.parametrize("width", [7, 15, 31, 39])
@pytest.mark.parametrize("margin", [2, 5])
def test_a_masked_load_of_an_odd_number_of_lanes_reads_no_others(width, margin):
    def shifted(b, x, y):
        return b.pad(b.pad(x < y, paddings=[0, 0, margin, margin]), paddings=[-1, 1, 0, 0])

    assert_matches_eager(
        build(shifted, [35, width], [1, width]), feed_of(*map(fenced, [whole(35, width), whole(1, width)]))
    )
