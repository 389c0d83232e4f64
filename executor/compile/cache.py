"""Gives a program's kernel program: from the disk cache if it is there, or else by running the pipeline."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from ...ir import Program
from ...ir.debugging import is_debugging
from ...ir.dialects import builtin, cinn_runtime
from ...ir.errors import KernelError, LimitError
from ...ir.forking import no_fork
from ...ir.text.snapshot import PlainDecoder, restore_snapshot, take_snapshot
from ...kernels.jit.cache import find_entry, store_entry
from ..targets.target import Target
from .folding import Arrays, RecordingEvaluator, follow_recipe

_FEWEST_OPS = 32  # a smaller program goes through the passes about as fast


def kernel_program_of(program: Program, target: Target, use_cinn: bool, accuracy_check: bool) -> Program:
    """No pass looks at the values of weights, so an entry serves every model of one architecture."""
    options = (use_cinn, accuracy_check)
    is_watched = any(map(is_debugging, ("passes", "time", "fusion")))
    holds_code = bool(builtin.host_functions(program.block))  # which no entry can name
    if is_watched or holds_code or sum(1 for _ in program.block.walk()) < _FEWEST_OPS:
        return _lower(program, target, *options)
    # Views, since one array may stand under two names here, and not in the next model.
    weights = {name: array.view() for name, array in program.weights.items()}
    types = {name: [array.shape, array.dtype.str] for name, array in weights.items()}
    key = json.dumps([target.place, options, take_snapshot(program), types], sort_keys=True)
    if entry := find_entry(key):
        with contextlib.suppress(KernelError):  # an op that folded on other weights fails on these
            return _restored(json.loads(entry), weights, target)
    evaluator = RecordingEvaluator(weights)
    lowered = _lower(program, target, *options, evaluate=evaluator, weights=weights)
    store_entry(key, json.dumps([take_snapshot(lowered), evaluator.recipe(lowered.weights)]).encode())
    return lowered


def _lower(*arguments: Any, **options: Any) -> Program:
    with no_fork:
        from .pipeline import lower  # a start from the cache imports no pass

    try:
        return lower(*arguments, **options)
    except RecursionError:  # only a fusion that was written by hand is so long
        raise LimitError("a fusion has too long a chain of ops to be compiled; split it") from None


def _restored(entry: list[Any], weights: Arrays, target: Target) -> Program:
    (snapshot, recipe), restore = entry, PlainDecoder()
    program = restore_snapshot(snapshot, restore)
    program.weights = follow_recipe(recipe, weights, restore)
    kernels = program.ops_named(cinn_runtime.jit_kernel.name)
    for op, kernel in zip(kernels, target.compile(kernels), strict=True):
        op.kernel = kernel
    return program
