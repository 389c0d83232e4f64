"""Computes, once, what depends on parameters alone."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...analysis.effects import is_pure
from ...core.builder import Builder, Program
from ...core.definition import Trait
from ...core.operations import Operation, Value, map_leaves
from ...core.types import TensorType
from ...dialects.builtin import parameter
from ...dialects.cinn_op import gather
from ...dialects.pd_op.creation import assign_value, full, full_int_array
from ...errors import KernelError
from ...rewriting import rewrite

OpEvaluator = Callable[[Operation, Sequence[Any]], Sequence[np.ndarray]]


def fold_constants(program: Program, evaluate: OpEvaluator) -> None:
    """`evaluate(op, operands)` runs an op's library kernel."""

    def array_of(value: Value) -> np.ndarray:
        assert value.producer is not None
        op = value.producer
        return program.weights[op["name"]] if op.definition is parameter else evaluate(op, ())[0]

    def compute_now(op: Operation, b: Builder) -> list[Value] | None:
        try:
            return [_parameter_of(b, array) for array in evaluate(op, map_leaves(array_of, op.arguments))]
        except (KernelError, MemoryError):
            return None  # the op may lie on a branch that is never taken, so only a run may report this

    rewrite(program, lambda op: [compute_now] if _pays_to_fold(op) else [])


def _parameter_of(b: Builder, array: np.ndarray) -> Value:
    """It holds that very object, by which `evaluate` may know it again."""
    value = b.constant(array)
    assert value.producer is not None
    b.program.weights[value.producer["name"]] = array
    return value


def _is_constant(value: Value) -> bool:
    op = value.producer
    return (
        op is not None and op.definition in (parameter, full, full_int_array, assign_value) and not op.needed_symbols()
    )


def _pays_to_fold(op: Operation) -> bool:
    """A `full` is never expanded, nor a parameter made much larger: inside a kernel both cost nothing.

    A contraction or a lookup does cost, and may grow further.
    """
    if op.place or not is_pure(op) or not all(map(_is_constant, op.operands)) or op.needed_symbols():
        return False
    if op.definition is assign_value:  # or each run would build it from a list
        return True
    stored = [value for value in op.operands if value.made_by(parameter)]
    types = [result.type for result in op.results]
    if not stored or not all(isinstance(type, TensorType) for type in types):
        return False
    growth = 32 if op.definition is gather else 3 if op.has(Trait.CONTRACTION) else 2
    budget = growth * sum(int(value.tensor.size) for value in stored)
    return sum(int(result.tensor.size) for result in op.results) <= budget
