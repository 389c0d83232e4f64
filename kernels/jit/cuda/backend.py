"""From loop IR to a CUDA source file."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ....ir.dims import Symbol
from ....ir.pass_manager import is_debugging
from ..kernel import Request
from ..loops import Kernel, Nest
from ..overwriting import overwritable
from .launching import Candidate, Split, Stage, Step, Variant
from .library import Library
from .prelude import PRELUDE
from .renderer import NAME, render
from .schedule import PARTS_STEP, Splitting, schedule
from .stages import separate, split


def compile_variants(requests: Sequence[Request]) -> list[Variant]:
    """They share one source file, which NVRTC compiles when a device first needs it."""
    batch = _Batch(requests)
    if is_debugging("source"):
        print(batch.library.source, file=sys.stderr)
    return batch.variants


def source_file(requests: Sequence[Request]) -> str:
    """For NVRTC or nvcc."""
    return _Batch(requests).library.source


class _Batch:
    def __init__(self, requests: Sequence[Request]) -> None:
        self._names: dict[str, str] = {}  # of each distinct function, by its text
        self.library = Library()
        self.variants = list(map(self._variant, requests))
        self.library.source = "\n".join([PRELUDE, *(text.replace(NAME, name) for text, name in self._names.items())])

    def _variant(self, request: Request) -> Variant:
        kernel, parameters = request.lowered()
        nests = [part for nest in kernel.nests for part in separate(nest, kernel)]
        steps = [self._step(nest, number, kernel) for number, nest in enumerate(nests)]
        sizes = list(dict.fromkeys(store.buffer.size for nest in kernel.nests for store in nest.stores))
        in_place = overwritable(kernel.nests[0]) if len(kernel.nests) == 1 and _writes_results_last(steps) else []
        return Variant(self.library, steps, parameters, sizes, in_place)

    def _step(self, nest: Nest, number: int, kernel: Kernel) -> Step:
        if (splitting := Splitting.of(nest)) is None:
            return Step([self._stage(nest)], None)
        parameter = Symbol(f"parts{number}")
        part = Symbol("part", extent=parameter.dim * PARTS_STEP)
        stages = [
            self._stage(each, part) for each in split(nest, part, kernel, is_across_rows=splitting.is_across_rows)
        ]
        return Step([] if splitting.is_certain else [self._stage(nest)], Split(splitting, parameter, stages))

    def _stage(self, nest: Nest, part: Symbol | None = None) -> Stage:
        best = self._candidate(nest, part, in_packs=True)
        return [best, self._candidate(nest, part, in_packs=False)] if best.function.assumptions else [best]

    def _candidate(self, nest: Nest, part: Symbol | None, *, in_packs: bool) -> Candidate:
        scheduled = schedule(nest, part, in_packs=in_packs)
        if is_debugging("loops"):
            print(scheduled, file=sys.stderr)
        function = render(scheduled, may_assume=in_packs)
        return Candidate(self._names.setdefault(function.text, f"kernel{len(self._names)}"), function, scheduled)


def _writes_results_last(steps: Sequence[Step]) -> bool:
    """Otherwise a later launch might read an operand that an earlier one has overwritten."""
    *earlier, last = steps
    stages = [stage for step in earlier for stage in step.stages] + list(last.split.stages[:-1] if last.split else ())
    return all(store.buffer.role == "scratch" for stage in stages for store in stage[0].schedule.nest.stores)
