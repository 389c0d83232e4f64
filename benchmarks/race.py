"""Time piragua beside its peers on exported workloads: `python race.py FOLDER ...`.

Every engine has its own process and must give Paddle's answer. They take turns, so that a noisy machine
slows all alike. A figure is the median of the turns' medians; `lead` is the best peer's time over ours.
`share` is the time of the floor over ours: of the multiply-add peak for a model, of a copy for a formula.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
from pathlib import Path

import chart
import engines
import floors
import numpy as np

ENGINES = engines.PROGRAM_ENGINES | engines.FORMULA_ENGINES
MAY_FAIL = {"paddle+onednn", "openvino"}  # one lacks resize ops, the other some loops; any other absence voids the lead
TURN_SECONDS = 0.3
SETTLE_SECONDS = 0.25  # the last engine's threads spin for up to 200 ms


def read_data(path):
    with np.load(path) as data:
        feed = {key.removeprefix("in:"): data[key] for key in data if key.startswith("in:")}
        return feed, [data[f"out:{number}"] for number in range(len(data) - len(feed))]


def compare(folder, outputs, expected):
    tolerance = json.loads((folder / "case.json").read_text())
    for output, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(output, wanted, **tolerance, strict=True)


def is_formula(folder):
    return folder.parent.name in ("fusion", "overhead")


def turn(run):
    times, deadline = [], time.perf_counter() + TURN_SECONDS
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def serve(engine, data, pipe):
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    try:
        folder, (feed, expected) = data.parent, read_data(data)
        if engine == "floor":
            run = floors.copy([*feed.values(), *expected]) if is_formula(folder) else floors.multiply_adds(folder, feed)
        else:
            run = ENGINES[engine](folder, feed)
            compare(folder, [np.asarray(output) for output in run()], expected)
    except Exception as error:
        pipe.send(" ".join(f"{type(error).__name__}: {error}".split())[:160])
        return
    pipe.send(None)
    while pipe.recv():
        pipe.send(turn(run))


def race(data, names, turns):
    pipes = {}
    for name in names:
        pipe, far_end = multiprocessing.Pipe()
        multiprocessing.get_context("spawn").Process(target=serve, args=(name, data, far_end)).start()
        far_end.close()
        try:
            problem = pipe.recv()
        except EOFError:
            problem = "crashed"
        if problem:
            print(f"  {data.parent.name} on {name}: {problem}", file=sys.stderr)
        else:
            pipes[name] = pipe
    times = {name: [] for name in pipes}
    for _ in range(turns):
        for name, pipe in pipes.items():
            time.sleep(SETTLE_SECONDS)
            pipe.send(True)
            times[name].append(pipe.recv())
    for pipe in pipes.values():
        pipe.send(False)
    return {name: statistics.median(samples) for name, samples in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--peers", nargs="+", choices=ENGINES, default=[e for e in ENGINES if e != "piragua"])
    parser.add_argument("--turns", type=int, default=5)
    parser.add_argument("--feed", type=int, default=0, help="which of each workload's recorded feeds to run")
    parser.add_argument("--mean", type=float, default=0, help="fail below this geometric mean of the leads")
    parser.add_argument("--least", type=float, default=0, help="fail below this smallest lead")
    parser.add_argument("--chart", type=Path, help="draw the leads in this .svg")
    args = parser.parse_args()
    names, leads = ["piragua", *args.peers], {}
    print(f"{'ms':16}" + "".join(f"{name:>15}" for name in [*names, "lead", "share"]))
    for folder in sorted(model.parent for root in args.folders for model in root.rglob("model.json")):
        entrants = [name for name in names if is_formula(folder) or name in engines.PROGRAM_ENGINES]
        floored = entrants + ["floor"] * (folder.parent.name in ("fusion", "models"))
        times = race(folder / f"data_{args.feed}.npz", floored, args.turns)
        floor, best = times.pop("floor", None), min((times[name] for name in args.peers if name in times), default=0)
        lead = leads[folder.name] = 0 if set(entrants) - set(times) - MAY_FAIL else best / times["piragua"]
        cells = [f"{times[name] * 1e3:.4g}" if name in times else "-" for name in names]
        cells += [f"{lead:.2f}", f"{floor / times['piragua']:.0%}" if floor and lead else "-"]
        print(f"{folder.name:16}" + "".join(f"{cell:>15}" for cell in cells), flush=True)
    least = min(leads.values(), default=0)
    if args.chart and least:
        args.chart.write_text(chart.draw(leads))
    mean = statistics.geometric_mean(leads.values()) if least else 0
    print(f"lead over the best peer: geometric mean {mean:.2f}, least {least:.2f}")
    sys.exit(not least or mean < args.mean or least < args.least)


if __name__ == "__main__":
    main()
