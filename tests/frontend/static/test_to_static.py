"""When `to_static` traces, what it keeps, and what it takes and returns."""

import collections
import dataclasses
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import piragua as pg
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from piragua.frontend.static.function import KEPT_TRACES
from support import kernels, library_calls, random


def counted(function, *specs, use_cinn=False):
    """The static function, and a list that grows with each trace."""
    static, traces = pg.to_static(function, specs, use_cinn=use_cinn), []
    trace_for = static._trace_for

    def noting(*arguments):
        traced = trace_for(*arguments)
        traces.extend([traced] * (traced not in traces))
        return traced

    static._trace_for = noting
    return static, traces


def count_traces(function, sizes, *specs):
    static, traces = counted(function, *specs)
    for size in sizes:
        assert_allclose(static(random(size, 2)), function(random(size, 2)), rtol=1e-5, strict=True)
    return len(traces)


def feed_types(function):
    return [str(op.result.type) for op in function.program.ops_named("pd_op.data")]


def test_a_spec_gives_the_program_before_any_call():
    @pg.to_static(input_spec=[pg.InputSpec([None, 32], "float32")], use_cinn=True)
    def f(x):
        return pg.reciprocal(x)

    program = f.program
    assert (f.__name__, program.feed_names, program.fetch_names) == ("f", ["x"], ["out"])
    for rows in (0, 1, 7):
        assert_array_equal(f(random(rows, 32)), 1 / random(rows, 32), strict=True)
    assert f.program is program
    assert str(pg.ir.parse(str(program))) == str(program)


def test_there_is_no_program_without_a_call_or_a_spec():
    with pytest.raises(pg.Error, match="call the function first"):
        _ = pg.to_static(lambda x: x).program


def test_numpy_softmax_and_layer_norm_are_one_kernel_each():
    def softmax(x):
        weights = np.exp(x - x.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)

    def layer_norm(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)

    for function in (softmax, layer_norm):
        static = pg.to_static(function, [pg.InputSpec([None, 64])])
        assert_allclose(static(random(5, 64)), function(random(5, 64)), rtol=1e-5, atol=1e-6, strict=True)
        executor = pg.Executor(static.program)
        assert (len(kernels(executor)), library_calls(executor)) == (1, [])


def test_ops_carry_the_users_line():
    def function(x):
        return np.sum(np.exp(x) + 1)[None].T

    static = pg.to_static(function, [pg.InputSpec([3])], use_cinn=False)
    ops = [op for op in static.program.block.ops if op.name not in ("pd_op.data", "pd_op.fetch")]
    assert {op.location.site for op in ops} == {f"{__file__}:{function.__code__.co_firstlineno + 1}"}


def test_a_dim_that_changes_is_generalised():
    assert count_traces(lambda x: x.sum(0) / x.shape[0], [3, 3]) == 1
    assert count_traces(lambda x: x.sum(0) / x.shape[0], [3, 4, 5, 1, 3, 100]) == 2


def test_dims_that_change_together_share_a_name_until_they_part():
    add = pg.to_static(lambda x, y: x + y, use_cinn=False)
    for rows in (2, 3):
        add(random(rows, 4), random(rows, 4))
    assert feed_types(add) == ["f32[x_0, 4]", "f32[x_0, 4]"]
    assert_array_equal(add(random(5, 4), random(1, 4)), random(5, 4) + random(1, 4))
    assert feed_types(add) == ["f32[x_0, 4]", "f32[y_0, 4]"]


def test_another_rank_or_type_traces_again():
    static, traces = counted(lambda x: x + 1)
    for x in [random(2), random(2, 2), np.arange(2), np.float32(1), np.array(1, "float32")] * 2:
        assert_array_equal(static(x), x + 1, strict=True)
    assert len(traces) == 5


def test_a_size_is_fixed_where_an_op_needs_that():
    pool = pg.to_static(lambda x: pg.avg_pool2d(x, x.shape[2:]), use_cinn=False)
    convolve = pg.to_static(lambda x: pg.conv2d(x, x), use_cinn=False)
    for size in (2, 3, 4):
        x = random(1, 1, size, size)
        assert_allclose(pool(x).item(), x.mean(), rtol=1e-5)
        assert_allclose(convolve(x).item(), (x * x).sum(), rtol=1e-5)


def test_specs_are_enforced():
    add = pg.to_static(lambda x, y: x + y, [pg.InputSpec(["n", 2]), pg.InputSpec(["n", 2], name="b")], use_cinn=False)
    assert add.program.feed_names == ["x", "b"]
    assert_array_equal(add([[1, 2]], y=np.ones((1, 2))), np.float32([[2, 3]]), strict=True)
    for shape in [(1, 2), (3, 3), (3,)]:
        with pytest.raises(pg.Error, match=r"b must be \['n', 2\]"):
            add(random(3, 2), random(*shape))
    with pytest.raises(pg.Error, match="bool"):
        add(random(3, 2), random(3, 2) > 0)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: pg.InputSpec([-2]),
        lambda: pg.InputSpec(["a b"]),
        lambda: pg.InputSpec([1], "clongdouble"),
        lambda: pg.to_static([pg.InputSpec([1])]),
        lambda: pg.to_static(abs, input_spec=pg.InputSpec([1])),
        lambda: pg.to_static(abs, input_spec=[[1, 2]]),
        lambda: pg.to_static(abs, place="tpu"),
        lambda: pg.to_static(lambda x: x, [pg.InputSpec([1])] * 2)(random(1)),
        lambda: pg.to_static(lambda x: x, [{"a": pg.InputSpec([1])}])(random(1)),
    ],
)
def test_misuse_is_refused(misuse):
    with pytest.raises(pg.Error):
        misuse()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sum(x[row] for row in range(x.shape[0])),
        lambda x: x * (1 / x.shape[0]),
        lambda x: x * {2: 5, 3: 7}[x.shape[0]],
    ],
)
def test_a_dim_used_as_a_number_is_pinned(function):
    assert count_traces(function, [2, 3, 2, 3], pg.InputSpec([None, 2])) == 2


def test_a_pinned_dim_is_fixed_in_the_program():
    static = pg.to_static(lambda x: x * len(list(x)), [pg.InputSpec([None, None])], use_cinn=False)
    with pytest.raises(pg.Error, match="has no value yet"):
        _ = static.program
    static(random(3, 2))
    assert feed_types(static) == ["f32[3, x_1]"]


def test_a_comparison_guards_only_its_outcome():
    spec = pg.InputSpec([None, 2])
    assert count_traces(lambda x: x * 2 if x.shape[0] > 3 else x, [1, 2, 5, 3, 9, 4], spec) == 2
    assert count_traces(lambda x: x if x.shape[0] % 2 else -x, [1, 2, 3, 4, 5], spec) == 2
    assert count_traces(np.squeeze, [2, 1, 3, 1], spec) == 2


def test_size_arithmetic_pins_nothing():
    def function(x):
        rows = x.shape[0]
        return x[: rows // 2].reshape(rows // 2 * 2) / rows + pg.arange(rows // 2 * 2) + np.ones(len(x)).sum()

    assert count_traces(function, [2, 5, 8], pg.InputSpec([None, 2])) == 1


def test_a_size_that_depends_on_data_is_no_python_number():
    with pytest.raises(pg.Error, match="depends on the data"):
        pg.to_static(lambda x: [0] * len(x[x > 0]))(random(3))


def test_other_arguments_key_by_type_and_bits():
    static, traces = counted(lambda x, factor: x * factor)
    x = np.int8([1])
    for factor in [1, 1.0, True, 0.0, -0.0, float("nan")] * 2:
        result = static(x, factor)
        assert (result.dtype, result.tobytes()) == ((x * factor).dtype, (x * factor).tobytes())
    assert len(traces) == 4  # the second float makes a feed of it


def test_a_frozen_dataclass_keys_by_its_fields():
    Options = dataclasses.make_dataclass("Options", ["factor"], frozen=True)
    static = pg.to_static(lambda x, options: x * options.factor, use_cinn=False)
    assert [static(np.int8([1]), Options(factor)).dtype for factor in (1, 1.0)] == [np.int8, np.float64]


def test_the_cache_is_bounded():
    static, traces = counted(lambda x: x * len(list(x)), pg.InputSpec([None]))
    for size in [*range(KEPT_TRACES + 1), KEPT_TRACES, 1]:
        static(random(size))
    assert len(traces) == KEPT_TRACES + 1
    static(random(0))
    assert len(traces) == KEPT_TRACES + 2


def test_the_program_is_a_snapshot_with_todays_arrays_as_weights():
    weights = np.ones(40, np.float32)
    static, x = pg.to_static(lambda x: (x * weights, x), use_cinn=False), random(40)
    static(x)
    before = static.program
    weights[:] = 2
    assert (before.feed_names, list(before.weights)) == (["x"], ["weights"])
    assert_array_equal(pg.Executor(before).run({"x": x}), [x, x])
    assert_array_equal(pg.Executor(static.program).run({"x": x}), [x * 2, x])


def test_a_saved_program_keeps_its_test_of_a_size(tmp_path):
    static = pg.to_static(lambda x: x.sum() if len(x) > 8 else x.mean(), [pg.InputSpec([None])])
    static(random(10))
    pg.save(static.program, tmp_path / "f.piragua")
    executor = pg.Executor(pg.load(tmp_path / "f.piragua"))
    assert executor.run({"x": np.ones(9)}) == [9]
    with pytest.raises(pg.Error, match="test of a size"):
        executor.run({"x": np.ones(8)})


def test_changing_numbers_and_a_growing_log_need_one_more_trace():
    def step(x, rate, count, log):
        log.append((x * rate / (1 - 0.5**count)).sum())

    (static, traces), log, expected = counted(step), [], []
    for count in range(1, 9):
        static(random(2), 0.9**count, count, log)
        step(random(2), 0.9**count, count, expected)
    assert_allclose(log, expected, rtol=1e-5, strict=True)
    assert len(traces) == 2


def test_nested_arguments_and_results():
    Pair = collections.namedtuple("Pair", "left right")

    @pg.to_static(use_cinn=False)
    def function(pair, *rest, table, scale=2):
        return {"sum": [pair.left + table["a"][0], None], "pair": Pair(rest[0] * scale, "text"), "rows": len(rest[0])}

    x, y = random(2), random(2, seed=1)
    for _ in range(2):
        result = function(Pair(x, 5), y, table={"a": [y]})
        np.testing.assert_equal(result, {"sum": [x + y, None], "pair": Pair(y * 2, "text"), "rows": 2})
    assert type(result["pair"]) is Pair
    assert function.program.feed_names == ["pair_0", "rest_0", "table_a_0"]
    assert function.program.fetch_names == ["out_sum_0", "out_pair_0"]


def test_nested_specs():
    specs = [{"a": pg.InputSpec(["n"]), "b": (pg.InputSpec(["n"], "int32"), None)}]
    static = pg.to_static(lambda d: (d["a"] * d["b"][0] + d["b"][1], d["a"].size), specs, use_cinn=False)
    product, size = static({"b": (np.int32([2, 3]), 1), "a": np.float32([1, 2])})
    assert (product.tolist(), size, type(size)) == ([3, 7], 2, int)


def test_a_default_with_a_spec_is_fed():
    default = np.float32([1])
    static = pg.to_static(lambda x, y=default: x + y, [pg.InputSpec([1])] * 2, use_cinn=False)
    assert [static(default), static(default), static(default, default * 2)] == [2, 2, 3]


def test_methods_and_nested_calls():
    class Layer:
        def __init__(self, weight):
            self.weight = weight

        @pg.to_static(input_spec=[pg.InputSpec([None, 2])], use_cinn=False)
        def forward(self, x):
            return x @ self.weight

    first, second, x = Layer(random(2, 2)), Layer(random(2, 3)), random(4, 2)
    both = pg.to_static(lambda x: second.forward(first.forward(x)), use_cinn=False)
    assert_array_equal(both(x), second.forward(first.forward(x)))
    assert_array_equal(both(x), x @ first.weight @ second.weight)
    assert len(both.program.ops_named("pd_op.matmul")) == 2


def test_threads_share_traces_and_keep_their_own_results():
    static, traces = counted(lambda x: x * 2 + 1, pg.InputSpec([None]), use_cinn=True)

    def work(size):
        x = random(size)
        return all(np.array_equal(static(x), pg.add(x * 2, 1)) for _ in range(20))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(16)))
    assert len(traces) == 1


def test_importing_and_eager_mode_load_no_llvm():
    code = "import sys, piragua as pg; pg.relu([1.0]); assert 'llvmlite' not in sys.modules"
    subprocess.run([sys.executable, "-P", "-c", code], check=True)
