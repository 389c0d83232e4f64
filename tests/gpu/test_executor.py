"""The executor's copies, events, graphs and lifetimes."""

import functools
import gc
from concurrent.futures import ThreadPoolExecutor

import emulation
import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways
from piragua.executor import InterpreterCore
from piragua.executor.targets.gpu import graph_step, transfers
from piragua.ir.dialects.pd_op.structure.control_flow import build_if, build_while
from piragua.scope import streams
from support import build, lowered, random

assert_close = functools.partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-6, strict=True)


def is_cupy(function, *feeds, **options):
    return pg.Executor(build(function, *feeds), "gpu:0", **options)


def doubled(b, x):
    return x * 2


def mixed(b, x):
    """To the host and back in the middle."""
    return b.exp(b.print(b.sin(x), summarize=0)) + x


def two_kernels(b, x):
    """The second reads the first's result from the arena."""
    y = b.exp(x)
    return b.sum(y, 0) * b.sum(y, 1, keepdim=True)


def two_kernels_by_numpy(x):
    return np.exp(x).sum(0) * np.exp(x).sum(1, keepdims=True)


@both_ways
def test_feeds_and_results_on_either_place(cupy, use_cinn):
    executor, x = is_cupy(mixed, [None, 8], use_cinn=use_cinn), random(50, 8)
    for feed in (x, cupy.asarray(x), cupy.asarray(x.astype(np.float64)), x.tolist()):
        assert_close(executor.run({"x0": feed})[0], np.exp(np.sin(x)) + x)
        (result,) = executor.run({"x0": feed}, return_numpy=False)
        assert executor.scope["out@fetch"] is result
        assert_close(result.get(), np.exp(np.sin(x)) + x)


def test_a_cpu_executor_takes_a_feed_from_the_device(cupy):
    x = random(5)
    assert_close(pg.Executor(build(doubled, [None])).run({"x0": cupy.asarray(x)})[0], x * 2)


def test_what_is_on_the_device_stays_there(emulated):
    executor = is_cupy(lambda b, x: x + b.constant(random(64)), [64])
    x = emulated.asarray(random(64, seed=1))
    with emulation.counting() as counts:
        (result,) = executor.run({"x0": x}, return_numpy=False)
    assert [counts[what] for what in ("h2d", "d2h", "synchronizations", "launches")] == [0, 0, 0, 1]
    assert_close(result.get(), random(64) + random(64, seed=1))


@pytest.mark.parametrize("view", [np.s_[1:], np.s_[::2], np.s_[::-1], np.s_[:0]], ids=str)
def test_a_feed_may_be_any_view(cupy, view):
    x = random(64)
    assert_close(is_cupy(doubled, [None]).run({"x0": cupy.asarray(x)[view]})[0], x[view] * 2)


def test_results_on_the_device_are_the_callers_own(cupy):
    def aliases(b, x):
        return x, b.reshape(x, [8, 8]), b.constant(random(64)), *[x * 2] * 2, b.shape64(x)

    executor, x = is_cupy(aliases, [64]), cupy.asarray(random(64))
    results = executor.run({"x0": x}, return_numpy=False)
    assert len({array.data.ptr for array in (x, *results)}) == 7
    for result in results:
        result.fill(0)
    assert_close(executor.run({"x0": x})[2], random(64))


def test_fetched_windows_are_no_view_of_the_feed(cupy):
    executor, x = is_cupy(lambda b, x: b.cinn.windows(x, 0, 2, 2, 1), [8], use_cinn=False), cupy.asarray(random(8))
    executor.run({"x0": x}, return_numpy=False)[0].fill(0)
    assert_close(x.get(), random(8))


def test_a_host_feed_may_change_as_soon_as_the_run_returns(cupy):
    executor, x, results = is_cupy(doubled, [64]), np.zeros(64, np.float32), []
    for number in range(100):
        x[:] = number
        results += executor.run({"x0": x}, return_numpy=False)
    assert [result.get()[-1] for result in results] == list(range(0, 200, 2))


@both_ways
def test_control_flow(cupy, use_cinn):
    def program(b, x):
        def body(i, y):
            (y,) = build_if(b, b.sum(y) > 40, lambda: [b.print(y, summarize=0)], lambda: [y + b.cast(i, "float32")])
            return [i + 1 < 6, i + 1, y]

        first = b.full([], 0, "int64")
        return build_while(b, first < 6, [first, x], body)

    count, y = is_cupy(program, [None], use_cinn=use_cinn).run({"x0": np.zeros(10, np.float32)})
    assert (count, y.tolist()) == (6, [6] * 10)


def accumulate(b, x):
    b.builtin.set_variable(b.builtin.get_variable(name="total", shape=[2]) + x, name="total")
    return []


def test_state_lives_on_the_device(cupy):
    executor = is_cupy(accumulate, [2])
    executor.scope["total"] = np.ones(2, np.float32)
    for _ in range(3):
        executor.run({"x0": [1, 2]})
    assert executor.scope["total"].get().tolist() == [4, 7]


@both_ways
def test_the_same_draws_as_on_the_cpu(cupy, use_cinn):
    program = build(lambda b: [b.uniform([100]), b.randint([100], 0, 1000)])
    expected = pg.Executor(program, seed=3).run()
    for result, wanted in zip(pg.Executor(program, "gpu:0", use_cinn, seed=3).run(), expected, strict=True):
        np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("return_numpy", [False, True])
def test_a_failed_kernel_is_reported_before_its_results_are_seen(cupy, capsys, return_numpy):
    def look_up(b, x, index):
        b.builtin.set_variable(found := b.gather(x, index), name="found")
        return b.print(found)

    executor = is_cupy(look_up, [64], ([None], "int64"))
    with pytest.raises(pg.Error, match=r"an index is out of range\n  in pd_op\.gather"):
        executor.run({"x0": random(64), "x1": [1, 64]}, return_numpy=return_numpy)
    assert (capsys.readouterr().out, list(executor.scope)) == ("", [])
    assert_close(executor.run({"x0": random(64), "x1": [1, -1]})[0], random(64)[[1, -1]])


def test_kernels_replay_as_one_graph(emulated):
    executor = is_cupy(two_kernels, [None, 40])
    for seed in range(8):
        with emulation.counting() as counts:
            x = random(30, 40, seed=seed)
            assert_close(executor.run({"x0": x})[0], two_kernels_by_numpy(x))
    assert (counts["graph_launches"], counts["launches"]) == (1, 0)


def test_a_graph_never_writes_to_results_that_are_still_held(cupy):
    executor, feeds = is_cupy(two_kernels, [None, 40]), [random(30, 40, seed=seed) for seed in range(12)]
    held = {}
    for number, x in enumerate(feeds):
        held[number] = executor.run({"x0": x}, return_numpy=False)[0]
        held.pop(number - 3, None)
        for earlier, result in held.items():
            assert_close(result.get(), two_kernels_by_numpy(feeds[earlier]))


def test_threads_with_streams_of_their_own(cupy):
    executor = is_cupy(two_kernels, [None, 40])

    def serve(seed):
        with cupy.cuda.Stream(non_blocking=True):
            feeds = [random(10 + number % 2, 40, seed=seed) for number in range(6)]
            results = [executor.run({"x0": x}, return_numpy=False)[0] for x in feeds]
            for x, result in zip(feeds, results, strict=True):
                assert_close(result.get(), two_kernels_by_numpy(x))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve, range(6)))


def test_a_spoiled_capture_gives_way_to_plain_launches(cupy, monkeypatch):
    executor, x, launch = is_cupy(two_kernels, [30, 40]), cupy.asarray(random(30, 40)), graph_step._launch
    refusals = []

    def launch_beside_a_wait(*arguments):
        with ThreadPoolExecutor(1) as other_thread:
            refusals.append(other_thread.submit(cupy.cuda.Device().synchronize).exception())
        launch(*arguments)

    for interfering in (launch_beside_a_wait, launch):
        monkeypatch.setattr(graph_step, "_launch", interfering)
        for _ in range(4):
            assert_close(executor.run({"x0": x})[0], two_kernels_by_numpy(x.get()))
    assert any(refusals)


def test_an_executor_may_be_dropped_while_another_stream_runs_it(cupy):
    executor, x = is_cupy(lambda b, x: x + b.constant(random(4096)), [4096]), cupy.zeros(4096, np.float32)
    cupy.cuda.get_current_stream().synchronize()
    with (stream := cupy.cuda.Stream(non_blocking=True)):
        (result,) = executor.run({"x0": x}, return_numpy=False)
    del executor
    gc.collect()
    cupy.zeros(4096, np.float32)  # which would take the place of the weight
    with stream:
        assert_close(result.get(), random(4096))


def test_state_may_pass_from_one_stream_to_another(cupy):
    executor = is_cupy(accumulate, [2])
    executor.scope["total"] = np.zeros(2, np.float32)
    for stream in [cupy.cuda.Stream(non_blocking=True) for _ in range(3)]:
        with stream:
            executor.run({"x0": [1, 2]}, return_numpy=False)
    assert executor.scope["total"].get().tolist() == [3, 6]


def test_the_accuracy_check_keeps_subnormals(cupy):
    x = np.float32([1e-39, 1e-20, 1.0])
    np.testing.assert_array_equal(
        is_cupy(lambda b, x: x * x + x, [3], accuracy_check=True).run({"x0": x})[0], x * x + x
    )


def test_the_accuracy_check_allows_for_a_long_chain_of_products(cupy):
    x = np.full((8, 8192), 0.1, np.float32)
    for dtype in ("float32", "float16"):
        checked = is_cupy(lambda b, x: b.matmul(x, x, False, True), ([8, 8192], dtype), accuracy_check=True)
        np.testing.assert_allclose(checked.run({"x0": x})[0], 81.92, rtol=1e-3)


def test_watching_a_run(cupy):
    x = random(64)
    watched = is_cupy(mixed, [64], profile=True)
    watched.run({"x0": x})
    assert [event.instruction for event in watched.profile.events] == watched.instructions[:-1]
    assert_close(is_cupy(mixed, [64], accuracy_check=True).run({"x0": x})[0], np.exp(np.sin(x)) + x)
    with pytest.raises(pg.Error, match=r"produced nan at \[\d+\]\n  in pd_op\.log"):
        is_cupy(lambda b, x: b.log(x), [64], check_nan=True).run({"x0": x})


def test_another_gpu(emulated):
    executor, x = pg.Executor(build(lambda b, x: x + b.constant(random(64)), [64]), "gpu:1"), random(64)
    (result,) = executor.run({"x0": emulated.asarray(x)}, return_numpy=False)
    assert result.device.id == 1
    assert_close(executor.run({"x0": result})[0], x * 3)
    with pytest.raises(pg.Error, match=r'there is no "gpu:2": the number of GPUs .* is 2'):
        pg.Executor(executor.program, "gpu:2")


class TestTheEmulationNotices:
    """That the tests above would fail if a copy or an event were missing."""

    @staticmethod
    def run(program=None):
        core = InterpreterCore(program or lowered(build(mixed, [64]), "gpu:0"))
        for _ in range(2):
            assert_close(core.run({"x0": random(64)})[0], np.exp(np.sin(random(64))) + random(64))

    def test_nothing_missing(self, emulated):
        self.run()

    @pytest.mark.parametrize("name", ["memcpy_h2d", "memcpy_d2h"])
    def test_a_missing_copy(self, emulated, name):
        program = lowered(build(mixed, [64]), "gpu:0", accuracy_check=name == "memcpy_d2h")
        copy = program.ops_named(f"pd_kernel.{name}")[0]
        program.block.ops.remove(copy)
        for op in program.block.ops:
            op.replace_operands({copy.result: copy.input})
        with pytest.raises((pg.Error, AttributeError, TypeError)):
            self.run(program)

    @pytest.mark.parametrize("stream", ["_upload", "_download", "compute"])
    def test_a_missing_event(self, emulated, monkeypatch, stream):
        wait_event, made = emulated.cuda.Stream.wait_event, []
        make = streams.Streams.__init__
        monkeypatch.setattr(streams.Streams, "__init__", lambda self: (make(self), made.append(self))[0])

        def wait_unless_chosen(self, event):
            if self is not getattr(made[-1], stream):
                wait_event(self, event)

        monkeypatch.setattr(emulated.cuda.Stream, "wait_event", wait_unless_chosen)
        program = lowered(build(lambda b, x: b.exp(x) * b.sin(x), [64]), "gpu:0", use_cinn=False)
        core = InterpreterCore(program)
        with pytest.raises(emulation.Race):
            for _ in range(4):
                core.run({"x0": random(64)}, return_numpy=stream == "_download")

    def test_a_missing_wait_on_the_host(self, emulated, monkeypatch):
        monkeypatch.setattr(emulated.cuda.Event, "synchronize", lambda self: None)
        with pytest.raises(AssertionError):
            self.run()

    def test_a_step_that_does_not_wait_for_its_copy(self, emulated, monkeypatch):
        monkeypatch.setattr(transfers.Await, "__call__", lambda self, frame: None)
        with pytest.raises((pg.Error, AttributeError, TypeError)):
            self.run()
