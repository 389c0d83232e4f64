"""From loop IR to CUDA source."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from ....ir.debugging import is_debugging
from ....ir.dims import Symbol
from ..loops.analysis import overwritable
from ..loops.chains import StagedKernel, lower_in_stages
from ..variants import Request
from .codegen.attention_template import ATTENTION_TEMPLATE
from .codegen.template import TEMPLATE
from .runtime.candidates import AttentionKernels, NestKernels, kernels_for
from .runtime.launching import CudaVariant
from .runtime.nvrtc import SourceFile
from .schedule.attention import Attention
from .schedule.separation import separate

_USUAL_ARCHITECTURE = 80


def compile_variants(requests: Sequence[Request]) -> list[CudaVariant]:
    """All but their products share one source file, which NVRTC compiles when a device first needs it."""
    file = SourceFile()
    variants = [_variant(request, file) for request in requests]
    if is_debugging("source"):
        print(source_file(requests), file=sys.stderr)
    return variants


def source_file(requests: Sequence[Request]) -> str:
    """For NVRTC or nvcc. It has every kernel that some size may call for on sm_80 and later."""
    file = SourceFile(TEMPLATE + ATTENTION_TEMPLATE)
    for request in requests:
        for candidate in _variant(request, file).candidates(_USUAL_ARCHITECTURE):
            file.add(candidate.function.text)
    return file.source


def _variant(request: Request, file: SourceFile) -> CudaVariant:
    kernel, parameters = request.lowered(lower_in_stages)
    nests = [part for nest in kernel.nests for part in separate(nest, kernel)]
    kernels = [kernels_for(nest, Symbol(f"parts{number}"), kernel, file) for number, nest in enumerate(nests)]
    if isinstance(kernel, StagedKernel) and (attention := Attention.of(kernel.whole)):
        kernels = [AttentionKernels(attention, kernels)]
    sizes = list(dict.fromkeys(store.buffer.size for nest in kernel.nests for store in nest.stores))
    in_place = overwritable(kernel.nests[0]) if len(kernel.nests) == 1 and _writes_results_last(kernels) else []
    return CudaVariant(file, kernels, parameters, sizes, in_place)


def _writes_results_last(kernels: Sequence[NestKernels]) -> bool:
    """Whether only the last launch writes a result. Otherwise it might read an operand that is overwritten already."""
    earlier = [nest for each in kernels for nest in each.nests][:-1]
    return all(store.buffer.role == "scratch" for nest in earlier for store in nest.stores)
