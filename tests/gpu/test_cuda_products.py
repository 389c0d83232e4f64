"""The template for matrix products and convolutions, in each tiling, type and layout."""

import numpy as np
import piragua as pg
import pytest
from emulation import host_cuda_bounds
from gpu.cuda_cases import PRODUCTS, n_by_m, product
from piragua.ir.core.types import element_type
from piragua.kernels.jit.cuda.runtime import candidates, launching
from piragua.kernels.jit.cuda.schedule import tilings
from piragua.kernels.jit.cuda.schedule.product import Sides
from support import build, feed_of, kernels, library_calls, random, run

GPU = "gpu:0"
FLOAT32, FLOAT16 = np.dtype("float32"), np.dtype("float16")
A100, T4 = tilings.Card(80, 108, 166912), tilings.Card(75, 40, 65536)


@pytest.fixture(autouse=True)
def _device(cupy):
    with host_cuda_bounds.exact():
        yield


@pytest.fixture
def launched(monkeypatch):
    """The headings of the schedules that have been bound."""
    headings, make = [], launching.Launch

    def launch(candidate, *others):
        headings.append(str(candidate.schedule).partition("\n")[0])
        return make(candidate, *others)

    monkeypatch.setattr(launching, "Launch", launch)
    return headings


def assert_equals_eager(case):
    program = case.program()
    eager, executor = pg.Executor(program, use_cinn=False), pg.Executor(program, GPU)
    for feed in case.feeds():
        for actual, expected in zip(executor.run(feed), eager.run(feed), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
    return executor


@pytest.mark.parametrize("name", PRODUCTS)
def test_each_kind_of_product_equals_eager(name, launched):
    assert not library_calls(assert_equals_eager(PRODUCTS[name]))
    assert any(PRODUCTS[name].schedule in heading for heading in launched), launched


def transposing(transpose_x, transpose_y, dtype):
    def function(b, x, y):
        x, y = (b.cast(each, "int32") if "int8" in dtype else each for each in (x, y))
        return b.matmul(x, y, transpose_x, transpose_y)

    shapes = [["n", "m"][:: -1 if transpose_x else 1], ["m", 48][:: -1 if transpose_y else 1]]
    return PRODUCTS["ragged"]._replace(function=function, shapes=shapes, sizes=n_by_m((48, 112)), dtype=dtype)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@pytest.mark.parametrize("transposes", [(False, False), (True, True)], ids=str)
def test_either_operand_may_lie_either_way(dtype, transposes, launched):
    assert_equals_eager(transposing(*transposes, dtype))
    assert f"on {'plain' if dtype == 'float32' else 'tensor'} cores" in launched[0]


EVERY_TILING = [(dtype, tiling) for dtype in (FLOAT32, FLOAT16) for tiling in tilings.tilings_for(dtype, 80)]


@pytest.mark.parametrize(
    ("dtype", "tiling"), EVERY_TILING, ids=lambda each: str(each[1:4] if isinstance(each, tuple) else each)
)
def test_each_tiling_at_ragged_sizes(dtype, tiling, monkeypatch):
    monkeypatch.setattr(candidates, "choose_tiling", lambda *_: (tiling, 1))
    depth = tiling.depth(dtype) * tiling.stages + 8  # which goes round the stages, and ends within a step
    assert_equals_eager(transposing(False, False, dtype.name)._replace(sizes=n_by_m((tiling.rows + 3, depth))))


@pytest.mark.parametrize("parts", [3, 64])
def test_a_split_sum_has_the_same_epilogue(parts, monkeypatch, launched):
    monkeypatch.setattr(
        candidates, "choose_tiling", lambda _, dtype, *others: (tilings.tilings_for(dtype, 80)[-1], parts)
    )
    assert_equals_eager(PRODUCTS["convolution"])
    assert "[part]" in launched[-1]


def test_halves_on_a_card_without_our_tensor_cores(monkeypatch, launched):
    monkeypatch.setattr(candidates, "choose_tiling", lambda *arguments: tilings.choose_tiling(*arguments[:-1], T4))
    assert_equals_eager(transposing(False, True, "float16"))
    assert "on plain cores" in launched[0]


def test_with_wide_indices(monkeypatch):
    monkeypatch.setattr(launching, "LARGEST_NARROW_INDEX", 0)
    assert_equals_eager(PRODUCTS["convolution"])


def test_what_lies_beyond_a_ragged_edge_is_not_multiplied():
    x, y = random(9, 13), random(13, 11)
    x[-1, -1], y[-1, -1] = np.inf, np.nan
    np.testing.assert_allclose(run(product, x, y, place=GPU), pg.matmul(x, y), 1e-5, 1e-5)


def test_float32_keeps_all_its_bits():
    """TF32 would drop the last thirteen."""
    x = np.eye(16, dtype=np.float32) * np.float32(1 + 2**-23)
    np.testing.assert_array_equal(run(product, x, np.eye(16, dtype=np.float32), place=GPU), x)


def test_halves_are_summed_in_float32_and_their_weights_stay_narrow():
    ones = np.ones((4096, 8), np.float16)
    executor = pg.Executor(build(lambda b, x: b.matmul(x, b.constant(ones)), ([8, 4096], "float16")), GPU)
    assert {value.dtype for op in kernels(executor) for value in op.operands} == {FLOAT16}
    assert (executor.run(feed_of(ones.T))[0] == 4096).all()


@pytest.mark.parametrize("card", [A100, T4], ids=["sm_80", "sm_75"])
@pytest.mark.parametrize("dtype", ["float64", "float32", "bfloat16", "int8"])
def test_the_rule_keeps_to_the_cards_limits_and_cuts_long_sums(card, dtype):
    dtype = element_type(dtype)
    for sides in (Sides(1, 8192, 8192, 8192), Sides(1, 8, 8, 10**7), Sides(0, 0, 0, 0), Sides(10**6, 1, 1, 1)):
        tiling, parts = tilings.choose_tiling(sides, dtype, (True, True), card)
        assert tiling.shared_bytes(dtype, (True, True)) <= card.shared_bytes
        assert parts >= 1 and sides.depth <= parts * tilings.LONGEST_CHAIN
