"""Judges an op that has no rule in `errors.py`, by how its library kernel responds to small changes of its operands.

This is looser than a rule, and proves nothing. It finds a wrong formula or a wrong index, not a lost last digit.
"""

import numpy as np
from piragua.ir.core.operations import flatten, map_leaves
from piragua.ir.core.types import kind_of
from piragua.kernels.library import run_kernel

_NUDGE = 16  # roundings, by which each operand is moved beyond its own error
_SAFETY = 8  # on the response to those moves
_ROUNDINGS = 128  # of the largest number in sight, for whatever cancels inside the op
_LARGEST_TAME = 1e4  # beyond this, one formula may overflow where another does not


def by_response(call, types, *operands):
    """An estimate for each result, whose `types` are given."""
    floats = [x for x in flatten(operands) if kind_of(x.dtype) == "f"]
    is_double = all(each.dtype == np.float64 for each in [*floats, *types] if kind_of(each.dtype) == "f")
    rounding = float(np.finfo(np.float64 if is_double else np.float32).eps) / 2
    values, spreads, wild_marks = _responses(call, operands, rounding)
    scale = max([1, *(abs(x.value)[~_is_wild(x)].max(initial=0) for x in floats)])
    longest = max([0, *(size for x in floats for size in x.value.shape)])  # positions along it are rounded too
    is_unsure = any(x.error.any() for x in flatten(operands) if kind_of(x.dtype) != "f")
    estimates = []
    for type, stored, value, spread, is_wild in zip(
        types, _as_stored(call, operands), values, spreads, wild_marks, strict=True
    ):
        own, is_unknown = call._replace(result=type), ~np.isfinite(value) | is_wild | is_unsure
        if kind_of(type.dtype) != "f":
            estimates.append(own.certain_unless(stored, is_unknown | (spread > 0) | any(x.error.any() for x in floats)))
        else:
            error = _SAFETY * spread + (_ROUNDINGS + 4 * longest) * rounding * (abs(value) + scale)
            error += 2 * abs(stored.astype(np.float64) - value)
            estimates.append(own.settled(value, np.where(is_unknown, np.inf, error)))
    return estimates


def _is_wild(x):
    return ~(abs(x.value) + x.error <= _LARGEST_TAME)


def _responses(call, operands, rounding):
    """For each result: its value in float64, how far small changes move it, and where wild elements reach it."""
    random = np.random.default_rng(0)

    def run(change):
        arrays = map_leaves(lambda x: change(x) if kind_of(x.dtype) == "f" else x.value, operands)
        return [np.asarray(result, np.float64) for result in call.all_results(*arrays)]

    def nudged(x, signs):
        step = random.choice(signs, x.value.shape) * (x.error + _NUDGE * rounding * abs(x.value))
        return np.where(_is_wild(x), x.value, x.value + step)

    values = run(lambda x: x.value)
    nearby = [run(lambda x, signs=signs: nudged(x, signs)) for signs in ([1], [-1], [1, -1], [1, -1])]
    has_wild = any(_is_wild(x).any() for x in flatten(operands) if kind_of(x.dtype) == "f")
    far = [run(lambda x, n=number: np.where(_is_wild(x), n, x.value)) for number in (np.nan, 777, -777) * has_wild]
    spreads = [np.max([abs(each[number] - value) for each in nearby], 0) for number, value in enumerate(values)]
    return values, spreads, [np.any([each[number] != value for each in far], 0) for number, value in enumerate(values)]


def _as_stored(call, operands):
    arrays = map_leaves(lambda x: x.value.astype(x.dtype), operands)
    return run_kernel(
        call.definition, (*arrays, *([] if call.key is None else [call.key])), call.attributes, call.result
    )
