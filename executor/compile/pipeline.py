"""The stages from a user's program to a kernel program."""

from __future__ import annotations

from functools import partial

from ...ir import Program, verify
from ...ir.core.builder import clone
from ...ir.core.types import CPU, check_place
from ...ir.dialects import cinn_runtime
from ...ir.pass_manager import Stage, run_pipeline
from ...ir.passes.canonicalize.cleanup import drop_dead_ops, fold_shape_arithmetic, merge_duplicates
from ...ir.passes.canonicalize.constant_folding import Evaluate, fold_constants
from ...ir.passes.canonicalize.ranks import hoist_rank_guesses
from ...ir.passes.canonicalize.simplification import simplify
from ...ir.passes.check.accuracy import check_sums_of_products, insert_accuracy_checks
from ...ir.passes.check.reconstruction import convert_to_pd
from ...ir.passes.decompose.decomposition import convert_to_cinn, decompose, make_broadcasts_explicit
from ...ir.passes.decompose.filters import transpose_filters
from ...ir.passes.decompose.widening import narrow_contractions, narrow_moves, widen_halves
from ...ir.passes.fuse.compilation import compile_fusions
from ...ir.passes.fuse.grouping import group_primitives
from ...ir.passes.fuse.layout import choose_layouts
from ...ir.passes.fuse.outlining import dissolve_groups
from ...ir.passes.fuse.splitting import split_groups
from ...ir.passes.place.placement import forget_places, place_ops
from ...kernels import jit
from ...kernels.jit.cuda.schedule.tilings import LONGEST_CHAIN
from ...kernels.library import has_gpu_kernel
from ..plan.schedule import schedule_ops
from ..targets.gpu.cublas import goes_to_cublas
from . import folding


def _decomposing(place: str, evaluate: Evaluate) -> Stage:
    folding = partial(fold_constants, evaluate=evaluate)
    if place == CPU:
        expanding = [widen_halves, decompose, convert_to_cinn, simplify, narrow_moves, folding]
    else:
        expanding = [partial(each, spares=goes_to_cublas) for each in (widen_halves, decompose, convert_to_cinn)]
        expanding += [simplify, narrow_contractions, drop_dead_ops, narrow_moves, folding, transpose_filters, folding]
    return Stage("decompose", [*expanding, make_broadcasts_explicit, simplify, drop_dead_ops, merge_duplicates])


def _checking(place: str) -> tuple[Stage, Stage]:
    """The stages that go before decomposing, and after splitting."""
    before, after = (
        partial(each, longest_chain=512 if place == CPU else LONGEST_CHAIN)
        for each in (check_sums_of_products, insert_accuracy_checks)
    )
    return Stage("check_ops", [before]), Stage("check", [after, convert_to_pd, drop_dead_ops])


def _compiling(place: str) -> Stage:
    return Stage("compile", [partial(compile_fusions, compile_all=partial(jit.compile_for, place))])


def _placing(place: str) -> Stage:
    placing = partial(place_ops, place=place, has_gpu_kernel=has_gpu_kernel)
    return Stage("place", [placing, *([] if place == CPU else [drop_dead_ops]), schedule_ops])


CLEAN_UP = Stage(
    "clean_up", [forget_places, hoist_rank_guesses, fold_shape_arithmetic, drop_dead_ops, merge_duplicates]
)
DECOMPOSE = _decomposing(CPU, folding.evaluate)
GROUP = Stage("group", [group_primitives, drop_dead_ops])
SPLIT = Stage("split", [split_groups, choose_layouts])


def stages(
    place: str, use_cinn: bool, accuracy_check: bool = False, evaluate: Evaluate = folding.evaluate
) -> list[Stage]:
    if not use_cinn:
        return [CLEAN_UP, Stage("dissolve", [dissolve_groups]), _placing(place)]
    split = Stage("split", [partial(split_groups, pads_are_free=place != CPU), choose_layouts])
    fusing = [_decomposing(place, evaluate), GROUP, split]
    if accuracy_check:
        before, after = _checking(place)
        fusing = [before, *fusing, after]
    return [CLEAN_UP, *fusing, _compiling(place), _placing(place)]


def lower(
    program: Program,
    place: str = CPU,
    use_cinn: bool = True,
    accuracy_check: bool = False,
    *,
    evaluate: Evaluate = folding.evaluate,
    weights: folding.Weights | None = None,
) -> Program:
    """The kernel program, which needs no GPU to be made. `program` itself is left as it is."""
    check_place(place)
    verify(program)
    lowered = clone(program)
    lowered.weights.update(weights or {})
    run_pipeline(lowered, stages(place, use_cinn, accuracy_check, evaluate))
    return lowered


def generated_source(kernel_program: Program, place: str) -> str:
    return jit.source_for(place, kernel_program.ops_named(cinn_runtime.jit_kernel.name))
