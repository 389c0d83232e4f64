"""The long run: checks thousands of random programs, and reduces those that fail.

Program N of a seed is always the same, so `--seed S --first N --programs 1` runs it again. Programs run in worker
processes, with their feeds read-only and against pages that may not be touched, so that a stray access is a crash.
"""

import argparse
import collections
import dataclasses
import faulthandler
import gc
import multiprocessing
import os
import random
import signal
import statistics
import sys
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from typing import NamedTuple

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the jobs fill the cores
os.environ["PIRAGUA_CACHE_DIR"] = os.devnull  # no program comes twice

import numpy as np
import piragua as pg
from fences import fenced
from random_programs import make_case, properties
from random_programs.cases import length_of, replay
from random_programs.numpy_functions import Function, make_function, reduced_function
from random_programs.reducer import reduced
from random_programs.registry import DRAWABLE

_MOST_SECONDS, _MOST_IDLE_SECONDS = 60, 600  # for one check, of processor time and on the clock; after that it has hung
_LENGTHS = [*range(10, 16)] * 8 + [*range(16, 61, 4)]  # in ops; the time goes to compiling
_NUMPY_FUNCTIONS = 8  # one program in so many is a function under `to_static`
_TARGETS = ["host", "host", "SSE", "AVX2 parameters", "AVX-512 parameters", "NEON parameters"]
# Every program is checked fused against eager. One in so many is checked for each of these too.
_FURTHER = {
    "inferred_shapes_are_real": 50,
    "each_pass_keeps_the_meaning": 80,
    "text_round_trips": 100,
    "any_primitives_compile_as_one_fusion": 60,
    "each_primitive_compiles_as_a_kernel": 60,
}


def draw(seed, number):
    """A case, and the checks that it gets: each is the name of a property, and its arguments."""
    source = random.Random(f"{seed} {number}")
    if source.randrange(_NUMPY_FUNCTIONS) == 0:
        return make_function(source, source.choice(_LENGTHS)), [("traced_equals_plain",)]
    case = make_case(source, 1, exact=source.random() < 0.5, fewest_ops=source.choice(_LENGTHS))
    further = [(name,) for name, rarity in _FURTHER.items() if source.randrange(rarity) == 0]
    return case, [("fused_equals_eager", source.choice(_TARGETS)), *further]


def with_fences(case):
    if isinstance(case, Function):
        return case
    at_end = sum(case.recipe.parts[0]) % 4 > 0
    feeds = [{key: fenced(array, at_end) for key, array in feed.items()} for feed in case.feeds]
    return dataclasses.replace(case, feeds=feeds)


def failure(case, check):
    """The type of the error and its traceback, or None."""
    name, *arguments = check
    faulthandler.dump_traceback_later(_MOST_IDLE_SECONDS, exit=True)
    faulthandler.register(signal.SIGPROF, chain=True)
    signal.setitimer(signal.ITIMER_PROF, _MOST_SECONDS)
    try:
        getattr(properties, name)(with_fences(case), *arguments)
    except Exception as error:
        return type(error).__name__, traceback.format_exc(limit=-6)
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        faulthandler.cancel_dump_traceback_later()
    return None


class Passed(NamedTuple):
    checks: list[str]
    length: int
    ops: set[str]


def passed_checks(seed, number):
    """None if any fails."""
    case, checks = draw(seed, number)
    if any(failure(case, check) for check in checks):
        return None
    if isinstance(case, Function):
        return Passed([name for name, *_ in checks], len(case.statements), set())
    return Passed([name for name, *_ in checks], length_of(case.program), {op.name for op in case.program.block.walk()})


def failure_in_worker(travelling, check):
    return failure(travelling if isinstance(travelling, Function) else replay(travelling), check)


def _prepare_worker():
    gc.freeze()
    gc.set_threshold(50_000)  # the compiler's short-lived graphs would be scanned over and over


class Worker:
    """A process, which is replaced when a kernel kills it."""

    def __init__(self):
        self._pool = None

    def call(self, function, *arguments, if_killed):
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_worker)
        try:
            return self._pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            self.close()
            return if_killed

    def failure(self, case, check):
        travelling = case if isinstance(case, Function) else case.recipe
        return self.call(failure_in_worker, travelling, check, if_killed=("crash", "The process crashed or hung.\n"))

    def close(self):
        if self._pool:
            self._pool.shutdown()
        self._pool = None


class Campaign:
    def __init__(self, options):
        self.options, self.passed, self.failed = options, collections.Counter(), []
        self._numbers = iter(range(options.first, options.first + options.programs))
        self._lock, self._start = threading.Lock(), time.monotonic()
        self.lengths, self.ops, self.is_stopped = [], set(), False

    @property
    def count(self):
        return len(self.lengths) + len(self.failed)

    def work(self):
        worker = Worker()
        try:
            for number in self._numbers:
                passed = worker.call(passed_checks, self.options.seed, number, if_killed=None)
                if self.is_stopped:
                    return
                self._record(number, passed)
                if passed is None:
                    self._report(worker, number)
        finally:
            worker.close()

    def _record(self, number, passed):
        with self._lock:
            if passed is None:
                self.failed.append(number)
            else:
                self.passed.update(passed.checks)
                self.lengths.append(passed.length)
                self.ops |= passed.ops
            self.is_stopped = len(self.failed) >= self.options.failures
            if self.count % 250 == 0:
                print(self.progress(), flush=True)

    def progress(self):
        seconds = time.monotonic() - self._start
        return f"{self.count:,} of {self.options.programs:,} programs run, {len(self.failed)} failed, {seconds:.0f} s"

    def _report(self, worker, number):
        seed = self.options.seed
        print(f"Program {number} failed. Again: {sys.argv[0]} --seed {seed} --first {number} --programs 1", flush=True)
        case, checks = draw(seed, number)
        for check in checks:
            if found := worker.failure(case, check):
                reducer = reduced_function if isinstance(case, Function) else reduced
                case = reducer(case, lambda other, c=check, kind=found[0]: kind in (worker.failure(other, c) or ()))
                _, details = worker.failure(case, check) or found
                path = save(case, self.options.out / f"{seed}-{number}")
                print(f"Program {number}, reduced, fails {check}:\n{case}\n{details}Saved in {path}\n", flush=True)
                return
        print(f"Program {number} passed when run again: suspect a race, or memory that is unset or overrun.\n{case}")


def save(case, folder):
    """A recording of each run."""
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(case, Function):
        (folder / "function.py").write_text(f"{case}\n")
        for number, call in enumerate(case.calls):
            np.savez(folder / f"call{number}.npz", *call)
        return folder
    for number, feed in enumerate(case.feeds):
        pg.save(case.program, folder / f"run{number}.piragua", feeds=feed)
    return folder


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--programs", type=int, default=20_000, help="how many to run")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="a new one each time, unless given")
    parser.add_argument("--first", type=int, default=0, help="the number of the first program")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="worker processes")
    parser.add_argument("--failures", type=int, default=5, help="stop after so many")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="the folder for failing programs")
    campaign = Campaign(options := parser.parse_args(arguments))
    print(f"Seed {options.seed}", flush=True)
    with ThreadPoolExecutor(options.jobs) as threads:
        try:
            for job in [threads.submit(campaign.work) for _ in range(options.jobs)]:
                job.result()
        finally:
            campaign.is_stopped = True
    print(campaign.progress(), *(f"  {count:>7,} passed {name}" for name, count in campaign.passed.items()), sep="\n")
    if campaign.lengths:
        print(f"Median length {statistics.median(campaign.lengths):.0f}, longest {max(campaign.lengths)}.", end=" ")
        print(f"Drawn: {len(campaign.ops & {*DRAWABLE})} of {len(DRAWABLE)} ops.")
    return 1 if campaign.failed else 0


if __name__ == "__main__":
    sys.exit(main())
