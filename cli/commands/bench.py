"""`piragua bench`."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from typer import Option

from ...executor import Executor
from ...executor.run.threads import thread_count
from ...frontend.formats.readers import load, load_recording
from ...ir.core.types import CPU
from ...ir.errors import Error
from ...ir.operating_system import START_METHOD, peak_resident_bytes
from .. import options
from ..feeds import gather_feeds
from ..report.output import byte_text, counted, printable, prints_aside, progress, show_json, show_table, time_text

_FEWEST_RUNS = 5
_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99}
_BLAS_THREADS = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class Trial(NamedTuple):
    program: Path
    feeds: Mapping[str, np.ndarray]
    place: str
    threads: int
    seed: int
    use_cinn: bool
    cache: str
    seconds: float | None  # None compiles, and runs once


def bench(
    program: options.ProgramPath,
    feed: options.FeedFiles = None,
    random: options.Random = False,
    shape: options.FeedShapes = None,
    seed: options.Seed = None,
    place: options.Place = CPU,
    threads: Annotated[
        int | None, Option(metavar="N", help="Threads for fused kernels and for BLAS.  [default: the usable cores]")
    ] = None,
    seconds: Annotated[float, Option(metavar="S", min=0, max=86_400, help="How long to time each way.")] = 2,
    as_json: options.AsJson = False,
) -> None:
    """Measure compile time, latency and memory: fused, and op by op.

    Each way is measured in a fresh process. Compiling is timed with an empty cache, and then again from that cache;
    your own cache is neither read nor written.
    """
    saved, threads = load_recording(program), thread_count(threads)
    seed = (saved.seed or 0) if seed is None else seed
    feeds = gather_feeds(saved.program, feed, random, shape, seed, saved.feeds)
    os.environ.update(dict.fromkeys(_BLAS_THREADS, str(threads)))  # the fresh processes read these as they start
    document: dict[str, Any] = {
        "feeds": [{"name": name, "dtype": array.dtype.name, "shape": array.shape} for name, array in feeds.items()],
        "place": place,
        "threads": threads,
    }
    for way, use_cinn in [("fused", True), ("op_by_op", False)]:
        with tempfile.TemporaryDirectory() as cache, progress(f"Measuring {way.replace('_', ' ')}"):
            trial = Trial(program, feeds, place, threads, seed, use_cinn, cache, None)
            cold, warm = _in_fresh_process(trial), _in_fresh_process(trial._replace(seconds=seconds))
        document[way] = cold | warm
    document["speed_up"] = document["op_by_op"]["seconds"]["p50"] / document["fused"]["seconds"]["p50"]
    (show_json if as_json else _show)(document)


def _in_fresh_process(trial: Trial) -> dict[str, Any]:
    """From a fork server: a process that we started ourselves would inherit our peak memory as its own."""
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    with ProcessPoolExecutor(1, multiprocessing.get_context(START_METHOD)) as pool:
        try:
            return pool.submit(_measure, trial).result()
        except BrokenProcessPool:
            raise Error("the measuring process was killed, perhaps for lack of memory") from None


def _measure(trial: Trial) -> dict[str, Any]:
    os.environ["PIRAGUA_CACHE_DIR"] = trial.cache
    program, start = load(trial.program), time.perf_counter()
    executor = Executor(program, trial.place, trial.use_cinn, threads=trial.threads, seed=trial.seed)
    compile_seconds = time.perf_counter() - start
    with prints_aside():
        first = _timed(executor.run, trial.feeds)
        if trial.seconds is None:
            return {"compile_seconds": compile_seconds}
        samples, end = [], time.perf_counter() + trial.seconds
        while len(samples) < _FEWEST_RUNS or time.perf_counter() < end:
            samples.append(_timed(executor.run, trial.feeds))
    peak = peak_resident_bytes()
    return {
        "cached_compile_seconds": compile_seconds,
        "first_run_seconds": first,
        "seconds": {name: float(np.percentile(samples, rank)) for name, rank in _PERCENTILES.items()},
        "runs": len(samples),
        "instructions": len(executor.instructions),
        "peak_bytes": peak,
    }


def _timed(run: Callable[[Mapping[str, np.ndarray]], object], feeds: Mapping[str, np.ndarray]) -> float:
    start = time.perf_counter()
    run(feeds)
    return time.perf_counter() - start


def _show(document: Mapping[str, Any]) -> None:
    feeds = ", ".join(f"{feed['name']} {list(feed['shape'])}" for feed in document["feeds"]) or "no feeds"
    print(f"On {document['place']} with {counted(document['threads'], 'thread')}, for {printable(feeds)}:\n")
    fused, op_by_op = (_column(document[way]) for way in ("fused", "op_by_op"))
    show_table(["", ">fused", ">op by op"], [(label, fused[label], op_by_op[label]) for label in fused])
    print(f"At the median, fused is {document['speed_up']:.2f} times as fast as op by op.")


def _column(figures: Mapping[str, Any]) -> dict[str, str]:
    return {
        "compile, empty cache": time_text(figures["compile_seconds"]),
        "compile, from the cache": time_text(figures["cached_compile_seconds"]),
        "first run": time_text(figures["first_run_seconds"]),
        **{f"latency, {name}": time_text(seconds) for name, seconds in figures["seconds"].items()},
        "runs timed": f"{figures['runs']:,}",
        "instructions": f"{figures['instructions']:,}",
        "peak memory of the process": byte_text(figures["peak_bytes"]),
    }
