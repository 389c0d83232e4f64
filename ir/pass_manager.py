"""Runs a pipeline, which is data: stages, each a list of passes."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from .core.builder import Program
from .core.verifier import verify
from .debugging import is_debugging
from .errors import CompilerError
from .progress import announce

Pass = Callable[[Program], None]


@dataclass(frozen=True)
class Stage:
    name: str
    passes: Sequence[Pass]


@dataclass(frozen=True)
class StagedPass:
    """One pass, at one point of a pipeline."""

    stage: str
    apply: Pass

    def __str__(self) -> str:
        return f"{self.stage}/{self.name}"

    @property
    def name(self) -> str:
        return getattr(self.apply, "func", self.apply).__name__

    def run(self, program: Program, *, verified: bool = False) -> float:
        """Change `program` in place, and return the seconds that the pass took."""
        start = time.perf_counter()
        with program.builder.verbatim():
            self.apply(program)
        seconds = time.perf_counter() - start
        if is_debugging("time"):
            print(f"{self}: {seconds * 1e3:.1f} ms", file=sys.stderr)
        if is_debugging("passes"):
            print(f"# after {self}\n{program}", file=sys.stderr)
        if verified or is_debugging("verify"):
            self._verify(program)
        return seconds

    def _verify(self, program: Program) -> None:
        try:
            verify(program)
        except CompilerError as error:
            raise CompilerError(f"pass {self} left the program malformed: {error}") from None


def passes_of(stages: Iterable[Stage]) -> list[StagedPass]:
    return [StagedPass(stage.name, apply) for stage in stages for apply in stage.passes]


def run_pipeline(program: Program, stages: Sequence[Stage]) -> None:
    """Change `program` in place."""
    for number, stage in enumerate(stages, 1):
        announce(f"compiling, stage {number} of {len(stages)} ({stage.name})")
        for staged in passes_of([stage]):
            staged.run(program)
