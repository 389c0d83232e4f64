"""Draws any op of the registry.

An op that takes tensors of one shape and needs no attribute is drawn as it stands, so a new one joins by itself. Any
other needs a call in `calls.py` or `rare_calls.py`, unless a step of its family's file draws it. A test fails for an
op that has neither.
"""

import functools

import numpy as np
from piragua.ir.core.definition import REGISTRY, Trait
from piragua.ir.core.operations import flatten
from piragua.ir.core.types import TensorType, kind_of
from piragua.ir.text.versions import op_lasts

from . import rare_calls  # noqa: F401 (it adds to the tables of `calls`)
from .calls import APPROXIMATE, EXACT, LIBRARY
from .errors import RULES
from .maker import require

DRAWABLE = sorted(name for name, op in REGISTRY.items() if op_lasts(op) and Trait.INTERFACE not in op.traits)


def _as_it_stands(name, m, x):
    required = [operand for operand in REGISTRY[name].operands if operand.default is operand.empty]
    x = m.floating(x)
    return m.b.create(name, x, *(m.b.cinn.broadcast(m.partner(x), x.shape) for _ in required[1:]))


def _approximate(call, m, x):
    """`errors.py` judges it by how its library kernel responds to small changes."""
    require(not m.exact)
    return m.pick(list(flatten(call(m, x))))


def _exact(call, m, x):
    require(m.exact)
    return m.pick(list(flatten(call(m, m.small(x)))))


def _on_a_library_kernel(call, m, x):
    """It gives the same bits fused or not, whole or not. Only a run can tell the sizes of its results."""
    require(m.exact)
    result = m.revealed(m.pick([each for each in flatten(call(m, m.small(x))) if isinstance(each.type, TensorType)]))
    if kind_of(result.dtype) != "f":
        return result
    whole = m.b.where(m.b.abs(result) < 200, m.b.floor(result), 0)
    return m.small(m.bounded(whole, np.inf))


def _steps():
    kinds = [(APPROXIMATE, _approximate), (EXACT, _exact), (LIBRARY, _on_a_library_kernel)]
    steps = {name: functools.partial(kind, call) for calls, kind in kinds for name, call in calls.items()}
    for name in DRAWABLE:
        if name not in steps and not REGISTRY[name].takes_regions and name.removeprefix("pd_op.") not in RULES:
            steps[name] = functools.partial(_approximate, functools.partial(_as_it_stands, name))
    return steps


STEPS = _steps()
_NAMES = {is_exact: [name for name in STEPS if (name in EXACT | LIBRARY) == is_exact] for is_exact in (False, True)}


def any_op(m, x):
    return STEPS[m.pick(_NAMES[m.exact])](m, x)
