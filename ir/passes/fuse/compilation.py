"""Turns each fusion into a `cinn_runtime.jit_kernel`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...analysis.fusability import require_primitives
from ...core.builder import Program
from ...core.operations import Operation
from ...dialects import cinn_op, cinn_runtime

CompileAll = Callable[[Sequence[Operation]], Sequence[Any]]


def compile_fusions(program: Program, compile_all: CompileAll) -> None:
    """A `jit_kernel` is compiled afresh from its body too: it may have come from text, or another machine."""
    kinds = (cinn_op.fusion, cinn_runtime.jit_kernel)
    fusions = [op for op in program.block.walk() if op.definition in kinds]
    for op in fusions:
        require_primitives(op)
    for op, kernel in zip(fusions, compile_all(fusions) if fusions else (), strict=True):
        op.definition, op.kernel = cinn_runtime.jit_kernel, kernel
