"""Makes of a trace a program that stands alone: it takes the function's array arguments, and nothing else."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ...ir import Builder, Program
from ...ir.core.builder import successor_of
from ...ir.core.definition import Trait
from ...ir.core.locations import Location
from ...ir.core.operations import Value
from ...ir.dims import Dim, select, symbols_in
from ..tracing.trace import Guard

# For each comparison of a difference with zero: 1 where it holds, and 0 where it does not.
_INDICATORS: dict[Any, Callable[[Dim], Dim]] = {
    operator.ge: lambda difference: select(difference, 1, 0),
    operator.gt: lambda difference: select(difference - 1, 1, 0),
    operator.le: lambda difference: select(-difference, 1, 0),
    operator.lt: lambda difference: select(-difference - 1, 1, 0),
    operator.eq: lambda difference: select(difference, select(-difference, 1, 0), 0),
    operator.ne: lambda difference: select(difference, select(-difference, 0, 1), 1),
}


def standing_alone(program: Program, weights: Mapping[str, np.ndarray], guards: Mapping[Guard, str]) -> Program:
    """The feeds that `weights` names become weights, and a run fails at sizes that the guards exclude."""
    b, values = successor_of(program), dict[Value, Value]()
    for op in program.block.ops:
        if op.has(Trait.FEED) and op["name"] in weights:
            with b.at(op.location):
                values[op.result] = b.parameter(op["name"], weights[op["name"]])
        elif op.has(Trait.FETCH):
            b.fetch(_guarded(b, values[op.input], guards), op["name"])
        else:
            b.copy(op, values)
    return b.program


def _guarded(b: Builder, result: Value, guards: Mapping[Guard, str]) -> Value:
    """A tensor that has one element only where a guard holds is reshaped to no axes, which checks that."""
    for guard, site in guards.items():
        if guard.compare in _INDICATORS and symbols_in(guard.difference):
            holds = _INDICATORS[guard.compare](guard.difference)
            with b.at(Location("the function's test of a size, which came out otherwise when it was traced,", site)):
                check = b.reshape(b.full([holds if guard.outcome else 1 - holds], True, "bool"), [])
                result = b.where(check, result, result)
    return result
