"""The stages from a user's program to a kernel program."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..ir import Program, verify
from ..ir.builder import clone
from ..ir.core import Operation
from ..ir.dialects import cinn_runtime
from ..ir.errors import UnsupportedError
from ..ir.pass_manager import Stage, run_pipeline
from ..ir.passes.accuracy import insert_accuracy_checks
from ..ir.passes.cleanup import drop_dead_ops, fold_shape_arithmetic, merge_duplicates
from ..ir.passes.compilation import compile_fusions
from ..ir.passes.constant_folding import fold_constants
from ..ir.passes.decomposition import convert_to_cinn, decompose, make_broadcasts_explicit
from ..ir.passes.fusion import split_groups
from ..ir.passes.grouping import group_primitives
from ..ir.passes.layout import choose_layouts
from ..ir.passes.outlining import dissolve_groups
from ..ir.passes.placement import place_ops
from ..ir.passes.reconstruction import convert_to_pd
from ..ir.passes.simplification import simplify
from ..ir.passes.widening import narrow_moves, widen_halves
from ..ir.passes.winograd import use_winograd
from ..ir.types import CPU, check_place
from ..kernels.library import run_kernel


def _evaluate(op: Operation, operands: Sequence[Any]) -> list[np.ndarray]:
    return run_kernel(op.definition, operands, op.attributes, op.results[0].type)


def _compile_all(fusions: Sequence[Operation]) -> Sequence[Any]:
    from ..kernels.jit import compile_all, cpu  # LLVM is loaded only for a program that needs it

    return compile_all(fusions, cpu.compile_variants)


CLEAN_UP = Stage("clean_up", [fold_shape_arithmetic, drop_dead_ops, merge_duplicates])
DECOMPOSE = Stage(
    "decompose",
    [
        widen_halves,
        use_winograd,
        decompose,
        convert_to_cinn,
        simplify,
        narrow_moves,
        partial(fold_constants, evaluate=_evaluate),
        make_broadcasts_explicit,
        simplify,
        drop_dead_ops,
        merge_duplicates,
    ],
)
GROUP = Stage("group", [group_primitives, drop_dead_ops])
SPLIT = Stage("split", [split_groups, choose_layouts])
CHECK = Stage("check", [insert_accuracy_checks, convert_to_pd, drop_dead_ops])
COMPILE = Stage("compile", [partial(compile_fusions, compile_all=_compile_all)])


def stages(place: str, use_cinn: bool, accuracy_check: bool = False) -> list[Stage]:
    checks = [CHECK] if accuracy_check else []
    middle = [DECOMPOSE, GROUP, SPLIT, *checks, COMPILE] if use_cinn else [Stage("dissolve", [dissolve_groups])]
    return [CLEAN_UP, *middle, Stage("place", [partial(place_ops, place=place)])]


def lower(program: Program, place: str = CPU, use_cinn: bool = True, accuracy_check: bool = False) -> Program:
    """The kernel program. `program` itself is left as it is."""
    if check_place(place) != CPU:
        raise UnsupportedError(f'piragua has no GPU back end yet, so it cannot run on "{place}"; use "cpu"')
    verify(program)
    lowered = clone(program)
    run_pipeline(lowered, stages(place, use_cinn, accuracy_check))
    return lowered


def generated_source(kernel_program: Program, place: str) -> str:
    """The code of its JIT kernels as one file: LLVM IR for the CPU, CUDA C for a GPU."""
    from ..kernels.jit import cpu, distinct_requests, usual_request

    kernels = kernel_program.ops_named(cinn_runtime.jit_kernel.name)
    return cpu.source_file(distinct_requests(list(map(usual_request, kernels))))
