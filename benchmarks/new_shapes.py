"""Times calls that each have a new shape, beside ONNX Runtime, and follows memory over pages of many sizes. Linux only.

python benchmarks/new_shapes.py MODELS

MODELS is the folder that holds the exported `ocr_rec`, `minilm` and `ocr_det`.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
import onnxruntime
import piragua as pg

from executor import MEGABYTE, resident_bytes, seconds

TURNS, CALLS = 8, 12
SETTLE_SECONDS = 0.25  # the other engine's threads spin for up to 200 ms
SIZES = {"ocr_rec": range(160, 640), "minilm": range(8, 128)}  # of the last axis: a line's width, a prompt's tokens


def feed_of(program, size):
    shapes = {4: (1, 3, 48, size), 2: (1, size)}
    return {op["name"]: np.ones(shapes[op.result.rank], op.result.dtype) for op in program.feeds}


def race(folder):
    program = pg.load(folder / "model.json")
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    engines = {"piragua": pg.Executor(program).run, "ONNX Runtime": lambda feed: session.run(None, feed)}
    feeds = [feed_of(program, size) for size in random.Random(0).sample(SIZES[folder.name], (TURNS + 1) * CALLS)]
    totals = dict.fromkeys(engines, 0.0)
    for turn in range(TURNS + 1):
        for name, run in engines.items():
            time.sleep(SETTLE_SECONDS)
            taken = sum(seconds(run, feed) for feed in feeds[turn * CALLS : (turn + 1) * CALLS])
            totals[name] += taken * bool(turn)  # the first turn warms up
    ours, theirs = (1e3 * total / (TURNS * CALLS) for total in totals.values())
    print(f"{folder.name}: {ours:.2f} ms a call, ONNX Runtime {theirs:.2f} ms, lead {theirs / ours:.2f}")


def pages(folder, count):
    program, choose = pg.load(folder / "model.json"), random.Random(0)
    executor = pg.Executor(program)

    def most_after(sizes):
        return max(executor.run({"x": np.ones((1, 3, *size), np.float32)}) and resident_bytes() for size in sizes)

    def usual(count):
        return [(32 * choose.randint(15, 25), 32 * choose.randint(15, 25)) for _ in range(count)]

    before, large = most_after(usual(count // 2)), most_after([(2016, 2016)])
    most_after(usual(count // 2 - 20))
    after = most_after(usual(20))
    executor.release_memory()
    figures = (f"{each / MEGABYTE:.0f} MB" for each in (before, large, after, resident_bytes()))
    print(
        "resident: {} for usual pages, {} after one of ten times the area, {} at the end, {} released".format(*figures)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", type=Path)
    models = parser.parse_args().models
    pages(models / "ocr_det", 300)
    for name in SIZES:
        race(models / name)


if __name__ == "__main__":
    main()
