"""The stages from a user's program to a kernel program."""

from __future__ import annotations

from functools import partial

from ...ir import Program, verify
from ...ir.core.builder import clone
from ...ir.core.operations import Operation
from ...ir.pass_manager import Pass, Stage, run_pipeline
from ...ir.passes.canonicalize.cleanup import drop_dead_ops, fold_shape_arithmetic, merge_duplicates
from ...ir.passes.canonicalize.constant_folding import OpEvaluator, fold_constants
from ...ir.passes.canonicalize.dead_results import drop_dead_results
from ...ir.passes.canonicalize.ranks import hoist_rank_guesses
from ...ir.passes.canonicalize.simplification import simplify
from ...ir.passes.check.accuracy import check_sums_of_products, insert_accuracy_checks
from ...ir.passes.check.reconstruction import convert_to_pd
from ...ir.passes.decompose.computed_indices import index_by_tensors
from ...ir.passes.decompose.decomposition import convert_to_cinn, decompose, make_broadcasts_explicit
from ...ir.passes.decompose.widening import narrow_moves, widen_halves
from ...ir.passes.fuse.chains import fuse_chains
from ...ir.passes.fuse.compilation import compile_fusions
from ...ir.passes.fuse.grouping import group_primitives
from ...ir.passes.fuse.layout import choose_layouts
from ...ir.passes.fuse.outlining import dissolve_groups
from ...ir.passes.fuse.splitting import split_groups
from ...ir.passes.place.placement import forget_places, place_ops
from ..plan.schedule import schedule_ops
from ..targets.target import Target
from . import folding


def stages(
    target: Target, use_cinn: bool = True, accuracy_check: bool = False, evaluate: OpEvaluator = folding.evaluate
) -> list[Stage]:
    clean_up = Stage(
        "clean_up",
        [forget_places, hoist_rank_guesses, fold_shape_arithmetic, drop_dead_ops, drop_dead_results, merge_duplicates],
    )
    place = Stage("place", [partial(place_ops, place=target.place, has_kernel=target.has_kernel), schedule_ops])
    if not use_cinn:
        return [clean_up, Stage("dissolve", [dissolve_groups]), place]
    split = partial(split_groups, pads_are_free=target.pads_are_free)
    fusing = [
        Stage("decompose", _decomposing(target, partial(fold_constants, evaluate=evaluate))),
        Stage("group", [fuse_chains, group_primitives, drop_dead_ops]),
        Stage("split", [split, choose_layouts, *target.own_passes().on_fusions]),
    ]
    if accuracy_check:
        of_ops, of_fusions = (
            partial(each, summation=target.summation) for each in (check_sums_of_products, insert_accuracy_checks)
        )
        fusing = [Stage("check_ops", [of_ops]), *fusing, Stage("check", [of_fusions, convert_to_pd, drop_dead_ops])]
    return [clean_up, *fusing, Stage("compile", [partial(compile_fusions, compile_all=target.compile)]), place]


def _decomposing(target: Target, fold: Pass) -> list[Pass]:
    def stays_whole(op: Operation) -> bool:
        return op.place is not None or target.keeps_whole(op)

    own = target.own_passes()
    return [
        index_by_tensors,
        *(partial(each, spares=stays_whole) for each in (widen_halves, decompose, convert_to_cinn)),
        *(simplify, *own.before_folding, narrow_moves, fold),
        *(each for rearrange in own.on_weights for each in (rearrange, fold)),
        *(make_broadcasts_explicit, simplify, drop_dead_ops, merge_duplicates),
    ]


def lower(
    program: Program,
    target: Target,
    use_cinn: bool = True,
    accuracy_check: bool = False,
    *,
    evaluate: OpEvaluator = folding.evaluate,
    weights: folding.Arrays | None = None,
) -> Program:
    """The kernel program, which needs no GPU to be made. `program` itself is left as it is.

    The cache gives the last two: an evaluator that records what is folded, and the weights as that knows them.
    """
    verify(program)
    lowered = clone(program)
    lowered.weights.update(weights or {})
    run_pipeline(lowered, stages(target, use_cinn, accuracy_check, evaluate))
    return lowered
