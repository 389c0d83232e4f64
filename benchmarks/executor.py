"""Measures the executor itself: new shapes, memory, and the time to build one. Linux only.

python benchmarks/executor.py OCR_REC RESNET50

The arguments are two Paddle models: a PP-OCR recognition model, and a ResNet-50.
"""

import argparse
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import piragua as pg
from piragua.executor.plan.instructions import bytes_of

MEGABYTE = 1e6
WIDTHS = range(160, 960)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def changing_widths(model):
    program = pg.load(model)
    executor, widths = pg.Executor(program), random.Random(0).sample(WIDTHS, 600)

    def feed(width):
        return {program.feed_names[0]: np.ones((1, 3, 48, width), np.float32)}

    ratios = []
    for line in map(feed, widths[:100]):
        first, *repeats = (seconds(executor.run, line) for _ in range(4))
        ratios.append(first / statistics.median(repeats))
    print(f"first call at a new width: {statistics.median(ratios):.2f} times a repeat call (median of 100 widths)")
    before = resident_bytes()
    for width in widths[100:]:
        executor.run(feed(width))
    after = resident_bytes()
    change = f"{before / MEGABYTE:.1f} MB to {after / MEGABYTE:.1f} MB, {after / before - 1:+.1%}"
    print(f"resident memory over 500 further widths: {change}")


def largest_live_set(instructions, size_of):
    """An operand and the result that overwrites it count once, so that working in place is no excuse for slack."""
    live, largest = {}, 0
    for instruction in instructions:
        live |= {result: size_of(result) for result in instruction.op.results}
        names = [name for name in instruction.reads & instruction.writes if name.startswith("slot")]
        largest = max(largest, sum(live.values()) - sum(map(size_of, instruction.op.results[: len(names)])))
        for value in instruction.frees:
            del live[value]
    return largest


def arena(model):
    program = pg.load(model)
    executor = pg.Executor(program)
    executor.run({program.feed_names[0]: np.ones((1, 3, 224, 224), np.float32)})
    (frame,) = executor._core._idle_frames
    taken = sum(area.memory.nbytes for area in frame.areas.values())
    live = largest_live_set(executor.instructions, lambda value: frame.sizes.evaluate(bytes_of(value)))
    print(f"arena: {taken / MEGABYTE:.2f} MB, {taken / live:.2f} times the largest live set")


def long_program(ops):
    """A random graph. Each op reads a recent value, and no two kernels are alike."""
    choose, b = random.Random(0), pg.ir.Builder()
    values = [b.data("x", [None, 32])]
    steps = [
        lambda x, y: x + y,
        lambda x, y: b.maximum(x, y) * choose.random(),
        lambda x, y: b.tanh(x),
        lambda x, y: x - b.mean(y, -1, keepdim=True),
        lambda x, y: b.matmul(x, b.constant(np.full((32, 32), choose.random(), np.float32))),
        lambda x, y: b.cumsum(x, 1),
    ]
    while len(b.program.block.ops) < ops:
        values.append(choose.choice(steps)(values[-1], choose.choice(values[-8:])))
    b.fetch(values[-1], "out")
    return b.program


def building():
    def cold_build(ops):
        with tempfile.TemporaryDirectory() as empty:
            os.environ["PIRAGUA_CACHE_DIR"] = empty
            return seconds(pg.Executor, long_program(ops))

    before, large, after = map(cold_build, (1000, 10_000, 1000))
    small = (before + after) / 2
    print(f"building: {small:.1f} s for 1,000 ops, {large:.1f} s for 10,000, {large / small:.1f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ocr_rec", type=Path)
    parser.add_argument("resnet50", type=Path)
    arguments = parser.parse_args()
    changing_widths(arguments.ocr_rec)
    arena(arguments.resnet50)
    building()


if __name__ == "__main__":
    main()
