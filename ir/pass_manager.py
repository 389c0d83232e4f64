"""Runs a pipeline, which is data: stages, each a list of passes."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .core import Program
from .errors import CompilerError
from .verifier import verify

Pass = Callable[[Program], None]


@dataclass(frozen=True)
class Stage:
    name: str
    passes: Sequence[Pass]


def is_debugging(topic: str) -> bool:
    """Whether `PIRAGUA_DEBUG`, a list of topics with commas between them, names this one."""
    return topic in os.environ.get("PIRAGUA_DEBUG", "").split(",")


def run_pipeline(program: Program, stages: Iterable[Stage]) -> None:
    """Change `program` in place."""
    for stage in stages:
        for apply in stage.passes:
            label, start = f"{stage.name}/{getattr(apply, 'func', apply).__name__}", time.perf_counter()
            apply(program)
            if is_debugging("time"):
                print(f"{label}: {(time.perf_counter() - start) * 1e3:.1f} ms", file=sys.stderr)
            if is_debugging("passes"):
                print(f"# after {label}\n{program}", file=sys.stderr)
            if is_debugging("verify"):
                _verify_after(program, label)


def _verify_after(program: Program, label: str) -> None:
    try:
        verify(program)
    except CompilerError as error:
        raise CompilerError(f"pass {label} left the program malformed: {error}") from None
