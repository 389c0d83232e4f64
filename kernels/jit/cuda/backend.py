"""From loop IR to CUDA source."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ....ir.dims import Symbol
from ....ir.pass_manager import is_debugging
from ..loops.analysis import overwritable
from ..variants import Request
from .codegen.template import TEMPLATE
from .runtime.candidates import Step, step_for
from .runtime.launching import Variant
from .runtime.nvrtc import Library
from .schedule.separation import separate

_USUAL_ARCHITECTURE = 80


def compile_variants(requests: Sequence[Request]) -> list[Variant]:
    """All but their products share one source file, which NVRTC compiles when a device first needs it."""
    library = Library()
    variants = [_variant(request, library) for request in requests]
    if is_debugging("source"):
        print(source_file(requests), file=sys.stderr)
    return variants


def source_file(requests: Sequence[Request]) -> str:
    """For NVRTC or nvcc. It has every kernel that some size may call for on sm_80 and later."""
    library = Library(TEMPLATE)
    for request in requests:
        for candidate in _variant(request, library).candidates(_USUAL_ARCHITECTURE):
            library.add(candidate.function.text)
    return library.source


def _variant(request: Request, library: Library) -> Variant:
    kernel, parameters = request.lowered()
    nests = [part for nest in kernel.nests for part in separate(nest, kernel)]
    steps = [step_for(nest, Symbol(f"parts{number}"), kernel, library) for number, nest in enumerate(nests)]
    sizes = list(dict.fromkeys(store.buffer.size for nest in kernel.nests for store in nest.stores))
    in_place = overwritable(kernel.nests[0]) if len(kernel.nests) == 1 and _writes_results_last(steps) else []
    return Variant(library, steps, parameters, sizes, in_place)


def _writes_results_last(steps: Sequence[Step]) -> bool:
    """Otherwise a later launch might read an operand that an earlier one has overwritten."""
    earlier = [nest for step in steps for nest in step.nests][:-1]
    return all(store.buffer.role == "scratch" for nest in earlier for store in nest.stores)
