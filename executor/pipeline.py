"""The stages from a user's program to a kernel program."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from ..ir import Program, verify
from ..ir.builder import clone
from ..ir.core import Operation
from ..ir.dialects import cinn_runtime
from ..ir.pass_manager import Stage, run_pipeline
from ..ir.passes.accuracy import insert_accuracy_checks
from ..ir.passes.cleanup import drop_dead_ops, fold_shape_arithmetic, merge_duplicates
from ..ir.passes.compilation import compile_fusions
from ..ir.passes.constant_folding import fold_constants
from ..ir.passes.decomposition import convert_to_cinn, decompose, decompose_but_products, make_broadcasts_explicit
from ..ir.passes.fusion import split_groups
from ..ir.passes.grouping import group_primitives
from ..ir.passes.layout import choose_layouts
from ..ir.passes.outlining import dissolve_groups
from ..ir.passes.placement import forget_places, place_ops
from ..ir.passes.reconstruction import convert_to_pd
from ..ir.passes.simplification import simplify
from ..ir.passes.widening import narrow_moves, widen_halves
from ..ir.passes.winograd import use_winograd
from ..ir.types import CPU, check_place
from ..kernels import jit
from ..kernels.library import has_gpu_kernel, run_kernel


def _evaluate(op: Operation, operands: Sequence[Any]) -> list[np.ndarray]:
    return run_kernel(op.definition, operands, op.attributes, op.results[0].type)


def _target(place: str) -> ModuleType:
    """Imported late: LLVM is loaded only for a program that needs it."""
    return importlib.import_module(f"..kernels.jit.{'cpu' if place == CPU else 'cuda'}", __package__)


def _compile_all(fusions: Sequence[Operation], place: str) -> Sequence[Any]:
    return jit.compile_all(fusions, _target(place).compile_variants)


_AFTER_EXPANDING = [
    simplify,
    narrow_moves,
    partial(fold_constants, evaluate=_evaluate),
    make_broadcasts_explicit,
    simplify,
    drop_dead_ops,
    merge_duplicates,
]
CLEAN_UP = Stage("clean_up", [forget_places, fold_shape_arithmetic, drop_dead_ops, merge_duplicates])
DECOMPOSE = Stage("decompose", [widen_halves, use_winograd, decompose, convert_to_cinn, *_AFTER_EXPANDING])
GROUP = Stage("group", [group_primitives, drop_dead_ops])
SPLIT = Stage("split", [split_groups, choose_layouts])
CHECK = Stage("check", [insert_accuracy_checks, convert_to_pd, drop_dead_ops])
COMPILE = Stage("compile", [partial(compile_fusions, compile_all=partial(_compile_all, place=CPU))])

GPU_DECOMPOSE = Stage("decompose", [widen_halves, decompose_but_products, *_AFTER_EXPANDING])
GPU_SPLIT = Stage("split", [split_groups])
GPU_COMPILE = Stage("compile", [partial(compile_fusions, compile_all=partial(_compile_all, place="gpu"))])


def stages(place: str, use_cinn: bool, accuracy_check: bool = False) -> list[Stage]:
    checks, placing = [CHECK] if accuracy_check else [], partial(place_ops, place=place, has_gpu_kernel=has_gpu_kernel)
    if not use_cinn:
        middle = [Stage("dissolve", [dissolve_groups])]
    elif place == CPU:
        middle = [DECOMPOSE, GROUP, SPLIT, *checks, COMPILE]
    else:
        middle = [GPU_DECOMPOSE, GROUP, GPU_SPLIT, *checks, GPU_COMPILE]
    return [CLEAN_UP, *middle, Stage("place", [placing] if place == CPU else [placing, drop_dead_ops])]


def lower(program: Program, place: str = CPU, use_cinn: bool = True, accuracy_check: bool = False) -> Program:
    """The kernel program, which needs no GPU to be made. `program` itself is left as it is."""
    check_place(place)
    verify(program)
    lowered = clone(program)
    run_pipeline(lowered, stages(place, use_cinn, accuracy_check))
    return lowered


def generated_source(kernel_program: Program, place: str) -> str:
    """The code of its JIT kernels as one file: LLVM IR for the CPU, CUDA C for a GPU."""
    kernels = kernel_program.ops_named(cinn_runtime.jit_kernel.name)
    return _target(place).source_file(jit.distinct_requests(list(map(jit.usual_request, kernels))))
