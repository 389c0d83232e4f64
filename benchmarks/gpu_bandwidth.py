"""Times the memory-bound formulas on a GPU, beside unfused CuPy, `torch.compile` and a copy: `python gpu_bandwidth.py`.

Feeds and results stay on the device. Each engine must first give CuPy's answer.
"""

import argparse
import statistics
import sys
import types

import cupy
import formulas
import gpu_timing
import numpy as np
import piragua as pg

TARGET = 0.85  # of a copy's bandwidth


def namespace(module):
    """What the formulas ask of an array module, under the names that they use."""
    names = ("exp", "max", "mean", "sqrt", "sum", "tanh")
    functions = {name: getattr(module, name) for name in names}
    return types.SimpleNamespace(__name__=module.__name__, concat=module.concatenate, **functions)


def with_results_in_a_tuple(formula, xp):
    def results(*arrays):
        result = formula(xp, *arrays)
        return result if isinstance(result, tuple) else (result,)

    return results


def piragua(formula, arrays):
    function = pg.to_static(with_results_in_a_tuple(formula, namespace(np)), place="gpu:0")
    return lambda: function(*arrays)


def unfused(formula, arrays):
    return lambda: with_results_in_a_tuple(formula, namespace(cupy))(*arrays)


def inductor(formula, arrays):
    import torch

    torch.compiler.reset()  # or it would take this formula for the last one at other sizes
    function = torch.compile(with_results_in_a_tuple(formula, torch), dynamic=False)
    tensors = list(map(torch.from_dlpack, arrays))
    return lambda: function(*tensors)


ENGINES = {"piragua": piragua, "cupy": unfused, "torch.compile": inductor}


def feeds(shapes, megabytes):
    """The first axis grows until the largest feed has this size."""
    rows = megabytes * 2**20 // (4 * int(np.prod(shapes[0][1:])))
    grown = [(rows, *shape[1:]) if shape == shapes[0] else shape for shape in shapes]
    return [cupy.random.default_rng(n).standard_normal(shape, dtype=np.float32) for n, shape in enumerate(grown)]


def race(formula, arrays, names):
    """Each engine's time, and under "copy" that of a copy which moves as many bytes as the formula must."""
    runs = {name: ENGINES[name](formula, arrays) for name in names}
    expected = unfused(formula, arrays)()
    for name, run in runs.items():
        for result, wanted in zip(map(cupy.from_dlpack, run()), expected, strict=True):
            if result.shape != wanted.shape or not cupy.allclose(result, wanted, rtol=1e-3, atol=1e-4):
                sys.exit(f"{name} gives another answer than CuPy")
    half = cupy.zeros(sum(array.nbytes for array in (*arrays, *expected)) // 8, np.float32)
    runs["copy"] = half.copy
    return gpu_timing.race(runs, gpu_timing.device_seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=512, help="of the largest feed; well past the L2 cache")
    parser.add_argument("--no-torch", action="store_true")
    arguments = parser.parse_args()
    names = [name for name in ENGINES if not (arguments.no_torch and name == "torch.compile")]
    gpu_timing.show("ms", *names, "copy", "share of copy")
    shares, leads = [], []
    for name, (formula, shapes) in formulas.FUSION.items():
        times = race(formula, feeds(shapes, arguments.megabytes), names)
        shares.append(times["copy"] / times["piragua"])
        leads.append(times[names[-1]] / times["piragua"])
        gpu_timing.show(name, *(f"{each * 1e3:.3f}" for each in times.values()), f"{shares[-1]:.0%}")
    lead = statistics.geometric_mean(leads)
    print(
        f"least share of a copy's bandwidth {min(shares):.0%} (target {TARGET:.0%}); lead over {names[-1]} {lead:.2f}"
    )
    sys.exit(min(shares) < TARGET or lead < 1)


if __name__ == "__main__":
    main()
