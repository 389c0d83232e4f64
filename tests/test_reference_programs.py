"""The programs of Paddle's own CINN tests. Each runs on a constant, and again on a feed."""

import numpy as np
import piragua as pg
import pytest
from piragua.ir.core.builder import clone
from piragua.ir.pass_manager import run_pipeline
from support import build, kernels, library_calls, random, stages_named


class Sources:
    """Makes the tensors that a program starts from."""

    def __init__(self, is_fed):
        self.is_fed, self.feed = is_fed, {}

    def __call__(self, b, shape, value):
        if not self.is_fed:
            return b.full(shape, value)
        name = f"x{len(self.feed)}"
        self.feed[name] = np.full(shape, value, np.float32)
        return b.data(name, shape)


@pytest.fixture(params=[False, True], ids=["constant", "feed"])
def source(request):
    return Sources(request.param)


@pytest.fixture
def place():
    """`gpu/test_reference_programs.py` repeats these tests on another."""
    return "cpu"


def softmax(b, x):
    peak = b.cinn.broadcast(b.cinn.reduce_max(x, axis=-1, keepdim=True), [16, 16])
    weights = b.exp(b.subtract(x, peak))
    return b.divide(weights, b.cinn.broadcast(b.cinn.reduce_sum(weights, axis=-1, keepdim=True), [16, 16]))


def tan_relu_twice(b, x):
    return b.relu(b.tan(b.relu(b.tan(x))))


def group(b, body, *inputs):
    return b.cinn.group(inputs, regions=[b.region([value.type for value in inputs], body)])


def after_grouping(program):
    grouped = clone(program)
    run_pipeline(grouped, stages_named("clean_up", "decompose", "group"))
    return grouped


def test_softmax_through_the_pipeline(place, source):
    executor = pg.Executor(build(lambda b: softmax(b, source(b, [16, 16], 1))), place)
    executor.run(source.feed)
    assert (len(kernels(executor)), library_calls(executor)) == (1, [])
    np.testing.assert_array_equal(executor.scope["out@fetch"], np.full((16, 16), 1 / 16, np.float32), strict=True)


def test_softmax_by_hand(place, source):
    def as_one_group(b):
        if source.is_fed:
            return group(b, lambda x: [softmax(b, x)], source(b, [16, 16], 1))
        return group(b, lambda: [softmax(b, source(b, [16, 16], 1))])

    first = build(as_one_group)
    run_pipeline(first, stages_named("split", "compile", place=place))
    (jit_kernel,) = first.ops_named("cinn_runtime.jit_kernel")

    def around_the_kernel(b):
        inputs = {operand: b.data("x0", [16, 16]) for operand in jit_kernel.operands}
        return b.copy(jit_kernel, inputs).results

    second, scope = build(around_the_kernel), pg.Scope()
    run_pipeline(second, stages_named("place", place=place))
    pg.executor.InterpreterCore(second, scope).run(source.feed)
    np.testing.assert_array_equal(scope["out@fetch"], np.full((16, 16), 1 / 16, np.float32), strict=True)


@pytest.mark.parametrize(("value", "expected"), [(1, 74.686), (2, 0)])
def test_tan_relu_chain(place, source, value, expected):
    executor = pg.Executor(build(lambda b: tan_relu_twice(b, source(b, [64, 128], value))), place)
    np.testing.assert_allclose(executor.run(source.feed)[0], np.full((64, 128), expected), rtol=1e-5)
    assert (len(kernels(executor)), library_calls(executor)) == (1, [])


def test_tan_relu_chain_in_three_groups(place, source):
    def grouped(b, value):
        if source.is_fed:
            return group(b, lambda x: [b.abs(x)], source(b, [64, 128], value))[0]
        return group(b, lambda: [source(b, [64, 128], value)])[0]

    def three_groups(b):
        return group(b, lambda x, y: [tan_relu_twice(b, x) + tan_relu_twice(b, y)], grouped(b, 1), grouped(b, 2))

    program = build(three_groups)
    executor = pg.Executor(program, place)
    assert len(kernels(executor)) == 3
    for each in (executor, pg.Executor(program, place, use_cinn=False)):
        np.testing.assert_allclose(each.run(source.feed)[0], np.full((64, 128), 74.686), rtol=1e-5)


def test_one_group_of_two_kernels(place, source):
    program = build(lambda b: [b.cos(source(b, [16, 16], 0)), b.sin(source(b, [8, 8], 0))])
    executor = pg.Executor(program, place)
    executor.run(source.feed)
    assert (len(after_grouping(program).ops_named("cinn_op.group")), len(kernels(executor))) == (1, 2)
    np.testing.assert_array_equal(executor.scope["out@fetch"], np.ones((16, 16), np.float32), strict=True)
    np.testing.assert_array_equal(executor.scope["out2@fetch"], np.zeros((8, 8), np.float32), strict=True)


def test_results_in_another_order_than_the_kernels(place, source):
    def swapped(b):
        def body(x, y):
            first, second, third = b.cos(x), b.sin(y), b.exp(x) + 1
            return [third, second, first]

        return group(b, body, source(b, [16, 16], 0), source(b, [8, 8], 0))

    results = pg.Executor(build(swapped), place).run(source.feed)
    assert [(result.shape, *np.unique(result)) for result in results] == [((16, 16), 2), ((8, 8), 0), ((16, 16), 1)]


def test_first_kernel_feeds_only_the_second(place, source):
    program = build(lambda b: b.cinn.broadcast(b.cos(source(b, [16], 0)), [8, 16]) * 3)
    executor = pg.Executor(program, place)
    (only_group,) = after_grouping(program).ops_named("cinn_op.group")
    first, second = kernels(executor)
    assert (len(only_group.results), second.operands) == (1, first.results)
    np.testing.assert_array_equal(executor.run(source.feed)[0], np.full((8, 16), 3, np.float32), strict=True)


def test_reciprocal_compiles_once_for_all_sizes(place, monkeypatch):
    program = build(lambda b, x: b.reciprocal(x), [None, 32])
    executor, eager = pg.Executor(program, place), pg.Executor(program, place, use_cinn=False)
    monkeypatch.delattr("piragua.kernels.jit.cpu.runtime.native_code.compile_objects")
    monkeypatch.delattr("piragua.kernels.jit.cuda.runtime.nvrtc.compile_source")
    assert len(kernels(executor)) == 1
    for rows in (32, 1, 7, 0):
        feed = {"x0": random(rows, 32)}
        np.testing.assert_allclose(executor.run(feed)[0], eager.run(feed)[0], rtol=0, atol=1e-8, strict=True)


def layer_norm(b, x, scale, bias):
    mean = b.sum(x, -1, keepdim=True) / 32
    variance = b.sum(x * x, -1, keepdim=True) / 32 - mean * mean
    return (x - mean) / b.sqrt(variance + 1e-5) * scale + bias


def test_layer_norm_is_one_kernel(place, source):
    executor = pg.Executor(
        build(lambda b: layer_norm(b, source(b, [8, 32], 2), source(b, [32], 3), source(b, [32], 5))), place
    )
    assert (len(kernels(executor)), library_calls(executor)) == (1, [])
    np.testing.assert_array_equal(executor.run(source.feed)[0], np.full((8, 32), 5))


def test_layer_norm_of_varied_rows(place):
    x, scale, bias = random(9, 32), random(32), random(32, seed=1)
    executor = pg.Executor(build(layer_norm, [None, 32], [32], [32]), place)
    expected = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * scale + bias
    np.testing.assert_allclose(executor.run({"x0": x, "x1": scale, "x2": bias})[0], expected, rtol=1e-5, atol=1e-6)
    assert len(kernels(executor)) == 1


@pytest.mark.parametrize("power", [lambda b, x: b.pow(x, 2), lambda b, x: b.elementwise_pow(x, x)])
def test_two_squared(place, source, power):
    executor = pg.Executor(build(lambda b: power(b, source(b, [16, 16], 2))), place)
    np.testing.assert_array_equal(executor.run(source.feed)[0], np.full((16, 16), 4, np.float32), strict=True)
    assert len(kernels(executor)) == 1


def test_print_relu_add(place, capsys):
    executor = pg.Executor(
        build(lambda b, x: x + b.relu(b.print(b.full([16, 16], 1, place="cpu"), message="y")), [16, 16]), place
    )
    x = random(16, 16)
    for _ in range(2):
        np.testing.assert_array_equal(executor.run({"x0": x})[0], x + 1)
    assert (len(kernels(executor)), capsys.readouterr().out.count("y float32[16, 16]: [1.0")) == (1, 2)
    (kernel,), uploads = kernels(executor), executor.kernel_program.ops_named("pd_kernel.memcpy_h2d")
    assert [upload.result in kernel.operands for upload in uploads] == [True] * (place != "cpu")
    assert any(instruction.is_copy for instruction in executor.instructions) == (place != "cpu")
