import functools
import pickle

import numpy as np
import piragua as pg
import pytest
from hypothesis import given, settings
from piragua.executor.targets import target
from piragua.ir.core.operations import Operation
from piragua.ir.dialects.pd_op.nn.convolution import conv2d
from piragua.kernels.jit.variants import usual_request
from random_programs import programs
from support import build, compiled, feed_of, kernels, library_calls, random, run


@pytest.fixture
def plant(monkeypatch):
    """`plant(spoil)` makes the compiler put `spoil(b, x)` in place of one element of the last kernel's last result."""
    compile_all = target.compile_all

    def spoiled(fusion, spoil, position):
        b, twin = fusion.results[0].builder, Operation(**vars(fusion))
        (body,) = twin.regions = (b.copy_block(fusion.regions[0], {}),)
        *others, x = body.ops.pop().operands
        with b.inside(body):
            positions = b.cinn.reshape(b.cinn.iota([x.tensor.size]), x.shape)
            operands = [b.equal(positions, b.full(x.shape, position, "int64")), spoil(b, x), x]
            b.create("cf.yield", [*others, b.where(*operands)])
        return twin

    def plant(spoil, position=7):
        monkeypatch.setattr(
            target,
            "compile_all",
            lambda ops, backend: compile_all([*ops[:-1], spoiled(ops[-1], spoil, position)], backend),
        )

    return plant


def times(factor):
    return lambda b, x: b.cinn.scale(x, factor)


def filled(number):
    return lambda b, x: b.full(x.shape, number, x.dtype)


def test_a_failure_names_the_kernel_its_ops_the_element_and_the_tolerance(plant):
    plant(filled(5))
    with pytest.raises(pg.Error) as failure:
        run(lambda b, x: b.exp(b.cumprod(x * 2, 1) + 1), np.zeros((3, 5), np.float32), accuracy_check=True)
    summary, *sources = str(failure.value).split("\n  in ")
    assert summary.startswith(
        "result 0 of jit_kernel 1 is wrong in 1 of 15 elements. The worst, at [1, 2], is 5.0 where"
    )
    assert " library kernels give 2.71828" in summary and "the tolerance there is from 2.71827" in summary
    assert [source.split()[0] for source in sources] == ["pd_op.add", "pd_op.exp"]
    assert all(__file__ in source for source in sources)


def in_a_branch(b, x):
    branches = [b.region([], lambda: [x * 3]), b.region([], lambda: [x + 3])]
    return b.create("if", b.full([], False, "bool"), regions=branches)


WRONG_ELEMENTS = {
    "one ULP of arithmetic": (lambda b, x: x * 3 + 1, times(1 + 2**-23)),
    "a function": (lambda b, x: b.tanh(x), times(1 + 3e-6)),
    "a tiny probability": (lambda b, x: b.softmax(x * 10), times(1 + 1e-4)),
    "a sum": (lambda b, x: b.sum(x * x, 1), times(1 + 2e-5)),
    "a matrix product": (lambda b, x: b.matmul(x, x, transpose_y=True), times(1 + 1e-3)),
    "a product": (lambda b, x: b.prod(x, 1), times(1 + 1e-4)),
    "a second result": (lambda b, x: [x + 1, (x + 1) * x], times(-1)),
    "NaN for a number": (lambda b, x: b.exp(x), filled(np.nan)),
    "a number for NaN": (lambda b, x: b.log(b.exp(x) * -1), filled(0)),
    "a number for infinity": (lambda b, x: b.abs(x) / 0, filled(3e38)),
    "an integer": (lambda b, x: b.cast(b.exp(x) + 2, "int64"), times(2)),
    "a boolean": (lambda b, x: b.sum(x, 1) > 0, lambda b, x: b.logical_not(x)),
    "in a branch": (in_a_branch, times(2)),
}


@pytest.mark.parametrize("name", WRONG_ELEMENTS)
def test_one_wrong_element_is_caught(plant, name):
    function, spoil = WRONG_ELEMENTS[name]
    plant(spoil)
    with pytest.raises(pg.Error, match="is wrong in 1 of"):
        run(function, random(20, 64), accuracy_check=True)


def test_a_copy_of_the_executor_checks_too(plant):
    pickled = pickle.dumps(compiled(lambda b, x: x + 1, random(9), accuracy_check=True))
    plant(filled(0))
    with pytest.raises(pg.Error, match="the tolerance there is zero"):
        pickle.loads(pickled).run(feed_of(random(9)))


def test_the_kernels_are_those_of_an_unchecked_run_and_the_rest_is_pd_op():
    program, feed = build(lambda b, x: b.softmax(b.matmul(x, x, transpose_y=True)), [None, 6]), feed_of(random(4, 6))
    plain, checked = pg.Executor(program), pg.Executor(program, accuracy_check=True)
    np.testing.assert_array_equal(checked.run(feed), plain.run(feed))
    names = [each.name for each in checked.instructions if not each.is_jit]
    assert all(name.startswith("pd_op.") for name in names)
    assert (
        names.count("pd_op.accuracy_check") == sum(len(kernel.results) for kernel in kernels(checked)) + 1
    )  # the matmul
    own, every = ({usual_request(kernel).source.text for kernel in kernels(each)} for each in (plain, checked))
    assert own <= every
    assert str(pg.ir.parse(str(checked.kernel_program))) == str(checked.kernel_program)


def test_a_rewrite_that_mixes_in_more_than_the_op_reads_is_found(monkeypatch):
    """Each kernel is then true to its primitives. The leak is far below the rounding of the largest elements."""
    decompose = conv2d.decompose

    @functools.wraps(decompose)
    def leaking(b, x, filter, **attributes):
        return decompose(b, x, filter, **attributes) + b.min(x) * 1e-7

    x = random(1, 4, 8, 8)
    x[..., :3] = -9999
    program = build(lambda b, x: b.conv2d(x, b.constant(random(4, 4, 3, 3))), [1, 4, 8, 8])
    pg.Executor(program, accuracy_check=True).run(feed_of(x))
    monkeypatch.setattr(conv2d, "decompose", leaking)
    with pytest.raises(pg.Error, match=r"pd_op.conv2d is wrong in \d+ of 144 elements"):
        pg.Executor(program, accuracy_check=True).run(feed_of(x))


def after_a_sum_that_cancels(b, x):
    """The sum is rounding noise around zero, and each of these ops jumps, turns or has a pole there."""
    noise = b.sum(x - b.mean(x, 1, keepdim=True), 1)
    unary = [getattr(b, name)(noise) for name in ("floor", "sign", "abs", "sqrt", "log", "reciprocal")]
    waves = [b.cos(noise * 1e5), b.tan(noise * 1e5), b.atan2(noise, -1), b.elementwise_pow(noise, -4), noise % 1]
    step = b.cast(noise + 1, "int64")
    return [*unary, *waves, b.equal(noise, 0), b.cast(noise, "bool"), b.where(noise > 0, 1.0, 2.0), step * step]


def picked_by_a_sum(b, x):
    return b.gather(x, b.cast(b.sum(b.softmax(x), 1), "int64"))


SPECIAL = np.float32([[np.inf, 1, 2], [np.inf, -np.inf, 0], [np.nan, 1, 0], [3e38, 3e38, -3e38], [1e-44, 0, -200]])
HARD_CASES = {
    "noise": (after_a_sum_that_cancels, random(200, 100)),
    "a doubtful index": (picked_by_a_sum, random(200, 50)),
    "a long sum of equal terms": (lambda b, x: [b.sum(x), b.sum(x, 0)], np.full((100_000, 4), 0.1, np.float32)),
    "a long product of matrices": (lambda b, x: b.matmul(x, x, True), np.full((20_000, 16), 0.1, np.float32)),
    "a large mean": (lambda b, x: b.layer_norm(x, begin_norm_axis=1), random(8, 300) + 10_000),
    "special values": (lambda b, x: [b.softmax(x), b.sum(x, 1), b.prod(x, 1), b.sin(b.exp(x))], SPECIAL),
    "overflow beside infinity": (lambda b, x: b.sum(x, 0), np.float32([[3e38], [3e38], [-np.inf]]).repeat(16, 1)),
    "zeros of either sign": (lambda b, x: [1 / b.relu(x), 1 / b.max(x, 1)], np.float32([[-0.0, 0], [0, -0.0]])),
    "a quotient that overflows": (lambda b, x: b.tanh(x) % 1e-44, random(200)),
    "float64": (lambda b, x: b.gelu(b.matmul(x, b.softmax(x), True)), random(70, 9, dtype=np.float64)),
    "nothing": (lambda b, x: [b.mean(x, 0), b.logsumexp(x, 1)], random(0, 3)),
}


@pytest.mark.parametrize("name", HARD_CASES)
def test_rounding_raises_no_alarm(name):
    run(*HARD_CASES[name], accuracy_check=True)


@settings(max_examples=settings().max_examples // 8)
@given(case=programs())
def test_random_programs_raise_no_alarm(case):
    pg.Executor(case.program, accuracy_check=True).run(case.feed)


def test_it_cannot_be_combined_with_the_check_for_nan():
    with pytest.raises(pg.Error, match="one at a time"):
        compiled(lambda b, x: x + 1, random(2), accuracy_check=True, check_nan=True)


OWN_FORMS = {
    "pool2d": lambda b, x: b.pool2d(b.exp(x), [2, 3], [2, 1], pooling_type="avg"),
    "isclose": lambda b, x: b.cast(b.isclose(x, b.floor(x), atol=0.5), "float32"),
    "uniform": lambda b, x: b.uniform(x.shape, 1, 2),
}


@pytest.mark.parametrize("name", OWN_FORMS)
def test_an_op_with_a_cinn_form_is_checked_against_its_own_library_kernel(name, plant):
    x = random(2, 3, 8, 8)
    executor = compiled(OWN_FORMS[name], x, accuracy_check=True, seed=1)
    fused = {op.name for kernel in kernels(executor) for op in kernel.walk()}
    assert f"cinn_op.{name}".replace("uniform", "uniform_random") in fused
    assert f"pd_op.{name}" in library_calls(executor)
    plain = compiled(OWN_FORMS[name], x, seed=1)
    for _ in range(2):  # the check takes no draw of its own
        np.testing.assert_array_equal(executor.run(feed_of(x)), plain.run(feed_of(x)))
    plant(filled(5))
    with pytest.raises(pg.Error, match="is wrong in 1 of"):
        run(OWN_FORMS[name], x, accuracy_check=True)
