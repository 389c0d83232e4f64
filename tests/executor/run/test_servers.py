import os
import pickle
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import piragua as pg
import pytest
from piragua.ir import operating_system
from piragua.kernels.jit.cpu.runtime.pool import shared_pool
from piragua.kernels.jit.cpu.runtime.replay import PoolWord, SeatWord
from support import build, feed_of, random


def network(b, x, y):
    hidden = b.softmax(b.matmul(x + y, b.constant(random(64, 96))))
    chosen = b.masked_select(hidden, hidden > 0.1)
    return [b.matmul(hidden, b.constant(random(96, 8))), b.sum(hidden, 0), b.exp(chosen)]


@pytest.fixture(scope="module")
def executor():
    return pg.Executor(build(network, [None, 64], [None, 64]), threads=3)


def as_bytes(results):
    return [result.tobytes() for result in results]


def test_concurrent_runs_match_serial_runs(executor):
    feeds = [feed_of(random(rows, 64), random(rows if rows % 3 else 1, 64, seed=1)) for rows in range(1, 2000, 23)]
    executors = [pickle.loads(pickle.dumps(executor)) for _ in range(2)]  # their variants are compiled under threads
    expected = [as_bytes(executor.run(feed)) for feed in feeds] * 6
    with ThreadPoolExecutor(6) as pool:
        results = pool.map(lambda job: as_bytes(executors[job[0] % 2].run(job[1])), enumerate(feeds * 6))
        assert list(results) == expected
    assert as_bytes(executors[0].scope[f"{name}@fetch"] for name in executor.program.fetch_names) in expected


def test_the_gil_is_released_while_kernels_run():
    executor = pg.Executor(build(lambda b: b.sum(b.sin(b.cinn.iota([100_000_000], 0, "float32") / 1000))), threads=1)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # a thread now keeps the GIL until it gives it up itself
    try:
        thread = threading.Thread(target=executor.run)
        thread.start()
        has_finished = "out@fetch" in executor.scope
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert not has_finished


def run_script(script, tmp_path):
    prelude = """
import os, threading, warnings, numpy as np, piragua as pg
from support import build, feed_of, random
warnings.simplefilter("ignore", DeprecationWarning)
def make(threads):
    return pg.Executor(build(lambda b, x: b.softmax(x), [None, 256]), threads=threads)
feed = feed_of(random(2000, 256))
"""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    subprocess.run([sys.executable, "-c", prelude + script], check=True, timeout=120, cwd=tmp_path, env=environment)


def test_a_child_forked_in_mid_run_can_run_compile_and_exit(tmp_path):
    script = """
executor, done = make(3), threading.Event()
expected = executor.run(feed)[0]
def serve():
    while not done.is_set():
        executor.run(feed)
thread = threading.Thread(target=serve)
thread.start()
try:
    for _ in range(5):
        if (child := os.fork()) == 0:
            raise SystemExit(0 if all((each.run(feed)[0] == expected).all() for each in (executor, make(4))) else 1)
        assert os.waitpid(child, 0)[1] == 0
finally:
    done.set()
"""
    run_script(script, tmp_path)


def test_work_is_complete_if_no_worker_starts(tmp_path):
    script = """
from piragua.kernels.jit.cpu.runtime import pool
pool._start_thread = lambda function, argument: -1
assert (make(8).run(feed)[0] == make(1).run(feed)[0]).all()
"""
    run_script(script, tmp_path)


def test_idle_workers_fall_asleep(executor):
    executor.run(feed_of(random(2000, 64), random(2000, 64)))
    state, deadline = shared_pool()._state, time.monotonic() + 60
    flags = state[PoolWord.SEATS + SeatWord.IS_ASLEEP :: SeatWord.LENGTH][1 : 1 + shared_pool().workers]
    while not flags.all() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert len(flags) >= 2
    assert flags.all()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"sys/fs/cgroup/cpu.max": "max 100000"}, 16),
        ({"sys/fs/cgroup/cpu.max": "250000 100000"}, 2),
        ({"sys/fs/cgroup/cpu.max": "50000 100000"}, 1),
        ({"proc/self/cgroup": "0::/pods/one\n", "sys/fs/cgroup/pods/cpu.max": "400000 100000"}, 4),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "300000", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1", "sys/fs/cgroup/cpu/cpu.cfs_period_us": "100000"}, 16),
    ],
)
def test_the_pool_is_sized_from_affinity_and_quota(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(16)), raising=False)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(operating_system, "_OWN_GROUPS", tmp_path / "proc/self/cgroup")
    monkeypatch.setattr(operating_system, "_ALL_GROUPS", tmp_path / "sys/fs/cgroup")
    assert operating_system.usable_cores() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [({"threads": 0}, "threads must be"), ({"place": "gpu:99"}, "GPU"), ({"place": "tpu"}, "a place is")],
)
def test_bad_options(options, message):
    with pytest.raises(pg.Error, match=message):
        pg.Executor(build(lambda b, x: x, [1]), **options)


def test_a_pickled_executor_brings_its_state():
    def count(b):
        b.builtin.set_variable(total := b.builtin.get_variable(name="n", shape=[]) + 1, name="n")
        return total

    executor = pg.Executor(build(count))
    executor.scope["n"] = np.float32(4)
    assert (pickle.loads(pickle.dumps(executor)).run(), executor.scope["n"]) == ([5], 4)


def test_an_interpreter_refuses_kernels_that_hold_no_code():
    text = str(pg.Executor(build(lambda b, x: b.exp(x), [4])).kernel_program)
    with pytest.raises(pg.Error, match="give it to an Executor"):
        pg.executor.InterpreterCore(pg.ir.parse(text))
