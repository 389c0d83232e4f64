"""Nests that the pool takes as one job, and how it shares them out."""

import numpy as np
import piragua as pg
import pytest
from hypothesis import given, settings
from piragua.kernels.jit.cpu.runtime import tape
from random_programs import programs
from random_programs.maker import seeded
from support import assert_matches_eager, build, feed_of, kernels, random


def sizes_of_jobs(executor):
    (op,) = kernels(executor)
    starts = [not launch.joins for launch in op.kernel.variant(()).launches]
    return np.diff(np.flatnonzero([*starts, True])).tolist()


def updated(b, x):
    return b.index_add(b.exp(x), b.constant(np.arange(300) % 7), x, axis=0)


JOBS = {
    "a pad's borders and its inside": (lambda b, x: b.cinn.pad(b.exp(x), [1, 2], [1, 2], 7.0), [3]),
    "the parts of a concat": (lambda b, x: b.concat([b.exp(x), b.sin(x), -x], 1), [3]),
    "more parts than a job holds": (lambda b, x: b.concat([x + number for number in range(20)]), [16, 4]),
    "a total, and then its use": (lambda b, x: x / b.sum(x * x), [1, 1, 1]),
    "a copy, and then updates to it": (updated, [1, 1]),
}


@pytest.mark.parametrize("name", JOBS)
def test_only_nests_that_do_not_depend_on_each_other_join(name):
    function, sizes = JOBS[name]
    assert sizes_of_jobs(assert_matches_eager(build(function, [300, 400]), feed_of(random(300, 400)))) == sizes


def with_each_job_backwards(variant):
    jobs = []
    for launch in variant.launches:
        jobs.append([launch, *(jobs.pop() if launch.joins else [])])
    return variant._replace(launches=[launch._replace(joins=False) for job in jobs for launch in job])


@settings(max_examples=20)
@given(programs(most_steps=20))
def test_the_nests_of_a_job_give_the_same_bits_in_any_order(case):
    executor = pg.Executor(case.program)
    expected = seeded(executor.run, case.feed)
    for kernel in {op.kernel for op in kernels(executor)}:
        kernel.variants = {pattern: with_each_job_backwards(variant) for pattern, variant in kernel.variants.items()}
    actual = seeded(pg.executor.InterpreterCore(executor.kernel_program).run, case.feed)
    assert [result.tobytes() for result in actual] == [result.tobytes() for result in expected]


@pytest.mark.parametrize("threads", [2, 3, 7])
def test_no_unit_of_a_job_is_left_out(threads):
    widths = [1, 3, 40, 1, 700, 9, 64]

    def function(b, *parts):
        return [b.concat([b.pad(x + 1, paddings=[1, 0, 2, 1]) for x in parts], 1), *(b.cumsum(x, 1) for x in parts)]

    executor = pg.Executor(build(function, *([None, width] for width in widths)), threads=threads)
    for rows in (0, 1, 2, 5, 47, 301, 1000):
        parts = [np.rint(4 * random(rows, width, seed=rows)) for width in widths]
        expected = [np.hstack([np.pad(x + 1, [(1, 0), (2, 1)]) for x in parts]), *(x.cumsum(1) for x in parts)]
        for actual, wanted in zip(executor.run(feed_of(*parts)), expected, strict=True):
            np.testing.assert_array_equal(actual, wanted)


def test_a_job_counts_towards_a_pause_with_all_its_nests(monkeypatch):
    """Its first nest fills a border, which is next to no work."""
    statuses, see_through = [], tape.Tape.see_through
    monkeypatch.setattr(tape.Tape, "see_through", lambda *given: statuses.append(given[1]) or see_through(*given))
    program = build(lambda b, *both: [b.cinn.pad(b.exp(x), [1, 0], [0, 0], 0.0) for x in both], [900, 400], [900, 400])
    works = [op.kernel.variant(()).launches[-1].work for op in kernels(pg.Executor(program))]
    monkeypatch.setattr(tape, "_CYCLES_TO_PAUSE", max(works) // 2 + 1)
    assert_matches_eager(program, feed_of(random(900, 400), random(900, 400, seed=1)))
    assert statuses == [tape.PAUSED]
