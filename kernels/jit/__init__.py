"""The JIT: a fusion becomes loop IR, and a target, `cpu` or `cuda`, schedules and renders that."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ...ir.core.operations import Operation
from ...ir.core.types import CPU
from ...ir.forking import no_fork
from .variants import JitKernel, compile_all, distinct_requests, usual_request

__all__ = ["compile_for", "source_for"]


def compile_for(place: str, fusions: Sequence[Operation]) -> list[JitKernel[Any]]:
    return compile_all(fusions, _target(place).compile_variants) if fusions else []


def source_for(place: str, fusions: Sequence[Operation]) -> str:
    """Their code as one file: LLVM IR for the CPU, CUDA C for a GPU."""
    return _target(place).source_file(distinct_requests(list(map(usual_request, fusions))))


def _target(place: str) -> ModuleType:
    """Imported late: LLVM is loaded only for a program that needs it."""
    with no_fork:
        return importlib.import_module(".cpu" if place == CPU else ".cuda", __name__)
