"""Weights that change, threads that share state, and what a process does to an executor."""

import copy
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import piragua as pg
import pytest
from ops.running import both_ways
from piragua.ir.forking import cached_property
from piragua.kernels.jit.cpu.runtime import native_code, tape
from piragua.kernels.jit.cpu.runtime.packing import Packing
from support import build, feed_of, kernels, random


def layer(weight, bias):
    return build(lambda b, x: b.matmul(x, b.parameter("w", weight)) + b.parameter("c", bias), [64, 64])


ONES = feed_of(np.ones((64, 64), np.float32))


def test_run_serves_the_weights_that_the_program_has_now():
    program = layer(np.eye(64, dtype=np.float32), np.zeros(64, np.float32))
    earlier = pg.Executor(program)
    assert pg.executor.run(program, ONES)[0][0, 0] == 1
    program.weights["c"] = np.full(64, 4, np.float32)
    assert pg.executor.run(program, ONES)[0][0, 0] == 5
    program.weights = {"w": program.weights["w"] * 2, "c": program.weights["c"]}
    assert pg.executor.run(program, ONES)[0][0, 0] == 6
    assert earlier.run(ONES)[0][0, 0] == pickle.loads(pickle.dumps(earlier)).run(ONES)[0][0, 0] == 1


@both_ways
def test_no_array_that_a_user_holds_reaches_the_weights(use_cinn):
    weight, bias = np.eye(64, dtype=np.float32), np.zeros(64, np.float32)
    read_only = weight.view()
    read_only.flags.writeable = False
    program = layer(read_only, bias)
    program.weights.update(c=bias)
    executor = pg.Executor(program, use_cinn=use_cinn)
    weight *= 10
    bias += 100
    assert executor.run(ONES)[0][0, 0] == pg.executor.run(program, ONES)[0][0, 0] == 1
    with pytest.raises(ValueError, match="read-only"):
        program.weights["c"] += 1


def test_programs_and_executors_share_one_copy_of_a_weight():
    program = build(lambda b, x: x + b.parameter("w", random(64)), [64])
    assert np.shares_memory(pg.Executor(program).kernel_program.weights["w"], program.weights["w"])


def product_and_original(body=lambda b, x, w: b.matmul(x, w), shape=(64, 200), dtype="float32"):
    weight = random(*shape).astype(dtype)
    program = build(lambda b, x: body(b, b.cast(x, dtype), b.parameter("w", weight)), [64, 64])
    return program, weight, weakref.ref(program.weights["w"].base)


PRODUCTS = {
    "ragged": {},
    "batched": {"shape": (3, 64, 70)},
    "reshaped": {"body": lambda b, x, w: b.matmul(x, b.reshape(w, [64, 80])), "shape": (8, 8, 80)},
    "filter": {"body": lambda b, x, w: b.conv2d(b.reshape(x, [1, 256, 4, 4]), w), "shape": (40, 256, 3, 3)},
    "float64": {"dtype": "float64"},
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_packed_weight_is_held_once_and_is_still_there_for_all_who_ask(name, tmp_path):
    program, weight, original = product_and_original(**PRODUCTS[name])
    executor, feed = pg.Executor(program), feed_of(random(64, 64))
    assert original() is None
    np.testing.assert_array_equal(program.weights["w"], weight, strict=True)
    assert program.weights["w"] is program.weights["w"]
    assert not program.weights["w"].flags.writeable
    pg.save(program, tmp_path / "saved.piragua")
    expected = executor.run(feed)[0]
    del executor
    gc.collect()
    for same in (program, pg.load(tmp_path / "saved.piragua"), copy.deepcopy(program)):
        np.testing.assert_array_equal(pg.Executor(same).run(feed)[0], expected)
    np.testing.assert_allclose(pg.Executor(program, use_cinn=False).run(feed)[0], expected, rtol=1e-4, atol=1e-4)


def test_a_weight_stays_for_whoever_reads_it_as_it_was_given():
    program, weight, original = product_and_original(lambda b, x, w: [b.matmul(x, w), w * b.sum(x), w])
    executor = pg.Executor(program)
    gc.collect()
    assert original() is not None
    np.testing.assert_equal(executor.run(ONES)[1:], [weight * 4096, weight])


def test_executors_of_one_program_share_its_packed_weights(monkeypatch):
    pg.Executor(program := product_and_original()[0])
    monkeypatch.delattr(Packing, "apply")
    assert pg.Executor(program).run(ONES)[0].shape == (64, 200)


def test_run_tells_apart_weights_that_have_been_let_go():
    program = product_and_original()[0]
    for number in range(4):
        program.weights["w"] = np.full((64, 200), number, np.float32)
        assert pg.executor.run(program, ONES)[0][0, 0] == 64 * number


def test_concurrent_runs_on_one_scope_lose_no_update():
    def add(b, x):
        b.builtin.set_variable(b.builtin.get_variable(name="total", shape=[50_000]) + x, name="total")
        return []

    scope = pg.Scope()
    scope["total"] = np.zeros(50_000, np.float32)
    executors = [pg.Executor(build(add, [1]), scope=scope) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: executors[number % 2].run({"x0": [1]}), range(1000)))
    assert set(scope["total"]) == {1000}


MASKED = np.ma.masked_equal(np.float32([1, 2, -9999]), -9999)
TAKERS = {
    "a feed": lambda x: pg.Executor(build(lambda b, x: b.sum(x), [3])).run({"x0": x}),
    "a feed in a list": lambda x: pg.Executor(build(lambda b, x: b.sum(x), [1, 3])).run({"x0": [x]}),
    "a weight": lambda x: pg.ir.Builder().constant(x),
    "an eager op": pg.sum,
    "a traced function": pg.to_static(pg.sum, [pg.InputSpec([None])]),
}


@pytest.mark.parametrize("name", TAKERS)
def test_masked_elements_are_refused(name):
    with pytest.raises(pg.Error, match=r"no mask.*filled"):
        TAKERS[name](MASKED)


def forked_while(hold, work):
    """Whether a child can `work()`, if it is forked while another thread is inside `hold(wait)`."""
    inside, forked = threading.Event(), threading.Event()
    thread = threading.Thread(target=hold, args=[lambda: inside.set() or forked.wait(60)])
    thread.start()
    assert inside.wait(60)
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(int(not work()))
    forked.set()
    thread.join()
    return os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_while_another_thread_holds_a_lock():
    def slow_to_print(wait):
        return type("Slow", (), {"__str__": lambda self: str(wait())})()

    traced = pg.to_static(lambda x, shown: (print(shown), x * 2)[1])  # which prints while it is traced
    assert forked_while(lambda wait: traced(np.ones(4), slow_to_print(wait)), lambda: traced(np.ones(4), None)[0] == 2)

    class Holder:
        def __init__(self, compute):
            self.compute = compute

        value = cached_property(lambda self: self.compute())

    assert forked_while(lambda wait: Holder(wait).value, lambda: Holder(lambda: True).value)
    scope = pg.Scope()

    def hold(wait):
        with scope.lock:
            return wait()

    assert forked_while(hold, lambda: hold(lambda: True))


@pg.to_static
def plus(x, step=1):
    return x + step


class Model:
    @pg.to_static(input_spec=[pg.InputSpec([None], "float64")])
    def doubled(self, x):
        return x * 2


def test_compiled_functions_pickle_and_copy():
    assert pickle.loads(pickle.dumps(plus)) is plus
    for function in (Model().doubled, pg.to_static(np.sum), copy.deepcopy(plus)):
        assert pickle.loads(pickle.dumps(function))(np.ones(1)) == function(np.ones(1))


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_pool_of_processes_calls_a_compiled_function():
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(plus, [np.zeros(1), np.ones(1)]) == [1, 2]


def test_a_long_tape_gives_the_same_bits_with_many_pauses(monkeypatch):
    program = build(lambda b, x: [b.softmax(b.matmul(x, x)), b.sum(x), b.exp(x), b.sin(x)], [300, 300])
    expected = pg.Executor(program).run(feed := feed_of(random(300, 300)))
    monkeypatch.setattr(tape, "_CYCLES_TO_PAUSE", 5000)
    for actual, wanted in zip(pg.Executor(program).run(feed), expected, strict=True):
        np.testing.assert_array_equal(actual, wanted)


INTERRUPTED = """
import signal, numpy as np, piragua as pg
b = pg.ir.Builder()
x = b.data("x", [None])
b.fetch(b.sum(b.sin(b.unsqueeze(x, 1) * x), 1), "y")
executor = pg.Executor(b.program)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    executor.run({"x": np.ones(2_000_000, np.float32)})  # one kernel, of an hour or more
except KeyboardInterrupt:
    print(executor.run({"x": [0, 0]})[0])
"""


def test_an_interrupt_does_not_wait_for_the_end_of_a_kernel():
    assert subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, timeout=120).stdout == b"[0. 0.]\n"


def test_a_dropped_executor_takes_its_linker_with_it(monkeypatch):
    linkers, create = [], native_code.llvm.create_lljit_compiler

    def watched(**options):
        linkers.append(weakref.ref(linker := create(**options)))
        return linker

    pg.Executor(program := build(lambda b, x: x + 1, [4]))  # which starts the pool
    monkeypatch.setattr(native_code.llvm, "create_lljit_compiler", watched)
    assert kernels(pg.Executor(program))
    gc.collect()
    assert [linker() for linker in linkers] == [None]


@both_ways
def test_running_out_of_memory_names_the_op_and_the_size(use_cinn):
    executor = pg.Executor(build(lambda b, x: b.unsqueeze(x, 1) * x, [None]), use_cinn=use_cinn)
    with pytest.raises(pg.Error, match=r"(?s)not enough memory.*2000000, 2000000.*in pd_op\.multiply"):
        executor.run({"x0": np.ones(2_000_000, np.float32)})
    assert executor.run({"x0": [3]})[0].tolist() == [[9]]
