import json
import signal
import subprocess
import sys

import numpy as np
import piragua as pg
import pytest
from paddle_files import EXPECTED, X, op, write_model
from piragua.ir.dialects.pd_op.structure.control_flow import build_if, build_while
from piragua.ir.errors import KernelError, ShapeError
from support import build, feed_of, library_calls, random


@pytest.fixture(params=[True, False], ids=["fused", "eager"])
def use_cinn(request):
    return request.param


def test_only_the_chosen_branch_runs_and_sets_the_shape(use_cinn):
    def function(b, x, index, flag):
        (chosen,) = build_if(b, flag, lambda: [b.gather(x, index)], lambda: [b.concat([x, x], 0)])
        return chosen * 2

    executor = pg.Executor(build(function, [None], ([1], "int64"), ([], "bool")), use_cinn=use_cinn)
    assert executor.run(feed_of([1, 2], [1], True))[0].tolist() == [4]
    assert executor.run(feed_of([1, 2], [9], False))[0].tolist() == [2, 4, 2, 4]


def growing(b, x, limit):
    return build_while(b, b.numel(x) < limit, [x], lambda y: [b.numel(y) * 2 < limit, b.concat([y, b.relu(y) + 1], 0)])


def test_shapes_change_between_iterations(use_cinn):
    executor = pg.Executor(build(growing, [None], ([], "int64")), use_cinn=use_cinn)
    for limit, expected in [(5, [0, 1, 1, 2, 1, 2, 2, 3]), (0, [0]), (2, [0, 1])]:
        assert executor.run(feed_of([0], limit))[0].tolist() == expected


def test_a_body_is_fused():
    (loop,) = pg.Executor(build(growing, [None], ([], "int64"))).kernel_program.ops_named("pd_op.while")
    assert {op.name for op in loop.regions[0].ops} == {"cinn_runtime.jit_kernel", "cf.yield"}


def test_kernels_follow_a_shape_that_depends_on_data():
    executor = pg.Executor(build(lambda b, x: b.sum(b.softmax(b.masked_select(x, x > 0)) * 2, keepdim=True), [None]))
    assert library_calls(executor) == ["pd_op.masked_select"]
    for x, expected in [(random(100), 2), (-np.ones(3), 0), (random(5000), 2)]:
        np.testing.assert_allclose(executor.run(feed_of(x))[0], [expected], rtol=1e-5)


def test_a_demand_on_such_a_shape_is_checked(use_cinn):
    with pytest.raises(ShapeError, match="no elements"):
        pg.Executor(build(lambda b, x: b.max(b.masked_select(x, x > 0)), [1]), use_cinn=use_cinn).run(feed_of([-1]))


def test_an_in_place_write_waits_for_earlier_readers(tmp_path, use_cinn):
    def fetch(value, column):
        return op("fetch", [value], 30 + column, name=("0.a_str", f"y{column}"), col=("0.a_i32", column))

    ops = [op("add", [3, 3], 20), op("add_", [3, 3], 21), op("add_", [3, 3], 22), fetch(20, 1), fetch(3, 2)]
    x = X.copy()
    results = pg.Executor(pg.load(write_model(tmp_path, more_ops=ops)), use_cinn=use_cinn).run({"x": x})
    for actual, expected in zip([*results, x], [EXPECTED, X * 2, X * 4, X], strict=True):
        np.testing.assert_array_equal(actual, expected)


def test_state_lasts_from_run_to_run_and_is_shared_through_the_scope(use_cinn):
    def accumulate(b, x):
        before = b.builtin.get_variable(name="history", shape=[-1])
        b.builtin.set_variable(b.concat([before, x * 2], 0), name="history")
        return before

    scope = pg.Scope()
    writer = pg.Executor(build(accumulate, [1]), use_cinn=use_cinn, scope=scope)
    reader = pg.Executor(build(lambda b: b.sum(b.builtin.get_variable(name="history", shape=[-1]))), scope=scope)
    with pytest.raises(pg.Error, match="no variable 'history'"):
        writer.run(feed_of([1]))
    scope["history"] = np.zeros(0)
    with pytest.raises(ShapeError, match=r"variable 'history' must be f32\[\w+\], but is float64\[0\]"):
        writer.run(feed_of([1]))
    scope["history"] = np.zeros(0, np.float32)
    assert [writer.run(feed_of([step]))[0].tolist() for step in (1, 2, 3)] == [[], [2], [2, 4]]
    assert reader.run() == [12]


def test_two_models_on_one_scope_keep_their_own_parameters():
    scope = pg.Scope()
    programs = [build(lambda b, x, w=w: x * b.parameter("w", np.float32([w])), [1]) for w in (2, 3)]
    executors = [pg.Executor(program, scope=scope) for program in programs]
    assert [executor.run(feed_of([1])) for executor in executors] == [[2], [3]]
    assert list(scope) == ["out@fetch"]


ENDLESS = """
import piragua as pg
from piragua.ir.dialects.pd_op.structure.control_flow import build_while
b = pg.ir.Builder()
always = b.print(b.full((), True, "bool"))
b.fetch(build_while(b, always, [b.full([4], 1)], lambda x: [always, b.cos(x)])[0], "out")
try:
    pg.Executor(b.program).run()
except KeyboardInterrupt:
    print("stopped")
"""


def test_ctrl_c_stops_an_endless_loop(tmp_path):
    prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    with subprocess.Popen(
        [sys.executable, "-uc", prelude + ENDLESS], stdout=subprocess.PIPE, text=True, cwd=tmp_path
    ) as child:
        try:
            assert "True" in child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "stopped\n"
        finally:
            child.kill()


def two_steps(b, x):
    return b.matmul(b.log(x), b.constant(random(8, 20)))


def test_the_profile_as_a_table_and_as_a_trace(tmp_path):
    executor = pg.Executor(build(two_steps, [None, 8]), profile=True)
    for _ in range(3):
        executor.run(feed_of(np.ones((10, 8), np.float32)))
    rows = {line.split("<- ")[1]: line.split() for line in str(executor.profile).splitlines()[1:]}
    assert (set(rows), rows["log"][2], rows["log"][4]) == ({"log", "matmul"}, "3", "640")
    executor.profile.save_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["ph"], event["name"]) for event in events] == [("X", "log"), ("X", "matmul")] * 3
    assert "test_control_and_state.py" in events[0]["args"]["source ops"][0]


def test_the_first_nan_stops_the_run(use_cinn):
    executor, x = (
        pg.Executor(build(two_steps, [None, 8]), use_cinn=use_cinn, check_nan=True),
        np.ones((3, 8), np.float32),
    )
    assert not executor.run(feed_of(x))[0].any()
    x[2, 5] = -1
    with pytest.raises(KernelError, match=r"produced nan at \[2, 5\]\n  in pd_op.log at "):
        executor.run(feed_of(x))


@pytest.mark.parametrize("use_cinn", [False, True])
def test_a_condition_whose_size_depends_on_data_is_checked_in_the_loop(use_cinn):
    def count_to_three(b, x):
        def body(count):
            return [b.masked_select(x, x > 0) > count + 1, count + 1]

        return build_while(b, b.full((), True, "bool"), [b.full((), 0)], body)

    executor = pg.Executor(build(count_to_three, [2]), use_cinn=use_cinn)
    assert executor.run(feed_of(np.float32([3, 0])))[0] == 3
    with pytest.raises(pg.Error, match="reshape"):
        executor.run(feed_of(np.float32([3, 3])))
