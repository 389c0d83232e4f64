"""Clocks and tables for the benchmarks on a GPU. Each row is printed as soon as it is known."""

import statistics
import time

import cupy

TURNS = 5
_SPIN = cupy.RawKernel(
    """extern "C" __global__ void spin(long long cycles) {
      for (const long long start = clock64(); clock64() - start < cycles;) {}
    }""",
    "spin",
)
_SPIN_CYCLES = 4_000_000


def device_seconds(run, calls=10):
    """The time that the device is busy for one call. It first spins, so that the host can queue the calls ahead."""
    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    _SPIN((1,), (1,), (_SPIN_CYCLES,))
    start.record()
    for _ in range(calls):
        run()
    stop.record()
    stop.synchronize()
    return cupy.cuda.get_elapsed_time(start, stop) / 1e3 / calls


def wall_seconds(run, calls=20):
    """The time from a call until its results are on the device, with all the work of the host."""
    device = cupy.cuda.Device()
    device.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        run()
        device.synchronize()
    return (time.perf_counter() - start) / calls


def race(runs, clock):
    """The median time of each engine. They take turns, and the first turn is not counted."""
    turns = [{name: clock(run) for name, run in runs.items()} for _ in range(TURNS + 1)]
    return {name: statistics.median(turn[name] for turn in turns[1:]) for name in runs}


def show(name, *cells):
    print(f"{name:36}" + "".join(f"{cell:>15}" for cell in cells), flush=True)
