"""A reduction that follows another over the same elements shares its pass over memory, on both targets."""

import numpy as np
import piragua as pg
import pytest
from piragua.kernels.jit.cpu import processor
from piragua.kernels.jit.cpu.schedule.scheduler import Scheduler
from piragua.kernels.jit.loops.analysis import accesses
from piragua.kernels.jit.loops.lowering import lower
from support import build, feed_of, kernels, random


def variance(b, x, axis):
    centred = x - b.mean(x, axis, keepdim=True)
    return b.mean(centred * centred, axis)


FOLLOWERS = {
    "variance": variance,
    "logsumexp": lambda b, x, axis: b.logsumexp(x, [axis]),
    "argmax": lambda b, x, axis: b.argmax(x, axis),
    "argmin": lambda b, x, axis: b.argmin(x, axis),
}
SHAPES = {"rows": ((9, 41_003), 1), "columns": ((4_100, 9), 0)}


def awkward(shape, axis):
    """Each of the nine lines has a difficulty of its own, in one part or in several."""
    lines = np.moveaxis(x := random(*shape), axis, -1)
    lines[1] += 1e4
    lines[2] = 0.1
    lines[3, : lines.shape[1] // 2] = -np.inf
    lines[4] = -np.inf
    lines[5, [-900, -1]] = np.nan
    lines[6, [700, -3]] = np.inf
    lines[7, [5, -5]], lines[7, [6, -6]] = 50, -50
    lines[8] *= 1e30
    return x


def assert_right(name, layout, place):
    (shape, axis), function = SHAPES[layout], FOLLOWERS[name]
    x, executor = awkward(shape, axis), pg.Executor(build(lambda b, x: function(b, x, axis), list(shape)), place=place)
    wide = pg.Executor(build(lambda b, x: function(b, x, axis), (shape, "float64")), use_cinn=False)
    (actual,), (expected,) = executor.run(feed_of(x)), wide.run(feed_of(x.astype(np.float64)))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(actual, expected.astype(actual.dtype), 2e-5, 1e-12)
    return executor


@pytest.mark.parametrize("name", FOLLOWERS)
@pytest.mark.parametrize("layout", SHAPES)
def test_one_nest_reads_the_elements(name, layout):
    (op,) = kernels(assert_right(name, layout, "cpu"))
    nests = [each.nest for each in Scheduler(op.kernel.request(()).lowered(lower)[0], processor.host()).schedules()]
    assert sum(any(each.buffer.role == "input" for each in accesses(nest.stores)) for nest in nests) == 1


def test_the_accuracy_check_accepts_them():
    program = build(lambda b, x: [each(b, x, 1) for each in FOLLOWERS.values()], [3, None])
    x = random(3, 20_000) + np.float32([[0], [300], [0]])
    x[2] = 0.3
    assert pg.Executor(program, accuracy_check=True).run(feed_of(x))[2].tolist() == x.argmax(1).tolist()


def test_squares_around_something_else_wait_for_it():
    def around_a_clipped_mean(b, x):
        centred = x - b.minimum(b.mean(x), 0.5)
        return b.sum(centred * centred)

    x = random(50_000)
    x[9] = np.inf
    assert pg.Executor(build(around_a_clipped_mean, [50_000])).run(feed_of(x))[0] == np.inf
