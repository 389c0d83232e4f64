"""Times whole processes up to their first answer, beside Paddle with oneDNN: `python starting.py MODEL ...`.

Linux only. This process imports little, since a child's peak memory starts from its parent's.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROUNDS = 3
CHILD = """
import pathlib, sys, engines, numpy
folder = pathlib.Path(sys.argv[2])
with numpy.load(folder / "data_0.npz") as data:
    feed = {key.removeprefix("in:"): data[key] for key in data if key.startswith("in:")}
engines.PROGRAM_ENGINES[sys.argv[1]](folder, feed)()
"""


def start(engine, model, cache):
    """Seconds, and peak megabytes."""
    command, began = [sys.executable, "-c", CHILD, engine, model.resolve()], time.perf_counter()
    child = subprocess.Popen(
        command, cwd=HERE, env=os.environ | {"PIRAGUA_CACHE_DIR": cache}, stderr=subprocess.DEVNULL
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        sys.exit(f"{engine} failed on {model}")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def one_round(model):
    with tempfile.TemporaryDirectory() as cache:
        engines = {"empty cache": "piragua", "warm cache": "piragua", "Paddle": "paddle+onednn"}
        return {name: start(engine, model, cache) for name, engine in engines.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    for package in HERE.parent.glob("*/__init__.py"):
        compileall.compile_dir(package.parent, quiet=1)  # as pip has done for Paddle, and does for an installed piragua
    for model in parser.parse_args().models:
        rounds = [one_round(model) for _ in range(ROUNDS)]
        medians = {
            name: [*map(statistics.median, zip(*(each[name] for each in rounds), strict=True))] for name in rounds[0]
        }
        for name, (seconds, megabytes) in medians.items():
            shares = f"{seconds / medians['Paddle'][0]:.2f} and {megabytes / medians['Paddle'][1]:.2f} of Paddle's"
            print(f"{model.name:10} {name:12} {seconds:5.2f} s {megabytes:4.0f} MB: {shares}")


if __name__ == "__main__":
    main()
