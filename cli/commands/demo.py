"""`piragua demo`."""

from __future__ import annotations

import statistics
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from typer import Exit

from ...executor import Executor
from ...executor.plan.instructions import Instruction
from ...frontend.formats.readers import load
from ...ir import Program
from ...ir.core.definition import Trait
from ..report.output import MISMATCH, show_table

_ROWS = 2048
_RTOL, _ATOL = 1e-4, 1e-5
_TURNS, _CALLS_PER_TURN = 5, 5


def demo() -> None:
    """Compile a small program, and race it against eager mode."""
    program = load(Path(__file__).with_name("demo.pir"))
    print(program)
    start = time.perf_counter()
    fused = Executor(program)
    print(f"\nCompiled in {time.perf_counter() - start:.2f} s, once for any number of rows, to these instructions:")
    show_table(["#", "instruction", "writes", "from"], map(_describe, fused.instructions))
    eager, feed = Executor(program, use_cinn=False), _random_feed(program)
    pairs = list(zip(fused.run(feed), eager.run(feed), strict=True))
    agrees = all(np.allclose(ours, reference, _RTOL, _ATOL) for ours, reference in pairs)
    difference = max(np.abs(ours - reference).max() for ours, reference in pairs)
    eager_time, fused_time = _median_seconds([eager, fused], feed)
    ops = sum(not op.has(Trait.INTERFACE) for op in program.block.ops)
    rows = [
        (
            name,
            ops,
            sum(each.is_jit for each in executor.instructions),
            len(executor.instructions),
            f"{seconds * 1e3:.2f}",
        )
        for name, executor, seconds in [("eager (NumPy)", eager, eager_time), ("fused", fused, fused_time)]
    ]
    show_table([f"{_ROWS} rows", "ops", "JIT kernels", "instructions", "ms"], rows)
    print(f"Agreement with eager mode: {'yes' if agrees else 'NO'}, the largest difference is {difference:.1e}.")
    print(f"Speed-up: {eager_time / fused_time:.1f} times.")
    if not agrees:
        raise Exit(MISMATCH)


def _describe(instruction: Instruction) -> list[object]:
    types = [str(result.type) for result in instruction.op.results] or sorted(instruction.writes)
    return [instruction.number, instruction.name, ", ".join(types), ", ".join(instruction.source_names)]


def _random_feed(program: Program) -> dict[str, np.ndarray]:
    generator = np.random.default_rng(0)
    return {
        op["name"]: generator.standard_normal(
            [size if isinstance(size, int) else _ROWS for size in op["shape"]], np.float32
        )
        for op in program.feeds
    }


def _median_seconds(executors: list[Executor], feed: Mapping[str, np.ndarray]) -> list[float]:
    """They take turns, so that a noisy machine slows them alike."""
    samples: list[list[float]] = [[] for _ in executors]
    for executor, own in [*zip(executors, samples, strict=True)] * _TURNS:
        for _ in range(_CALLS_PER_TURN):
            start = time.perf_counter()
            executor.run(feed)
            own.append(time.perf_counter() - start)
    return list(map(statistics.median, samples))
