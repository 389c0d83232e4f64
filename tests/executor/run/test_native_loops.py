"""Loops that the tape follows. Each gives what op-by-op execution does."""

import subprocess
import sys

import numpy as np
import piragua as pg
import pytest
from piragua.executor.run import steps
from piragua.ir.dialects.pd_op.structure.control_flow import build_if, build_while
from piragua.kernels.jit.cpu import loop_function
from piragua.kernels.jit.cpu.runtime import tape
from support import build, feed_of, random


def counted(b, count, values, body):
    """`body(i, *values)` gives the next values."""
    start = b.full((), 0, "int64")
    return build_while(b, start < count, [start, *values], lambda i, *now: [i + 1 < count, i + 1, *body(i, *now)])[1:]


def put(b, x, i, value):
    return b.index_put(x, [i], value)


def at(b, x, i):
    return b.cinn.gather(x, [i])


def rotation(b, x, n):
    return counted(b, n, [x, x + 1, x * 3], lambda i, p, q, r: [q, r, p + q])


def one_value_for_two(b, x, n):
    return counted(b, n, [x, x, x * 2], lambda i, p, q, r: [twice := p + q + r, twice, p])


def kept_and_read(b, x, n):
    return counted(b, n, [x, x * 2], lambda i, p, q: [p, p])


def outer_and_constant_values(b, x, n):
    weight = b.constant(random(6, 3))
    return counted(b, n, [x, x, x, x], lambda i, p, q, r, s: [x, weight, b.full(x.shape, 7), p + q + r + s])


def running_rows(b, x, n):
    return counted(b, n, [x], lambda i, y: [put(b, y, i, at(b, y, i - 1) + at(b, x, i))])


def old_rows_are_still_read(b, x, n):
    def body(i, y, before):
        return [put(b, y, i, at(b, before, i) + 1), y]

    return counted(b, n, [x * 2, x], body)


def written_from_itself(b, x, n):
    return counted(b, n, [x], lambda i, y: [b.scatter(y, b.flip(b.arange(0, x.shape[0]), 0), y)])


def nested_writes(b, x, n):
    def row(i, y):
        return counted(b, 3, [y], lambda j, z: [b.index_put(z, [i, j], b.cast(i * j, "float32"), accumulate=True)])

    return counted(b, n, [x], row)


def inner_loop_reads_its_start(b, x, n):
    return counted(
        b, n, [x], lambda i, y: counted(b, 2, [start := y * 0.5], lambda j, z: [put(b, z, j, at(b, start, 1 - j))])
    )


def written_on_one_path(b, x, n):
    def body(i, y, other):
        return build_if(b, b.equal(i % 2, 0), lambda: [put(b, y, i, at(b, other, i) - 1), other], lambda: [other, y])

    return counted(b, n, [x, x * 2], body)


def a_branch_leaves_what_is_read_after_it(b, x, n):
    def body(i, y):
        (z,) = build_if(b, i > 1, lambda: [put(b, y, i, at(b, x, i * 0))], lambda: [y])
        return [z + y]

    return counted(b, n, [x], body)


PROGRAMS = [
    *(rotation, one_value_for_two, kept_and_read, outer_and_constant_values, running_rows, old_rows_are_still_read),
    *(
        written_from_itself,
        nested_writes,
        inner_loop_reads_its_start,
        written_on_one_path,
        a_branch_leaves_what_is_read_after_it,
    ),
]


PAUSING = [(tape, "_CYCLES_TO_PAUSE", 1), (loop_function, "_CYCLES_IN_ONE_CALL", 1)]
MANNERS = {
    "as one function": [],
    "as a function on large buffers, which pauses": [(loop_function, "_MOST_LOCAL_BYTES", 8), *PAUSING],
    "record by record, with pauses": [(loop_function, "_MOST_CYCLES", -1), *PAUSING],
}


@pytest.fixture
def trips_in_python(monkeypatch):
    trips, run = [], steps.Region.run
    monkeypatch.setattr(steps.Region, "run", lambda *arguments: trips.append(1) or run(*arguments))
    return trips


@pytest.mark.parametrize("function", PROGRAMS)
@pytest.mark.parametrize("manner", MANNERS)
def test_a_loop_gives_the_op_by_op_answers_with_no_trip_in_python(function, manner, trips_in_python, monkeypatch):
    for module, name, setting in MANNERS[manner]:
        monkeypatch.setattr(module, name, setting)
    program, x = build(function, [6, 3], ([], "int64")), random(6, 3)
    fused, plain = pg.Executor(program), pg.Executor(program, use_cinn=False)
    results = {count: fused.run(feed_of(x, count)) for count in (5, 0, 1, 2, 6)}
    assert not trips_in_python
    for count, actual in results.items():
        np.testing.assert_array_equal(actual, plain.run(feed_of(x, count)), strict=True)
    np.testing.assert_array_equal(x, random(6, 3))


def test_one_executor_follows_a_loop_at_any_size(trips_in_python):
    executor = pg.Executor(build(running_rows, [None, None], ([], "int64")), threads=3)
    for shape in [(4, 2), (700, 900), (5, 0), (1, 1), (30, 50)]:
        expected = (x := np.floor(random(*shape) * 4)).cumsum(0) + x[-1]
        np.testing.assert_array_equal(executor.run(feed_of(x, len(x)))[0], expected, strict=True)
    assert not trips_in_python


def test_a_write_copies_nothing_inside_the_loop(monkeypatch):
    sizes, copy = [], tape.Tape.copy
    monkeypatch.setattr(tape.Tape, "copy", lambda self, *given: sizes.append(given[-1]) or copy(self, *given))
    monkeypatch.setattr(loop_function, "_MOST_CYCLES", -1)
    pg.Executor(build(running_rows, [1000], ([], "int64")))
    assert sizes.count(4000) == 2  # on the way in, and on the way out


def test_an_index_out_of_range_stops_the_loop_and_names_its_op():
    def function(b, x, n):
        return counted(b, n, [x], lambda i, y: [b.scatter(y, b.reshape(i, [1]), b.full([1], 1))])

    executor = pg.Executor(build(function, [4], ([], "int64")))
    with pytest.raises(pg.Error, match=r"an index is out of range\s+in pd_op.scatter"):
        executor.run(feed_of(random(4), 10**12))
    assert executor.run(feed_of(random(4), 4))[0].tolist() == [1] * 4


def test_sizes_that_fit_only_the_paths_taken_are_no_error():
    def function(b, x, n):
        return counted(
            b, n, [x], lambda i, y: build_if(b, i > 2, lambda: [y + b.sum(b.reshape(x, [4, 2]))], lambda: [y + 1])
        )

    executor = pg.Executor(build(function, [None], ([], "int64")))
    assert executor.run(feed_of(np.zeros(3), 3))[0].tolist() == [3] * 3
    with pytest.raises(pg.Error, match="a reshape keeps the number of elements"):
        executor.run(feed_of(np.zeros(3), 4))


ENDLESS = """
import signal, numpy as np, piragua as pg
from piragua.ir.dialects.pd_op.structure.control_flow import build_while
b = pg.ir.Builder()
x = b.data("x", [])
b.fetch(build_while(b, x > 0, [x], lambda y: [y > 0, y + 1])[0], "y")
executor = pg.Executor(b.program)
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.3)
try:
    executor.run({"x": 1})
except KeyboardInterrupt:
    print(executor.run({"x": -2})[0])
"""


def test_an_endless_loop_yields_to_an_interrupt():
    assert subprocess.run([sys.executable, "-c", ENDLESS], capture_output=True, timeout=120).stdout == b"-2.0\n"


def paddle_bounds(b, i):
    """As Paddle spells `[i]`."""
    return {"starts": b.stack([i]), "ends": b.stack([b.scale(i, b.full([1], 1.0), 1.0)]), "axes": [0]}


def test_slices_at_a_computed_index_need_no_python(trips_in_python):
    def function(b, x, first):
        def body(i, y):
            row = b.slice(x, **paddle_bounds(b, i - 2), decrease_axis=[0])
            return [b.set_value_with_tensor(y, row + 1, **paddle_bounds(b, first + i), steps=[1], decrease_axes=[0])]

        return counted(b, 5, [x], body)

    program, x = build(function, [None, 3], ([], "int64")), random(4, 3)
    fused, plain = pg.Executor(program), pg.Executor(program, use_cinn=False)
    results = {first: fused.run(feed_of(x, first)) for first in (0, -3, -7, 2)}  # some rows are out of range
    assert not trips_in_python
    for first, actual in results.items():
        np.testing.assert_array_equal(actual, plain.run(feed_of(x, first)), strict=True)
    with pytest.raises(pg.Error, match=r"an index is out of range\s+in pd_op.slice"):
        fused.run(feed_of(x[:2], 0))


@pytest.mark.parametrize(("mode", "gates"), [("LSTM", 4), ("GRU", 3)])
def test_a_recurrent_layer_at_a_batch_that_may_be_one(mode, gates):
    def layer(b, x, lengths):
        states = [b.full([2, x.shape[1], 5], 0.5)] * (1 + (mode == "LSTM"))
        shapes = [(4,), (5,), (4,), (5,), (), (), (), ()]
        weights = [b.constant(random(5 * gates, *shape, seed=seed)) for seed, shape in enumerate(shapes)]
        outputs, _, finals, *_ = b.rnn(x, states, weights, lengths, hidden_size=5, mode=mode, is_bidirec=True)
        return outputs, *finals

    program = build(layer, ["steps", "batch", 4], (["batch"], "int32"))
    fused, plain = pg.Executor(program), pg.Executor(program, use_cinn=False)
    for batch in (1, 3, 0, 1):
        feed = feed_of(random(6, batch, 4), np.int32([4, 6, 1][:batch]))
        for actual, expected in zip(fused.run(feed), plain.run(feed), strict=True):
            np.testing.assert_allclose(actual, expected, 1e-4, 1e-5, strict=True)
