"""The CUDA source runs, and gives what the CPU's library kernels give."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import piragua as pg
import pytest
from emulation import host_cuda_bounds
from gpu.cuda_cases import CASES
from piragua.ir.core.builder import clone
from piragua.ir.dialects import cinn_op
from piragua.ir.dims import Symbol, evaluate
from piragua.ir.errors import KernelError
from piragua.ir.pass_manager import run_pipeline
from piragua.kernels.jit.cuda import backend
from piragua.kernels.jit.cuda.runtime import launching, nvrtc
from piragua.kernels.jit.cuda.schedule import teams
from piragua.kernels.jit.variants import usual_request
from random_programs import for_all, programs
from random_programs.properties import Answers
from support import build, compiled, feed_of, kernels, library_calls, random, run, stages_named

from kernels.jit import test_accumulators as accumulators

GPU = "gpu:0"


@pytest.fixture(autouse=True)
def _device(cupy):
    with host_cuda_bounds.exact():
        yield


@pytest.fixture
def compiles():
    with mock.patch.object(nvrtc, "compile_source", wraps=nvrtc.compile_source) as spy:
        yield spy


def variants(executor):
    return [op.kernel.variant(op.kernel.usual_pattern) for op in kernels(executor)]


def bound(executor, cupy, **sizes):
    (variant,) = variants(executor)
    values = {Symbol(name): size for name, size in sizes.items()}
    fusion = variant.bind(lambda dim: evaluate(dim, values), launching.card_of(cupy.cuda.Device(0)))
    launching.load_all([fusion], cupy.cuda.Device(0))
    return fusion


def as_one_fusion(program):
    program = clone(program)
    run_pipeline(program, stages_named("clean_up", "decompose", "group"))
    for group in program.ops_named("cinn_op.group"):
        group.definition = cinn_op.fusion
    return program


def assert_equals_eager(program, feeds, fused=None):
    eager, executor = pg.Executor(program, use_cinn=False), pg.Executor(fused or program, place=GPU)
    for feed in feeds:
        for actual, expected in zip(executor.run(feed), eager.run(feed), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
    return executor


@pytest.mark.parametrize("name", CASES)
def test_each_schedule_equals_eager(name):
    case = CASES[name]
    executor = assert_equals_eager(case.program(), case.feeds())
    candidates = [each for variant in variants(executor) for each in variant.candidates(80)]
    headings = [str(each.schedule).partition("\n")[0] for each in candidates]
    assert any(case.schedule in heading for heading in headings), headings


@pytest.mark.parametrize("name", ["division of indices", "row for some warps", "transpose"])
def test_with_wide_indices_and_too_few_blocks(name, monkeypatch):
    monkeypatch.setattr(launching, "LARGEST_NARROW_INDEX", 0)
    monkeypatch.setattr(teams, "MOST_BLOCKS", 2)
    assert_equals_eager(CASES[name].program(), CASES[name].feeds())


def gpu_equals_eager(case, is_one_fusion):
    Answers(case).check(pg.Executor(as_one_fusion(case.program) if is_one_fusion else case.program, place=GPU), GPU)


@pytest.mark.parametrize(("is_exact", "is_one_fusion"), [(True, False), (False, False), (True, True)])
def test_random_programs_equal_eager(is_exact, is_one_fusion):
    for_all(programs(6, exact=is_exact, mixed_places=True), gpu_equals_eager, is_one_fusion, examples=8)


def far_apart(b, x):
    """Reads a tensor of n * 50,000 elements, which is never stored, at a few places."""
    numbers = b.cinn.reshape(b.cinn.iota([x.shape[0] * 50_000]), [x.shape[0], 50_000])
    return b.cinn.slice(numbers, [0, 49_999], [1, 1], [x.shape[0], 1]) + x


@pytest.mark.parametrize("rows", [42_949, 42_950])
def test_an_index_may_pass_two_to_the_31(rows):
    expected = np.arange(rows)[:, None] * 50_000 + 49_999
    assert (expected.max() >= 2**31) == (rows == 42_950)
    np.testing.assert_array_equal(run(far_apart, np.zeros((rows, 1), np.int64), place=GPU), expected)


def test_narrow_indices_would_not_do_there(emulated, monkeypatch):
    monkeypatch.setattr(launching, "LARGEST_NARROW_INDEX", 2**63)
    with pytest.raises(AssertionError, match="overflows"):
        run(far_apart, np.zeros((42_950, 1), np.int64), place=GPU)


@pytest.mark.parametrize(("rows", "is_wide"), [(1 << 20, False), (1 << 21, True)])
def test_wide_indices_are_compiled_only_when_needed(cupy, compiles, rows, is_wide):
    bound(pg.Executor(build(lambda b, x: b.softmax(x, -1), ["n", 1024]), place=GPU), cupy, n=rows)
    assert [call.kwargs["is_wide"] for call in compiles.call_args_list] == [False] + [True] * is_wide


def test_few_long_rows_are_split_and_empty_results_launch_nothing(cupy):
    executor = pg.Executor(build(lambda b, x: b.sum(x, [1]), ["n", "m"]), place=GPU)
    sizes = [(0, 10**6), (2, 100), (2, 10**6), (10_000, 20_000)]
    bindings = [bound(executor, cupy, n=n, m=m) for n, m in sizes]
    assert [len(each.launches) for each in bindings] == [0, 1, 2, 1]
    assert [each.scratch_bytes > 0 for each in bindings] == [False, False, True, False]


@pytest.mark.parametrize("name", accumulators.FOLLOWERS)
@pytest.mark.parametrize("layout", accumulators.SHAPES)
def test_a_split_reduction_and_its_follower_take_two_launches(cupy, name, layout):
    assert len(bound(accumulators.assert_right(name, layout, GPU), cupy).launches) == 2


@pytest.mark.parametrize(("shape", "calls"), [([100_000], 1), ([None], 1), ([100, 20_000], 0), ([None, None], 0)])
def test_only_few_long_rows_are_scanned_by_the_library(shape, calls):
    assert len(library_calls(pg.Executor(build(lambda b, x: b.cumsum(x), shape), place=GPU))) == calls


def test_long_sums_stay_accurate():
    tenths = np.full(10_000_000, 0.1, np.float32)
    np.testing.assert_allclose(run(lambda b, x: b.sum(x), tenths, place=GPU), 1e6, rtol=1e-6)


def test_a_sum_that_one_thread_does_alone_stays_accurate():
    """Under a pad that is read, a reduction gets no team."""
    program = build(lambda b, x: b.cinn.pad(b.sum(x, [1]), [1], [0], 0) * 2, [1, "m"])
    executor = pg.Executor(as_one_fusion(program), place=GPU)
    assert "combine<256>" not in variants(executor)[0].file.source
    np.testing.assert_allclose(executor.run(feed_of(np.full((1, 50_000), 0.1, np.float32)))[0], [0, 1e4], rtol=2e-6)


def test_reductions_within_reductions_and_gathers():
    def function(b, x, picks):
        peaks = b.max(x - b.sum(x, [2], keepdim=True), [2])
        return [b.sum(peaks, [1]), b.gather(peaks, picks, 0), b.sum(b.matmul(x, x, False, True), [0, 2])]

    program = build(function, ["n", 5, 70], ([4], "int64"))
    feed = feed_of(np.rint(random(3, 5, 70) * 3), np.array([2, -1, 0, 1]))
    assert_equals_eager(program, [feed], as_one_fusion(program))


def test_softmax_and_layer_norm_are_one_launch_each_and_read_their_row_once(cupy):
    def layer_norm(b, x):
        centred = x - b.mean(x, [1], keepdim=True)
        return centred / b.sqrt(b.mean(centred * centred, [1], keepdim=True) + 1e-5)

    x = random(5, 768) + 100
    for function in (lambda b, x: b.softmax(x, -1), layer_norm):
        executor = compiled(function, x, place=GPU)
        np.testing.assert_allclose(executor.run(feed_of(x))[0], run(function, x.astype(np.float64)), 1e-4, 1e-4)
        ((only,),) = (list(variant.candidates(80)) for variant in variants(executor))
        assert only.function.text.count("load<4>") == only.function.text.count("load<") == 768 // 4 // 64


@pytest.mark.parametrize("bad", [10, -11, 2**32])
def test_an_index_out_of_range_is_reported(bad):
    table, picks = random(10, 8), np.arange(300) % 10
    executor = compiled(lambda b, table, picks: b.gather(table, picks, 0) * 2, table, picks, place=GPU)
    with pytest.raises(KernelError, match="out of range"):
        executor.run(feed_of(table, np.where(np.arange(300) == 299, bad, picks)))
    np.testing.assert_array_equal(executor.run(feed_of(table, picks))[0], table[picks] * 2)


def test_a_thread_with_no_work_reports_nothing(cupy):
    """It shadows the last element, where by then the quotient, zero, may stand in place of the divisor."""
    executor = pg.Executor(build(lambda b, x: b.full((), 1, "int32") // x, (["n"], "int32")), place=GPU)
    assert variants(executor)[0].overwritable == [(0, 0)]
    for divisors, failures in [([5, 6, 7], 0), ([5, 0, 7], 1)]:
        x, status = cupy.asarray(np.array(divisors, np.int32)), cupy.zeros(1, np.int32)
        bound(executor, cupy, n=3).launch([x.data.ptr], [x.data.ptr], 0, status.data.ptr, 65535)
        assert np.count_nonzero(status.get()) == failures
    tag, position = launching.decode_status(status.get()[0])
    assert (tag, kernels(executor)[0].regions[0].ops[position].name) == (65535, "pd_op.floor_divide")


def test_threads_that_load_together_compile_once(cupy, compiles):
    (kernel,) = kernels(pg.Executor(build(lambda b, x: x + 1, [8]), place=GPU))
    (variant,) = backend.compile_variants([usual_request(kernel)])
    compiles.reset_mock()
    device = cupy.cuda.Device(0)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: launching.load_all([variant.bind(int, launching.card_of(device))], device), range(4)))
    assert compiles.call_count == 1
