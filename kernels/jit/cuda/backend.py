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
from .renderer import render
from .schedule import PARTS_STEP, Splitting, schedule
from .stages import separate, split


def compile_variants(requests: Sequence[Request]) -> list[Variant]:
    """They share one source file, which NVRTC compiles when a device first needs it."""
    library = Library()
    variants = [_variant(request, library) for request in requests]
    if is_debugging("source"):
        print(library.source, file=sys.stderr)
    return variants


def source_file(requests: Sequence[Request]) -> str:
    """For NVRTC or nvcc."""
    library = Library()
    for request in requests:
        _variant(request, library)
    return library.source


def _variant(request: Request, library: Library) -> Variant:
    kernel, parameters = request.lowered()
    nests = [part for nest in kernel.nests for part in separate(nest, kernel)]
    steps = [_step(nest, Symbol(f"parts{number}"), kernel, library) for number, nest in enumerate(nests)]
    sizes = list(dict.fromkeys(store.buffer.size for nest in kernel.nests for store in nest.stores))
    in_place = overwritable(kernel.nests[0]) if len(kernel.nests) == 1 and _writes_results_last(steps) else []
    return Variant(library, steps, parameters, sizes, in_place)


def _step(nest: Nest, parameter: Symbol, kernel: Kernel, library: Library) -> Step:
    if (splitting := Splitting.of(nest)) is None:
        return Step([_stage(nest, None, library)], None)
    part = Symbol("part", extent=parameter.dim * PARTS_STEP)
    pieces = split(nest, part, kernel, is_across_rows=splitting.is_across_rows)
    whole = [] if splitting.is_certain else [_stage(nest, None, library)]
    return Step(whole, Split(splitting, parameter, [_stage(piece, part, library) for piece in pieces]))


def _stage(nest: Nest, part: Symbol | None, library: Library) -> Stage:
    def candidate(*, in_packs: bool) -> Candidate:
        scheduled = schedule(nest, part, in_packs=in_packs)
        if is_debugging("loops"):
            print(scheduled, file=sys.stderr)
        function = render(scheduled, may_assume=in_packs)
        return Candidate(library.add(function.text), function, scheduled)

    best = candidate(in_packs=True)
    return [best, candidate(in_packs=False)] if best.function.assumptions else [best]


def _writes_results_last(steps: Sequence[Step]) -> bool:
    """Otherwise a later launch might read an operand that an earlier one has overwritten."""
    *earlier, last = steps
    stages = [stage for step in earlier for stage in step.stages] + list(last.split.stages[:-1] if last.split else ())
    return all(store.buffer.role == "scratch" for stage in stages for store in stage[0].schedule.nest.stores)
